"""dolfinx's Lagrange element of one degree, tabulated at its quadrature points."""

from dataclasses import dataclass
from functools import cache, cached_property, reduce
from operator import iadd

import basix
import numpy as np

from fp_solver.fem.element import element
from fp_solver.geometry.reference import Reference
from fp_solver.model.arrays import Array


@dataclass(frozen=True, eq=False)
class Tables:
    """Each matrix acts on rows, from the right. On a product of intervals, points are nodes."""

    shape: Reference
    degree: int
    points: Array
    weights: Array
    basis: Array  # nodal values to values at the points
    slopes: Array  # nodal values to the reference gradient there, shaped (direction, node, point)
    fit: Array  # values at the points to the nearest polynomial's nodal values
    to_modes: Array  # values at the points to each orthogonal polynomial's root mean square
    orders: Array  # of those polynomials: along each direction, or else in all together

    @cached_property
    def field_slopes(self) -> Array:
        return self.fit @ self.slopes if self.shape.is_simplex else self.slopes

    @cached_property
    def lines(self) -> Array:
        """On a product of intervals, each node's place along each direction."""
        return abs(self.points.T[..., None] - element(self.degree).nodes).argmin(axis=-1)

    def gradient(self, rows: Array) -> list[Array]:
        """In the reference cell, of values at the points."""
        if self.shape.kind != "hexahedron":
            return [rows @ table for table in self.field_slopes]
        tensor = rows.take(self._cube[0], axis=1)
        return [self._along(j, tensor, False).take(self._cube[1], axis=1) for j in range(3)]

    def divergence(self, parts: dict[int, Array]) -> Array:
        """The transpose of the nodal values' gradient, for a part along each direction."""
        if self.shape.kind != "hexahedron":
            return reduce(iadd, (rows @ self.slopes[j].T for j, rows in parts.items()))
        tensors = (
            self._along(j, rows.take(self._cube[0], axis=1), True) for j, rows in parts.items()
        )
        return reduce(iadd, tensors).take(self._cube[1], axis=1)

    @cached_property
    def _cube(self) -> tuple[Array, Array]:
        """The nodes in C order, and the way back. A line at a time is far less work there."""
        places = np.ravel_multi_index(tuple(self.lines), (self.degree + 1,) * 3)
        return np.argsort(places), places

    def _along(self, direction: int, rows: Array, transposed: bool) -> Array:
        derivative, width = element(self.degree).derivative, self.degree + 1
        derivative = derivative.T if transposed else derivative
        if direction == 0:
            return (derivative @ rows.reshape(len(rows), width, -1)).reshape(rows.shape)
        table = np.kron(derivative.T, np.eye(width)) if direction == 1 else derivative.T
        return (rows.reshape(-1, len(table)) @ table).reshape(rows.shape)

    @cached_property
    def on_facets(self) -> Array:
        """Whether each node lies on each facet, shaped (facet, node)."""
        return (abs(self.shape.beyond(self.shape.nodes(self.degree))) < 1e-10).T


@cache
def tables(shape: Reference, degree: int) -> Tables:
    if shape.is_simplex:
        points, weights = shape.rule(2 * degree + 1)
    else:
        line, points = element(degree), shape.nodes(degree)
        weights = line.weights[abs(points[..., None] - line.nodes).argmin(axis=-1)].prod(axis=1)
    table = shape.tabulate(degree, points, slopes=True).mT
    table[abs(table) < 1e-12] = 0
    modes = basix.tabulate_polynomials(basix.PolynomialType.legendre, shape.cell, degree, points)
    modes = np.asarray(modes) * np.sqrt(weights.sum())
    if shape.is_simplex:
        basis, to_modes = table[0], (modes * weights / weights.sum()).T
        fit = to_modes @ np.linalg.inv(basis @ to_modes)
        counts = [1, *(shape.node_count(k) for k in range(1, degree + 1))]
        orders = np.searchsorted(counts, np.arange(len(modes)), "right")[None]
    else:
        basis = fit = np.eye(len(points))
        to_modes = np.linalg.inv(modes)
        orders = np.indices((degree + 1,) * shape.dimension).reshape(shape.dimension, -1)
    # Constants must have no slope to the last bit, or mass would drift.
    slopes = table[1:] - table[1:].sum(axis=1, keepdims=True) * basis
    return Tables(
        shape, degree, points, weights, basis, np.ascontiguousarray(slopes), fit, to_modes, orders
    )
