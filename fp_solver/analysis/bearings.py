"""Where to look for a stationary state, with no start to go by."""

from dataclasses import replace
from itertools import islice, product

import numpy as np

from fp_solver.fem.lookout import Lookout, landmarks_of
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.domain import Box
from fp_solver.model.terms import Potential

WALL_GAP = 1e-14


def potentials_lookout(case: Case, temperature: float) -> Lookout:
    functions = [term.function for term in case.energy_terms if isinstance(term, Potential)]
    terms = [lambda at, f=function: f.raw(list(at.T)) for function in functions]
    return Lookout(case.box, temperature, terms, landmarks_of(case))


def unit_bounds(case: Case) -> Array:
    """The domain where it is finite, and a unit's reach where it is not."""
    centre = case.box.confine(np.zeros(case.dimension))
    finite = np.isfinite(case.box.bounds).all(axis=1, keepdims=True)
    return np.where(finite, case.box.bounds, centre[:, None] + [-1, 1]).T.clip(*case.box.bounds.T).T


def locate(lookout: Lookout, bounds: Array, depth: float) -> Array:
    """Bounds for the deepest well that rays from the landmarks meet, at any scale."""
    marks = islice(product(*map(np.union1d, bounds.mean(axis=1)[:, None], lookout.landmarks)), 30)
    radii = np.append(0, np.geomspace(1e-5, 1e6, 60))
    points = np.concatenate([lookout.rays(bounds, radii, np.array(mark)) for mark in marks])
    points = points.reshape(-1, len(bounds))
    return lookout.basin(points[lookout.height(points).argmin()], bounds, depth)


def clear_of_singular_walls(case: Case) -> Case:
    """A wall where V is +inf, as −log(x) is at 0, moves in by a round-off. No mass lies there."""
    unit, bounds = unit_bounds(case), case.box.bounds.copy()
    lookout = potentials_lookout(case, 1.0)
    for k, side in zip(*np.nonzero(np.isfinite(bounds) & ~case.box.periodic[:, None]), strict=True):
        gap = WALL_GAP * abs(unit[k]).max() * (1 - 2 * side)
        points = np.tile(unit @ [0.47, 0.53], (3, 1))
        points[:, k] = bounds[k, side] + gap * np.array([0, 1, 1000])
        on, near, further = lookout.height(points)
        if on == np.inf and further < near < np.inf:
            bounds[k, side] += gap
    if (bounds == case.box.bounds).all():
        return case
    return replace(case, domain=Box(bounds, case.box.periodic))
