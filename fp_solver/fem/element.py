"""dolfinx's Lagrange element on Gauss–Lobatto nodes, tabulated on the unit interval."""

from dataclasses import dataclass
from functools import cache

import basix
import numpy as np
from numpy.polynomial import legendre

from fp_solver.model.arrays import Array, gauss_rule


@dataclass(frozen=True, eq=False)
class Element:
    nodes: Array
    weights: Array
    derivative: Array  # nodal values to nodal slopes
    stiffness: Array
    inverse_mass: Array  # of the exactly integrated mass matrix
    to_legendre: Array  # nodal values to coefficients of polynomials with unit L1 norm
    barycentric: Array


@cache
def element(degree: int) -> Element:
    interval = basix.CellType.interval
    rule = basix.make_quadrature(interval, 2 * degree - 1, basix.QuadratureType.gll)
    points, weights = map(np.asarray, rule)
    order = np.argsort(points[:, 0])
    nodes, weights = points[order, 0], weights[order]
    nodes[[0, -1]] = 0, 1  # exactly, or round-off could put a node outside its cell
    lagrange = basix.create_element(
        basix.ElementFamily.P, interval, degree, basix.LagrangeVariant.gll_warped
    )
    slopes = np.asarray(lagrange.tabulate(1, nodes[:, None]))[1, :, :, 0]
    derivative = slopes[:, np.argsort(np.asarray(lagrange.points)[:, 0])]
    # Constants must have no slope to the last bit, or mass would drift.
    derivative -= np.diag(derivative.sum(axis=1))
    modes = legendre.legvander(2 * nodes - 1, degree)
    orders = np.arange(degree + 1)
    l1_norms = 1 / np.sqrt(1 + 2.4 * orders)  # within 10% of the mean of |P_k|
    return Element(
        nodes=nodes,
        weights=weights,
        derivative=derivative,
        stiffness=derivative.T * weights @ derivative,
        inverse_mass=modes * (2 * orders + 1) @ modes.T,
        to_legendre=l1_norms[:, None] * np.linalg.inv(modes),
        barycentric=1 / modes[:, -1],
    )


def composite_gauss(edges: Array, count: int) -> tuple[Array, Array]:
    """Points and weights between the `edges` along the last axis, shaped (..., cell, count)."""
    points, weights = gauss_rule(count)
    widths = np.diff(edges)[..., None]
    return edges[..., :-1, None] + widths * points, widths * weights


@cache
def _padded(highest: int) -> tuple[Array, Array]:
    nodes, barycentric = np.full((highest + 1,) * 2, -1.0), np.zeros((highest + 1,) * 2)
    for degree in range(1, highest + 1):
        nodes[degree, : degree + 1] = element(degree).nodes
        barycentric[degree, : degree + 1] = element(degree).barycentric
    return nodes, barycentric


def tabulate(degrees: Array, local: Array, highest: int) -> Array:
    """The basis of each point's degree at its place in [0, 1], padded with zeros to `highest`."""
    nodes, barycentric = _padded(highest)
    gaps = local[:, None] - nodes[degrees]
    gaps[gaps == 0] = 1e-100
    basis = barycentric[degrees] / gaps
    basis /= basis.sum(axis=1, keepdims=True)
    return basis
