"""How unusual a deviation is among those of the reference replicas."""

import numpy as np
from scipy.special import ndtri

from fp_solver.model.arrays import Array

BAND = 0.99


def whitening(draws: Array, floor: float = 0.0) -> Array:
    """For each time, from draws shaped (draw, time, feature) that have the mean 0."""
    values, frames = np.linalg.eigh(np.einsum("dti,dtj->tij", draws, draws) / len(draws))
    return frames / np.sqrt(values.clip(1e-6 * values.max()) + floor)[:, None]


def p_value(
    deviation: Array, scatter: Array, moments: Array | None = None, floor: float = 0.0
) -> float:
    """Its rank among the draws, which all enter alike, so that it needs no distribution.

    The statistic is the most extreme of three: the worst time, the sum over the times, and the
    deviation that persists through them. `moments` are unbounded, with the deviation's first, and
    their worst is a fourth: a few particles that run away show in nothing else. `floor` is added
    to each variance, so that an event too rare for the draws to show counts for little.
    """
    draws = np.concatenate([deviation[None], scatter])
    by_time = (np.einsum("dti,tij->dtj", draws, whitening(draws, floor)) ** 2).sum(axis=-1)
    variances = (draws**2).mean(axis=(0, 2)) + floor
    lasting = (draws / np.sqrt(variances)[:, None]).mean(axis=1, keepdims=True)
    lasting_floor = float(np.mean(floor / variances)) / len(variances)
    persistent = ((lasting[:, 0] @ whitening(lasting, lasting_floor)[0]) ** 2).sum(axis=-1)
    # Cube roots of sums of squares are nearly normal. All that is within the floor ties.
    statistics = np.cbrt([by_time.max(axis=1), by_time.sum(axis=1), persistent]).T.clip(bool(floor))
    if moments is not None and (known := np.isfinite(moments).all(axis=(0, 2))).any():
        moments = moments[:, known]
        worst = (moments**2 / ((moments**2).mean(axis=0) + 1e-300)).max(axis=(1, 2))
        statistics = np.column_stack([statistics, np.cbrt(worst)])
    scores = ((statistics - statistics.mean(axis=0)) / (statistics.std(axis=0) + 1e-300)).max(
        axis=1
    )
    return float(np.mean(scores >= scores[0]))


def simultaneous_width(scatter: Array) -> float:
    """In standard errors: a band that holds every entry at once, with the probability BAND."""
    draws = scatter.reshape(len(scatter), -1)
    errors = draws.std(axis=0)
    if not (errors > 0).any():
        return float(ndtri((1 + BAND) / 2))
    random, freedom = np.random.default_rng(0), len(draws) - 1
    # Normal mixtures of the draws have their correlations, and reach further into the tail.
    mixtures = random.standard_normal((4000, len(draws))) @ (
        draws[:, errors > 0] / errors[errors > 0]
    )
    scales = np.sqrt(len(draws) * random.chisquare(freedom, len(mixtures)) / freedom)
    return float(np.quantile(abs(mixtures).max(axis=1) / scales, BAND))
