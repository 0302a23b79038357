"""Bounded test functions that are sensitive to any smooth departure from one density.

Each variable goes through its own marginal distribution function, which makes it uniform. The
functions are the first Legendre polynomials of those, and products of two for each pair.
"""

from itertools import combinations

import numpy as np

from fp_solver.fem.snapshot import Snapshot
from fp_solver.model.arrays import Array

ORDER, LEVELS = 4, 32
PIECES = {1: 2000, 2: 300}


class Probe:
    """Its features are the means of those functions, and then each variable's empirical CDF."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.tables = []
        for k in range(snapshot.dimension):
            (edges,), masses = _cells(snapshot.marginal(k))
            self.tables.append((edges, np.append(0, np.cumsum(masses))))
        self._pairs = list(combinations(range(snapshot.dimension), 2))
        self.smooth = ORDER * snapshot.dimension + 4 * len(self._pairs)

    def of_particles(self, positions: Array) -> Array:
        """From positions shaped (variable, replica, particle), to a row a replica."""
        shares = [np.interp(x, *table) for x, table in zip(positions, self.tables, strict=True)]
        values, (_, replicas, count) = [_polynomials(u) for u in shares], positions.shape
        parts = [each.mean(axis=-1) for each in values]
        parts += [
            np.einsum("arn,brn->abr", values[i][:2], values[j][:2]).reshape(4, -1) / count
            for i, j in self._pairs
        ]
        for u in shares:
            bins = (u * LEVELS).astype(int).clip(max=LEVELS - 1) + LEVELS * np.arange(replicas)[
                :, None
            ]
            tallies = np.bincount(bins.ravel(), minlength=replicas * LEVELS).reshape(replicas, -1)
            parts.append(np.cumsum(tallies, axis=1)[:, :-1].T / count)
        return np.concatenate(parts).T

    def of_density(self, snapshot: Snapshot) -> Array:
        singles, levels, products = [], [], []
        for k, (edges, shares) in enumerate(self.tables):
            (own,), masses = _cells(snapshot.marginal(k))
            singles.append(self._at_centres(k, own) @ masses)
            quantiles = np.interp(np.arange(1, LEVELS) / LEVELS, shares, edges)
            levels.append(np.interp(quantiles, own, np.append(0, np.cumsum(masses))))
        for i, j in self._pairs:
            (first, second), masses = _cells(snapshot.marginal(i, j))
            products.append(
                (
                    self._at_centres(i, first)[:2] @ masses @ self._at_centres(j, second)[:2].T
                ).ravel()
            )
        return np.concatenate([*singles, *products, *levels])

    def _at_centres(self, direction: int, edges: Array) -> Array:
        return _polynomials(np.interp((edges[1:] + edges[:-1]) / 2, *self.tables[direction]))


def _polynomials(shares: Array) -> Array:
    """Each has mean 0 and variance 1 for uniform shares."""
    values = np.polynomial.legendre.legvander(2 * shares - 1, ORDER)[..., 1:]
    return np.moveaxis(values * np.sqrt(2 * np.arange(1, ORDER + 1) + 1), -1, 0)


def _cells(snapshot: Snapshot) -> tuple[list[Array], Array]:
    """Small cells, as closely spaced as the nodes are, and their masses."""
    edges = []
    for axis in snapshot.space.axes:
        nodes, pieces = np.unique(axis.nodes), PIECES[snapshot.dimension]
        split = max(pieces // len(nodes), 2)
        edges.append(
            np.interp(np.arange((len(nodes) - 1) * split + 1) / split, np.arange(len(nodes)), nodes)
        )
    masses = snapshot.on_grid(*((x[1:] + x[:-1]) / 2 for x in edges))
    for k, x in enumerate(edges):
        masses *= np.diff(x).reshape(-1, *[1] * (len(edges) - 1 - k))
    return edges, masses / masses.sum()
