"""The loop over time: it takes each step, and has the mesh follow the density."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fp_solver.errors import ToleranceError
from fp_solver.evolution.barriers import Barriers
from fp_solver.evolution.checkpoint import Checkpoint
from fp_solver.evolution.instability import GrowthGuard
from fp_solver.evolution.opening import Opening
from fp_solver.evolution.pacing import Pace
from fp_solver.evolution.pair import Pair
from fp_solver.evolution.stepper import Absorption, Step
from fp_solver.evolution.timetable import Timetable
from fp_solver.evolution.track import Ledger, Track, TrackMaker
from fp_solver.evolution.trend import Trend
from fp_solver.fem.coupling import Coupling
from fp_solver.fem.moments import representatives_of
from fp_solver.fem.resolution import Demands, Resolution
from fp_solver.fem.space import Space
from fp_solver.fem.start import Start
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

# Shares of the accuracy: for each step's error, and for the last update of each iteration.
TIME_SHARE = 0.2
SCOUT_ITERATION_SHARE, RICH_ITERATION_SHARE = 0.6, 0.3
LEAST_TIME_ERROR = 4e-14  # that round-off lets the estimate see
MOST_STEPS = 50_000
AUDIT = 400  # steps between checks that the end is in reach
MOST_ATTEMPTS = 100  # at one step
EXTINCT = 1e-30  # a survival that counts as none


@dataclass(frozen=True, eq=False)
class Moment:
    """The run just after a step, or at its start."""

    time: float
    pair: Pair
    length: float = 0.0
    iterations: int = 0
    residual: float = 0.0
    unseen: float = 0.0
    absorption: Absorption | None = None
    change: float = np.inf  # of the density over the step, in L1


def stages_for(accuracy: float) -> int:
    return int(np.clip(round(2.6 - 0.45 * np.log10(accuracy)), 4, 8))


class March:
    """One pass from the start to the end time, with local errors held near `accuracy`."""

    def __init__(
        self,
        case: Case,
        start: Start,
        resolution: Resolution,
        accuracy: float,
        checkpoint: Checkpoint | None = None,
        survival: float = 1.0,
    ) -> None:
        self._case, self._start, self._resolution = case, start, resolution
        self._accuracy, self._ledger = accuracy, Ledger(survival=survival)
        stages = stages_for(accuracy)
        self._maker = TrackMaker(case, Coupling(case, accuracy), resolution, stages)
        self._time, self._refusals = checkpoint.time if checkpoint else 0.0, 0
        self._timetable = Timetable(case, accuracy) if case.depends_on_time else None
        self._breaks = [0.0, *(self._timetable.breaks(start.bounds) if self._timetable else ())]
        self._stops = sorted(t for t in (*case.saved_times, *self._breaks) if t > self._time)
        self._barriers, self._trend = Barriers(case, accuracy), Trend()
        self._opening = self._new_opening(start.representatives) if start.rough else None
        length = self._opening.length if self._opening else 0.0
        # As it stands after the last step.
        self._pair: Pair | None = self._resumed(checkpoint) if checkpoint else None
        if self._pair and checkpoint:
            self._scout, length = self._pair.scout, checkpoint.length
        else:
            smoothing = float(np.sqrt(2 * case.temperature_at(0) * length))
            self._scout = self._track(resolution.first(smoothing), scout=True)
        self._pace = Pace(length or self._first_length(), stages, self._stops[-1])
        # Under a force, even a convex energy can feed a mode.
        steadied = case.is_convex and not (case.forces and self._scout.variation.parts)
        self._guard = None if steadied else GrowthGuard()

    def __iter__(self) -> Iterator[Moment]:
        audited = self._time
        for count in range(1, MOST_STEPS):
            if count % AUDIT == 0:
                needed = AUDIT * (self._stops[-1] - self._time) / (self._time - audited)
                if needed > 10 * MOST_STEPS and self._time < 3 * audited:
                    break
                audited = self._time
            for watch in (self._timetable, None if self._opening else self._guard):
                length = min(self._pace.length, self._stops[0] - self._time)
                if watch and (limit := watch.limit(self._scout, length)) < length:
                    self._pace.length = limit
            yield from self._advance()
            if self._pair and self._is_extinct(self._pair):
                yield from (Moment(time, self._pair.extinct(time)) for time in self._stops)
                return
            if not self._stops:
                return
        raise ToleranceError(f"it would need more than {MOST_STEPS:,} steps")

    def _is_extinct(self, pair: Pair) -> bool:
        """Under a strong drift, survivors come from the thinnest tails: their law is soon lost."""
        survival = pair.rich.ledger.survival
        if not 0 < survival < self._accuracy / 100:
            return False
        return survival < EXTINCT or pair.discrepancy() > min(1000 * self._accuracy, 0.01)

    def _advance(self) -> Iterator[Moment]:
        pace, remaining = self._pace, self._stops[0] - self._time
        for _ in range(MOST_ATTEMPTS):
            pace.aim(remaining)
            if pace.wants_exact and not self._opening:
                self._move_to(self._resolution.factorable(self._scout.space, self._scout.state))
            length = pace.length
            if self._time + length / 100 == self._time and length < remaining:
                break
            scouted = self._scout_ahead(length, strict=length == remaining or bool(self._opening))
            if scouted is None:
                continue
            step, error_ratio, following = scouted
            before = self._join()
            guess = None if self._opening else before.guess(step)
            final = self._solve(before.rich, before.rich.state, length, RICH_ITERATION_SHARE, guess)
            if not final.converged:
                pace.after_failure(self._time)
                continue
            if self._pair is None:
                yield Moment(0.0, before)
            self._time = time = self._stops.pop(0) if length == remaining else self._time + length
            self._scout, self._refusals = before.scout.after(step, time), 0
            self._pair = replace(before, scout=self._scout, rich=before.rich.after(final, time))
            work = step.iterations + final.iterations, final.residual, final.unseen
            change = float(before.scout.stepper.norms(self._scout.state - before.scout.state))
            yield Moment(time, self._pair, length, *work, final.absorption, change)
            at_rest = change < self._accuracy and not step.absorption
            pace.after_success(self._time, 0 if at_rest else error_ratio, step.iterations)
            if self._opening:
                self._opening, pace.length = None, 0.4 * length
                pace.forget_struggles()
            if time in self._breaks:
                self._trend.forget()
            elif step.absorption:
                self._trend.scale(1 / float(before.scout.stepper.norms(step.end)))
            if self._stops:
                self._move_to(following)
            return
        raise ToleranceError(f"no step from t = {self._time:.6g} met the accuracy")

    def _scout_ahead(self, length: float, strict: bool) -> tuple[Step, float, Space] | None:
        """The scout's step, its error over the allowance, and the space for the step after it.

        If the step won't do, this mends the length or the space and gives None.
        """
        scout, opening = self._scout, self._opening
        space, tableau = scout.space, scout.stepper.tableau
        from_start = bool(opening) and self._time == 0
        demands = (
            Demands(self._start.bounds)
            if from_start
            else self._barriers.demands(scout, self._stops[-1] - self._time)
        )
        origin = scout.state if opening else space.truncate(scout.state)
        guess = self._trend.guess(scout.stepper, self._time, length)
        step = self._solve(scout, origin, length, SCOUT_ITERATION_SHARE, guess)
        if not step.converged:
            self._pace.after_failure(self._time)
            self._trend.forget()
            return None
        if not opening:
            self._trend.remember(step.increments, self._time, length)
        error = tableau.local_error(step.increments, scout.stepper.norms)
        if step.absorption:  # it is the survivors' law that must be right
            error /= max(float(scout.stepper.norms(step.end)), 1e-6)
        error_ratio, end = error / max(TIME_SHARE * self._accuracy, LEAST_TIME_ERROR), step.end
        if error_ratio > 1 and opening:
            if opening.refine():
                return None
            error_ratio = 1.0
        if error_ratio > 1:
            share = np.array([self._pace.after_error(error_ratio)])
            self._refusals += 1
            if self._time in self._breaks and self._refusals == 3:
                # The density is smooth, but a kink or a wall forms a thin layer in it at once.
                self._opening = self._new_opening(representatives_of(space, scout.density))
                self._trend.forget()
                self._pace.length = self._opening.length
                return None
            if error_ratio > 1000:
                return None
            end = step.origin + tableau.interpolation(share)[0] @ step.increments
        states = np.array([end] if from_start and self._start.rough else [scout.state, end])
        if step.absorption:
            states /= scout.stepper.norms(states)[:, None] + 1e-9
        held, following = self._resolution.review(space, states, demands, strict)
        if not held:
            self._move_to(following)
        return (step, error_ratio, following) if held and error_ratio <= 1 else None

    def _solve(
        self, track: Track, origin: Array, length: float, share: float, guess: Array | None
    ) -> Step:
        stepper = track.stepper
        stepper.exact, stepper.survival = self._pace.exact, track.survival
        stepper.thorough = bool(self._guard and self._guard.amplifies and track is not self._scout)
        if self._opening:
            return self._opening.take(stepper, origin, self._time, length, share * self._accuracy)
        slowness = self._barriers.slowness(self._scout, length)
        return stepper.step(origin, self._time, length, share * self._accuracy, guess, slowness)

    def _move_to(self, space: Space) -> None:
        earlier = self._scout.space
        if space is not earlier:
            self._scout = self._track(space, scout=True)
            self._trend.carry(earlier, space)

    def _join(self) -> Pair:
        pair, scout = self._pair, self._scout
        if pair is not None and scout.space is pair.scout.space:
            return pair
        return Pair.join(scout, self._track(self._resolution.richer(scout.space), scout=False))

    def _track(self, space: Space, *, scout: bool) -> Track:
        """As it stands after the last step, or else at the start."""
        if self._pair is not None:
            return self._maker.moved(
                self._pair.scout if scout else self._pair.rich, space, scout=scout
            )
        state = self._resolution.project(space, crude=scout)
        return self._maker.make(space, state, 0.0, self._ledger, scout=scout)

    def _resumed(self, checkpoint: Checkpoint) -> Pair:
        resolution = self._resolution
        first = resolution.resume(checkpoint.snapshots[0])
        parts = zip(
            (first, resolution.richer(first)), checkpoint.snapshots, checkpoint.ledgers, strict=True
        )
        return Pair.join(
            *(
                self._maker.make(
                    space, space.take_up(snapshot), self._time, ledger, scout=space is first
                )
                for space, snapshot, ledger in parts
            )
        )

    def _new_opening(self, few: tuple[Array, Array]) -> Opening:
        span, error = (self._time, self._stops[0]), TIME_SHARE * self._accuracy / 10
        return Opening(self._case, few, span, self._maker.stages, error)

    def _first_length(self) -> float:
        scout, space = self._scout, self._scout.space
        speed = float(space.team.sum(abs(scout.stepper.rate(scout.state, 0)) @ space.row_weights))
        return 2 * self._accuracy ** (0.5 / self._maker.stages) / (speed + 1e-300)
