"""Piecewise polynomials on a tensor product of axes."""

from collections.abc import Sequence
from functools import cached_property, reduce
from math import prod

import numpy as np

from fp_solver.fem.axis import Axis
from fp_solver.fem.matrices import Banded, Matrix, Repeated, along
from fp_solver.fem.team import ALONE
from fp_solver.model.arrays import Array, Coordinates, as_points, open_grid
from fp_solver.model.terms import blocks

BANDED_WORK = 100_000


class Grid:
    """A field is flat, in C order. A batch of fields has further axes in front."""

    team = ALONE

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = tuple(axes)
        self.dimension = len(self.axes)
        self.shape = tuple(axis.size for axis in self.axes)
        self.size = prod(self.shape)
        self.bounds = np.array([axis.span for axis in self.axes])

    @cached_property
    def weights(self) -> Array:
        return reduce(np.multiply.outer, (axis.weights for axis in self.axes)).ravel()

    @cached_property
    def coordinates(self) -> Coordinates:
        return open_grid([axis.nodes for axis in self.axes])

    @property
    def inner_coordinates(self) -> Coordinates:
        return open_grid([axis.inner_nodes for axis in self.axes])

    @cached_property
    def points(self) -> Array:
        return as_points(self.coordinates)

    @cached_property
    def unknowns_shape(self) -> tuple[int, ...]:
        return tuple(len(axis.dof_weights) for axis in self.axes)

    @cached_property
    def node_of_unknown(self) -> Array:
        """The first of its copies."""
        return np.ravel_multi_index(np.ix_(*(a.firsts for a in self.axes)), self.shape).ravel()

    @cached_property
    def unknown_of_node(self) -> Array:
        places = np.ix_(*(axis.dofs for axis in self.axes))
        return np.ravel_multi_index(places, self.unknowns_shape).ravel()

    def tensor(self, field: Array) -> Array:
        return field.reshape(field.shape[:-1] + self.shape)

    def apply(self, direction: int, operator: Matrix, field: Array) -> Array:
        tensor = along(operator, self.tensor(field), direction - self.dimension)
        return tensor.reshape((*field.shape[:-1], -1))

    def in_blocks(self, axis: Axis, operator: Matrix) -> Matrix:
        """For one that is alike on each of the axis's cells, in the form that is quickest here."""
        # Skipping a matrix's zeros pays only when there are many lines to apply it to.
        if self.dimension == 1 or self.size * axis.size <= BANDED_WORK:
            return operator
        if not np.ptp(axis.degrees):
            return Repeated.of(operator, len(axis.widths))
        return Banded.of(operator, axis.starts) if operator.shape[0] == axis.size else operator

    def apply_each(self, operators: Sequence[Matrix | None], field: Array) -> Array:
        tensor = self.tensor(field)
        for direction, operator in enumerate(operators):
            if operator is not None:
                tensor = along(operator, tensor, direction - self.dimension)
        return tensor.reshape((*field.shape[:-1], -1))

    def join(self, field: Array) -> Array:
        """Averages the two sides of each shared node in place, which keeps mass and moments."""
        field = np.ascontiguousarray(field)
        for direction, axis in enumerate(self.axes):
            lines = field.reshape(-1, axis.size, prod(self.shape[direction + 1 :]))
            firsts, seconds, shares = axis.seams
            mean = lines[:, firsts]
            mean += shares[:, None] * (lines[:, seconds] - mean)
            lines[:, firsts] = lines[:, seconds] = mean
        return field

    def marginal(self, direction: int, field: Array) -> Array:
        """The integral over all the other directions."""
        sums = [None if k == direction else axis.weights[None] for k, axis in enumerate(self.axes)]
        return self.apply_each(sums, field)

    def modes(self, direction: int, field: Array) -> Array:
        """The mass in each cell's Legendre modes along one direction, stored as the nodes are."""
        return self.apply(direction, self.axes[direction].to_legendre, field)

    def resample(self, field: Array, coordinates: Sequence[Array]) -> Array:
        """The field on the tensor grid with those coordinates along each axis."""
        pairs = zip(self.axes, coordinates, strict=True)
        flat = self.apply_each([axis.interpolation(x) for axis, x in pairs], field)
        return flat.reshape([*field.shape[:-1], *map(len, coordinates)])

    def evaluate(self, field: Array, points: Array) -> Array:
        """One field at points shaped (m, d): 0 off the grid."""
        values = np.empty(len(points))
        for run in blocks(len(points), self.cell_size):
            index, bases = self.stencils(points[run])
            local = field[index]
            for basis in reversed(bases):
                local = np.einsum("m...k,mk->m...", local, basis)
            values[run] = local
        return values

    def deposit(self, points: Array, masses: Array) -> Array:
        """The L2 projection, cell by cell, of point masses."""
        cells = [np.searchsorted(a.edges[1:-1], x, "right") for a, x in self._by_axis(points)]
        labels = np.ravel_multi_index(cells, [len(axis.widths) for axis in self.axes])
        order = np.argsort(labels, kind="stable")
        loads = np.zeros(self.shape)
        for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            home = [a.cell_slice(c[members[0]]) for a, c in zip(self.axes, cells, strict=True)]
            block = loads[tuple(home)]
            for run in blocks(len(members), 8 * block[..., 0].size + 100):
                chosen = members[run]
                pairs = zip(self._by_axis(points[chosen]), block.shape, strict=True)
                *leading, last = (axis.basis(x)[1][:, :length] for (axis, x), length in pairs)
                products = masses[chosen, None]
                for basis in leading:
                    products = (products[:, :, None] * basis[:, None]).reshape(len(chosen), -1)
                block += (products.T @ last).reshape(block.shape)
        return self.apply_each([axis.inverse_mass for axis in self.axes], loads.ravel())

    def _by_axis(self, points: Array) -> list[tuple[Axis, Array]]:
        return list(zip(self.axes, points.T, strict=True))

    @cached_property
    def cell_size(self) -> int:
        return prod(int(axis.degrees.max()) + 1 for axis in self.axes)

    def stencils(self, points: Array) -> tuple[Array, list[Array]]:
        index = np.zeros(len(points), dtype=int)
        bases: list[Array] = []
        for axis, x in self._by_axis(points):
            columns, basis = axis.basis(x)
            spread = columns.reshape(len(points), *[1] * len(bases), -1)
            index = index[..., None] * axis.size + spread
            bases.append(basis)
        return index, bases
