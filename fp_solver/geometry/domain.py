"""A domain that is given by a mesh."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.geometry.cells import Cells
from fp_solver.geometry.integrals import Integrator, Logarithm
from fp_solver.geometry.mesh import WALL, Mesh, row_labels
from fp_solver.geometry.orderings import places
from fp_solver.geometry.reference import KINDS, Reference, reference
from fp_solver.geometry.soundness import check_mesh
from fp_solver.model.arrays import Array, numbers
from fp_solver.model.domain import boundary_names, known_boundary
from fp_solver.model.geometry import Sampler, Walls

HIGHEST_ORDER = 10
ORDERINGS = ("gmsh", "vtk", "basix")
STRAIGHT = 1e-13  # of the mesh's size: nodes this near to a straight cell's are on it


class MeshDomain:
    """The union of the cells, with a wall all round, apart from the boundaries that absorb.

    `points` are shaped (n, d). A row of `cells` lists a cell's points, in the order that Gmsh, VTK
    or basix uses. `boundaries` gives each name its facets, as rows of their corners. `kind` is only
    needed where the length of a row fits two kinds of cell, and is then taken to be a simplex.
    """

    def __init__(
        self,
        points: Any,
        cells: Any,
        boundaries: Mapping[str, Any] | None = None,
        absorbing: Sequence[str] = (),
        *,
        kind: str | None = None,
        ordering: str = "gmsh",
    ) -> None:
        points = numbers(points, "The mesh's points")
        self.points = points[:, None] if points.ndim == 1 else points
        if self.points.ndim != 2 or self.points.shape[1] not in KINDS:
            raise InputError("The mesh's points must have a row a point, and 1 to 3 columns.")
        cells = self._indices(cells, "The mesh's cells")
        shape, order = _shape_of(self.dimension, cells.shape[1], kind)
        self.kind, self.cells = shape.kind, _in_basix_order(cells, shape, order, ordering)
        self.boundaries = {
            str(name): self._indices(rows, f"The boundary '{name}'")
            for name, rows in (boundaries or {}).items()
        }
        self.absorbing = tuple(
            dict.fromkeys(
                known_boundary(name, self.boundaries) for name in boundary_names(absorbing)
            )
        )
        self._corners, vertices = np.unique(
            self.cells[:, : len(shape.vertices)], return_inverse=True
        )
        exits = np.full((len(cells), len(shape.facets)), WALL)
        self.mesh = Mesh(
            _straightened(Cells(shape, order, self.points[self.cells])), vertices, exits
        )
        check_mesh(self.mesh, np.concatenate([[], *map(self._facets, self.boundaries)]))
        for place, name in enumerate(self.absorbing):
            facets = self._facets(name)
            self._check_absorbing(name, facets)
            exits.flat[facets] = place

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @cached_property
    def bounds(self) -> Array:
        """A (lower, upper) pair a variable, between which all of it lies."""
        cells = self.mesh.cells[np.unique(self.mesh.boundary // len(self.mesh.cells.shape.facets))]
        points = cells.corners
        if cells.order > 1:
            points = cells.points(cells.shape.lattice(min(4 * cells.order, 12)))
        bounds = np.column_stack([points.min(axis=(0, 1)), points.max(axis=(0, 1))])
        return bounds + (cells.order > 1) * 2e-3 * np.ptp(cells.nodes, axis=1).max() * np.array(
            [-1, 1]
        )

    def contains(self, points: Array) -> Array:
        homes, _ = self.mesh.cells.locate(points.reshape(-1, self.dimension))
        return (homes >= 0).reshape(points.shape[:-1])

    @cached_property
    def walls(self) -> Walls:
        from fp_solver.geometry.walls import MeshWalls  # slow to load

        return MeshWalls(self.mesh)

    def log_integral(self, logarithm: Logarithm) -> float:
        return self._integrator.log_integral(logarithm)

    def sampler(self, logarithm: Logarithm, landmarks: Array) -> Sampler | None:
        return self._integrator.sampler(logarithm, landmarks)

    @cached_property
    def _integrator(self) -> Integrator:
        return Integrator(self.mesh.cells)

    def _indices(self, rows: Any, name: str) -> Array:
        rows = numbers(rows, name)
        if rows.ndim != 2 or not rows.size or (rows % 1).any():
            raise InputError(f"{name} must be rows of whole numbers, all of one length.")
        if rows.min() < 0 or rows.max() >= len(self.points):
            raise InputError(
                f"{name} may name the points from 0 to {len(self.points) - 1} only. If the mesh is "
                "from a file, that is damaged: write it again."
            )
        return rows.astype(np.int64)

    def _facets(self, name: str) -> Array:
        own = self._corners[self.mesh.facet_vertices]
        given = self.boundaries[name][:, : own.shape[1]]
        if given.shape[1] < own.shape[1]:
            return np.empty(0, dtype=int)
        labels = row_labels(np.sort(np.vstack([own, given]), axis=1))
        return np.flatnonzero(np.isin(labels[: len(own)], labels[len(own) :]))

    def _check_absorbing(self, name: str, facets: Array) -> None:
        if not facets.size or (self.mesh.twins[facets] >= 0).any():
            raise InputError(
                f"The group '{name}' is not on the mesh's boundary, so it can't absorb. To absorb "
                "inside the domain, cut a hole there."
            )
        if (taken := self.mesh.exits.flat[facets].max()) != WALL:
            raise InputError(
                f"The absorbing boundaries '{self.absorbing[taken]}' and '{name}' overlap. List "
                "only one of them."
            )

    def __repr__(self) -> str:
        names = ", ".join(self.boundaries) or "none"
        return f"<MeshDomain: {len(self.cells)} {self.kind} cells; named boundaries: {names}>"


def _shape_of(dimension: int, count: int, kind: str | None) -> tuple[Reference, int]:
    for name in KINDS[dimension]:
        shape = reference(name)
        for order in range(1, HIGHEST_ORDER + 1):
            if kind not in (None, name) or shape.node_count(order) > count:
                break
            if shape.node_count(order) == count:
                return shape, order
    raise InputError(
        f"A {kind or 'cell'} with {count} points does not fit a mesh in {dimension} dimension(s). "
        f"Give complete Lagrange cells of one kind: {' or '.join(KINDS[dimension])}."
    )


def _in_basix_order(cells: Array, shape: Reference, order: int, ordering: str) -> Array:
    if ordering not in ORDERINGS:
        raise InputError(f"ordering must be one of: {', '.join(ORDERINGS)}.")
    return cells if ordering == "basix" else cells[:, places(shape, order, ordering)]


def _straightened(cells: Cells) -> Cells:
    """Of order 1, if that is the same."""
    straight = Cells(cells.shape, 1, cells.corners)
    gaps = straight.points(cells.shape.nodes(cells.order, even=True)) - cells.nodes
    return straight if abs(gaps).max() <= STRAIGHT * abs(cells.nodes).max() else cells
