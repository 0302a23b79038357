"""W∗q for a smooth kernel in 1 to 3 dimensions, in time that is linear in the particles.

Their masses go to an even grid by polynomial interpolation, are convolved there by FFT, and come
back the same way.
"""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from scipy import fft

from fp_solver.model.arrays import Array, open_grid
from fp_solver.model.functions import Function

WIDTH = 8  # nodes along each axis that a particle touches
BLOCK = 400_000  # pairs of a particle and a node that are held at once


@cache
def _stencil() -> tuple[Array, Array]:
    """From powers of the place in the middle cell, to each node's weight and its slope."""
    nodes = np.arange(WIDTH) - (WIDTH - 1) / 2
    weights = np.linalg.inv(np.vander(nodes, increasing=True))
    return weights, np.arange(1, WIDTH)[:, None] * weights[1:]


class PairMesh:
    def __init__(self, kernel: Function, bounds: Array, cells: Array) -> None:
        self._spacing = np.ptp(bounds, axis=1) / cells
        self._origin, self._shape = bounds[:, 0], tuple((cells + WIDTH).tolist())
        self._padded = [fft.next_fast_len(2 * n - 1, real=True) for n in self._shape]
        lags = [
            fft.fftfreq(n, 1 / (n * h)) for n, h in zip(self._padded, self._spacing, strict=True)
        ]
        self._spectrum = fft.rfftn(kernel.raw(open_grid(lags))).real
        places = np.indices((WIDTH,) * len(cells)).reshape(len(cells), -1)
        self._offsets = np.asarray(np.ravel_multi_index(tuple(places), self._shape))

    def gradient(self, positions: Array) -> Array:
        gradient = np.empty(positions.shape)
        for replica in range(positions.shape[1]):
            own = positions[:, replica]
            stencils = (
                list(self._stencils(own))
                if own.shape[1] * len(self._offsets) < 20 * BLOCK
                else None
            )
            grid = self._convolved(stencils or self._stencils(own)) / own.shape[1]
            for run, nodes, powers in stencils or self._stencils(own):
                # Each axis in turn is summed out, with its weights or, once, with their slopes.
                sums = [grid.take(nodes)]
                for k in reversed(range(len(own))):
                    weights, slopes = (table.T @ powers[k][: len(table)] for table in _stencil())
                    parts = [part.reshape(-1, WIDTH, nodes.shape[1]) for part in sums]
                    sums = [np.einsum("ijk,jk->ik", part, weights) for part in parts]
                    sums.insert(1, np.einsum("ijk,jk->ik", parts[0], slopes) / self._spacing[k])
                gradient[:, replica, run] = np.concatenate(sums[1:])
        return gradient

    def field(self, sources: Array, at: Array) -> Array:
        """Both are shaped (variable, point)."""
        grid, values = (
            self._convolved(self._stencils(sources)) / sources.shape[1],
            np.empty(at.shape[1]),
        )
        for run, nodes, powers in self._stencils(at):
            values[run] = np.einsum("ij,ij->j", grid.take(nodes), _weights(powers))
        return values

    def _convolved(self, stencils: Iterable[tuple[slice, Array, Array]]) -> Array:
        masses = np.zeros(np.prod(self._shape))
        for _, nodes, powers in stencils:
            masses += np.bincount(nodes.ravel(), _weights(powers).ravel(), len(masses))
        spectrum = fft.rfftn(masses.reshape(self._shape), self._padded) * self._spectrum
        return fft.irfftn(spectrum, self._padded)[tuple(map(slice, self._shape))].ravel()

    def _stencils(self, positions: Array) -> Iterator[tuple[slice, Array, Array]]:
        length = max(BLOCK // len(self._offsets), 256)
        for start in range(0, positions.shape[1], length):
            run = slice(start, start + length)
            places = (positions[:, run] - self._origin[:, None]) / self._spacing[:, None]
            cells = places.astype(int)
            powers = np.ones((len(places), WIDTH, places.shape[1]))
            powers[:, 1] = places - cells - 0.5
            for k in range(2, WIDTH):
                np.multiply(powers[:, k - 1], powers[:, 1], out=powers[:, k])
            yield (
                run,
                self._offsets[:, None] + np.ravel_multi_index(tuple(cells), self._shape),
                powers,
            )


def _weights(powers: Array) -> Array:
    first, *others = _stencil()[0].T @ powers
    for factor in others:
        first = (first[:, None] * factor).reshape(-1, factor.shape[1])
    return np.asarray(first)
