"""A grid that bounds the distance to a set from below, so that most steps need no search."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fp_solver.geometry.pieces import Vector, compiled, inlined, padded
from fp_solver.model.arrays import Array

BINS = {1: 500, 2: 160_000, 3: 500_000}


class Clearance(NamedTuple):
    origin: Vector
    spacing: float
    bins: Array  # for each, the spacings within which the set does not come


def make_clearance(boxes: Array, low: Array, lengths: Array) -> Clearance:
    """Of the set that those boxes cover, on a grid with that lowest corner and those sides."""
    dimension, (x, y, z) = len(low), padded(low[None])[0].tolist()
    if not len(boxes):
        return Clearance((x, y, z), 1e100, np.ones((1, 1, 1), np.uint8))
    spacing = float((lengths.prod() / BINS[dimension]) ** (1 / dimension))
    shape = (lengths / spacing).astype(int) + 1
    # Each box marks its bins and their neighbours, by differences that are then summed.
    ends = np.floor((boxes - low[:, None]) / spacing).astype(int) + np.array([-1, 2])
    ends, marks = ends.clip(0, shape[:, None]), np.zeros(shape + 1, dtype=int)
    for sides in product((0, 1), repeat=dimension):
        np.add.at(marks, tuple(ends[:, range(dimension), sides].T), (-1) ** sum(sides))
    for k in range(dimension):
        marks = marks.cumsum(axis=k)
    bins = ndimage.distance_transform_edt(marks[(slice(-1),) * dimension] == 0)
    bins = bins.clip(max=255).astype(np.uint8).reshape(*shape, *[1] * (3 - dimension))
    return Clearance((x, y, z), spacing, bins)


@inlined
def _place(grid: Clearance, direction: int, x: float) -> np.uint32:
    place = (x - grid.origin[direction]) * (1 / grid.spacing)
    return np.uint32(min(place, grid.bins.shape[direction] - 1.0) if place > 0 else 0.0)


@inlined
def clear(grid: Clearance, point: Vector) -> float:
    i, j, k = _place(grid, 0, point[0]), _place(grid, 1, point[1]), _place(grid, 2, point[2])
    return grid.spacing * grid.bins[i, j, k]


@compiled
def clearances(grid: Clearance, points: Array) -> Array:
    """As `clear`, in loops that are vectorised. A row is a variable."""
    places, bins = np.zeros(points.shape[1], np.uint32), grid.bins.ravel()
    for direction in range(len(points)):
        count, line = np.uint32(grid.bins.shape[direction]), points[direction]
        for k in range(len(places)):
            places[k] = places[k] * count + _place(grid, direction, line[k])
    found = np.empty(len(places))
    for k in range(len(places)):
        found[k] = grid.spacing * bins[places[k]]
    return found
