"""Anderson's acceleration of a fixed-point iteration."""

import numpy as np
from scipy.linalg import lapack

from fp_solver.model.arrays import Array


class Anderson:
    """Mixes the last `depth` iterates so that the weighted sum of squared updates is least."""

    def __init__(self, depth: int, size: int, scales: Array) -> None:
        self._scales = scales / scales.max()
        # Differences only steer, so they are held in single precision, relative to the first.
        self._updates, self._images = np.empty((2, depth, size), np.float32)
        self._unit = 0.0
        self._gram = np.empty((depth, depth))
        self._count = 0
        self._last: tuple[Array, Array] | None = None

    def next(self, iterate: Array, update: Array) -> Array:
        """The point to try after `iterate`, whose plain successor is `iterate + update`."""
        self._unit = self._unit or float(abs(update[-1]).max()) + 1e-200
        relative = np.empty(update.shape, np.float32)
        np.multiply(update, 1 / self._unit, out=relative, casting="same_kind")
        scaled, move = (relative * self._scales.astype(np.float32)).ravel(), relative.ravel()
        image = iterate + update
        if self._last is not None:
            slot = self._count % len(self._gram)
            self._count += 1
            np.subtract(scaled, self._last[0], out=self._updates[slot])
            np.add(move, self._last[1], out=self._images[slot])
            correction = self._correction(slot, scaled)
            image += np.multiply(correction, self._unit, dtype=float).reshape(image.shape)
        else:
            correction = np.zeros_like(move)
        self._last = scaled, correction
        return image

    def _correction(self, slot: int, scaled: Array) -> Array:
        used = min(self._count, len(self._gram))
        updates = self._updates[:used]
        self._gram[slot, :used] = self._gram[:used, slot] = updates @ updates[slot]
        self._gram[slot, slot] *= 1 + 3e-6
        _, mixture, failed = lapack.dposv(self._gram[:used, :used], updates @ scaled)
        if failed:
            self._count, mixture = 0, np.zeros(used)
        return -mixture.astype(np.float32) @ self._images[:used]
