"""Meshes of simple shapes, and heat flow on them in closed form."""

from itertools import permutations

import numpy as np
from scipy import optimize, special

import fp_solver as fp
from fp_solver.geometry.reference import reference


def grid_domain(kind, counts, warp=None, order=1, keep=None, groups=None, absorbing=()):
    """The image of the unit cube under `warp`, in cells of that kind and order.

    `keep` picks cells by their centres, and each of `groups` picks facets by all their corners,
    both before the warp.
    """
    shape, counts = reference(kind), np.array(counts)
    unit, lattice = np.eye(len(counts), dtype=int), order * counts + 1
    patterns = [shape.vertices]
    if shape.is_simplex:
        patterns = [np.cumsum([0 * unit[0], *way], axis=0) for way in permutations(unit)]
    origins = np.indices(counts).reshape(len(counts), -1).T
    corners = (origins[:, None, None] + np.array(patterns)).reshape(-1, *shape.vertices.shape)
    if keep is not None:
        corners = corners[keep(*(corners.mean(axis=1) / counts).T)]
    places = np.rint(order * shape.tabulate(1, shape.nodes(order, even=True)) @ corners).astype(int)
    cells = np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), lattice)
    cube = np.indices(lattice).reshape(len(counts), -1) / (lattice[:, None] - 1)
    facets = cells[:, shape.facets].reshape(-1, shape.facets.shape[1])
    named = {name: facets[test(*cube)[facets].all(axis=1)] for name, test in (groups or {}).items()}
    points = np.array(warp(*cube) if warp else cube).T
    return fp.MeshDomain(points, cells, named, absorbing, kind=kind, ordering="basix")


def disk_heat(temperature, source, absorbing=False, reach=40):
    """From a point in the unit disk: the density as a function of points and the time."""
    radius, angle, modes = np.hypot(*source), np.arctan2(*source[::-1]), []
    for n in range(reach):
        for k in (special.jn_zeros if absorbing else special.jnp_zeros)(n, reach // 3):
            norm = special.jvp(n, k) ** 2 + (1 - (n / k) ** 2) * special.jv(n, k) ** 2
            modes.append((n, k, (2 - (n == 0)) * special.jv(n, k * radius) / (np.pi * norm)))

    def density(points, time):
        r, turn = np.hypot(*points.T), np.arctan2(*points.T[::-1]) - angle
        total = np.full(len(points), (not absorbing) / np.pi)
        for n, k, size in modes:
            if (decay := np.exp(-temperature * k**2 * time)) > 1e-14:
                total += size * decay * special.jv(n, k * r) * np.cos(n * turn)
        return total

    return density


def first_neumann_root(order):
    """Of the derivative of Bessel's J of that order, which need not be whole."""
    return optimize.brentq(lambda k: special.jvp(order, k), order, order + 2)


def mesh_error(result, density):
    """The largest L1 distance to `density(points, time)` at a saved time."""
    errors = []
    for time in filter(None, result.times):
        cells = result.states[time].space.cells
        local, weights = cells.shape.rule(2 * result.states[time].space.degree + 3)
        weights = (abs(np.linalg.det(cells.jacobians(local))) * weights).ravel()
        found = result.states[time].space.read(result.states[time].values, local)
        points = cells.points(local).reshape(-1, cells.dimension)
        errors.append(weights @ abs(found - density(points, time)))
    return max(errors)
