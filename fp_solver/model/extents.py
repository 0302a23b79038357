"""Bounds: arrays with a (lower, upper) pair for each variable."""

import numpy as np

from fp_solver.model.arrays import Array


def hull(*groups: Array) -> Array:
    """Of groups of points, each shaped (m, d). The transpose of bounds is such a group."""
    points = np.concatenate(groups)
    return np.column_stack([points.min(axis=0), points.max(axis=0)])


def clipped(bounds: Array, limits: Array) -> Array:
    return bounds.clip(limits[:, :1], limits[:, 1:])


def padded(bounds: Array, share: float | Array) -> Array:
    """Wider at each end by that share of the length."""
    return bounds + share * np.ptp(bounds, axis=-1, keepdims=True) * np.array([-1, 1])


def outside(points: Array, bounds: Array) -> Array:
    return ((points < bounds[:, 0]) | (points > bounds[:, 1])).any(axis=-1)
