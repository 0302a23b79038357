"""Turns the moments of one pass into a result, with its error estimate."""

from collections.abc import Callable

import numpy as np

from fp_solver.errors import ToleranceError
from fp_solver.evolution.diagnostics import Diagnostics, Measurement, Reading, history_columns
from fp_solver.evolution.march import Moment
from fp_solver.evolution.result import Result
from fp_solver.fem.gibbs import Gibbs
from fp_solver.fem.resolution import Resolution
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.start import Start
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

SAFETY = 1.25
# The two tracks' difference can pass through zero by chance, so a little of its peak stays.
# Once they have been far apart, all of it stays: they may have met again in the wrong place.
PEAK_SHARE = 0.01
TAILS_SHARE = 0.15  # a cut that has since moved on leaves its mark on both tracks
ROUND_OFF = 3e-14

# Gives further columns of the history, from what has been measured.
type Observer = Callable[[Reading, Measurement], dict[str, float]]


class Recorder:
    def __init__(
        self,
        case: Case,
        start: Start,
        resolution: Resolution,
        accuracy: float,
        observer: Observer | None,
    ) -> None:
        self._observer = observer
        self._case, self._start, self._resolution = case, start, resolution
        self._columns = history_columns(case)
        self._diagnostics = Diagnostics(case, start, accuracy)
        self._rows: list[list[float]] = []
        self._predictions: list[Array] = []
        self._states: dict[float, Snapshot] = {}
        self._pictures: dict[float, Snapshot] = {}
        self._absent: dict[str, list[float]] = {}
        self._peak = self._peak_tails = self._outflow = self._escaped = 0.0
        self._unseen = 2 * start.cut_mass  # errors that the two tracks share
        self.error_estimate = 0.0  # the largest at a saved time after the start

    def add(self, moment: Moment) -> None:
        time, pair, on_scout = moment.time, moment.pair, self._resolution.answers_on_scout
        track = pair.scout if on_scout else pair.rich
        snapshot = self._resolution.snapshot(track.space, track.state)
        rough = time == 0 and self._start.rough
        error = np.nan if rough else self._error(moment)
        noise = max(pair.noise(), -track.density.min(), 4e-16 * track.density.max())
        reading = Reading(time, track, snapshot, error, noise)
        measured = self._diagnostics.measure(reading)
        # While the mesh holds p_q, what leaves it would soon have come back.
        if not measured.holds_gibbs:
            self._escaped += pair.rich.outflow - self._outflow
        self._outflow = pair.rich.outflow
        error += abs(self._escaped)
        if self._escaped > 0.01 and not isinstance(measured.gibbs, Gibbs):
            raise ToleranceError("mass is escaping to infinity")
        if error > 1 and self._resolution.shortfall:
            raise ToleranceError(self._resolution.shortfall)
        values = measured.values | {
            "time": time,
            "step": moment.length,
            "iterations": moment.iterations,
            "residual": moment.residual,
            "unknowns": track.space.unknowns,
            "error_estimate": error,
            "outflow": track.outflow,
        }
        if self._observer is not None:
            values |= self._observer(reading, measured)
        self._rows.append([values.get(name, np.nan) for name in self._columns])
        if measured.predictions is not None:
            self._predictions.append(measured.predictions)
        if not isinstance(measured.gibbs, Gibbs):
            self._absent.setdefault(measured.gibbs, []).append(time)
        if time in self._case.saved_times:
            if time > 0:
                self.error_estimate = max(self.error_estimate, error)
            if state := (snapshot if time > 0 else self._start.snapshot):
                self._states[time] = state
            if isinstance(measured.gibbs, Gibbs):
                self._pictures[time] = measured.gibbs.snapshot

    def result(self) -> Result:
        table = np.reshape(self._rows, (-1, len(self._columns)))
        notes = tuple(
            f"{reason}. KL and the duality gap are null at {len(times)} of {len(table)} steps, "
            f"between t = {times[0]:.6g} and t = {times[-1]:.6g}."
            for reason, times in self._absent.items()
        )
        if self._start.rough and self._rows:
            notes += (
                "The start is not smooth, or meets a wall, so some of its diagnostics are null.",
            )
        return Result(
            self._case,
            dict(zip(self._columns, table.T.copy(), strict=True)),
            np.array(self._predictions) if self._predictions else None,
            self._states,
            self._pictures,
            self.error_estimate if any(self._states) else np.inf,
            0.0,
            notes,
        )

    def _error(self, moment: Moment) -> float:
        pair = moment.pair
        evolved = pair.discrepancy()
        detail, tails = pair.unresolved(self._resolution.answers_on_scout)
        self._peak, self._peak_tails = max(self._peak, evolved), max(self._peak_tails, tails)
        self._unseen += moment.unseen
        remembered = np.clip(30 * self._peak, PEAK_SHARE, 1) * self._peak
        remembered += TAILS_SHARE * self._peak_tails
        return SAFETY * (evolved + detail + tails) + remembered + self._unseen + ROUND_OFF
