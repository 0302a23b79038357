"""Runs a case's particles, and gathers the estimates over their replicas."""

from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, plain
from fp_solver.model.case import Case
from fp_solver.model.derivatives import check_derivatives
from fp_solver.model.domain import Sampler
from fp_solver.model.limits import require_memory
from fp_solver.model.symmetry import check_symmetries
from fp_solver.particles.boundary import Fates
from fp_solver.particles.drift import Drift
from fp_solver.particles.dynamics import Schedule, Stop
from fp_solver.particles.ensemble import Ensemble
from fp_solver.particles.estimates import conditional, energies, moment_names, moments
from fp_solver.particles.pacing import choose_step, coarseness
from fp_solver.particles.result import ParticleResult
from fp_solver.particles.starts import make_sampler
from fp_solver.particles.survivors import pooled

HISTORY_ROWS, STEPS_A_ROW = 40, 20


@dataclass(frozen=True, eq=False)
class _Sight:
    moments: Array
    drift_change: float
    positions: Array | None  # shaped (replica, particle, variable)
    energies: list[dict[str, float]]
    fates: Fates | None


def checked_sampler(case: Case) -> Sampler:
    """Of the start, once the case has passed the checks that need to know where that lies."""
    sampler = make_sampler(case)
    points = sampler(64, np.random.default_rng(0))
    check_symmetries(case, np.column_stack([points.min(axis=0), points.max(axis=0)]))
    check_derivatives(case, points, np.full(len(points), 1 / len(points)))
    if case.particles.batch_size is not None and case.network is None:
        raise InputError("particles.batch_size is a number of data rows, and needs a [network].")
    own = {"mass", *(f"exit_{name}" for name in case.exits)} if case.exits else set()
    if taken := own & set(case.observables):
        raise InputError(
            f"'{taken.pop()}' would name two columns of the history. Rename the observable."
        )
    return sampler


def run_particles(case: Case, estimates: bool, workers: int | None) -> ParticleResult:
    began, options, saved = perf_counter(), case.particles, case.run_times()
    size = options.replicas * len(saved) * options.count * case.dimension
    require_memory(2 * size, "Saving the particles", "Save fewer times, replicas or particles")
    sampler = checked_sampler(case)
    step = float(options.step or choose_step(case, sampler, saved[-1]))
    schedule = _with_history(Schedule.of(saved, step))

    def observe(index: int, stop: Stop, drift: Drift) -> _Sight:
        kept = schedule.times[index] in saved
        replicas = stop.positions.swapaxes(0, 1)[: None if kept and estimates else 0]
        return _Sight(
            moments(case, drift, stop.positions),
            stop.drift_change,
            stop.positions.transpose(1, 2, 0).copy() if kept else None,
            [energies(case, drift, own, stop.time, stop.random) for own in replicas],
            stop.fates,
        )

    batches = Ensemble(case, sampler, schedule, options.count, options.replicas, options.seed).run(
        observe, workers
    )
    sights = list(zip(*batches, strict=True))
    table = np.array([np.concatenate([batch.moments for batch in sight]) for sight in sights])
    history = {"time": np.array(schedule.times)}
    for name, values, surviving in zip(moment_names(case), table.T, conditional(case), strict=True):
        history[name], history[f"{name}_error"] = pooled(values, table.T[-1] if surviving else None)
    exit_times = boundaries = None
    if fates := [batch.fates for batch in sights[-1] if batch.fates]:
        exit_times = np.concatenate([each.times for each in fates])
        boundaries = np.concatenate([each.boundaries for each in fates])
        history |= _exit_columns(case, history["time"], exit_times, boundaries)
    positions, at = np.empty((options.replicas, len(saved), options.count, case.dimension)), []
    for k, time in enumerate(saved):
        sight = sights[row := schedule.times.index(time)]
        np.concatenate([batch.positions for batch in sight], out=positions[:, k])
        named = dict(zip(moment_names(case), table[row].T, strict=True))
        at.append(
            _entry(
                case,
                time,
                positions[:, k],
                named | _exit_shares(case, time, exit_times, boundaries),
                [each for batch in sight for each in batch.energies],
            )
        )
    change = float(np.mean([batch.drift_change for batch in sights[-1]]))
    notes = _notes(case, at, estimates)
    if options.step:
        notes = [*schedule.remarks(step), *coarseness(case, sampler, saved[-1], step), *notes]
    seconds = perf_counter() - began
    result = ParticleResult(
        case, list(saved), positions, at, history, step, change, seconds, (), exit_times, boundaries
    )
    if result.exit and result.exit["mean_time"] is None:
        notes.append(
            f"The mean exit time is null: a share of {result.exit['survival']:.2g} is still "
            "inside, which could change it by more than its error. Raise solve.end_time."
        )
    return replace(result, notes=tuple(notes))


def _with_history(saved: Schedule) -> Schedule:
    """The same steps, with further stops among them, closer together early on."""
    ends = np.cumsum(saved.counts)
    rows = min(HISTORY_ROWS, ends[-1] // STEPS_A_ROW)
    stops = np.union1d(ends, np.round(ends[-1] * np.linspace(0, 1, rows + 1) ** 2)).astype(int)
    times = dict(
        zip(stops.tolist(), np.interp(stops, [0, *ends], [0, *saved.times]).tolist(), strict=True)
    )
    times |= dict(zip(ends.tolist(), saved.times, strict=True))
    return Schedule(tuple(times.values()), tuple(np.diff(stops, prepend=0).tolist()))


def _exit_shares(
    case: Case, time: float, times: Array | None, boundaries: Array | None
) -> dict[str, Array]:
    """Of each replica, that has left by each boundary until then."""
    if times is None:
        return {}
    return {
        f"exit_{name}": ((times <= time + 1e-9 * time) & (boundaries == k)).mean(axis=1)
        for k, name in enumerate(case.exits)
    }


def _exit_columns(case: Case, moments: Array, times: Array, boundaries: Array) -> dict[str, Array]:
    rows, columns = [_exit_shares(case, time, times, boundaries) for time in moments], {}
    for name in rows[0]:
        columns[name], columns[f"{name}_error"] = pooled(np.transpose([row[name] for row in rows]))
    return columns


def _entry(
    case: Case, time: float, positions: Array, named: dict[str, Array], rows: list[dict[str, float]]
) -> dict[str, Any]:
    leaving = ["mass", *(f"exit_{name}" for name in case.exits)] if case.exits else []
    samples: dict[str, Any] = {name: named[name] for name in leaving}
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


def _notes(case: Case, at: list[dict[str, Any]], estimates: bool) -> list[str]:
    notes = []
    if case.particles.replicas == 1:
        notes.append("Standard errors need two replicas or more, since particles are correlated.")
    nulls = [] if case.exits else [("entropy", "entropy and the duality gap", "particles coincide")]
    if case.is_gradient_flow:
        nulls.append(("dual_objective", "dual_objective and the duality gap", "p_q was not found"))
    elif estimates:
        cause = "mass leaves by the walls" if case.exits else "a force acts"
        notes.append(
            f"{'entropy, ' * bool(case.exits)}free_energy, dual_objective and duality_gap are "
            f"null: {cause}, so the particles descend no free energy."
        )
    nulls.append(("mass", "The moments", "no particle survives"))
    for key, subject, reason in nulls:
        lacking = 0 if key == "mass" else None
        if times := [f"{entry['time']:g}" for entry in at if entry.get(key, 1) == lacking]:
            notes.append(f"{subject} are null at t = {', '.join(times[:6])}: {reason}.")
    return notes
