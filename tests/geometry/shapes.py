"""Small meshes from arrays, for the tests of particles."""

import numpy as np

import fp_solver as fp
from fp_solver.geometry.reference import reference

KINDS = {1: "interval", 2: "quadrilateral", 3: "hexahedron"}


def blocks(*edges, keep=None, warp=None, order=1, sides=None, absorbing=(), slit=False):
    """A grid's cells whose centres pass `keep`. `sides` names the facets that pass each test.

    With `slit`, it is cut along y = 0 for x > 0.
    """
    shape = reference(KINDS[len(edges)])
    places = np.indices([len(x) - 1 for x in edges]).reshape(len(edges), -1)
    low, high = (
        np.transpose([x[i + k] for x, i in zip(edges, places, strict=True)]) for k in (0, 1)
    )
    nodes = low[:, None] + shape.nodes(order, even=True) * (high - low)[:, None]
    nodes = nodes[keep(*nodes.mean(axis=1).T)] if keep else nodes
    points = np.stack(warp(*np.moveaxis(nodes, -1, 0)), axis=-1) if warp else nodes
    below = np.zeros(nodes.shape[:2])
    if slit:
        below = (nodes[..., 0] > 0) & (nodes[..., 1] == 0) & (nodes[..., 1].mean(1)[:, None] < 0)
    keys = np.dstack([points.round(10) + 0.0, below]).reshape(-1, len(edges) + 1)
    _, first, cells = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    cells, corners = cells.reshape(nodes.shape[:2]), np.moveaxis(nodes[:, shape.facets], -1, 0)
    named = {
        name: cells[:, shape.facets][test(*corners).all(axis=-1)]
        for name, test in (sides or {}).items()
    }
    points = points.reshape(-1, len(edges))[first]
    return fp.MeshDomain(points, cells, named, absorbing, kind=shape.kind, ordering="basix")


def annulus(inner=0.5, absorbing=()):
    return blocks(
        np.linspace(inner, 1, 3),
        np.linspace(0, 2 * np.pi, 13),
        warp=lambda r, a: (r * np.cos(a), r * np.sin(a)),
        order=4,
        sides={"inner": lambda r, a: r == inner, "outer": lambda r, a: r == 1},
        absorbing=absorbing,
    )


def slit_square(absorbing=()):
    edges = np.linspace(-1, 1, 5)
    sides = {"slit": lambda x, y: (y == 0) & (x >= 0), "top": lambda x, y: y == 1}
    return blocks(edges, edges, sides=sides, absorbing=absorbing, slit=True)


def l_shape(dimension=2):
    return blocks(*[np.linspace(-1, 1, 3)] * dimension, keep=lambda x, y, *_: (x < 0) | (y < 0))


def shell(absorbing=()):
    """Between the radii 0.5 and 1, within a cone whose flat sides mirror it to the whole."""

    def warp(r, u, v):
        return [r * x / np.sqrt(1 + u**2 + v**2) for x in (u, v, 1)]

    edges = np.linspace(-1, 1, 4)
    sides = {"inner": lambda r, u, v: r == 0.5, "outer": lambda r, u, v: r == 1}
    return blocks(
        np.array([0.5, 1]), edges, edges, warp=warp, order=3, sides=sides, absorbing=absorbing
    )
