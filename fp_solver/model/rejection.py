"""Exact samples of a density in a few dimensions, by rejection under an envelope of boxes."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from fp_solver.model.arrays import Array

HEADROOM = 1.15
BATCH = 200_000


class RejectionSampler:
    """`values` is the density on the tensor grid `axes`, outside which it is taken to vanish."""

    def __init__(self, density: Callable[[Array], Array], axes: list[Array], values: Array) -> None:
        self._density, self._axes = density, axes
        # Neighbours count too, since a box may hold mass that none of its own corners sees.
        for k in range(values.ndim):
            padded = np.pad(np.moveaxis(values, k, 0), [(1, 1)] + [(0, 0)] * (values.ndim - 1))
            tops = reduce(np.maximum, (padded[j : len(padded) - 3 + j] for j in range(4)))
            values = np.moveaxis(tops, 0, k)
        self._shape, self._heights = values.shape, HEADROOM * values.ravel()
        self._volumes = reduce(np.multiply.outer, map(np.diff, axes)).ravel()

    def draw(self, count: int, random: np.random.Generator) -> Array:
        heights = self._heights.copy()
        cumulative, have = np.cumsum(heights * self._volumes), 0
        kept: list[Array] = []
        while have < count:
            size = min(BATCH, 3 * (count - have) + 100)
            boxes = np.searchsorted(cumulative, random.random(size) * cumulative[-1], "right")
            places = zip(self._axes, np.unravel_index(boxes, self._shape), strict=True)
            points = np.column_stack([random.uniform(x[i], x[i + 1]) for x, i in places])
            values = self._density(points)
            if (over := values > heights[boxes]).any():  # then all so far are biased
                np.maximum.at(heights, boxes[over], 2 * values[over])
                cumulative, kept, have = np.cumsum(heights * self._volumes), [], 0
                continue
            kept.append(points[random.random(size) * heights[boxes] < values])
            have += len(kept[-1])
        return np.concatenate(kept)[:count]
