"""What is reported of the replicas at each time, and why some of it is null."""

from typing import Any

import numpy as np

from fp_solver.model.arrays import Array, plain
from fp_solver.model.case import Case
from fp_solver.particles.survivors import pooled


def exit_shares(
    case: Case, time: float, times: Array | None, boundaries: Array | None
) -> dict[str, Array]:
    """Of each replica, that has left by each boundary until then."""
    if times is None:
        return {}
    return {
        f"exit_{name}": ((times <= time + 1e-9 * time) & (boundaries == k)).mean(axis=1)
        for k, name in enumerate(case.exits)
    }


def exit_columns(case: Case, moments: Array, times: Array, boundaries: Array) -> dict[str, Array]:
    rows, columns = [exit_shares(case, time, times, boundaries) for time in moments], {}
    for name in rows[0]:
        columns[name], columns[f"{name}_error"] = pooled(np.transpose([row[name] for row in rows]))
    return columns


def entry_at(
    case: Case, time: float, positions: Array, named: dict[str, Array], rows: list[dict[str, float]]
) -> dict[str, Any]:
    samples: dict[str, Any] = {name: named[name] for name in case.mass_columns}
    samples |= dict.fromkeys(("free_energy", "duality_gap"), np.full(len(positions), np.nan))
    samples |= {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    samples |= {"risk": named["risk"]} if case.network else {}
    found, weights = {name: pooled(values) for name, values in samples.items()}, samples.get("mass")
    found["mean"] = pooled(np.transpose([named[f"mean_{x}"] for x in case.variables]), weights)
    found["covariance"] = pooled([_covariance(points) for points in positions], weights)
    observed = {name: pooled(named[name], weights) for name in case.observables}
    means, errors = (
        {name: plain(pair[k]) for name, pair in found.items()}
        | {"observables": {name: plain(pair[k]) for name, pair in observed.items()}}
        for k in range(2)
    )
    return {"time": time, "mass": 1.0, **means, "standard_errors": errors}


def _covariance(points: Array) -> Array:
    freedom, left = int(len(points) > 1), points[~np.isnan(points[:, 0])]
    if len(left) <= freedom:
        return np.full((points.shape[1],) * 2, np.nan)
    return np.atleast_2d(np.cov(left.T, ddof=freedom))


def null_notes(case: Case, at: list[dict[str, Any]], estimates: bool) -> list[str]:
    notes = []
    if case.particles.replicas == 1:
        notes.append("Standard errors need two replicas or more, since particles are correlated.")
    gap = " and the duality gap are" if case.is_gradient_flow else " is"
    nulls = [] if case.exits else [("entropy", f"entropy{gap}", "particles coincide")]
    if case.is_gradient_flow:
        nulls.append(("dual_objective", f"dual_objective{gap}", "p_q was not found"))
    elif estimates:
        cause = "mass leaves by the walls" if case.exits else "a force acts"
        notes.append(
            f"{'entropy, ' * bool(case.exits)}free_energy, dual_objective and duality_gap are "
            f"null: {cause}, so the particles descend no free energy."
        )
    nulls.append(("mass", "The moments are", "no particle survives"))
    for key, subject, reason in nulls:
        lacking = 0 if key == "mass" else None
        if times := [f"{entry['time']:g}" for entry in at if entry.get(key, 1) == lacking]:
            notes.append(f"{subject} null at t = {', '.join(times[:6])}: {reason}.")
    return notes
