"""Turns the moments of one pass into a result, with its error estimate."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, replace

import numpy as np

from fp_solver.errors import ToleranceError
from fp_solver.evolution.checkpoint import Checkpoint
from fp_solver.evolution.columns import history_columns, law_columns
from fp_solver.evolution.currents import ABSORBED, FORCED, current_of
from fp_solver.evolution.diagnostics import Diagnostics, Measurement, Reading
from fp_solver.evolution.estimate import ErrorEstimate
from fp_solver.evolution.march import Moment
from fp_solver.evolution.result import Result
from fp_solver.fem.gibbs import Gibbs
from fp_solver.fem.resolution import Resolution
from fp_solver.fem.snapshot import Snapshot, snapshot_of
from fp_solver.fem.start import Start
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

LAW_SLACK = 10  # times the tolerance: the most error that the survivors' moments are given with
ROUGH = "The start is not smooth, or meets a wall, so some of its diagnostics are null."

# Gives further columns of the history, from what has been measured.
type Observer = Callable[[Reading, Measurement], dict[str, float]]


class Recorder:
    """With an `earlier` result, it goes on from that one's checkpoint."""

    def __init__(
        self,
        case: Case,
        start: Start,
        resolution: Resolution,
        level: tuple[float, int],
        observer: Observer | None,
        earlier: Result | None = None,
    ) -> None:
        """`level` is the pass's accuracy and its number."""
        self._observer, self._level = observer, level
        self._case, self._start, self._resolution = case, start, resolution
        self._columns = history_columns(case)
        self._diagnostics = Diagnostics(case, start, level[0])
        self._rows: list[list[float]] = []
        self._predictions: list[Array] = []
        self._states: dict[float, Snapshot] = {}
        self._pictures: dict[float, Snapshot] = {}
        self._currents: dict[float, list[Snapshot]] = {}
        self._absent: dict[str, list[float]] = {}
        self._estimate, self._rough = ErrorEstimate(unseen=2 * start.cut_mass), start.rough
        self._last: Moment | None = None
        self._first_checkpoint = earlier.checkpoint if earlier else None
        self.error_estimate = 0.0  # the largest at a saved time after the start
        if earlier is not None:
            self._recall(earlier)

    def add(self, moment: Moment) -> None:
        time, pair, on_scout = moment.time, moment.pair, self._resolution.answers_on_scout
        track = pair.scout if on_scout else pair.rich
        snapshot, density = snapshot_of(track.space, track.density), track.density
        rough = time == 0 and self._start.rough
        error = np.nan if rough else self._estimate.after(moment, on_scout)
        noise = max(pair.noise(), track.space.team.max(max(-density.min(), 4e-16 * density.max())))
        reading = Reading(time, track, snapshot, error, noise)
        measured = self._diagnostics.measure(reading)
        # While the mesh holds p_q, what leaves it would soon have come back.
        escaped = self._estimate.escaped_by(pair.rich.ledger.outflow, measured.holds_gibbs)
        if self._case.exits and not rough:
            if error > LAW_SLACK * self._case.tolerance:
                lost = dict.fromkeys(law_columns(self._case), np.nan)
                measured = replace(measured, values=measured.values | lost)
            error = track.ledger.survival * error + 2 * pair.exit_discrepancy()
        error += abs(escaped)
        if escaped > 0.01 and not isinstance(measured.gibbs, Gibbs):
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
            "outflow": track.ledger.outflow,
        }
        if self._observer is not None:
            values |= self._observer(reading, measured)
        self._last = moment
        self._rows.append([values.get(name, np.nan) for name in self._columns])
        if measured.predictions is not None:
            self._predictions.append(measured.predictions)
        if isinstance(measured.gibbs, str):
            self._absent.setdefault(measured.gibbs, []).append(time)
        if time in self._case.saved_times:
            self._save(reading, measured, error)

    def result(self) -> Result:
        case, table = self._case, np.reshape(self._rows, (-1, len(self._columns)))
        notes = [
            f"{reason}. KL and the duality gap are null at {len(times)} of {len(table)} steps, "
            f"between t = {times[0]:.6g} and t = {times[-1]:.6g}."
            for reason, times in self._absent.items()
        ]
        notes += [ABSORBED] if case.exits else [FORCED] * bool(case.forces)
        notes += [ROUGH] * bool(self._rough and self._rows and case.is_gradient_flow)
        return Result(
            case,
            dict(zip(self._columns, table.T.copy(), strict=True)),
            np.array(self._predictions) if self._predictions else None,
            dict(self._states),
            dict(self._pictures),
            self.error_estimate if any(self._states) else np.inf,
            0.0,
            tuple(notes),
            currents=dict(self._currents),
            checkpoint=self._checkpoint(),
        )

    def _save(self, reading: Reading, measured: Measurement, error: float) -> None:
        time, track, space = reading.time, reading.track, reading.snapshot.space
        if isinstance(measured.gibbs, Gibbs):
            self._pictures[time] = measured.gibbs.snapshot
        if time == 0:
            self._states |= {time: self._start.snapshot} if self._start.snapshot else {}
            return
        survival, self.error_estimate = track.ledger.survival, max(self.error_estimate, error)
        self._states[time] = Snapshot(space, survival * track.density)
        if self._case.forces:
            self._currents[time] = [Snapshot(space, survival * x) for x in current_of(track)]

    def _checkpoint(self) -> Checkpoint | None:
        if self._last is None or not self._last.time:
            return self._first_checkpoint
        scout, rich = self._last.pair.scout, self._last.pair.rich
        memory = {"estimate": asdict(self._estimate), "absent": self._absent, "rough": self._rough}
        return Checkpoint(
            self._last.time,
            self._last.length,
            *self._level,
            (snapshot_of(scout.space, scout.density), snapshot_of(rich.space, rich.density)),
            (scout.ledger, rich.ledger),
            deepcopy(memory),
        )

    def _recall(self, earlier: Result) -> None:
        assert earlier.checkpoint is not None
        memory = deepcopy(earlier.checkpoint.memory)
        self._estimate = ErrorEstimate(**memory["estimate"])
        self._absent, self._rough = memory["absent"], memory["rough"]
        self._rows = np.array([earlier.history[name] for name in self._columns]).T.tolist()
        self._predictions = [] if earlier.predictions is None else list(earlier.predictions)
        self._states, self._pictures = dict(earlier.states), dict(earlier.gibbs_pictures)
        self._currents = dict(earlier.currents)
        self.error_estimate = earlier.error_estimate if any(earlier.states) else 0.0
