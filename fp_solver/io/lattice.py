"""Straight cells with their corners at about a space's nodes, for programs that draw no others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from fp_solver.fem.patches import Patches
from fp_solver.geometry.orderings import places
from fp_solver.geometry.reference import KINDS, Reference, reference
from fp_solver.model.arrays import Array, as_points, open_grid


@dataclass(frozen=True, eq=False)
class Lattice:
    shape: Reference
    points: Array
    cells: Array  # the corners of each, in basix's order
    read: Callable[[Array], Array]  # a field of the space, at the points

    def vtk_cells(self) -> Array:
        """In VTK's order, and each with a positive volume, so that integrals have their sign."""
        shape = self.shape
        along_axes = np.flatnonzero(shape.vertices.sum(axis=1) == 1)
        edges = self.points[self.cells[:, along_axes]] - self.points[self.cells[:, :1]]
        mirror = np.arange(len(shape.vertices))
        mirror = np.r_[1, 0, mirror[2:]] if shape.is_simplex else mirror ^ 1
        cells = np.where(np.linalg.det(edges)[:, None] < 0, self.cells[:, mirror], self.cells)
        return cells[:, np.argsort(places(shape, 1, "vtk"))]


def lattice_of(space: Any) -> Lattice:
    """Of a BoxSpace or of Patches. The patches' pieces share no points from cell to cell."""
    if not isinstance(space, Patches):
        lines = [np.unique(axis.nodes) for axis in space.axes]
        shape = reference(KINDS[len(lines)][-1])
        cells = _tiling([len(x) for x in lines], shape.vertices[None])
        points = as_points(open_grid(lines))
        return Lattice(shape, points, cells, lambda x: space.resample(x, lines).ravel())
    local, pieces = _lattice(space.cells.shape, max(space.degree, space.cells.order))
    points = space.cells.points(local).reshape(-1, space.dimension)
    cells = np.arange(0, len(points), len(local))[:, None, None] + pieces
    return Lattice(
        space.cells.shape,
        points,
        cells.reshape(-1, pieces.shape[1]),
        lambda x: space.read(x, local),
    )


def _lattice(shape: Reference, steps: int) -> tuple[Array, Array]:
    """Even points of the reference cell, and the steps^d cells between them."""
    counts = [steps + 1] * shape.dimension
    grid = np.indices(counts).reshape(shape.dimension, -1).T
    if not shape.is_simplex:
        return grid / steps, _tiling(counts, shape.vertices[None])
    # Kuhn's simplices tile the part of a cube where x ≥ y ≥ z, which is itself a simplex.
    paths = np.array(list(permutations(np.eye(shape.dimension)))).cumsum(axis=1)
    cells = _tiling(counts, np.pad(paths, [(0, 0), (1, 0), (0, 0)]))
    local = -np.diff(grid, append=0) / steps
    inside = (local >= 0).all(axis=1)
    return local[inside], (inside.cumsum() - 1)[cells[inside[cells].all(axis=1)]]


def _tiling(counts: Sequence[int], pieces: Array) -> Array:
    """Every cube of a grid with so many points, cut into `pieces` shaped (piece, corner, d)."""
    numbers = np.arange(np.prod(counts)).reshape(counts)
    offsets = numbers[*np.moveaxis(pieces.astype(int), -1, 0)]
    firsts = numbers[(slice(-1),) * len(counts)]
    return (firsts.reshape(-1, 1, 1) + offsets).reshape(-1, pieces.shape[1])
