"""Adapts a mesh to a variational problem, until its values stand still under enrichment."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fp_solver.analysis.measure import Measure
from fp_solver.analysis.spots import Spots
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import Fit, fit, pinned, widened, with_degrees
from fp_solver.fem.mesh_refinement import Refiner
from fp_solver.fem.space import integral
from fp_solver.model.arrays import Array
from fp_solver.model.extents import outside

MOST_PASSES, MOST_REFINEMENTS = 6, 30
SCOUTING = 1e-3  # the tolerance of the first search for modes and minima, in 2D and 3D
MOST_NODES = {1: 20_000, 2: 160_000, 3: 1_200_000}
# The error of a value is about the square of the error of its function.
SHARE = 0.25
DEGREE_GAIN = {1: 0.5, 2: 0.2, 3: 0.1}  # of the mesh that checks a value
CRUDE = 0.02  # the indicator at which a bump is held well enough for a mode to be found there


@dataclass(frozen=True, eq=False)
class Answer:
    values: Array
    errors: Array  # relative
    fields: Array  # that the mesh must hold, each with the weight that it needs


type Solver = Callable[[BoxSpace], Answer]


def allowance(tolerance: float) -> float:
    return SHARE * float(np.sqrt(tolerance))


def unit_fields(space: BoxSpace, fields: Array) -> Array:
    return fields / (np.asarray(integral(space, abs(fields)))[..., None] + 1e-300)


def adapt(
    measure: Measure, solve: Solver, space: BoxSpace, allowed: float, kept: Sequence[Array] = ()
) -> tuple[Answer, Fit]:
    """Until the indicators are within `allowed`. `kept` are coordinates that stay cell edges."""
    answers: list[Answer] = []

    def sample(target: BoxSpace) -> Array:
        answers[:] = [solve(target)]
        return answers[0].fields

    if measure.case.geometry:
        fitted = _fit_mesh(sample, space, allowed)
        return answers[0], fitted
    edges = measure.settler.pins.inside(space.bounds)
    edges = list(map(np.union1d, edges, kept)) if kept else edges
    fitted = fit(sample, space, allowed, allowed / 4, edges, MOST_NODES[space.dimension])
    return answers[0], fitted


def _fit_mesh(sample: Callable[[Any], Array], space: Any, allowed: float) -> Fit:
    # What a corner does to a value is not squared, as the rest of the error is.
    pollution, refiner = SHARE**2 / allowed, Refiner()
    for _ in range(MOST_REFINEMENTS):
        latest = Fit(space, fields := sample(space), False, True)
        if (error := space.team.sum(space.indicators(fields, pollution)[1].sum())) <= allowed:
            return replace(latest, converged=True)
        if (space := refiner.finer(space, fields, error, allowed / 2, pollution)) is latest.space:
            break
    return latest


def resolve(
    measure: Measure, solve: Solver, space: BoxSpace, tolerance: float, kept: Sequence[Array] = ()
) -> tuple[Answer, Any]:
    """The last answer, with the mesh's error added to its own, and the space before enrichment."""
    settler, worst, stalls = measure.settler, np.inf, 0
    # At a kink or a corner, one more degree gains little, and so shows little of the error.
    safety = 8 if not settler.smooth else 5 if measure.case.geometry else 2
    allowed = allowance(tolerance) / (5 if space.dimension == 1 else 1)
    for attempt in range(MOST_PASSES):
        poor, fitted = adapt(measure, solve, space.enriched() if attempt else space, allowed, kept)
        space = fitted.space
        # A kink that came into reach of the mesh gets its edge here, and shows as a change.
        rich = solve(
            space.enriched()
            if measure.case.geometry
            else pinned(_richer(space), settler.pins.inside(space.bounds))
        )
        changes = np.ones(len(rich.values))
        count = min(len(rich.values), len(poor.values))
        with np.errstate(invalid="ignore", divide="ignore"):
            changes[:count] = np.nan_to_num(abs(poor.values[:count] / rich.values[:count] - 1))
        errors = rich.errors + safety * changes + (not fitted.contained)
        last, worst = worst, float(errors.max(initial=0))
        stalls += worst > 0.5 * last
        if worst <= tolerance or not fitted.converged or stalls > 1:
            break
        allowed *= np.clip(0.4 * np.sqrt(tolerance / worst), 0.01, 0.5)
    return Answer(rich.values, errors, rich.fields), space


def _richer(space: BoxSpace) -> BoxSpace:
    """A cell's error may stall over one more degree, and over several where its degree is high."""
    if not isinstance(space, BoxSpace):
        return space.enriched().enriched()
    share = DEGREE_GAIN[space.dimension]
    return with_degrees(space, lambda old: old + np.maximum(np.rint(share * old).astype(int), 2))


def holding(space: BoxSpace, spots: Spots) -> BoxSpace:
    """With nodes enough at each spot for its bump to be seen."""
    if not len(spots):
        return space
    reach = 5 * np.sqrt(np.diagonal(np.linalg.inv(spots.curvatures), axis1=1, axis2=2))
    if (beyond := outside(spots.points, space.bounds)).any():
        space = widened(space, spots.points[beyond], reach[beyond])
    marks = []
    for axis, centres, widths in zip(space.axes, spots.points.T, spots.widths.T, strict=True):
        cells = np.searchsorted(axis.edges[1:-1], centres)
        hidden = axis.widths[cells] / axis.degrees[cells] > 2.5 * widths
        edges: list[float] = []
        for centre, width in zip(centres[hidden], widths[hidden], strict=True):
            nearby = centre + np.array([-7, 0, 7]) * width
            edges += [x for x in nearby if abs(np.append(edges, axis.edges) - x).min() > 2 * width]
        marks.append(np.array(edges))
    return pinned(space, marks)


def bump_field(space: BoxSpace, bumps: Iterable[Array]) -> Array:
    """One field that holds them all."""
    return sum((unit_fields(space, bump) for bump in bumps), np.zeros(len(space.weights)))
