"""Piecewise polynomials on any cells, with no tie between one cell and the next."""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np

from fp_solver.fem.indicators import extrapolate
from fp_solver.fem.tables import tables
from fp_solver.fem.team import ALONE, Team
from fp_solver.geometry.cells import Cells
from fp_solver.model.arrays import Array, Coordinates, as_points, open_grid
from fp_solver.model.terms import blocks

L1_OF_RMS = 0.8
NUDGE = 1e-12


class Patches:
    """A field is flat: a run of quadrature points for each of this rank's cells."""

    def __init__(self, cells: Cells, degree: int, team: Team = ALONE) -> None:
        self.cells, self.degree, self.team = cells, degree, team
        self.dimension, self.tables = cells.dimension, tables(cells.shape, degree)

    @staticmethod
    def shared(cells: Cells, degree: int, team: Team) -> "Patches":
        """This rank's share of the cells, which are halved until each rank has some."""
        while len(cells) < team.size:
            cells = cells.halved()
        return Patches(cells[team.share(len(cells))], degree, team)

    @property
    def size(self) -> int:
        return len(self.weights)

    @cached_property
    def points(self) -> Array:
        return self.cells.points(self.tables.points).reshape(-1, self.dimension)

    @property
    def coordinates(self) -> Coordinates:
        return list(self.points.T)

    @property
    def inner_coordinates(self) -> Coordinates:
        centre, local = self.cells.shape.centre, self.tables.points
        points = self.cells.points(centre + (1 - NUDGE) * (local - centre))
        return list(points.reshape(-1, self.dimension).T)

    @cached_property
    def weights(self) -> Array:
        return (abs(np.linalg.det(self._jacobians)) * self.tables.weights).ravel()

    @cached_property
    def volumes(self) -> Array:
        return self.by_cell(self.weights).sum(axis=1)

    @cached_property
    def bounds(self) -> Array:
        """About the box around all the ranks' cells."""
        low, high = self.cells.nodes.min(axis=(0, 1)), self.cells.nodes.max(axis=(0, 1))
        return np.column_stack([self.team.min(low), self.team.max(high)])

    @property
    def _jacobians(self) -> Array:
        """One a cell, where each has just one."""
        cells = self.cells
        probed = cells.jacobians(cells.shape.vertices)
        if cells.order == 1 and np.allclose(probed, probed[:, :1], 0, 1e-13 * abs(probed).max()):
            return probed[:, :1]
        return cells.jacobians(self.tables.points)

    @cached_property
    def metric(self) -> list[list[tuple[int, Array]]]:
        """For each x_i, the ∂ξ_j/∂x_i that are not zero everywhere, with their j."""
        inverses, axes = np.linalg.inv(self._jacobians), range(self.dimension)
        sizes = abs(inverses)
        used = (sizes > 1e-13 * sizes.max(axis=(2, 3), keepdims=True)).any(axis=(0, 1))
        return [[(j, inverses[..., j, i].copy()) for j in axes if used[j, i]] for i in axes]

    def whole(self) -> "Patches":
        """Every rank's cells."""
        return self if self.team.size == 1 else Patches(self._all_cells(), self.degree)

    def _all_cells(self) -> Cells:
        return Cells(self.cells.shape, self.cells.order, self.team.joined(self.cells.nodes))

    def by_cell(self, field: Array) -> Array:
        return field.reshape(*field.shape[:-1], len(self.cells), -1)

    def through(self, table: Array, field: Array) -> Array:
        """Each cell's run, times the matrix."""
        return (field.reshape(-1, len(table)) @ table).reshape(*field.shape[:-1], -1)

    def values(self, state: Array) -> Array:
        """From values at each cell's nodes."""
        return self.through(self.tables.basis, state) if self.cells.shape.is_simplex else state

    def nodal(self, field: Array) -> Array:
        return self.through(self.tables.fit, field) if self.cells.shape.is_simplex else field

    def continuous(self, field: Array) -> Array:
        """As it is, since these cells are not known to meet."""
        return field

    def gradient(self, field: Array) -> list[Array]:
        local = [
            x.reshape(self.by_cell(field).shape)
            for x in self.tables.gradient(field.reshape(-1, len(self.tables.weights)))
        ]
        return [
            reduce(iadd, (local[j] * factor for j, factor in terms)).reshape(field.shape)
            for terms in self.metric
        ]

    def spectra(self, fields: Array, direction: int | None = None) -> Array:
        """The mass in each degree, shaped (cell, degree). For a batch, the most of any field."""
        orders = self.tables.orders
        orders = orders.max(axis=0) if direction is None else orders[direction]
        squares = self.by_cell(self.through(self.tables.to_modes, np.atleast_2d(fields))) ** 2
        sums = squares @ (orders[:, None] == np.arange(self.degree + 1)).astype(float)
        return L1_OF_RMS * self.volumes[:, None] * np.sqrt(sums.max(axis=0))

    def detail(self, fields: Array, direction: int | None = None) -> tuple[Array, Array]:
        """Each cell's decay from one degree to the next, and the mass beyond its last degree."""
        starts = np.arange(len(self.cells) + 1) * (self.degree + 1)
        return extrapolate(self.spectra(fields, direction).ravel(), starts)

    def enriched(self) -> "Patches":
        return Patches(self.cells, self.degree + 1, self.team)

    def unresolved(self, field: Array) -> tuple[float, float]:
        """Estimates of the mass in finer detail, and beyond a truncation, of which it has none."""
        return float(self.team.sum(self.detail(field)[1].sum())), 0.0

    def distance(self, field: Array, other: Any, other_field: Array) -> float:
        """In L1, to a field of another degree on the same cells."""
        # At Gauss points, because the difference is least at the nodes.
        local, weights = self.cells.shape.rule(2 * self.degree + 1)
        gaps = self.by_cell(abs(self.read(field, local) - other.read(other_field, local)))
        return float(self.team.sum(gaps @ weights @ self.volumes) / weights.sum())

    def read(self, fields: Array, local: Array) -> Array:
        """At the same reference points in every cell."""
        return self.through(
            self.tables.fit @ self.cells.shape.tabulate(self.degree, local).T, fields
        )

    def evaluate(self, field: Array, points: Array) -> Array:
        """One field at points shaped (m, d): 0 outside this rank's cells."""
        return self.evaluate_in(field, *self.cells.locate(points))

    def evaluate_in(self, field: Array, homes: Array, local: Array) -> Array:
        nodal, values = self.by_cell(self.nodal(field)), np.zeros(len(homes))
        inside = np.flatnonzero(homes >= 0)
        for run in blocks(len(inside), nodal.shape[1]):
            basis = self.cells.shape.tabulate(self.degree, local[inside[run]])
            values[inside[run]] = np.vecdot(basis, nodal[homes[inside[run]]])
        return values

    def resample(self, field: Array, coordinates: Sequence[Array]) -> Array:
        """One field on the tensor grid with those coordinates along each axis."""
        values = self.evaluate(field, as_points(open_grid(coordinates)))
        return values.reshape([len(x) for x in coordinates])

    def split(self, chosen: Array, fields: Array) -> tuple["Patches", Array]:
        """With the `chosen` cells halved and put last, and a batch of fields carried over."""
        cells, shape = self.cells, self.cells.shape
        local = (shape.tabulate(1, self.tables.points) @ shape.halves).reshape(-1, self.dimension)
        table = self.tables.fit @ shape.tabulate(self.degree, local).T
        runs = fields.reshape(len(fields), len(cells), len(table))
        parts = runs[:, ~chosen], runs[:, chosen] @ table
        carried = np.hstack([x.reshape(len(fields), x.shape[1] * x.shape[2]) for x in parts])
        halves = cells[chosen].halved().nodes if chosen.any() else cells.nodes[:0]
        nodes = np.concatenate([cells.nodes[~chosen], halves])
        return Patches(Cells(shape, cells.order, nodes), self.degree, self.team), carried
