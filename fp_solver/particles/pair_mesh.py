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
GROUP = 40_000  # such pairs and grid points of several replicas, which still fit in the cache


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
        self._size = int(np.prod(self._shape))
        self._padded = [fft.next_fast_len(2 * n - 1, real=True) for n in self._shape]
        lags = [
            fft.fftfreq(n, 1 / (n * h)) for n, h in zip(self._padded, self._spacing, strict=True)
        ]
        self._spectrum = fft.rfftn(kernel.raw(open_grid(lags))).real
        places = np.indices((WIDTH,) * len(cells)).reshape(len(cells), -1)
        self._offsets = np.asarray(np.ravel_multi_index(tuple(places), self._shape))

    def gradient(self, positions: Array) -> Array:
        """Small replicas go together, each on a grid of its own, to share the calls' overhead."""
        size = positions.shape[2] * len(self._offsets) + np.prod(self._padded)
        length = max(GROUP // size, 1)
        groups = np.split(positions, range(length, positions.shape[1], length), axis=1)
        return np.concatenate([self._gradient(group) for group in groups], axis=1)

    def _gradient(self, positions: Array) -> Array:
        dimension, replicas, count = positions.shape
        own = positions.reshape(dimension, -1)
        kept = own.shape[1] * len(self._offsets) < 20 * BLOCK
        stencils = list(self._stencils(own, count)) if kept else None
        grid = self._convolved(stencils or self._stencils(own, count), replicas) / count
        gradient = np.empty(own.shape)
        for run, nodes, powers in stencils or self._stencils(own, count):
            # Each axis in turn is summed out, with its weights or, once, with their slopes.
            plain, (values, slopes) = grid.take(nodes), _stencil()
            sloped: list[Array] = []
            for k in reversed(range(dimension)):
                first = _summed(plain, slopes.T @ powers[k, :-1]) / self._spacing[k]
                if dimension > 1:
                    weights = values.T @ powers[k]
                    plain, *sloped = (_summed(part, weights) for part in (plain, *sloped))
                sloped.insert(0, first)
            gradient[:, run] = np.concatenate(sloped)
        return gradient.reshape(positions.shape)

    def field(self, sources: Array, at: Array) -> Array:
        """Both are shaped (variable, point)."""
        grid, values = (
            self._convolved(self._stencils(sources, sources.shape[1]), 1) / sources.shape[1],
            np.empty(at.shape[1]),
        )
        for run, nodes, powers in self._stencils(at, at.shape[1]):
            values[run] = np.einsum("ij,ij->j", grid.take(nodes), _weights(powers))
        return values

    def _convolved(self, stencils: Iterable[tuple[slice, Array, Array]], replicas: int) -> Array:
        masses, axes = np.zeros(replicas * self._size), range(1, len(self._shape) + 1)
        for _, nodes, powers in stencils:
            masses += np.bincount(nodes.ravel(), _weights(powers).ravel(), len(masses))
        spectrum = fft.rfftn(masses.reshape(-1, *self._shape), self._padded, axes) * self._spectrum
        return fft.irfftn(spectrum, self._padded, axes)[:, *map(slice, self._shape)].ravel()

    def _stencils(self, positions: Array, count: int) -> Iterator[tuple[slice, Array, Array]]:
        """Each `count` particles in turn are a replica, on the next grid."""
        # Each run costs a pass over the grid, so it is as short as that allows.
        length = max(int(np.clip(10 * self._size, GROUP, BLOCK)) // len(self._offsets), 256)
        for start in range(0, positions.shape[1], length):
            run = slice(start, start + length)
            places = (positions[:, run] - self._origin[:, None]) / self._spacing[:, None]
            cells = places.astype(int)
            powers = np.ones((len(places), WIDTH, places.shape[1]))
            powers[:, 1] = places - cells - 0.5
            for k in range(2, WIDTH):
                np.multiply(powers[:, k - 1], powers[:, 1], out=powers[:, k])
            firsts = np.ravel_multi_index(tuple(cells), self._shape)
            firsts += np.arange(start, start + len(firsts)) // count * self._size
            yield run, self._offsets[:, None] + firsts, powers


def _summed(values: Array, weights: Array) -> Array:
    return np.einsum("ijk,jk->ik", values.reshape(-1, *weights.shape), weights)


def _weights(powers: Array) -> Array:
    first, *others = _stencil()[0].T @ powers
    for factor in others:
        first = (first[:, None] * factor).reshape(-1, factor.shape[1])
    return np.asarray(first)
