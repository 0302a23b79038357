"""The wells of a function that is sampled on a tensor grid."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from fp_solver.model.arrays import Array


def neighbours(tensor: Array, periodic: Array, fill: float) -> Iterator[Array]:
    """For each of the 3^d − 1 directions, every entry's neighbour, with `fill` beyond an end."""
    padded = np.pad(tensor, [(1 - int(p), 1 - int(p)) for p in periodic], constant_values=fill)
    padded = np.pad(padded, [(int(p), int(p)) for p in periodic], "wrap")
    for corner in product(range(3), repeat=tensor.ndim):
        if corner != (1,) * tensor.ndim:
            yield padded[tuple(slice(k, k + n) for k, n in zip(corner, tensor.shape, strict=True))]


def local_minima(tensor: Array, periodic: Array) -> Array:
    """Their flat indices, lowest first. A plateau has none, apart from the lowest entry of all."""
    lowest, dips = np.isfinite(tensor), np.zeros(tensor.shape, dtype=bool)
    half = 3**tensor.ndim // 2
    for k, neighbour in enumerate(neighbours(tensor, periodic, np.inf)):
        # Of two equal neighbours, the first counts.
        lowest &= tensor < neighbour if k < half else tensor <= neighbour
        dips |= np.isfinite(neighbour) & (neighbour > tensor + 1e-12 * abs(tensor))
    found = np.union1d(np.flatnonzero(lowest & dips), [tensor.argmin()])
    return found[np.argsort(tensor.ravel()[found], kind="stable")]
