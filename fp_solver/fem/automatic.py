"""Chooses the truncation, the cells and their degrees as the density changes."""

from math import prod

import numpy as np

from fp_solver.fem import indicators
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import ROUND_OFF, lacks_pins, pinned, plain_space
from fp_solver.fem.indicators import Survey
from fp_solver.fem.pins import Pins
from fp_solver.fem.refinement import (
    HIGHEST_DEGREE,
    LOWEST_DEGREE,
    Goal,
    plan_axis,
    snapped,
    subdivided,
)
from fp_solver.fem.resolution import Demands
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.start import Start
from fp_solver.fem.truncation import Truncation
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.limits import ARRAYS_PER_NODE, affordable_numbers

CELL_SHARE = 1.2  # of the accuracy, for the scout's indicator. The richer space does better.
# How far below that a new space aims, so that it lasts for some steps.
HEADROOM = {1: 5.0, 2: 3.0, 3: 1.5}
SLACK = 4.0  # how far above it a step may go between saved times, as fine detail soon decays
STRICTNESS = 1.6
WORTHWHILE = 0.7  # a space that still serves is replaced if one this much smaller would too
LONGEST_AXIS = {1: 20_000, 2: 1400, 3: 200}
FACTORABLE_DEGREE = 12  # sparse factors grow with the square of the degree
MOST_NODES = 2_000_000


class AutomaticResolution:
    answers_on_scout = False

    def __init__(
        self,
        case: Case,
        start: Start,
        accuracy: float,
        degree: int | None = None,
        room: int | None = None,
    ) -> None:
        """On the mesh path, all cells have one `degree`, and there is `room` for so many nodes."""
        self._case, self._start, self._accuracy = case, start, accuracy
        self._allowed = max(CELL_SHARE * accuracy, ROUND_OFF)
        self._repairing = self._strict = False
        self._pins = Pins(case, accuracy, *start.representatives)
        self._truncation = Truncation(case.dimension, accuracy)
        self._degrees = (degree or LOWEST_DEGREE, degree or HIGHEST_DEGREE)
        self._room = room or min(MOST_NODES, affordable_numbers() // (2 * ARRAYS_PER_NODE))
        if case.mesh.degree is not None:
            self.answers_on_scout, self._degrees = True, (case.mesh.degree,) * 2
        self.shortfall: str | None = None

    def first(self, smoothing: float) -> BoxSpace:
        start, degree = self._start, int(np.clip(6 - 2 * np.log10(self._accuracy), *self._degrees))
        bounds = self._truncation.around(start.bounds, smoothing)
        if start.snapshot is not None and not start.rough:
            fitted = start.snapshot.space
            fields = start.snapshot.values[None]
            space = self._plan(fitted, fields, indicators.survey(fitted, fields), fitted.bounds)
        else:
            cells = np.clip(np.ptp(bounds, axis=1) / (7 * smoothing), 2, 8).astype(int)
            space = plain_space(self._case.box, bounds, cells, degree)
            # A periodic axis goes all the way round, so the start needs cells of its own there.
            inner = [
                np.linspace(span[0], span[1], n + 1) for span, n in zip(bounds, cells, strict=True)
            ]
            pairs = zip(self._case.box.periodic, inner, strict=True)
            space = pinned(space, [x if periodic else x[:0] for periodic, x in pairs])
        return pinned(space, self._pins.within(space.bounds))

    def richer(self, space: BoxSpace) -> BoxSpace:
        return space.enriched()

    def project(self, space: BoxSpace, crude: bool) -> Array:
        return self._start.project(space, crude)

    def factorable(self, space: BoxSpace, state: Array) -> BoxSpace:
        if space.dimension != 2 or self.answers_on_scout:
            return space
        self._degrees = LOWEST_DEGREE, FACTORABLE_DEGREE
        return space.with_axes([subdivided(axis, FACTORABLE_DEGREE) for axis in space.axes])

    def resume(self, scout: Snapshot) -> BoxSpace:
        return pinned(scout.space, self._pins.within(scout.space.bounds))

    def review(
        self, space: BoxSpace, states: Array, demands: Demands, strict: bool
    ) -> tuple[bool, BoxSpace]:
        surveys = indicators.survey(space, states)
        contained, spans = self._truncation.review(surveys, demands.bounds)
        if demands.field is not None:
            states = np.vstack([states, demands.field])
            surveys = indicators.survey(space, states)
        self._strict = strict
        excess = sum(survey.cell_errors.sum() for survey in surveys) / self._allowance(surveys)
        if excess > 1 and not self._pins.smooth:
            self._search_for_kinks(space, surveys)
        sound = contained and not lacks_pins(space, self._pins.within(space.bounds))
        held = sound and excess <= (1 if strict else SLACK)
        if held and excess <= 1 and not self._may_shrink(surveys, spans):
            self._repairing = False
            return True, space
        # A repair that follows a repair only adds, or the two could undo each other.
        planned = self._plan(space, states, surveys, spans, coarsen=not self._repairing)
        self._repairing = not held
        if held and excess <= 1:
            return True, planned if prod(planned.shape) < WORTHWHILE * prod(space.shape) else space
        while not self._affordable(planned):
            self.shortfall = (
                f"it would need more than the {prod(space.shape):,} nodes that were used"
            )
            self._allowed *= 3
            if self._allowed > 1:
                return True, space
            planned = self._plan(space, states, surveys, spans)
        if planned is space:
            self.shortfall = "it would need cells narrower than round-off allows"
        return held or planned is space, planned

    def _allowance(self, surveys: list[Survey]) -> float:
        """Less for a saved state, most of all at a kink, where the richer space gains little."""
        if not self._strict:
            return self._allowed
        errors = np.concatenate([survey.cell_errors for survey in surveys])
        decay = errors @ np.concatenate([survey.decay for survey in surveys]) / errors.sum()
        return self._allowed / max(STRICTNESS, 5.5 * float(decay) ** 2)

    def _may_shrink(self, surveys: list[Survey], spans: Array) -> bool:
        """A cheap guess at whether planning would pay."""
        shares = []
        for survey, span in zip(surveys, spans, strict=True):
            axis = survey.axis
            target = (
                self._allowance(surveys)
                / HEADROOM[len(surveys)]
                / len(surveys)
                / max(len(axis.widths), 3)
            )
            inside = (axis.nodes >= span[0]) & (axis.nodes <= span[1])
            shares.append(np.mean(inside & (survey.spectrum > target)) + 1 / axis.degrees.mean())
        return prod(shares) < WORTHWHILE

    def _plan(
        self,
        space: BoxSpace,
        states: Array,
        surveys: list[Survey],
        spans: Array,
        coarsen: bool = True,
    ) -> BoxSpace:
        spans = np.array([snapped(s, a.limits) for s, a in zip(spans, space.axes, strict=True)])
        pins = self._pins.within(spans)
        axes: list[Axis] = []
        for k, survey in enumerate(surveys):
            goal = Goal(
                self._allowance(surveys) / HEADROOM[len(surveys)] / space.dimension,
                pins[k],
                self._degrees,
                coarsen,
            )
            axes.append(plan_axis(space, k, states, survey, goal, spans[k]))
        return space.with_axes(axes)

    def _search_for_kinks(self, space: BoxSpace, surveys: list[Survey]) -> None:
        """A closer look at the worst cell may find a kink that others had hidden."""
        for k, survey in enumerate(surveys):
            worst = int(survey.cell_errors.argmax())
            if survey.decay[worst] > 0.6:
                bounds = space.bounds.copy()
                bounds[k] = survey.axis.edges[worst : worst + 2]
                self._pins.search(bounds)

    def _affordable(self, space: BoxSpace) -> bool:
        return prod(space.shape) <= self._room and max(space.shape) <= LONGEST_AXIS[space.dimension]
