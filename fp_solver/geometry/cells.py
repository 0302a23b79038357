"""A set of cells, each the image of a reference cell under a polynomial."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fp_solver.geometry.locator import Locator
from fp_solver.geometry.reference import Reference, reference
from fp_solver.model.arrays import Array


@dataclass(frozen=True, eq=False)
class Cells:
    """They need not meet, nor conform where they do."""

    shape: Reference
    order: int  # of the polynomials: 1 for straight cells
    nodes: Array  # shaped (cell, node, d), with the corners first

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, chosen: Any) -> "Cells":
        return Cells(self.shape, self.order, self.nodes[chosen])

    @property
    def dimension(self) -> int:
        return self.shape.dimension

    @property
    def corners(self) -> Array:
        return self.nodes[:, : len(self.shape.vertices)]

    @property
    def boxes(self) -> Array:
        """Shaped (cell, d, 2). Each holds its cell."""
        return self.locator.boxes

    def points(self, local: Array) -> Array:
        """The images of reference points, shaped (point, d), or (cell, point, d) if they differ."""
        return self.shape.tabulate(self.order, local, even=True) @ self.nodes

    def jacobians(self, local: Array) -> Array:
        """∂x_i/∂ξ_j at such points, shaped (cell, point, i, j)."""
        slopes = self.shape.tabulate(self.order, local, slopes=True, even=True)[1:]
        # From a corner, so that a distant origin costs no digits.
        return np.stack([table @ (self.nodes - self.nodes[:, :1]) for table in slopes], axis=-1)

    def normals(self, facets: Array, local: Array) -> Array:
        """Outward unit vectors, on a facet of each cell, at points shaped (cell, point, d)."""
        given = self.shape.normals[facets][:, None, :, None]
        normals = np.linalg.solve(self.jacobians(local).mT, given)[..., 0]
        return normals / np.linalg.norm(normals, axis=-1, keepdims=True)

    def parts(self, parents: Array, corners: Array) -> "Cells":
        """Exactly the pieces of those cells that have these reference `corners`."""
        shape, order = self.shape, self.order
        if corners.shape[1] != len(shape.vertices):  # triangles of quadrilaterals
            shape, order = reference("triangle"), 2 * order
        distinct, which = np.unique(corners, axis=0, return_inverse=True)
        local = shape.tabulate(1, shape.nodes(order, even=True)) @ distinct
        tables = self.shape.tabulate(self.order, local, even=True)
        return Cells(shape, order, tables[which] @ self.nodes[parents])

    def halved(self) -> "Cells":
        """Each cell's 2^d pieces, in a run."""
        halves = self.shape.halves
        parents = np.repeat(np.arange(len(self)), len(halves))
        return self.parts(parents, np.tile(halves, (len(self), 1, 1)))

    def locate(self, points: Array) -> tuple[Array, Array]:
        """Each point's cell, or −1 if it is in none, and its reference coordinates there."""
        if not len(self):
            return np.full(len(points), -1), np.zeros(points.shape)
        return self.locator.locate(points)

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.shape, self.order, self.nodes)
