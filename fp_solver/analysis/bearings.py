"""Where to look for a stationary state, with no start to go by."""

from dataclasses import replace

import numpy as np

from fp_solver.fem.lookout import Lookout, landmarks_of
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.domain import Box
from fp_solver.model.landmarks import landmark_points
from fp_solver.model.terms import Potential

GAPS = 3.0 ** np.arange(-29, 8)  # from a wall, in widths of the unit bounds
SLIVER = 1e-13


def potentials_lookout(case: Case, temperature: float) -> Lookout:
    functions = [term.function for term in case.energy_terms if isinstance(term, Potential)]
    terms = [lambda at, f=function: f.raw(list(at.T)) for function in functions]
    return Lookout(case.box, temperature, terms, landmarks_of(case))


def unit_bounds(case: Case) -> Array:
    """The domain where it is finite, and a unit's reach where it is not."""
    centre = case.box.confine(np.zeros(case.dimension))
    finite = np.isfinite(case.box.bounds).all(axis=1, keepdims=True)
    return case.box.region(np.where(finite, case.box.bounds, centre[:, None] + [-1, 1]))


def locate(lookout: Lookout, bounds: Array, depth: float) -> Array:
    """Bounds for the deepest well that rays from the landmarks meet, at any scale."""
    marks = landmark_points(lookout.landmarks, bounds.mean(axis=1), 30)
    radii = np.append(0, np.geomspace(1e-5, 1e6, 60))
    points = np.concatenate([lookout.rays(bounds, radii, mark) for mark in marks])
    points = points.reshape(-1, len(bounds))
    return lookout.basin(points[lookout.height(points).argmin()], bounds, depth)


def clear_of_singular_walls(case: Case) -> tuple[Case, list[Array]]:
    """A wall where V is +inf, as −log(x) is at 0, moves in by a sliver that holds no mass.

    With the case come cell edges for each variable, which are graded towards those walls.
    """
    unit, bounds = unit_bounds(case), case.box.bounds.copy()
    lookout, edges = potentials_lookout(case, case.temperature), [np.empty(0)] * case.dimension
    for k, side in zip(*np.nonzero(np.isfinite(bounds) & ~case.box.periodic[:, None]), strict=True):
        places = bounds[k, side] + np.ptp(unit[k]) * (1 - 2 * side) * np.append(0, GAPS)
        points = np.tile(unit @ [0.47, 0.53], (len(places), 1))
        points[:, k] = places
        on, *heights = lookout.height(case.box.confine(points))
        if on == np.inf and np.isfinite(heights).any():
            masses = np.log(GAPS) - heights
            first = max(
                int(np.argmax(masses > masses.max() + np.log(SLIVER))) - 1,
                int(np.argmax(np.isfinite(heights))),
            )
            bounds[k, side] = places[1 + first]
            edges[k] = np.union1d(edges[k], places[2 + first :][GAPS[1 + first :] < 0.1])
    if (bounds == case.box.bounds).all():
        return case, edges
    return replace(case, domain=Box(bounds, case.box.periodic)), edges
