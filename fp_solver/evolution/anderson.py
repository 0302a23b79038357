"""Anderson's acceleration of a fixed-point iteration."""

import numpy as np
from scipy.linalg import lapack

from fp_solver.model.arrays import Array


class Anderson:
    """Mixes the last `depth` iterates so that the weighted sum of squared updates is least."""

    def __init__(self, depth: int, size: int, scales: Array) -> None:
        self._scales = scales
        self._updates, self._images = np.empty((2, depth, size))
        self._gram = np.empty((depth, depth))
        self._count = 0
        self._last: tuple[Array, Array] | None = None

    def next(self, iterate: Array, update: Array) -> Array:
        """The point to try after `iterate`, whose plain successor is `iterate + update`."""
        image, scaled = (iterate + update).ravel(), (update * self._scales).ravel()
        last, self._last = self._last, (scaled, image)
        if last is None:
            return image.reshape(iterate.shape)
        slot = self._count % len(self._gram)
        self._count += 1
        used = min(self._count, len(self._gram))
        updates = self._updates[:used]
        np.subtract(scaled, last[0], out=updates[slot])
        np.subtract(image, last[1], out=self._images[slot])
        self._gram[slot, :used] = self._gram[:used, slot] = updates @ updates[slot]
        self._gram[slot, slot] *= 1 + 1e-12
        _, mixture, failed = lapack.dposv(self._gram[:used, :used], updates @ scaled)
        if failed:
            self._count = 0
            return image.reshape(iterate.shape)
        return (image - mixture @ self._images[:used]).reshape(iterate.shape)
