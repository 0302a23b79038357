"""Bounded test functions that are sensitive to any smooth departure from one density.

Each variable goes through its own marginal distribution function, which makes it uniform. The
functions are the first Legendre polynomials of those, and products of two for each pair. Where
walls absorb they are 0 for an absorbed particle, and the constant 1 is one of them.
"""

from itertools import combinations

import numpy as np

from fp_solver.fem.snapshot import Snapshot
from fp_solver.model.arrays import Array
from fp_solver.particles.survivors import ratio
from fp_solver.validation.marginals import Marginals, marginals_of, mass_of

ORDER, LEVELS = 4, 32


class Probe:
    """Its features are the means of those functions, and then each variable's empirical CDF.

    The CDFs are those of the survivors.
    """

    def __init__(self, snapshot: Snapshot, absorbs: bool) -> None:
        marginals, self._absorbs = marginals_of(snapshot), absorbs
        self.tables = [marginals.distribution(k) for k in range(snapshot.dimension)]
        self._pairs = list(combinations(range(snapshot.dimension), 2))
        self.smooth = ORDER * snapshot.dimension + 4 * len(self._pairs) + absorbs
        self.values = self._features(marginals, self.tables, mass_of(snapshot))  # of that density

    def of_particles(self, positions: Array) -> Array:
        """From positions shaped (variable, replica, particle), to a row a replica."""
        shares = [np.interp(x, *table) for x, table in zip(positions, self.tables, strict=True)]
        values, (_, replicas, count) = [_polynomials(u) for u in shares], positions.shape
        alive = ~np.isnan(positions[0])
        values = [np.where(alive, each, 0) for each in values] if self._absorbs else values
        parts = [each.mean(axis=-1) for each in values]
        parts += [
            np.einsum("arn,brn->abr", values[i][:2], values[j][:2]).reshape(4, -1) / count
            for i, j in self._pairs
        ]
        parts += [alive.mean(axis=1)[None]] * self._absorbs
        for u in shares:
            bins = (u[alive] * LEVELS).astype(int).clip(max=LEVELS - 1)
            bins += LEVELS * np.nonzero(alive)[0]
            tallies = np.bincount(bins, minlength=replicas * LEVELS).reshape(replicas, -1)
            parts.append(ratio(np.cumsum(tallies, axis=1)[:, :-1].T, alive.sum(axis=1)))
        return np.concatenate(parts).T

    def of_density(self, snapshot: Snapshot) -> Array:
        marginals = marginals_of(snapshot)
        tables = [marginals.distribution(k) for k in range(snapshot.dimension)]
        return self._features(marginals, tables, mass_of(snapshot))

    def _features(
        self, marginals: Marginals, tables: list[tuple[Array, Array]], mass: float
    ) -> Array:
        singles, levels, products = [], [], []
        for k, (edges, shares) in enumerate(self.tables):
            (x,), masses = marginals.masses(k)
            singles.append(self._at(k, x) @ masses)
            quantiles = np.interp(np.arange(1, LEVELS) / LEVELS, shares, edges)
            levels.append(np.interp(quantiles, *tables[k]))
        for i, j in self._pairs:
            (x, y), masses = marginals.masses(i, j)
            first, second = self._at(i, x)[:2], self._at(j, y)[:2]
            products.append(
                ((first @ masses if masses.ndim == 2 else first * masses) @ second.T).ravel()
            )
        smooth = np.concatenate([*singles, *products])
        return np.concatenate([mass * np.append(smooth, 1) if self._absorbs else smooth, *levels])

    def _at(self, direction: int, x: Array) -> Array:
        return _polynomials(np.interp(x, *self.tables[direction]))


def _polynomials(shares: Array) -> Array:
    """Each has mean 0 and variance 1 for uniform shares."""
    values = np.polynomial.legendre.legvander(2 * shares - 1, ORDER)[..., 1:]
    return np.moveaxis(values * np.sqrt(2 * np.arange(1, ORDER + 1) + 1), -1, 0)
