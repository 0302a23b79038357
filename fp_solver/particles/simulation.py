"""Runs a case's particles, and gathers the estimates over their replicas."""

from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.derivatives import check_derivatives
from fp_solver.model.extents import hull
from fp_solver.model.geometry import Sampler
from fp_solver.model.limits import require_memory
from fp_solver.model.symmetry import check_symmetries
from fp_solver.particles.boundary import Fates
from fp_solver.particles.drift import Drift
from fp_solver.particles.dynamics import Stop
from fp_solver.particles.ensemble import Ensemble
from fp_solver.particles.entries import entry_at, exit_columns, exit_shares, null_notes
from fp_solver.particles.estimates import conditional, energies, moment_names, moments
from fp_solver.particles.pacing import choose_step, coarseness
from fp_solver.particles.result import ParticleResult
from fp_solver.particles.schedule import Schedule, with_history
from fp_solver.particles.starts import make_sampler
from fp_solver.particles.survivors import pooled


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
    check_symmetries(case, hull(points))
    check_derivatives(case, points, np.full(len(points), 1 / len(points)))
    if case.particles.batch_size is not None and case.network is None:
        raise InputError("particles.batch_size is a number of data rows, and needs a [network].")
    if taken := set(case.mass_columns) & set(case.observables):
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
    schedule = with_history(Schedule.of(saved, step))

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
        history |= exit_columns(case, history["time"], exit_times, boundaries)
    positions, at = np.empty((options.replicas, len(saved), options.count, case.dimension)), []
    for k, time in enumerate(saved):
        sight = sights[row := schedule.times.index(time)]
        np.concatenate([batch.positions for batch in sight], out=positions[:, k])
        named = dict(zip(moment_names(case), table[row].T, strict=True))
        at.append(
            entry_at(
                case,
                time,
                positions[:, k],
                named | exit_shares(case, time, exit_times, boundaries),
                [each for batch in sight for each in batch.energies],
            )
        )
    change = float(np.mean([batch.drift_change for batch in sights[-1]]))
    notes = null_notes(case, at, estimates)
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
