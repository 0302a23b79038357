"""The terms of the energy, defined on weighted point sets: nodes and particles alike."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from fp_solver.model.arrays import Array, Coordinates
from fp_solver.model.functions import Function

BLOCK_ENTRIES = 2_000_000  # the most entries of a pairwise matrix that are held at once


@runtime_checkable
class EnergyTerm(Protocol):
    """A part F of the energy, for the measure with `masses` (m,) on `points` (m, d)."""

    @property
    def name(self) -> str: ...

    def energy(self, points: Array, masses: Array) -> float: ...

    def variation(self, points: Array, masses: Array, at: Array) -> Array:
        """δF/δq at the points `at` (k, d), shaped (k,)."""
        ...


def blocks(count: int, width: int) -> list[slice]:
    """Runs of `count` rows, short enough that a run of that `width` is small."""
    length = max(1, BLOCK_ENTRIES // max(width, 1))
    return [slice(start, start + length) for start in range(0, count, length)]


@dataclass(frozen=True, eq=False)
class Potential:
    """E_q V."""

    name: str
    function: Function

    def energy(self, points: Array, masses: Array) -> float:
        return float(masses @ self.variation(points, masses, points))

    def variation(self, points: Array, masses: Array, at: Array) -> Array:
        return self.function.raw(list(at.T))


@dataclass(frozen=True, eq=False)
class Interaction:
    """½ ∬ W(θ − θ') q q."""

    kernel: Function
    name: str = "interaction"

    def energy(self, points: Array, masses: Array) -> float:
        return float(masses @ self.variation(points, masses, points)) / 2

    def variation(self, points: Array, masses: Array, at: Array) -> Array:
        runs = blocks(len(at), len(points))
        return np.concatenate([self.kernel.raw(lags(at[run], points)) @ masses for run in runs])


def lags(left: Array, right: Array) -> Coordinates:
    """Every point of `left` minus every point of `right`."""
    return [np.subtract.outer(x, y) for x, y in zip(left.T, right.T, strict=True)]


def weight_decay_term(strength: float, dimension: int) -> Potential:
    """λ' E_q |θ|²."""

    def evaluate(coordinates: Coordinates) -> Array:
        return np.asarray(sum(strength * x**2 for x in coordinates))

    function = Function("weight_decay", evaluate, True, [np.zeros(1)] * dimension)
    return Potential("weight_decay", function)
