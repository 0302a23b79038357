"""Low-rank forms of a matrix whose rows are functions, such as a neuron at each input."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fp_solver.model.arrays import Array
from fp_solver.model.limits import require_memory

FIRST_SAMPLE, CHECK_SAMPLE = 80, 24  # points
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

    `entries` gives some rows at some points. `allowed` gives the root-mean-square error that such
    a matrix, of those rows, can bear.
    """

    def __init__(
        self,
        count: int,
        entries: Callable[[Array, Array], Array],
        allowed: Callable[[Array, Array], float],
    ) -> None:
        self._all, self._entries, self._allowed = np.arange(count), entries, allowed
        self._random = np.random.default_rng(0)
        self._skeletons: tuple[Skeleton, ...] = ()
        self._places: Array | None = None
        # Of very many rows, a few choose the skeleton. Those that it then fits badly join them.
        self._jury = self._all[:: count // JURY if count > 3 * JURY else 1]

    def skeleton(self, points: Array, rough: bool = False) -> Skeleton:
        """The `rough` one is ten times less accurate, so that comparing the two shows the error."""
        if not self._skeletons or not self._holds(points):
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
                if self._holds(points):
                    return
            size = max(2 * size, 4 * rank)

    def _some(self, points: Array, size: int) -> Array:
        return points[self._random.choice(len(points), min(size, len(points)), replace=False)]

    def _sample(self, rows: Array, places: Array) -> Array:
        require_memory(3 * len(rows) * len(places), "Compressing the model", "Use fewer data rows")
        return self._entries(rows, places)

    def _bearable(self, rows: Array, sample: Array) -> float:
        return max(self._allowed(rows, sample), 2e-14 * _rms(sample))

    def _holds(self, points: Array) -> bool:
        skeleton = self._skeletons[0]
        if skeleton.mixing is None:
            return True
        sample = self._sample(self._all, self._some(points, CHECK_SAMPLE))
        misfits = sample - skeleton.mixing @ sample[skeleton.rows]
        if _rms(misfits) <= self._bearable(self._all, sample):
            return True
        ranked = np.argsort(-np.vecdot(misfits, misfits))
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


def _rms(values: Array) -> float:
    return float(np.linalg.norm(values) / np.sqrt(values.size))
