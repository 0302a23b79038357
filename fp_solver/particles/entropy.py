"""E log q, from each particle's distance to its neighbours."""

import numpy as np
from scipy.special import digamma, gammaln

from fp_solver.model.arrays import Array
from fp_solver.model.domain import Box
from fp_solver.model.geometry import Walls

NEIGHBOUR = 3
MOST_NEIGHBOURED = {1: 200_000, 2: 100_000, 3: 50_000}  # points; 10,000 above 3 dimensions
PROBES = 64  # of a neighbourhood that a mesh's wall cuts


def q_log_q(points: Array, box: Box, walls: Walls | None = None) -> float:
    """By Kozachenko and Leonenko's nearest neighbours. NaN if points coincide."""
    from scipy.spatial import KDTree  # slow to load

    points, dimension = points[: MOST_NEIGHBOURED.get(box.dimension, 10_000)], box.dimension
    if len(points) <= max(NEIGHBOUR, dimension) or not np.ptp(points, axis=0).all():
        return np.nan
    if walls is not None:
        volumes = _cubes_among(points, walls)
    elif np.isfinite(box.bounds).any():
        volumes = _cubes_within(points, box)
    else:
        values, frame = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
        if values[0] <= 1e-14 * values[-1]:
            return np.nan
        whitened = points @ (frame / np.sqrt(values))
        radii = KDTree(whitened).query(whitened, [NEIGHBOUR + 1])[0][:, 0]
        ball = np.exp(dimension / 2 * np.log(np.pi) - gammaln(dimension / 2 + 1))
        volumes = ball * np.prod(radii[:, None] * np.sqrt(values), axis=1)
    if not volumes.all():
        return np.nan
    return float(digamma(NEIGHBOUR) - digamma(len(points)) - np.log(volumes).mean())


def _cubes_among(points: Array, walls: Walls) -> Array:
    """The volume of the part of each point's neighbourhood that lies within the walls."""
    from scipy.spatial import KDTree

    scales, dimension = points.std(axis=0), points.shape[1]
    reach = KDTree(points / scales).query(points / scales, [NEIGHBOUR + 1], p=np.inf)[0] * scales
    volumes = np.prod(2 * reach, axis=1)
    cut = np.flatnonzero(np.isfinite(walls.distances(points, np.linalg.norm(reach, axis=1))))
    # A lattice, shifted at random for each point.
    lattice = np.outer(np.arange(PROBES), [1, 19, 27][:dimension]) / PROBES
    shares = (lattice + np.random.default_rng(0).random((len(cut), 1, dimension))) % 1
    probes = points[cut, None] + reach[cut, None] * (2 * shares - 1)
    inside = walls.holds(probes.reshape(-1, dimension)).reshape(len(cut), PROBES)
    volumes[cut] *= inside.mean(axis=1).clip(0.5 / PROBES)
    return volumes


def _cubes_within(points: Array, box: Box) -> Array:
    """The volume of the part of each point's neighbourhood that lies in the box."""
    from scipy.spatial import KDTree

    scales, lengths = points.std(axis=0), np.ptp(box.bounds, axis=1)
    periods = np.where(box.periodic, lengths, 0) / scales
    scaled = (points - np.where(box.periodic, box.lower, 0)) / scales
    scaled[:, box.periodic] %= periods[box.periodic]
    tree = KDTree(scaled, boxsize=periods if box.periodic.any() else None)
    reach = tree.query(scaled, [NEIGHBOUR + 1], p=np.inf)[0] * scales
    walled = np.minimum(points + reach, box.upper) - np.maximum(points - reach, box.lower)
    return np.prod(np.where(box.periodic, np.minimum(2 * reach, lengths), walled), axis=1)
