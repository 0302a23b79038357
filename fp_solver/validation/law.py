"""The law of infinitely many particles that take Euler–Maruyama steps, without sampling.

Each step moves the finite-element space's quadrature points down the gradient with their masses,
and then adds the noise exactly. Finer spaces are tried until two agree.
"""

from dataclasses import replace
from time import perf_counter

import numpy as np
from scipy.special import xlogy

from fp_solver.evolution.columns import history_columns
from fp_solver.evolution.diagnostics import moment_columns
from fp_solver.evolution.result import Result
from fp_solver.fem.coupling import Coupling
from fp_solver.fem.expectation import observe
from fp_solver.fem.fitting import pinned, plain_space
from fp_solver.fem.pins import Pins
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.start import Start, prepare_start
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.extents import hull, padded
from fp_solver.particles.schedule import Schedule
from fp_solver.validation.waves import Waves

DEGREE = 16
MOST_WAVES = {1: 1500, 2: 200, 3: 48}
GROWTH, MOST_WIDENINGS = 1.3, 8


def why_no_law(case: Case) -> str | None:
    """Waves add the noise exactly only between mirrors that face each other."""
    return "a meshed domain" if case.geometry else "absorbing walls" if case.exits else None


def finite_step_law(case: Case, schedule: Schedule, continuous: Result) -> Result:
    """At the schedule's times. The `continuous` run shows where the mass goes."""
    began, accuracy = perf_counter(), case.tolerance / 4
    start = prepare_start(case, accuracy)
    spaces = [state.space for state in continuous.states.values()]
    bounds = case.box.region(hull(start.bounds.T, *(space.bounds.T for space in spaces)))
    counts = 0.5 * np.max([space.shape for space in spaces], axis=0) + 4
    most, widenings = MOST_WAVES[case.dimension], 0
    counts *= min(1.0, float(most / GROWTH / counts.max()))
    poor: Result | None = None
    while True:
        rich, leaks = _march(case, schedule, start, bounds, counts.astype(int), accuracy)
        if leaks.any() and widenings < MOST_WIDENINGS:
            wider = case.box.region(padded(bounds, 0.15 * leaks))
            counts = np.minimum(
                counts * np.ptp(wider, axis=1) / np.ptp(bounds, axis=1) * 1.05, most / GROWTH
            )
            bounds, poor, widenings = wider, None, widenings + 1
            continue
        error = np.inf if poor is None or leaks.any() else _distance(rich, poor) + accuracy
        if error <= case.tolerance or leaks.any() or counts.max() * GROWTH > most + 1:
            break
        poor, counts = rich, counts * GROWTH
    failure = None
    if not error <= case.tolerance:
        failure = (
            f"The law at this step has the error estimate {error:.1e}, above the tolerance "
            f"{case.tolerance:g}. The step may be unstable, or the density too fine for its range."
        )
    history = {**rich.history, "error_estimate": np.full(len(rich.history["time"]), error)}
    return replace(
        rich, history=history, error_estimate=error, failure=failure, seconds=perf_counter() - began
    )


def _distance(rich: Result, poor: Result) -> float:
    pairs = ((state, poor.states[time]) for time, state in rich.states.items() if time > 0)
    return max(a.space.distance(a.values, b.space, b.values) for a, b in pairs)


def _march(
    case: Case, schedule: Schedule, start: Start, bounds: Array, counts: Array, accuracy: float
) -> tuple[Result, Array]:
    """The run, and the open sides that it reached. It ends early if it reached one."""
    space = plain_space(case.box, bounds, np.ceil((2.1 * counts + 8) / DEGREE).astype(int), DEGREE)
    space = pinned(space, Pins(case, accuracy, *start.representatives).inside(space.bounds))
    density, waves = start.project(space, crude=False), Waves(space, counts)
    variation, points = Coupling(case, accuracy).on(space, density), space.points.T.copy()
    open_ends = np.array([axis.open_ends for axis in space.axes])
    rows, states, leaks = [], {}, np.zeros(open_ends.shape, dtype=bool)

    def reached() -> Array:
        # Ringing from too few waves dips as far below zero, and is no leak.
        edges = [space.marginal(k, density) for k in range(space.dimension)]
        pairs = zip(edges, bounds, strict=True)
        return open_ends & [
            x[[0, -1]] > max(3 * accuracy / np.ptp(span), -3 * x.min()) for x, span in pairs
        ]

    for index, (time, length) in enumerate(zip(schedule.times, schedule.lengths, strict=True)):
        for now, _ in schedule.steps(index):
            masses = space.weights * density
            kept = abs(masses) > 1e-6 * accuracy / len(masses)
            slopes = np.array(variation.at(now).slopes(density))
            variance = 2 * float(case.temperature_at(now)) * length
            density = waves.smoothed(
                points[:, kept] - length * slopes[:, kept], masses[kept], variance
            )
            density /= density @ space.weights
            if case.depends_on_time or case.forces:  # these can take it there and back
                leaks |= reached()
        snapshot = Snapshot(space, density)
        rows.append(_row(case, variation.at(time), snapshot, time, accuracy) | {"step": length})
        if time > 0 and time in case.saved_times:
            states[time] = snapshot
            leaks |= reached()
            if leaks.any():
                break
    history = {
        name: np.array([row.get(name, np.nan) for row in rows]) for name in history_columns(case)
    }
    return Result(case, history, None, states, {}, np.inf, 0.0), leaks


def _row(
    case: Case, variation: Variation, snapshot: Snapshot, time: float, accuracy: float
) -> dict[str, float]:
    space, density = snapshot.space, snapshot.values
    energies = variation.energies(density)
    entropy = space.weights @ xlogy(density, abs(density))
    energies["entropy"] = float(case.temperature_at(time) * entropy)
    return (
        moment_columns(case, space, density)
        | energies
        | observe(case, snapshot, accuracy)
        | {"time": time, "free_energy": np.nan if case.forces else sum(energies.values())}
    )
