"""The reference cells, in the coordinates and the numbering of dolfinx's basix."""

import atexit
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from math import comb

import basix
import numpy as np
from scipy.special import factorial

from fp_solver.model.arrays import Array

KINDS = {
    1: ("interval",),
    2: ("triangle", "quadrilateral"),
    3: ("tetrahedron", "hexahedron"),
}
HIGHEST_SYMMETRIC_RULE = {2: 30, 3: 15}  # the degrees that Xiao and Gimbutas reach
# The corners of a simplex's halved copies, each as the two vertices that it lies midway between.
HALVED_SIMPLICES = {
    2: ("00 01 02", "01 11 12", "02 12 22", "12 02 01"),
    3: (
        *("00 01 02 03", "01 11 12 13", "02 12 22 23", "03 13 23 33"),
        *("01 02 03 13", "01 02 12 13", "02 03 13 23", "02 12 13 23"),
    ),
}


@dataclass(frozen=True, eq=False)
class Reference:
    kind: str

    @property
    def cell(self) -> basix.CellType:
        return basix.CellType[self.kind]

    @cached_property
    def vertices(self) -> Array:
        return np.asarray(basix.geometry(self.cell), dtype=float)

    @property
    def dimension(self) -> int:
        return self.vertices.shape[1]

    @property
    def is_simplex(self) -> bool:
        return self.kind in ("triangle", "tetrahedron")

    @property
    def centre(self) -> Array:
        return self.vertices.mean(axis=0)

    @cached_property
    def facets(self) -> Array:
        """The vertices of each."""
        return np.array(basix.topology(self.cell)[self.dimension - 1])

    @cached_property
    def normals(self) -> Array:
        """Of the facets, outwards."""
        if self.dimension == 1:
            return np.array([[-1.0], [1.0]])
        return np.asarray(basix.cell.facet_outward_normals(self.cell))

    def beyond(self, local: Array) -> Array:
        """How far points shaped (..., d) lie outside each facet's plane."""
        return local @ self.normals.T - (self.vertices[self.facets[:, 0]] * self.normals).sum(1)

    def node_count(self, degree: int) -> int:
        if self.is_simplex:
            return comb(degree + self.dimension, degree)
        return (degree + 1) ** self.dimension

    def lattice(self, steps: int) -> Array:
        """Evenly spaced points, in no stated order. They need no element, which can be costly."""
        return np.asarray(
            basix.create_lattice(self.cell, steps, basix.LatticeType.equispaced, True)
        )

    def confine(self, local: Array) -> Array:
        """Points of the cell near to these: the same, if they are inside."""
        if not self.is_simplex:
            return local.clip(0, 1)
        shares = self._shares(local).clip(0)
        return shares[..., 1:] / shares.sum(axis=-1, keepdims=True)

    def to_control_points(self, degree: int) -> Array:
        """From a polynomial at even nodes to its Bernstein coefficients, which bound it."""
        shares = self._shares(self.nodes(degree, even=True))
        basis = (shares[:, None] ** np.rint(degree * shares)).prod(axis=2)
        weights = 1 / factorial(np.rint(degree * shares)).prod(axis=1)
        return np.linalg.inv(basis * weights / (basis[0] @ weights))

    def _shares(self, local: Array) -> Array:
        """Barycentric coordinates: of the simplex, or else along each direction."""
        rest = 1 - (local.sum(axis=-1, keepdims=True) if self.is_simplex else local)
        return np.concatenate([rest, local], axis=-1)

    def element(self, degree: int, even: bool = False) -> basix.finite_element.FiniteElement:
        """Lagrange's: on `even`ly spaced nodes for a cell's shape, and else on Gauss–Lobatto's."""
        return _element(self.cell, degree, even)

    def nodes(self, degree: int, even: bool = False) -> Array:
        return np.asarray(self.element(degree, even).points)

    def tabulate(
        self, degree: int, local: Array, slopes: bool = False, even: bool = False
    ) -> Array:
        """The basis at points shaped (..., d). With `slopes`, a first axis adds its derivatives."""
        flat = np.ascontiguousarray(local.reshape(-1, self.dimension), dtype=float)
        table = np.asarray(self.element(degree, even).tabulate(int(slopes), flat))[..., 0]
        table = table.reshape(len(table), *local.shape[:-1], table.shape[-1])
        return table if slopes else table[0]

    def rule(self, exactness: int) -> tuple[Array, Array]:
        """Points inside the cell and positive weights, exact up to that degree."""
        return _rule(self, exactness)

    @cached_property
    def halves(self) -> Array:
        """The corners of the 2^d cells of half the size that fill it, shaped (cell, corner, d)."""
        if self.is_simplex:
            pairs = [
                [list(map(int, x)) for x in c.split()] for c in HALVED_SIMPLICES[self.dimension]
            ]
            return self.vertices[np.array(pairs)].mean(axis=2)
        return (np.array(list(product((0, 1), repeat=self.dimension)))[:, None] + self.vertices) / 2


@cache
def reference(kind: str) -> Reference:
    return Reference(kind)


@cache
def _element(cell: basix.CellType, degree: int, even: bool) -> basix.finite_element.FiniteElement:
    variant = basix.LagrangeVariant.equispaced if even else basix.LagrangeVariant.gll_warped
    return basix.create_element(basix.ElementFamily.P, cell, degree, variant)


# Once numba has run, cached elements outlive the interpreter, and basix reports them as leaks.
atexit.register(_element.cache_clear)


@cache
def _rule(shape: Reference, exactness: int) -> tuple[Array, Array]:
    symmetric = shape.is_simplex and exactness <= HIGHEST_SYMMETRIC_RULE[shape.dimension]
    kind = basix.QuadratureType.xiao_gimbutas if symmetric else basix.QuadratureType.gauss_jacobi
    points, weights = basix.make_quadrature(shape.cell, max(exactness, 1), kind)
    return np.asarray(points), np.asarray(weights)
