"""Turns the moments of one pass into a result, with its error estimate."""

import numpy as np

from fp_solver.evolution.diagnostics import Diagnostics, history_columns
from fp_solver.evolution.gibbs import Gibbs
from fp_solver.evolution.march import Moment
from fp_solver.evolution.result import Result
from fp_solver.fem.resolution import Resolution
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.start import Start
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

SAFETY = 1.25
# The two tracks' difference can pass through zero by chance, so a little of its peak stays.
PEAK_SHARE = 0.01
ROUND_OFF = 3e-14


class Recorder:
    def __init__(self, case: Case, start: Start, resolution: Resolution, accuracy: float) -> None:
        self._case, self._start, self._resolution = case, start, resolution
        self._columns = history_columns(case)
        self._diagnostics = Diagnostics(case, start, accuracy)
        self._rows: list[list[float]] = []
        self._predictions: list[Array] = []
        self._states: dict[float, Snapshot] = {}
        self._pictures: dict[float, Snapshot] = {}
        self._absent: dict[str, list[float]] = {}
        self._peak = 0.0
        self.error_estimate = 0.0  # the largest at a saved time after the start

    def add(self, moment: Moment) -> None:
        time, pair, on_scout = moment.time, moment.pair, self._resolution.answers_on_scout
        track = pair.scout if on_scout else pair.rich
        snapshot = self._resolution.snapshot(track.space, track.state)
        rough = time == 0 and self._start.rough
        error = np.nan if rough else self._error(moment)
        measured = self._diagnostics.measure(track, snapshot, time, error)
        values = measured.values | {
            "time": time,
            "step": moment.length,
            "iterations": moment.iterations,
            "residual": moment.residual,
            "unknowns": track.space.unknowns,
            "error_estimate": error,
            "outflow": track.outflow,
        }
        self._rows.append([values[name] for name in self._columns])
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
        self._peak = max(self._peak, evolved)
        seen = evolved + pair.representation_error(self._resolution.answers_on_scout)
        return SAFETY * seen + PEAK_SHARE * self._peak + abs(pair.rich.outflow) + ROUND_OFF
