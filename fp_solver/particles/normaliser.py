"""log ∫ exp(−g/λ), for the g of a set of particles."""

from functools import reduce

import numpy as np
from scipy.special import logsumexp

from fp_solver.model.arrays import Array, as_points, gauss_rule, open_grid
from fp_solver.model.domain import Box
from fp_solver.model.extents import clipped, hull
from fp_solver.particles.tempering import Height, temper

NODES = {1: 400, 2: 90, 3: 36}
FAR = np.array([1e6, 1e8])
DEPTH, MOST_ROUNDS = 14.0, 14


def log_normaliser(
    height: Height, box: Box, points: Array, length: float, random: np.random.Generator
) -> float:
    """NaN if there is none. It starts from the particles' `points`, spread by at least `length`."""
    covariance = np.atleast_2d(np.cov(points.T, bias=True)) + length**2 * np.eye(box.dimension)
    if box.dimension <= 3:
        reach = 6 * np.sqrt(covariance.diagonal())
        return _on_grids(height, box, points.mean(axis=0)[:, None] + np.outer(reach, [-1, 1]))
    found = temper(height, box, points.mean(axis=0), 2 * covariance, random)
    return np.nan if found is None else found[0]


def confines(height: Height, box: Box, centre: Array, length: float) -> bool:
    """Whether the height outgrows the volume, along rays from `centre`."""
    rays = np.random.default_rng(0).standard_normal((200, box.dimension))
    rays = np.vstack([rays, np.eye(box.dimension), -np.eye(box.dimension)]) * ~box.periodic
    points = box.confine(centre + FAR[:, None, None] * length * rays)
    with np.errstate(all="ignore"):
        return box.is_outgrown(points, FAR, np.array([height(each) for each in points]))


def _on_grids(height: Height, box: Box, bounds: Array) -> float:
    """Each grid is fitted round the mass that the one before it saw."""
    nodes, weights = gauss_rule(NODES[box.dimension])
    bounds = box.region(bounds)
    for _ in range(MOST_ROUNDS):
        bounds = clipped(bounds, box.bounds)
        lengths = np.ptp(bounds, axis=1)
        axes = bounds[:, :1] + np.outer(lengths, nodes)
        heights = height(as_points(open_grid(list(axes))))
        heights = np.nan_to_num(heights, nan=np.inf, posinf=np.inf).reshape(
            (len(nodes),) * box.dimension
        )
        held = np.argwhere(heights < heights.min() + DEPTH)
        if not len(held):
            break
        ends = hull(held - 1, held + 1)
        pressed = (ends == [-1, len(nodes)]) & (bounds != box.bounds)
        wanted = np.take_along_axis(axes, ends.clip(0, len(nodes) - 1), 1)
        if not pressed.any() and (np.ptp(wanted, axis=1) > 0.55 * lengths).all():
            volumes = reduce(np.multiply.outer, np.outer(lengths, weights))
            return float(logsumexp(-heights, b=volumes))
        margins = np.where(
            pressed, 0.5 * lengths[:, None], 0.1 * np.ptp(wanted, axis=1, keepdims=True)
        )
        bounds = wanted + margins * [-1, 1]
    return np.nan
