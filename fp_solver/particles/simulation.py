"""Runs a case's particles, and gathers the estimates over their replicas."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, plain
from fp_solver.model.case import Case
from fp_solver.model.derivatives import check_derivatives
from fp_solver.model.limits import require_memory
from fp_solver.model.symmetry import check_symmetries
from fp_solver.particles.drift import Drift
from fp_solver.particles.dynamics import Schedule, Stop
from fp_solver.particles.ensemble import Ensemble
from fp_solver.particles.estimates import energies, moment_names, moments
from fp_solver.particles.pacing import choose_step
from fp_solver.particles.result import ParticleResult
from fp_solver.particles.starts import Sampler, make_sampler

HISTORY_ROWS, STEPS_A_ROW = 40, 20


@dataclass(frozen=True, eq=False)
class _Sight:
    moments: Array
    drift_change: float
    positions: Array | None  # shaped (replica, particle, variable)
    energies: list[dict[str, float]]


def checked_sampler(case: Case) -> Sampler:
    """Of the start, once the case has passed the checks that need to know where that lies."""
    sampler = make_sampler(case)
    points = sampler(64, np.random.default_rng(0))
    check_symmetries(case, np.column_stack([points.min(axis=0), points.max(axis=0)]))
    check_derivatives(case, points, np.full(len(points), 1 / len(points)))
    if case.particles.batch_size is not None and case.network is None:
        raise InputError("particles.batch_size is a number of data rows, and needs a [network].")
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
            [energies(case, drift, own, stop.random) for own in replicas],
        )

    batches = Ensemble(case, sampler, schedule, options.count, options.replicas, options.seed).run(
        observe, workers
    )
    sights = list(zip(*batches, strict=True))
    table = np.array([np.concatenate([batch.moments for batch in sight]) for sight in sights])
    history = {"time": np.array(schedule.times)}
    for name, values in zip(moment_names(case), table.T, strict=True):
        history[name], history[f"{name}_error"] = _mean_and_error(values)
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
                named,
                [each for batch in sight for each in batch.energies],
            )
        )
    change = float(np.mean([batch.drift_change for batch in sights[-1]]))
    notes = _notes(case, schedule, step, at)
    return ParticleResult(
        case, list(saved), positions, at, history, step, change, perf_counter() - began, notes
    )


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


def _mean_and_error(values: Any) -> tuple[Array, Array]:
    """Over the replicas, which are the first axis."""
    values = np.asarray(values)
    error = (
        values.std(axis=0, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else values[0] * np.nan
    )
    return values.mean(axis=0), error


def _entry(
    case: Case, time: float, positions: Array, named: dict[str, Array], rows: list[dict[str, float]]
) -> dict[str, Any]:
    freedom = int(positions.shape[1] > 1)
    samples: dict[str, Any] = dict.fromkeys(
        ("free_energy", "duality_gap"), np.full(len(positions), np.nan)
    )
    samples |= {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
    samples |= {"risk": named["risk"]} if case.network else {}
    samples["mean"] = positions.mean(axis=1)
    samples["covariance"] = [np.atleast_2d(np.cov(points.T, ddof=freedom)) for points in positions]
    means, errors = (
        {name: plain(_mean_and_error(values)[k]) for name, values in samples.items()}
        | {
            "observables": {
                name: plain(_mean_and_error(named[name])[k]) for name in case.observables
            }
        }
        for k in range(2)
    )
    return {"time": time, "mass": 1.0, **means, "standard_errors": errors}


def _notes(
    case: Case, schedule: Schedule, step: float, at: list[dict[str, Any]]
) -> tuple[str, ...]:
    notes = schedule.remarks(step) if case.particles.step else []
    if case.particles.replicas == 1:
        notes.append("Standard errors need two replicas or more, since particles are correlated.")
    for key, reason in (("entropy", "particles coincide"), ("dual_objective", "p_q was not found")):
        if times := [f"{entry['time']:g}" for entry in at if entry.get(key, 0) is None]:
            notes.append(
                f"{key} and the duality gap are null at t = {', '.join(times[:6])}: {reason}."
            )
    return tuple(notes)
