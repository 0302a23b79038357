"""The loop over time: it takes each step, and has the mesh follow the density."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fp_solver.errors import ToleranceError
from fp_solver.evolution.barriers import Barriers
from fp_solver.evolution.instability import GrowthGuard
from fp_solver.evolution.opening import Opening
from fp_solver.evolution.pacing import Pace
from fp_solver.evolution.pair import Pair, Track, TrackMaker
from fp_solver.evolution.stepper import Step
from fp_solver.fem.resolution import Demands, Resolution
from fp_solver.fem.space import Space
from fp_solver.fem.start import Start
from fp_solver.fem.variation import Coupling
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

# Shares of the accuracy: for each step's error, and for the last update of each iteration.
TIME_SHARE = 0.2
SCOUT_ITERATION_SHARE, RICH_ITERATION_SHARE = 0.6, 0.3
LEAST_TIME_ERROR = 4e-14  # that round-off lets the estimate see
MOST_STEPS = 50_000
AUDIT = 400  # steps between checks that the end is in reach
MOST_ATTEMPTS = 100  # at one step


@dataclass(frozen=True, eq=False)
class Moment:
    """The run just after a step, or at its start."""

    time: float
    pair: Pair
    length: float = 0.0
    iterations: int = 0
    residual: float = 0.0
    unseen: float = 0.0


def stages_for(accuracy: float) -> int:
    return int(np.clip(round(2.6 - 0.45 * np.log10(accuracy)), 4, 8))


class March:
    """One pass from the start to the end time, with local errors held near `accuracy`."""

    def __init__(self, case: Case, start: Start, resolution: Resolution, accuracy: float) -> None:
        self._case, self._start, self._resolution = case, start, resolution
        self._accuracy = accuracy
        stages = stages_for(accuracy)
        self._maker = TrackMaker(Coupling(case, accuracy), resolution, case.temperature, stages)
        self._guard = None if case.is_convex else GrowthGuard()
        self._stops = [time for time in case.saved_times if time > 0]
        self._opening = self._new_opening() if start.rough else None
        length = self._opening.length if self._opening else 0.0
        first = resolution.first(np.sqrt(2 * case.temperature * length))
        self._scout = self._maker.make(first, None, scout=True)
        self._pace = Pace(length or self._first_length(), stages, self._stops[-1])
        self._time, self._refusals = 0.0, 0
        self._pair: Pair | None = None  # as it stands after the last step
        # The scout's increments over a step near the next: they, its start and its length.
        self._trend: tuple[Array, float, float] | None = None
        self._barriers = Barriers(case, accuracy)

    def __iter__(self) -> Iterator[Moment]:
        audited = 0.0
        for count in range(1, MOST_STEPS):
            if count % AUDIT == 0:
                needed = AUDIT * (self._stops[-1] - self._time) / (self._time - audited)
                if needed > 10 * MOST_STEPS and self._time < 3 * audited:
                    break
                audited = self._time
            if self._guard and not self._opening:
                scout, pace = self._scout, self._pace
                length = min(pace.length, self._stops[0] - self._time)
                if (limit := self._guard.limit(scout, length)) < length:
                    pace.length = limit
            yield from self._advance()
            if not self._stops:
                return
        raise ToleranceError(f"it would need more than {MOST_STEPS:,} steps")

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
            self._pair = replace(
                before, scout=before.scout.after(step), rich=before.rich.after(final)
            )
            self._scout = self._pair.scout
            self._time = self._stops.pop(0) if length == remaining else self._time + length
            iterations = step.iterations + final.iterations
            yield Moment(self._time, self._pair, length, iterations, final.residual, final.unseen)
            at_rest = before.scout.stepper.norms(step.increments[-1]) < self._accuracy
            pace.after_success(self._time, 0 if at_rest else error_ratio, step.iterations)
            if self._opening:
                self._opening, pace.length = None, 0.4 * length
                pace.forget_struggles()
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
        demands = (
            Demands(self._start.bounds)
            if opening
            else self._barriers.demands(scout, self._stops[-1] - self._time)
        )
        origin = scout.state if opening else space.truncate(scout.state)
        step = self._solve(scout, origin, length, SCOUT_ITERATION_SHARE, self._guess(length))
        if not step.converged:
            self._pace.after_failure(self._time)
            self._trend = None
            return None
        self._trend = None if opening else (step.increments, self._time, length)
        error = tableau.local_error(space.values(step.increments), space.weights)
        error_ratio, end = error / max(TIME_SHARE * self._accuracy, LEAST_TIME_ERROR), step.end
        if error_ratio > 1 and opening:
            if opening.refine():
                return None
            error_ratio = 1.0
        if error_ratio > 1:
            share = np.array([self._pace.after_error(error_ratio)])
            self._refusals += 1
            if self._time == 0 and self._refusals == 3:
                # The start is smooth, but a kink in the energy forms a thin layer in it at once.
                self._opening = self._new_opening()
                self._pace.length = self._opening.length
                return None
            if error_ratio > 1000:
                return None
            end = step.origin + tableau.interpolation(share)[0] @ step.increments
        states = np.array([end] if opening and self._start.rough else [scout.state, end])
        held, following = self._resolution.review(space, states, demands, strict)
        if not held:
            self._move_to(following)
        return (step, error_ratio, following) if held and error_ratio <= 1 else None

    def _guess(self, length: float) -> Array | None:
        """The last polynomial in time, carried on over the new step."""
        if self._trend is None:
            return None
        increments, start, span = self._trend
        tableau = self._scout.stepper.tableau
        shares = (self._time - start + length * np.append(0, tableau.nodes)) / span
        # Far beyond its step, a polynomial's top terms do more harm than good.
        terms = tableau.to_legendre @ increments
        sizes = self._scout.stepper.norms(terms)
        basis = np.polynomial.legendre.legvander(2 * shares - 1, tableau.stages)
        count = len(sizes) if shares[-1] <= 1 else 2 + int(np.argmin((sizes * basis[-1])[1:]))
        if shares[-1] > 1 and count == 2:
            return None
        return (basis[1:, :count] - basis[0, :count]) @ terms[:count]

    def _solve(
        self, track: Track, origin: Array, length: float, share: float, guess: Array | None
    ) -> Step:
        stepper = track.stepper
        stepper.exact = self._pace.exact
        stepper.thorough = bool(self._guard and self._guard.amplifies and track is not self._scout)
        if self._opening:
            return self._opening.take(stepper, origin, length, share * self._accuracy)
        slowness = self._barriers.slowness(self._scout, length)
        return stepper.step(origin, length, share * self._accuracy, guess, slowness)

    def _move_to(self, space: Space) -> None:
        earlier = self._scout.space
        if space is not earlier:
            self._scout = self._maker.make(
                space, self._pair.scout if self._pair else None, scout=True
            )
            if self._trend is not None:
                self._trend = (space.transfer(earlier)(self._trend[0]), *self._trend[1:])

    def _join(self) -> Pair:
        pair, scout = self._pair, self._scout
        if pair is not None and scout.space is pair.scout.space:
            return pair
        space = self._resolution.richer(scout.space)
        return Pair.join(scout, self._maker.make(space, pair.rich if pair else None, scout=False))

    def _new_opening(self) -> Opening:
        return Opening(
            self._case, self._start, self._maker.stages, TIME_SHARE * self._accuracy / 10
        )

    def _first_length(self) -> float:
        scout = self._scout
        speed = float(abs(scout.stepper.rate(scout.state)) @ scout.space.row_weights)
        return 2 * self._accuracy ** (0.5 / self._maker.stages) / (speed + 1e-300)
