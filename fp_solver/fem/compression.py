"""Low-rank forms of a matrix whose rows are functions, such as a neuron at each input."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from math import gcd

import numpy as np
from scipy import linalg

from fp_solver.model.arrays import Array
from fp_solver.model.limits import require_memory
from fp_solver.model.terms import blocks

FIRST_SAMPLE, CHECK_SAMPLE = 160, 24  # points
CHECK_ENTRIES = 200_000  # with few rows, a check takes more points, up to this
JURY = 400  # rows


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

    A row is a function for one of the `inputs`. `entries` gives some rows at some points.
    `allowed` gives the root-mean-square error that such a matrix, of those rows, can bear.
    """

    def __init__(
        self,
        inputs: Array,
        entries: Callable[[Array, Array], Array],
        allowed: Callable[[Array, Array], float],
    ) -> None:
        self._all, self._entries, self._allowed = np.arange(len(inputs)), entries, allowed
        self._random = np.random.default_rng(0)
        self._skeletons: tuple[Skeleton, ...] = ()
        self._places: Array | None = None
        # Of very many rows, a few choose the skeleton. Those that it then fits badly join them.
        self._jury = _spread_rows(inputs) if len(inputs) > 3 * JURY else self._all

    def skeleton(self, points: Array, rough: bool = False) -> Skeleton:
        """The `rough` one is ten times less accurate, so that comparing the two shows the error."""
        size = int(np.clip(CHECK_ENTRIES // len(self._all), CHECK_SAMPLE, FIRST_SAMPLE))
        if not self._skeletons or not self._holds(points, size):
            self._fit(points)
        return self._skeletons[rough]

    def _fit(self, points: Array) -> None:
        size = FIRST_SAMPLE if len(self._jury) == len(self._all) else JURY
        earlier = [] if self._places is None else [self._some(self._places, size)]
        while True:
            jury, places = self._jury, self._some(points, size)
            if not (whole := len(jury) == len(self._all)):
                # A fit is then costly, so it also holds where the last one did.
                self._places = places = np.vstack([places, *earlier])
            sample = self._sample(jury, places)
            self._skeletons = self._select(
                sample, self._bearable(jury, sample) / (1 if whole else 3)
            )
            rank = len(self._skeletons[0].rows)
            if whole and (size >= len(points) or rank == len(jury)):
                return
            if not whole and 2 * rank > len(jury):
                self._jury = self._all
            elif 3 * rank <= size or size >= len(points):
                if not whole:
                    self._extend(sample, places)
                if self._holds(points, FIRST_SAMPLE):
                    return
            size = max(2 * size, 4 * rank)

    def _some(self, points: Array, size: int) -> Array:
        """At golden strides, which on a grid miss far fewer of its lines than random points do."""
        total = len(points)
        stride = next(k for k in count(round(0.618034 * total)) if gcd(k, total) == 1)
        return points[(self._random.integers(total) + stride * np.arange(min(size, total))) % total]

    def _sample(self, rows: Array, places: Array) -> Array:
        require_memory(3 * len(rows) * len(places), "Compressing the model", "Use fewer data rows")
        return self._entries(rows, places)

    def _bearable(self, rows: Array, sample: Array) -> float:
        return max(self._allowed(rows, sample), 2e-14 * _rms(sample))

    def _holds(self, points: Array, size: int) -> bool:
        skeleton = self._skeletons[0]
        if skeleton.mixing is None:
            return True
        places, squares, bearable = self._some(points, size), np.empty(len(self._all)), 0.0
        chosen = self._entries(skeleton.rows, places)
        for run in blocks(len(squares), 32 * size):  # to stay in cache
            sample = self._entries(self._all[run], places)
            misfits = sample - skeleton.mixing[run] @ chosen
            squares[run] = np.vecdot(misfits, misfits)
            bearable += sample.size * self._bearable(self._all[run], sample) ** 2
        if squares.sum() <= bearable:
            return True
        ranked = np.argsort(-squares)
        strangers = ranked[~np.isin(ranked, self._jury)]
        self._jury = np.union1d(self._jury, strangers[: len(self._jury) // 4])
        return False

    def _extend(self, sample: Array, places: Array) -> None:
        """From the jury to every row, by interpolating at one well-chosen point for each."""
        chosen = sample[self._skeletons[0].rows]
        # Elimination picks them in turn, so that the first ones suit the rough skeleton too.
        order = np.argsort(linalg.lu(linalg.qr(chosen.T, mode="economic")[0], p_indices=True)[0])
        values = self._sample(self._all, places[order[: len(chosen)]])

        def extended(rows: Array) -> Skeleton:
            known = values[:, : len(rows)]
            factors = linalg.lu_factor(known[rows].T)
            return Skeleton(rows, linalg.lu_solve(factors, known.T, check_finite=False).T)

        self._skeletons = tuple(extended(self._jury[each.rows]) for each in self._skeletons)

    def _select(self, sample: Array, bearable: float) -> tuple[Skeleton, Skeleton]:
        """Pivoted QR on a few hundred rows at a time, which include the worst that are left."""
        threshold = bearable * np.sqrt(sample.shape[1]) / 10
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
        if len(picked) > 0.75 * len(sample) or not len(picked):
            return (Skeleton(np.arange(len(sample))),) * 2

        def leading(rank: int) -> Skeleton:
            lower = factor[picked[:rank], :rank]
            mixing = linalg.solve_triangular(lower, factor[:, :rank].T, lower=True, trans="T")
            return Skeleton(picked[:rank], np.ascontiguousarray(mixing.T))

        important = np.flatnonzero(np.concatenate(pivots) > 10 * threshold)
        return leading(len(picked)), leading(1 + int(important.max(initial=0)))


def _spread_rows(inputs: Array) -> Array:
    """Some from all over the data, and ever more of those that lie far out along a column."""
    columns = inputs[:, :: 1 + inputs.shape[1] // 10]
    depths = np.geomspace(1, len(inputs) / 4, 60 // max(columns.shape[1], 1)).astype(int)
    outliers = np.argsort(columns, axis=0)[np.append(depths - 1, -depths)]
    return np.union1d(np.linspace(0, len(inputs) - 1, JURY).astype(int), outliers)


def _rms(values: Array) -> float:
    return float(np.linalg.norm(values) / np.sqrt(values.size))
