"""Low-rank forms of a matrix whose rows are functions, such as a neuron at each input."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fp_solver.model.arrays import Array
from fp_solver.model.limits import require_memory

FIRST_SAMPLE, CHECK_SAMPLE = 80, 24


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Every row, as `mixing` times the chosen `rows`. With no `mixing`, all rows are chosen."""

    rows: Array
    mixing: Array | None = None

    def expand(self, chosen: Array) -> Array:
        return chosen if self.mixing is None else chosen @ self.mixing.T

    def contract(self, row_weights: Array) -> Array:
        return row_weights if self.mixing is None else row_weights @ self.mixing


class Compressor:
    """Keeps a skeleton for as long as it holds at the points asked about.

    `columns` gives all the rows at some points. `allowed` gives the root-mean-square error that
    such a matrix can bear.
    """

    def __init__(
        self, count: int, columns: Callable[[Array], Array], allowed: Callable[[Array], float]
    ) -> None:
        self._count, self._columns, self._allowed = count, columns, allowed
        self._random = np.random.default_rng(0)
        self._skeletons: tuple[Skeleton, Skeleton] | None = None

    def skeleton(self, points: Array, rough: bool = False) -> Skeleton:
        """The `rough` one is ten times less accurate, so that comparing the two shows the error."""
        if self._skeletons is None or not self._holds(self._skeletons[0], points):
            size = FIRST_SAMPLE
            while True:
                self._skeletons = self._select(self._sample(points, size))
                rank = len(self._skeletons[0].rows)
                if size >= len(points) or rank == self._count:
                    break
                if 3 * rank <= size and self._holds(self._skeletons[0], points):
                    break
                size = max(2 * size, 4 * rank)
        return self._skeletons[rough]

    def _sample(self, points: Array, size: int) -> Array:
        size = min(size, len(points))
        require_memory(3 * self._count * size, "Compressing the model", "Use fewer data rows")
        return self._columns(points[self._random.choice(len(points), size, replace=False)])

    def _bearable(self, sample: Array) -> float:
        return max(self._allowed(sample), 2e-14 * _rms(sample))

    def _holds(self, skeleton: Skeleton, points: Array) -> bool:
        if skeleton.mixing is None:
            return True
        sample = self._sample(points, CHECK_SAMPLE)
        return _rms(sample - skeleton.mixing @ sample[skeleton.rows]) <= self._bearable(sample)

    def _select(self, sample: Array) -> tuple[Skeleton, Skeleton]:
        """Pivoted QR on a few hundred rows at a time, which include the worst that are left."""
        threshold = self._bearable(sample) * np.sqrt(sample.shape[1]) / 10
        rows, pivots, loadings = [np.empty(0, dtype=int)], [np.empty(0)], [sample[:, :0]]
        rest = sample
        while (norms := np.sqrt(np.einsum("ij,ij->i", rest, rest))).max() > threshold:
            order = np.argsort(-norms)
            candidates = np.union1d(order[:50], order[:: 1 + len(order) // 250])
            basis, triangle, chosen = linalg.qr(rest[candidates].T, mode="economic", pivoting=True)
            sizes = abs(triangle.diagonal())
            kept = np.count_nonzero(sizes > threshold / 2)
            rows.append(candidates[chosen[:kept]])
            pivots.append(sizes[:kept])
            loadings.append(rest @ basis[:, :kept])
            rest = rest - loadings[-1] @ basis[:, :kept].T
        picked, factor = np.concatenate(rows), np.hstack(loadings)
        if len(picked) > 0.75 * self._count or not len(picked):
            return (Skeleton(np.arange(self._count)),) * 2

        def leading(rank: int) -> Skeleton:
            lower = factor[picked[:rank], :rank]
            mixing = linalg.solve_triangular(lower, factor[:, :rank].T, lower=True, trans="T")
            return Skeleton(picked[:rank], np.ascontiguousarray(mixing.T))

        important = np.flatnonzero(np.concatenate(pivots) > 10 * threshold)
        return leading(len(picked)), leading(1 + int(important.max(initial=0)))


def _rms(values: Array) -> float:
    return float(np.linalg.norm(values) / np.sqrt(values.size))
