"""Averages over the particles that are left, where the absorbed are NaN, and how those left."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fp_solver.model.arrays import Array, plain


def parked(positions: Array, spare: Array) -> tuple[Array, Array]:
    """With the absorbed put where a survivor is, or else at `spare`, and which are alive.

    Positions have a row a variable. A formula is finite wherever a survivor is.
    """
    alive = ~np.isnan(positions[0])
    place = positions.reshape(len(positions), -1)[:, alive.argmax()] if alive.any() else spare
    return np.where(alive, positions, place.reshape(-1, *[1] * alive.ndim)), alive


def ratio(totals: Array, counts: Any) -> Array:
    """NaN where there is nothing to count."""
    return totals / np.where(np.greater(counts, 0), counts, np.nan)


def pooled(values: Any, weights: Any = None) -> tuple[Array, Array]:
    """The mean over the replicas, which are the first axis, and its standard error.

    With `weights`, a replica counts in proportion to its own, and not at all where it is NaN.
    """
    values = np.asarray(values)
    if weights is None:
        weights = np.ones(values.shape)
    else:
        weights = np.where(np.isnan(values.T), 0, np.transpose(weights)).T
        values = np.where(weights > 0, values, 0)
    total, count = weights.sum(axis=0), (weights > 0).sum(axis=0)
    mean = ratio((weights * values).sum(axis=0), total)
    squares = ((weights * (values - mean)) ** 2).sum(axis=0)
    return mean, ratio(np.sqrt(ratio(count * squares, count - 1)), total)


def exit_summary(
    names: Sequence[str], times: Array, boundaries: Array, end: float
) -> dict[str, Any]:
    """From each particle's exit, shaped (replica, particle)."""
    survival, lives = pooled(np.isnan(times).mean(axis=1)), np.fmin(times, end)
    shares = {name: pooled((boundaries == k).mean(axis=1)) for k, name in enumerate(names)}
    mean_time = pooled(lives.mean(axis=1))
    # What the survivors would add if they lived as long again.
    if survival[0] * end > lives.std() / np.sqrt(lives.size):
        mean_time = np.array(np.nan), np.array(np.nan)
    values, errors = (
        {
            "survival": plain(survival[k]),
            "probability": {name: plain(share[k]) for name, share in shares.items()},
            "mean_time": plain(mean_time[k]),
        }
        for k in range(2)
    )
    return values | {"standard_errors": errors}
