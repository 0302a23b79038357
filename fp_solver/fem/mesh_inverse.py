"""The approximate inverse on a mesh: one real factorisation serves every stage, for many steps.

With T = (γ M − J)⁻¹ M, the inverse of a step's whole system is a function of T. A short
polynomial in T stands for it, whose coefficients are small matrices that mix the stages.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from fp_solver.fem.condensed import Condensed
from fp_solver.fem.space import Frozen, Inverse, Space, integral
from fp_solver.geometry.cells import Cells
from fp_solver.model.arrays import Array

TERMS = 3
SHIFT_RANGE = (0.4, 2.8)  # of γ over the stages' shifts, in which that many terms do well
LEAD = 0.55  # steps tend to grow, so a new γ is below their shifts
STALE = 0.15  # the mean squared change of the drift, times the step, over the temperature
# Where the polynomial is fitted: rates of J over γ, along the real axis and at an angle to it.
RATES = -np.geomspace(3e-3, 100, 40)[:, None] * np.exp(1j * np.array([0, 0.6]))
EMPHASIS = np.array([1, 0.15])


class Factorable(Space, Protocol):
    cells: Cells

    def factorise(self, shift: float, temperature: float, slopes: Sequence[Array]) -> Condensed: ...

    def mass_by_cell(self, states: Array) -> Array: ...


class MeshInverse:
    exact = True

    def __init__(self, space: Factorable, frozen: Frozen) -> None:
        self._space, self._frozen = space, frozen
        self._shift = 0.0
        self._solve: Condensed | None = None

    @classmethod
    def choose(cls, space: Factorable, frozen: Frozen, earlier: Inverse | None) -> "MeshInverse":
        if not isinstance(earlier, cls):
            return cls(space, frozen)
        old, emphasis = earlier._frozen, frozen.emphasis(space.team)
        moved = sum((new - held) ** 2 for new, held in zip(frozen.slopes, old.slopes, strict=True))
        total, weight = integral(space, np.array([emphasis * moved, emphasis]))
        fresh = total / weight * frozen.step < STALE * frozen.temperature * frozen.leeway**2
        return (
            earlier
            if fresh and abs(old.temperature / frozen.temperature - 1) < 0.15
            else cls(space, frozen)
        )

    def stage_solver(self, shifts: Array, forward: Array, back: Array) -> Callable[[Array], Array]:
        size, lone = float(np.exp(np.log(abs(shifts)).mean())), len(back) == 1
        # A lone stage is a side question, which is not worth the factors that the steps are using.
        low, high = (0.05, 20) if lone else SHIFT_RANGE
        if self._solve is None or not low < self._shift / size < high:
            self._solve, self._shift = None, size * (2 if lone else LEAD)
            self._solve = self._space.factorise(
                self._shift, self._frozen.temperature, self._frozen.slopes
            )
        stages = (back * (shifts / self._shift) @ forward).real
        return partial(
            self._apply, self._solve, _coefficients(stages, 2 * TERMS if lone else TERMS)
        )

    def _apply(self, solve: Condensed, coefficients: Array, residual: Array) -> Array:
        space, stages = self._space, len(residual)
        shape, values = (len(space.cells), -1, stages), None
        for mixing in coefficients[::-1]:
            loads = (residual.T @ mixing.T).reshape(shape)
            if values is not None:
                loads += self._shift * space.mass_by_cell(values)
            values = solve(loads)
        assert values is not None
        return np.ascontiguousarray(values.reshape(-1, stages).T)


def _coefficients(stages: Array, terms: int) -> Array:
    """C_j with Σ C_j t^j (stages − z) near the identity, where t = 1 / (1 − z) and j is from 1.

    It is exact at z = 0, so that an update keeps the mass.
    """
    count, unit = len(stages), np.eye(len(stages))
    rates = np.append(RATES, 0)
    weights = np.append(np.broadcast_to(EMPHASIS, RATES.shape), 1e5)[:, None, None]
    powers = (1 - rates[:, None]) ** -np.arange(1.0, terms + 1)
    systems = weights * (stages.T - rates[:, None, None] * unit)
    design = np.einsum("zj,zab->zajb", powers, systems).reshape(-1, terms * count)
    wanted = (weights * unit).reshape(-1, count)
    found = np.linalg.lstsq(np.vstack([design.real, design.imag]), np.vstack([wanted, 0 * wanted]))
    return found[0].reshape(terms, count, count).mT
