"""Shelves: places that are flat for their height, where mass gains much entropy at little cost."""

from dataclasses import dataclass

import numpy as np

from fp_solver.analysis.spots import Spots, distinct
from fp_solver.analysis.terrain import MOST_WELLS, Terrain
from fp_solver.model.arrays import Array
from fp_solver.model.descent import descend, differences, dips_along

LEAST_HEIGHT = 8.0  # what lies lower is within reach of the slowest modes
FARTHEST = 300  # in widths of the measure: a descent that gets there is following a tail
RADII = {
    1: np.geomspace(0.02, 3e3, 1500),
    2: np.geomspace(0.6, 100, 9),
    3: np.geomspace(0.6, 30, 5),
}


@dataclass(frozen=True, eq=False)
class Shelves:
    spots: Spots
    quotients: Array  # ascending: the entropy quotient of a Gaussian there, were the spot quadratic


@np.errstate(all="ignore")
def find_shelves(terrain: Terrain) -> Shelves:
    bounds, lowest = terrain.measure.bounds, terrain.wells.heights.min()
    if not terrain.thorough and len(bounds) > 1:
        return Shelves(terrain.wells[:0], np.empty(0))
    steps = terrain.wells.widths.min(axis=0) / 30

    def roughly(points: Array) -> Array:
        flat = points.reshape(-1, len(bounds))
        gradients, _ = differences(terrain.confined_height, flat, steps, hessian=False)
        heights = terrain.height(flat) - lowest
        levels = np.log((gradients**2).sum(axis=1) / heights + 1e-6 / np.ptp(bounds) ** 2)
        return np.where(np.isfinite(levels) & (heights > LEAST_HEIGHT), levels, np.inf).reshape(
            points.shape[:-1]
        )

    points = terrain.measure.lookout.rays(bounds, RADII[len(bounds)])
    levels = roughly(points)
    if len(bounds) == 1:
        points = points[dips_along(levels, 1e-9)]
    else:
        points = np.unique(points[np.isfinite(levels)], axis=0)
        limits = bounds.mean(axis=1) + np.outer([-1, 1], np.ptp(bounds, axis=1)) * FARTHEST
        reach = np.linalg.norm(points - bounds.mean(axis=1), axis=1, keepdims=True) / 30
        points, _ = descend(
            roughly, points, reach, lambda x, _: terrain.box.confine(x).clip(*limits), 0.01, 30
        )
        points = points[((points > limits[0]) & (points < limits[1])).all(axis=1)]
    spots = terrain.describe(points[terrain.is_sound(points)])
    spots = spots[spots.heights > lowest + LEAST_HEIGHT + 0.5]
    # Mass on a crest slides off, at a cost.
    _, hessians = differences(terrain.confined_height, spots.points, spots.widths / 4)
    costs = spots.steepness - 4 * np.linalg.eigvalsh(hessians).clip(max=0).sum(axis=1)
    volumes = np.linalg.slogdet(spots.curvatures / (2 * np.pi))[1] / 2
    quotients = costs / (2 * (spots.heights + terrain.log_normaliser + volumes).clip(1))
    chosen = np.flatnonzero(quotients < (terrain.tails.curvature or np.inf) * (1 - 1e-5))
    chosen = chosen[np.argsort(quotients[chosen])][:MOST_WELLS]
    spots, groups = distinct(spots[chosen], terrain.box)
    return Shelves(spots, quotients[chosen][np.unique(groups, return_index=True)[1]])
