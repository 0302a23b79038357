"""Finds a grid that holds a given function to a given accuracy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from fp_solver.fem import indicators
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.refinement import Goal, missing_pins, plan_axis, plan_span, snapped, with_pins
from fp_solver.fem.space import integral
from fp_solver.model.arrays import Array
from fp_solver.model.domain import Box
from fp_solver.model.extents import hull

MOST_ROUNDS = 120
COARSENING_ROUNDS = (0, 4, 12, 28, 60)  # ever rarer, or they could undo the refinements for ever
MOST_NODES = {1: 20_000, 2: 250_000, 3: 1_500_000}
ROUND_OFF = 2e-14  # the least error that the indicators can see, relative to the field's mass


@dataclass(frozen=True, eq=False)
class Fit:
    space: BoxSpace
    values: Array
    converged: bool
    contained: bool  # whether the function has died out at the open ends


def plain_space(domain: Box, bounds: Array, cells: Sequence[int] | Array, degree: int) -> BoxSpace:
    """Equal cells over `bounds`, or all the way round a periodic variable."""
    spans = [
        limits if periodic else snapped(span, limits)
        for span, limits, periodic in zip(bounds, domain.bounds, domain.periodic, strict=True)
    ]
    parts = zip(spans, cells, domain.periodic, domain.bounds, domain.exits, strict=True)
    return BoxSpace(
        [Axis(np.linspace(span[0], span[1], n + 1), degree, *rest) for span, n, *rest in parts]
    )


def pinned(space: BoxSpace, pins: Sequence[Array]) -> BoxSpace:
    return space.with_axes([with_pins(*pair) for pair in zip(space.axes, pins, strict=True)])


def with_degrees(space: BoxSpace, rule: Callable[[Array], Array]) -> BoxSpace:
    """The same cells. `rule` takes an axis's degrees to its new ones."""
    return space.with_axes([axis.with_cells(axis.edges, rule(axis.degrees)) for axis in space.axes])


def widened(space: BoxSpace, points: Array, reach: Array) -> BoxSpace:
    """With room for `reach` around each of the points, and cell edges at them."""
    axes = space.axes
    domain = Box([axis.limits for axis in axes], [bool(axis.periodic) for axis in axes])
    bounds = hull(points - reach, points + reach, space.bounds.T)
    marks = []
    for axis, x in zip(axes, points.T, strict=True):
        apart = np.unique(np.round(x / axis.widths.min()), return_index=True)[1]
        marks.append(np.append(axis.edges, x[apart]))
    return space.with_axes(pinned(plain_space(domain, bounds, [1] * len(axes), 12), marks).axes)


def lacks_pins(space: BoxSpace, pins: Sequence[Array]) -> bool:
    return any(missing_pins(*pair).size for pair in zip(space.axes, pins, strict=True))


def quadrature_allowance(accuracy: float, smooth: bool) -> float:
    """The indicator that gives an integral to `accuracy`. The rule has twice the cells' degree."""
    return accuracy**0.65 if smooth else accuracy


def fit(
    sample: Callable[[BoxSpace], Array],
    space: BoxSpace,
    cell_error: float,
    end_error: float,
    pins: Sequence[Array],
    most_nodes: int | None = None,
) -> Fit:
    """Adapts `space` until the indicators of its `sample`, a field or a batch, are in bounds.

    The open ends move too, and stay outside the `pins`, which become cell edges.
    """
    space, most_nodes = pinned(space, pins), most_nodes or MOST_NODES[space.dimension]
    for attempt in range(MOST_ROUNDS):
        values = sample(space)
        surveys = indicators.survey(space, values)
        mass = float(np.max(integral(space, abs(values))))
        share = max(cell_error, ROUND_OFF * mass) / space.dimension
        resolved = all(survey.cell_errors.sum() <= share for survey in surveys)
        contained = all(survey.end_errors.max() <= end_error for survey in surveys)
        latest = Fit(space, values, resolved and contained, contained)
        if latest.converged:
            break
        axes = []
        for k, survey in enumerate(surveys):
            goal = Goal(share / 3, pins[k], space.degree_range, attempt in COARSENING_ROUNDS)
            span = plan_span(survey, end_error / 20, pins[k]) if end_error < np.inf else None
            axes.append(plan_axis(space, k, np.atleast_2d(values), survey, goal, span))
        if tuple(axes) == space.axes or prod(a.size for a in axes) > most_nodes:
            break
        space = space.with_axes(axes)
    return latest
