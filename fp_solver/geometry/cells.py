"""A set of cells, each the image of a reference cell under a polynomial."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fp_solver.geometry.reference import Reference
from fp_solver.model.arrays import Array
from fp_solver.model.terms import blocks

ON_WALL = 1e-9  # a point this far outside a cell, in its own coordinates, is still inside
NEWTON_STEPS = 12
SLACK = 0.05  # of a curved cell's size: how far it may bulge beyond the box of its nodes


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

    @cached_property
    def boxes(self) -> Array:
        """Shaped (cell, d, 2). Each holds its cell."""
        low, high = self.nodes.min(axis=1), self.nodes.max(axis=1)
        margin = (high - low).max(axis=1, keepdims=True) * (SLACK if self.order > 1 else ON_WALL)
        return np.stack([low - margin, high + margin], axis=-1)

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
        shape = self.shape
        distinct, which = np.unique(corners, axis=0, return_inverse=True)
        local = shape.tabulate(1, shape.nodes(self.order, even=True)) @ distinct
        tables = shape.tabulate(self.order, local, even=True)
        return Cells(shape, self.order, tables[which] @ self.nodes[parents])

    def halved(self) -> "Cells":
        """Each cell's 2^d pieces, in a run."""
        halves = self.shape.halves
        parents = np.repeat(np.arange(len(self)), len(halves))
        return self.parts(parents, np.tile(halves, (len(self), 1, 1)))

    def locate(self, points: Array) -> tuple[Array, Array]:
        """Each point's cell, or −1 if it is in none, and its reference coordinates there."""
        homes, local = np.full(len(points), -1), np.zeros(points.shape)
        for run in blocks(len(points) * bool(len(self)), 30 * self.nodes.shape[1]):
            which, cells = self._candidates(points[run])
            found = self._invert(cells, points[run][which])
            depth = self.shape.beyond(found).max(axis=1)
            # Where a point is in several, the last to be written is the one that it is deepest in.
            order = np.argsort(-depth)
            order = order[depth[order] < ON_WALL]
            homes[run][which[order]], local[run][which[order]] = cells[order], found[order]
        return homes, local

    def _candidates(self, points: Array) -> tuple[Array, Array]:
        """The pairs of a point and a cell whose box holds it."""
        from scipy.spatial import KDTree  # slow to load

        finite = np.flatnonzero(np.isfinite(points).all(axis=1))
        tree, pairs = KDTree(points[finite]), []
        for members, centres, reach in self._size_classes:
            near = tree.sparse_distance_matrix(centres, reach, np.inf, output_type="ndarray")
            pairs.append((finite[near["i"]], members[near["j"]]))
        which, cells = map(np.concatenate, zip(*pairs, strict=True))
        boxes, at = self.boxes[cells], points[which]
        inside = ((at >= boxes[..., 0]) & (at <= boxes[..., 1])).all(axis=1)
        return which[inside], cells[inside]

    @cached_property
    def _size_classes(self) -> list[tuple[Array, Any, float]]:
        """Cells of about one size, a tree of their centres, and their reach."""
        from scipy.spatial import KDTree

        reaches = np.ptp(self.boxes, axis=2).max(axis=1) / 2
        classes = np.floor(np.log2(reaches))
        groups = (np.flatnonzero(classes == each) for each in np.unique(classes))
        return [(x, KDTree(self.boxes[x].mean(axis=2)), float(reaches[x].max())) for x in groups]

    def _invert(self, cells: Array, points: Array) -> Array:
        """By Newton's method. A point that is plainly outside is given coordinates far outside."""
        shape = self.shape
        local, active = np.tile(shape.centre, (len(cells), 1)), np.arange(len(cells))
        nodes = self.nodes[cells]
        targets, nodes = points - nodes[:, 0], nodes - nodes[:, :1]
        for count in range(NEWTON_STEPS):
            at = local[active] if count else shape.centre[None]
            table = shape.tabulate(self.order, at, slopes=True, even=True)
            found = table.swapaxes(0, 1) @ nodes[active]
            gaps = (targets[active] - found[:, 0])[..., None]
            moves = np.linalg.solve(found[:, 1:].mT, gaps)[..., 0]
            local[active] += moves
            if shape.is_simplex and self.order == 1:
                return local
            size, outside = abs(moves).max(axis=1), shape.beyond(local[active]).max(axis=1)
            lost = outside > np.where(count, np.minimum(3 * size + 1e-3, 0.6), 0.6)
            local[active[lost]] = 9
            active = active[~lost & (size > 1e-8)]
            if not len(active):
                break
        local[active] = 9
        return local
