"""Cells that conform, with the boundaries where mass leaves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fp_solver.geometry.cells import Cells
from fp_solver.model.arrays import Array

WALL = -1  # the label of a facet that does not absorb


@dataclass(frozen=True, eq=False)
class Mesh:
    """A facet is named by a flat index into (cell, facet of that cell)."""

    cells: Cells
    vertices: Array  # of each cell, numbered from 0 with no gaps. A period joins two ends into one
    exits: Array  # shaped (cell, facet): the place of each among the absorbing boundaries, or WALL

    @cached_property
    def twins(self) -> Array:
        """For each facet, the same one in the neighbouring cell, or −1 on the boundary."""
        one, other = equal_pairs(self.facet_labels)
        twins = np.full(len(self.facet_labels), -1)
        twins[one], twins[other] = other, one
        return twins

    @cached_property
    def facet_labels(self) -> Array:
        """Equal for facets that have the same vertices."""
        return row_labels(np.sort(self.facet_vertices, axis=1))

    @property
    def facet_vertices(self) -> Array:
        facets = self.cells.shape.facets
        return self.vertices[:, facets].reshape(-1, facets.shape[1])

    @property
    def boundary(self) -> Array:
        return np.flatnonzero(self.twins < 0)

    def facet_frames(self, facets: Array, weights: Array | None = None) -> tuple[Array, Array]:
        """Points on those facets and the outward normals there, each shaped (facet, point, d).

        A row of `weights` places a point among a facet's vertices. By default, there is the centre.
        """
        shape = self.cells.shape
        homes, sides = np.divmod(facets, len(shape.facets))
        corners = shape.vertices[shape.facets[sides]]
        local = corners.mean(axis=1, keepdims=True) if weights is None else weights @ corners
        cells = self.cells[homes]
        return cells.points(local), cells.normals(sides, local)

    def refined(self, parents: Array, corners: Array, vertices: Array) -> "Mesh":
        """Of the pieces that have those reference `corners` in their `parents`."""
        pieces = self.cells.parts(parents, corners)
        # Shaped (piece, its facet, the parent's facet).
        lies_on = (abs(self.cells.shape.beyond(corners[:, pieces.shape.facets])) < 1e-9).all(axis=2)
        exits = np.where(lies_on, self.exits[parents, None], WALL).max(axis=2)
        return Mesh(pieces, vertices, exits)


def row_labels(rows: Array) -> Array:
    """Numbers from 0 with no gaps, which are equal for equal rows."""
    order = np.lexsort(rows.T)
    labels = np.empty(len(rows), dtype=np.int64)
    labels[order] = np.cumsum(np.append(False, np.diff(rows[order], axis=0).any(axis=1)))
    return labels


def equal_pairs(labels: Array) -> tuple[Array, Array]:
    """The places of each label and of its next repeat."""
    order = np.argsort(labels, kind="stable")
    same = np.flatnonzero(np.diff(labels[order]) == 0)
    return order[same], order[same + 1]


def wall_frames(mesh: Mesh) -> tuple[Array, Array]:
    """Points all over the boundary, and the outward normal at each."""
    count = mesh.cells.shape.facets.shape[1]
    weights = np.eye(count)
    if mesh.cells.order > 1:
        weights = np.vstack(
            [weights, np.random.default_rng(0).dirichlet(np.ones(count), 4 * count)]
        )
    points, normals = mesh.facet_frames(mesh.boundary, weights)
    return points.reshape(-1, mesh.cells.dimension), normals.reshape(-1, mesh.cells.dimension)
