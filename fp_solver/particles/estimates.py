"""What is estimated from each replica's particles."""

from copy import copy

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.terms import EnergyTerm, Potential
from fp_solver.particles.drift import Drift
from fp_solver.particles.entropy import q_log_q
from fp_solver.particles.normaliser import confines, log_normaliser
from fp_solver.particles.survivors import parked, ratio


def moment_names(case: Case) -> list[str]:
    """The quantities that are plain means over particles, or functions of those."""
    kinds = [f"{kind}_{name}" for kind in ("mean", "variance") for name in case.variables]
    return [*kinds, *["risk"] * bool(case.network), *case.observables, *["mass"] * bool(case.exits)]


def conditional(case: Case) -> Array:
    """Which of `moment_names` are taken over the survivors alone."""
    kinds = [True, False, True, False]
    counts = [2 * case.dimension, bool(case.network), len(case.observables), bool(case.exits)]
    return np.repeat(kinds, counts) & bool(case.exits)


def moments(case: Case, drift: Drift, positions: Array) -> Array:
    """Shaped (replica, quantity), in the order of `moment_names`. NaN with too few survivors."""
    positions, alive = _with_survivors(case, positions)
    counts = positions.shape[2] if alive is None else alive.sum(axis=1)

    def average(values: Array, freedom: int = 0) -> Array:
        return ratio(values.sum(axis=-1, where=True if alive is None else alive), counts - freedom)

    means = average(positions)
    rows = [*means, *average((positions - means[..., None]) ** 2, int(positions.shape[2] > 1))]
    if case.risk is not None and drift.neuron is not None:
        rows.append([case.risk.value(each) for each in _predictions(drift, positions, alive)])
    observed = list(case.observed_functions().values())
    if alive is None or alive.any():
        rows += [average(function(list(positions))) for function in observed]
    else:
        rows += [means[0]] * len(observed)
    return np.array(rows if alive is None else [*rows, alive.mean(axis=1)]).T


def _with_survivors(case: Case, positions: Array) -> tuple[Array, Array | None]:
    if not case.exits:
        return positions, None
    return parked(positions, case.box.confine(np.zeros(case.dimension)))


def _predictions(drift: Drift, positions: Array, alive: Array | None) -> Array:
    assert drift.neuron is not None
    with np.errstate(all="ignore"):
        means = drift.neuron.means(positions, alive)[0]
    return means if alive is None else np.where(alive.any(axis=1)[:, None], means, 0)


def energies(
    case: Case, drift: Drift, positions: Array, time: float, random: np.random.Generator
) -> dict[str, float]:
    """L, D and their parts at that time, for one replica's positions, shaped (variable, particle).

    The energy's terms are those of the density that the survivors make, whose mass is below 1.
    """
    temperature, plain = float(case.temperature_at(time)), _plain_terms(case, time)
    risk, parts = case.risk, {}
    if risk is not None:
        (predictions,) = _predictions(drift, *_with_survivors(case, positions[:, None]))
        parts["risk"] = risk.value(predictions)
    count = positions.shape[1]
    positions = positions[:, ~np.isnan(positions[0])] if case.exits else positions
    points, masses = positions.T, np.full(positions.shape[1], 1 / count)
    mass = len(points) / count
    parts = {term.name: term.energy(points, masses) if mass else 0.0 for term in plain} | parts
    # A copy, so that the search for the normaliser leaves the dynamics' own method alone.
    pairs = copy(drift.pairs)
    if pairs is not None:
        parts["interaction"] = (
            mass and mass**2 * float(pairs.field(positions, positions).mean()) / 2
        )
    walls = case.geometry.walls if case.geometry else None
    parts["entropy"] = np.nan if case.exits else temperature * q_log_q(points, case.box, walls)
    if not case.is_gradient_flow:
        return {"free_energy": np.nan, **parts, "dual_objective": np.nan, "duality_gap": np.nan}
    conjugates = parts.get("interaction", 0.0) + sum(
        float(masses @ t.variation(points, masses, points)) - parts[t.name] for t in case.terms
    )
    if risk is not None:
        conjugates += risk.conjugate(predictions)

    def height(at: Array, exact: bool = False) -> Array:
        with np.errstate(all="ignore"):
            total = sum((term.variation(points, masses, at) for term in plain), np.zeros(len(at)))
            if risk is not None and drift.neuron is not None:
                residuals = risk.residuals(predictions)[None]
                total = total + drift.neuron.field(at.T[:, None], residuals)[0]
            if pairs is not None:
                total = total + (
                    pairs.judge.field(positions[:, :200], at.T)
                    if exact
                    else pairs.field(positions, at.T)
                )
        return total / temperature

    if case.geometry:
        normaliser = case.geometry.log_integral(lambda at: -height(at))
    elif confines(lambda at: height(at, True), case.box, points.mean(axis=0), drift.scale):
        normaliser = log_normaliser(height, case.box, points, drift.scale, random)
    else:
        normaliser = np.nan
    primal, dual = sum(parts.values()), -conjugates - temperature * normaliser
    return {"free_energy": primal, **parts, "dual_objective": dual, "duality_gap": primal - dual}


def _plain_terms(case: Case, time: float) -> list[EnergyTerm]:
    """Those that need no quicker method than their own, as they are at that time."""
    moving = case.moving_potential
    return [
        Potential(term.name, moving.at(time)) if moving and term.name == "potential" else term
        for term in case.energy_terms
        if isinstance(term, Potential) or term in case.terms
    ]
