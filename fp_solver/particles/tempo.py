"""How quickly a schedule, a moving potential or a force changes what the particles feel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.driving import TIME, TemperatureSchedule
from fp_solver.model.formula import Formula
from fp_solver.particles.field import Field

PROBES, SAMPLES, MOST_WINDOWS = 16, 1500, 40
MOST_ZOOMS = 4
RADIANS = 10  # of an oscillation, which count as one relaxation time
NEGLIGIBLE = 1e-3  # of the particles' spread


@dataclass(frozen=True, eq=False)
class Glimpse:
    """Of the trial run."""

    time: float
    positions: Array  # of a few particles, shaped (variable, 1, particle)
    spread: float


def driving_rate(
    case: Case,
    field: Field,
    glimpses: Sequence[Glimpse],
    relaxation: float,
    end: float,
    jumps: float,
) -> float:
    """The most that their velocity changes while the particles remember, over their spread.

    That times the step is about the error of a rule of first order. Any rule has that error at a
    jump, which so counts `jumps` times over. Every rule must also resolve an oscillation.
    """
    count, most = int(np.clip(end * relaxation, 4, MOST_WINDOWS)), 0.0
    random, moments = np.random.default_rng(0), [glimpse.time for glimpse in glimpses]
    window, samples = end / count, SAMPLES // count
    memory = min(window * relaxation, 1e9)
    offsets = window * np.outer([-1, 1], np.geomspace(1e-6, 0.1, 12)).ravel()
    marked = np.add.outer(_landmarks(case), offsets).ravel()
    for start in np.arange(count) * window:
        glimpse = glimpses[min(int(np.searchsorted(moments, start + window)), len(moments) - 1)]
        for zoom in range(MOST_ZOOMS):
            span = window / 10**zoom
            # Uneven, so that no oscillation hides between them.
            shares = (np.arange(samples) + random.uniform(0, 0.8, samples)) / samples
            times = np.append(start + span * np.append(shares, [0, 1]), marked)
            times = np.unique(times[(times >= start) & (times <= start + span)]).clip(max=end)
            signals = _signals(case, field, glimpse, times)
            changes = np.linalg.norm(np.diff(signals, axis=0), axis=1)
            extent = float(np.linalg.norm(np.ptp(signals, axis=0)))
            if not NEGLIGIBLE < extent * window < np.inf:
                break
            swings = float(changes.sum()) / extent
            remembered = extent * min(swings / max(memory / 10**zoom, 1e-9), 1)
            sudden = changes.max() * (jumps if changes.max() > extent / 2 and swings < 3 else 1)
            frequency = np.pi * swings / span * (swings > 2)
            most = max(most, remembered, sudden, frequency / RADIANS)
            if swings < samples / 6:
                break
    return most


def _signals(case: Case, field: Field, glimpse: Glimpse, times: Array) -> Array:
    """A row a time, of rates: at which the spread grows, and at which each probe crosses it."""
    velocities = np.zeros((len(times), *glimpse.positions.shape))
    for total, time in zip(velocities, times.tolist(), strict=True):
        field.add_to(total, glimpse.positions, time)
    velocities /= glimpse.spread * np.sqrt(glimpse.positions.shape[2])
    widening = 2 * case.temperature_at(times) / glimpse.spread**2
    return np.column_stack([widening, velocities.reshape(len(times), -1)])


def drives_may_jump(case: Case) -> bool:
    """If so, the bias of a step depends on where it lands, and can't be scaled from another's."""
    smooth = [drive.function.smooth for drive in case.timed_drives]
    if isinstance(schedule := case.temperature, TemperatureSchedule):
        source = schedule.source
        smooth.append(
            isinstance(source, str) and Formula(source, [TIME], case.parameters, "").smooth
        )
    return not all(smooth)


def _landmarks(case: Case) -> Array:
    """The times that the formulas single out, where a short pulse may be."""
    marks = [drive.function.landmarks[-1] for drive in case.timed_drives]
    if isinstance(case.temperature, TemperatureSchedule):
        marks.append(case.temperature.landmarks)
    return np.unique(np.concatenate([[0.0], *marks]))[:50]
