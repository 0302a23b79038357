"""Keeps a step from passing over anything that the driving does."""

from functools import partial

import numpy as np

from fp_solver.evolution.track import Track
from fp_solver.fem.element import composite_gauss
from fp_solver.fem.moments import representatives_of
from fp_solver.fem.sharp import Sampler, find_sharp_points
from fp_solver.model.arrays import Array, Coordinates
from fp_solver.model.case import Case
from fp_solver.model.driving import Drive, TemperatureSchedule

PANELS, PANEL_POINTS = 48, 6  # of the rule that a step's own is held against
EVERY_PROBE = 5
SAME_TIME = 1e-11  # of the run's length


class Timetable:
    def __init__(self, case: Case, accuracy: float) -> None:
        self._case, self._accuracy = case, accuracy
        self._drives = case.timed_drives

    def breaks(self, bounds: Array) -> list[float]:
        """The times that its formulas single out, and its jumps, kinks and spikes near `bounds`."""
        case, end = self._case, self._case.saved_times[-1]
        span, threshold = np.array([[0, end]]), 0.1 * self._accuracy * case.temperature

        def sharp(signal: Sampler) -> Array:
            return find_sharp_points(signal, span, [np.empty(0)], False, threshold)[0]

        found = [time for drive in self._drives for time in drive.function.landmarks[-1]]
        if isinstance(schedule := case.temperature, TemperatureSchedule):
            found += [*schedule.landmarks, *sharp(lambda times: schedule.at(times[0]))]
        reach = np.ptp(bounds, axis=1) + np.sqrt(case.temperature * end)
        points = case.box.confine(bounds.mean(axis=1) + np.outer([-0.113, 0.171], reach))
        for drive in self._drives:
            # What only one of two points sees is a kink that moves past it.
            one, other = (sharp(partial(_at_point, drive, point)) for point in points)
            found += [*one[(abs(np.subtract.outer(one, other)) < 1e-7 * end).any(axis=1)]]
        kept = [0.0, *case.saved_times]
        for time in found:
            if 0 < time < end and abs(np.subtract(kept, time)).min() > SAME_TIME * end:
                kept.append(float(time))
        return kept[1 + len(case.saved_times) :]

    def limit(self, track: Track, length: float) -> float:
        """`length`, or less, so that the step's nodes integrate the driving as a fine rule does."""
        tableau, width = track.stepper.tableau, track.width
        points = representatives_of(track.space, track.density)[0][::EVERY_PROBE]
        fine, weights = composite_gauss(np.linspace(0, 1, PANELS + 1), PANEL_POINTS)
        shares = np.append(fine, tableau.nodes.clip(max=1 - 1e-9))
        weights = np.append(weights, -tableau.weights)
        for _ in range(60):
            # What changes g by δ for a time τ moves a share of about δ τ / width² of the mass.
            missed = abs(self._signals(points, width, track.time + length * shares) @ weights).max()
            if (
                not missed * min(length / width**2, 1 / track.case.temperature)
                > 10 * self._accuracy
            ):
                break
            length *= 0.6
        return length

    def _signals(self, points: Array, width: float, times: Array) -> Array:
        """In units of the energy, with a column a time."""
        rows = [self._case.temperature_at(times)[None]]
        for drive in self._drives:
            values = drive.raw(list(points.T[..., None]), times)
            values = values - values[:, :1]
            is_potential = drive is self._case.moving_potential
            rows.append(values - values[0] if is_potential else width * values)
        return np.concatenate(rows)


def _at_point(drive: Drive, point: Array, times: Coordinates) -> Array:
    return drive.raw(list(point), times[0])
