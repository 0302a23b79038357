"""Samples exp(−height) and estimates its integral, by tempering from a Gaussian."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import logsumexp

from fp_solver.model.arrays import Array
from fp_solver.model.domain import Box

type Height = Callable[[Array], Array]  # of points shaped (m, d)

POINTS, MOVES, MOST_STAGES = 2000, 8, 100
EFFECTIVE_SHARE = 0.7


class Walk:
    """Metropolis chains, one a point."""

    def __init__(self, points: Array, box: Box, random: np.random.Generator) -> None:
        self.points, self._box, self._random = points, box, random
        self._size = 2 / np.sqrt(points.shape[1])

    def go(self, height: Height, steps: int, covariance: Array) -> Array:
        shape, random = np.linalg.cholesky(np.atleast_2d(covariance)).T, self._random
        heights = height(self.points)
        for _ in range(steps):
            trials = self._box.wrap(
                self.points + self._size * random.standard_normal(self.points.shape) @ shape
            )
            inside = self._box.contains(trials)
            tried = np.full(len(trials), np.inf)
            tried[inside] = height(trials[inside])
            taken = tried < heights + random.exponential(size=len(trials))
            self.points[taken], heights[taken] = trials[taken], tried[taken]
            self._size *= np.exp(taken.mean() - 0.3)
        return self.points


def temper(
    height: Height, box: Box, centre: Array, covariance: Array, random: np.random.Generator
) -> tuple[float, Array] | None:
    """The integral's logarithm and samples, or None if the stages don't come to an end."""
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    offset = np.log(2 * np.pi) * len(centre) / 2 - np.log(whitening.diagonal()).sum()

    def base(points: Array) -> Array:
        return (((points - centre) @ whitening.T) ** 2).sum(axis=1) / 2 + offset

    def blend(level: float, points: Array) -> Array:
        return level * height(points) + (1 - level) * base(points)

    points = random.multivariate_normal(centre, covariance, 5 * POINTS)
    points = points[box.contains(points)]
    if not len(points):
        return None
    logarithm, level = float(np.log(len(points) / (5 * POINTS))), 0.0
    walk = Walk(points[:POINTS], box, random)
    for _ in range(MOST_STAGES):
        gains = np.nan_to_num(base(walk.points) - height(walk.points), nan=-np.inf, neginf=-np.inf)
        if np.isfinite(gains).sum() < 10 * len(centre):
            return None
        rise = 1 - level
        while 2 * logsumexp(rise * gains) - logsumexp(2 * rise * gains) < np.log(
            EFFECTIVE_SHARE * np.isfinite(gains).sum()
        ):
            rise *= 0.7
        total, level = logsumexp(rise * gains), min(level + rise, 1.0)
        logarithm += float(total - np.log(len(gains)))
        weights = np.exp(rise * gains - total)
        walk.points = walk.points[random.choice(len(gains), POINTS, p=weights / weights.sum())]
        walk.go(partial(blend, level), MOVES, np.cov(walk.points.T))
        if level > 1 - 1e-12:
            return logarithm, walk.points
    return None
