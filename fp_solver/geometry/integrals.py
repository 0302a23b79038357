"""Integrates a function over cells, and draws from it, by halving those where two rules differ."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from fp_solver.geometry.cells import Cells
from fp_solver.geometry.sampling import CellSampler
from fp_solver.model.arrays import Array

ACCURACY, BEARABLE = 1e-4, 3e-3  # relative: what is aimed at, and what will do for a jump
EXACTNESS = (3, 5)
LEAST_CELLS, MOST_CELLS, MOST_ROUNDS = 250, 40_000, 30
LANDMARK_ROUNDS = 16
FLOOR = 0.05  # of the mean, under an envelope, so that draws find what the rules missed

type Logarithm = Callable[[Array], Array]  # of the function, at points shaped (m, d)


class Sheet:
    """Cells with the points of both rules."""

    def __init__(self, cells: Cells) -> None:
        rules = [cells.shape.rule(exactness) for exactness in EXACTNESS]
        local, weights = map(np.concatenate, zip(*rules, strict=True))
        self.cells, self.points, self._first = cells, cells.points(local), len(rules[0][1])
        self._volumes, self._weights = abs(np.linalg.det(cells.jacobians(local))), weights

    def measure(self, logarithm: Logarithm) -> Array:
        """For each cell, the logarithms of both integrals, of its peak and of its volume."""
        values = logarithm(self.points.reshape(-1, self.cells.dimension))
        values = values.reshape(self._volumes.shape) + np.log(self._volumes)
        peaks = values.max(axis=1)
        shifts = np.where(np.isfinite(peaks), peaks, 0)[:, None]
        with np.errstate(all="ignore"):
            terms = np.exp(values - shifts) * self._weights
            sums = np.log(np.add.reduceat(terms, [0, self._first], axis=1)) + shifts
        return np.column_stack([sums, peaks, np.log(self._volumes.max(axis=1))])


class Integrator:
    def __init__(self, cells: Cells) -> None:
        self._cells = cells

    @cached_property
    def _first(self) -> Sheet:
        cells = self._cells
        while len(cells) < LEAST_CELLS:
            cells = cells.halved()
        return Sheet(cells)

    def log_integral(self, logarithm: Logarithm) -> float:
        """NaN if it is not finite, or can't be resolved."""
        _, table, error = self._resolve(logarithm, np.empty((0, self._cells.dimension)))
        return float(logsumexp(table[:, 1])) if error < BEARABLE else np.nan

    def sampler(self, logarithm: Logarithm, landmarks: Array) -> CellSampler | None:
        """None if no mass is found. Narrow peaks are looked for at the `landmarks`."""
        cells, table, error = self._resolve(logarithm, landmarks)
        if not error < np.inf:
            return None
        top, volumes = table[:, 2].max(), np.exp(table[:, 3])
        peaks = np.exp(table[:, 2] - top)

        def density(homes: Array, local: Array) -> Array:
            return np.exp(logarithm(cells[homes].points(local[:, None])[:, 0]) - top)

        return CellSampler(
            cells, 1.3 * peaks + FLOOR * peaks.sum() * volumes / volumes.sum(), density
        )

    def _resolve(self, logarithm: Logarithm, landmarks: Array) -> tuple[Cells, Array, float]:
        cells, table = self._first.cells, self._first.measure(logarithm)
        most, error = len(cells) + MOST_CELLS, np.inf
        for count in range(MOST_ROUNDS):
            chosen = np.full(len(cells), True)
            if np.isfinite(top := table[:, :2].max()):
                rough, fine = np.exp(table[:, :2] - top).T
                errors = abs(rough - fine) / max(rough.sum(), fine.sum())
                error = float(errors.sum())
                chosen = (errors >= max(errors.mean(), errors.max() / 30)) & (error > ACCURACY)
            if count < LANDMARK_ROUNDS and len(landmarks):
                homes = cells.locate(landmarks)[0]
                chosen[homes[homes >= 0]] = True
            if not chosen.any() or len(cells) + chosen.sum() * (2**cells.dimension - 1) > most:
                break
            halves = cells[chosen].halved()
            table = np.concatenate([table[~chosen], Sheet(halves).measure(logarithm)])
            cells = Cells(
                cells.shape, cells.order, np.concatenate([cells[~chosen].nodes, halves.nodes])
            )
        return cells, table, error
