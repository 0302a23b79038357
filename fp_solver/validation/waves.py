"""Cosines between walls, and Fourier modes round a period, over a finite-element space.

Gaussian noise only damps each of them, and mirroring at a wall leaves a cosine as it is.
"""

from functools import reduce

import numpy as np

from fp_solver.fem.box import BoxSpace
from fp_solver.model.arrays import Array
from fp_solver.model.terms import blocks


class Waves:
    def __init__(self, space: BoxSpace, counts: Array) -> None:
        self._space, self._counts = space, counts
        self._syntheses, rates = [], []
        for k, axis in enumerate(space.axes):
            length, orders = np.ptp(axis.span), np.arange(counts[k])
            half = orders[: (counts[k] + 1) // 2]
            orders = 2 * np.concatenate([half, half[1:]]) if axis.periodic else orders
            self._syntheses.append(self._values(k, axis.nodes).T * np.where(orders, 2, 1) / length)
            rates.append((np.pi * orders / length) ** 2)
        self._rates = reduce(np.add.outer, rates)

    def smoothed(self, points: Array, masses: Array, variance: float) -> Array:
        """The masses' density at the nodes, after noise of that variance. A row is a variable."""
        total = np.zeros(self._rates.shape)
        for run in blocks(len(masses), 10 * total.size // total.shape[-1] + 10 * total.shape[-1]):
            *leading, last = (self._values(k, x[run]) for k, x in enumerate(points))
            products = masses[None, run]
            for values in leading:
                products = (products[:, None] * values).reshape(-1, last.shape[1])
            total += (products @ last.T).reshape(total.shape)
        total *= np.exp(-variance / 2 * self._rates)
        for synthesis in self._syntheses:
            total = np.tensordot(total, synthesis, (0, 1))
        return total.ravel()

    def _values(self, direction: int, x: Array) -> Array:
        axis, count = self._space.axes[direction], int(self._counts[direction])
        angles = np.pi * (x - axis.span[0]) / np.ptp(axis.span)
        if not axis.periodic:
            return np.polynomial.chebyshev.chebvander(np.cos(angles), count - 1).T
        powers = np.vander(np.exp(2j * angles), (count + 1) // 2, increasing=True).T
        return np.concatenate([powers.real, powers.imag[1:]])
