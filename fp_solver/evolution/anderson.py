"""Anderson's acceleration of a fixed-point iteration."""

import numpy as np
from scipy.linalg import lapack

from fp_solver.fem.team import Team
from fp_solver.model.arrays import Array


class Anderson:
    """Mixes the last `depth` iterates so that the weighted sum of squared updates is least."""

    def __init__(self, depth: int, size: int, scales: Array, team: Team) -> None:
        self._scales, self._team = scales, team
        self._updates, self._images = np.empty((2, depth, size), scales.dtype)
        self._gram = np.empty((depth, depth))
        self._damping = 1 + max(25 * float(np.finfo(scales.dtype).eps), 1e-12)
        self._count = 0
        self._last: tuple[Array, Array] | None = None

    def restart(self) -> None:
        """For another problem of the same size. Fresh memory would cost a fault for each page."""
        self._count, self._last = 0, None

    def rebase(self, origin: Array, factor: float) -> None:
        """From now on, iterates are measured from `origin`, and are `factor` times as large."""
        if self._last is not None:
            scaled, image = self._last
            self._last = (
                (scaled * factor, (image - origin.ravel()) * factor) if factor < 1e9 else None
            )

    def next(self, iterate: Array, update: Array) -> Array:
        """The point to try after `iterate`, whose plain successor is `iterate + update`."""
        image, scaled = (iterate + update).ravel(), (update * self._scales).ravel()
        last, self._last = self._last, (scaled, image)
        if last is not None:
            slot = self._count % len(self._gram)
            self._count += 1
            np.subtract(scaled, last[0], out=self._updates[slot])
            np.subtract(image, last[1], out=self._images[slot])
            products = self._team.sum(self._updates[: self._count] @ self._updates[slot])
            self._gram[slot, : len(products)] = self._gram[: len(products), slot] = products
            self._gram[slot, slot] *= self._damping
        if used := min(self._count, len(self._gram)):
            right = self._team.sum(self._updates[:used] @ scaled)
            _, mixture, failed = lapack.dposv(self._gram[:used, :used], right)
            if failed:
                self._count = 0
            else:
                image = image - mixture.astype(image.dtype) @ self._images[:used]
        return image.reshape(iterate.shape)
