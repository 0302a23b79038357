"""The scout's last polynomial in time, carried on as a guess at the next step."""

import numpy as np

from fp_solver.evolution.stepper import Stepper
from fp_solver.fem.space import Space
from fp_solver.model.arrays import Array


class Trend:
    def __init__(self) -> None:
        # The increments over a step near the next, its start and its length.
        self._known: tuple[Array, float, float] | None = None

    def remember(self, increments: Array, start: float, length: float) -> None:
        self._known = increments, start, length

    def forget(self) -> None:
        self._known = None

    def scale(self, factor: float) -> None:
        if self._known is not None:
            self._known = (factor * self._known[0], *self._known[1:])

    def carry(self, source: Space, target: Space) -> None:
        if self._known is not None:
            self._known = (target.transfer(source)(self._known[0]), *self._known[1:])

    def guess(self, stepper: Stepper, time: float, length: float) -> Array | None:
        if self._known is None:
            return None
        (increments, start, span), tableau = self._known, stepper.tableau
        shares = (time - start + length * np.append(0, tableau.nodes)) / span
        # Far beyond its step, a polynomial's top terms do more harm than good.
        terms = tableau.to_legendre @ increments
        sizes = stepper.norms(terms)
        basis = tableau.legendre(shares)
        count = len(sizes) if shares[-1] <= 1 else 2 + int(np.argmin((sizes * basis[-1])[1:]))
        if shares[-1] > 1 and count == 2:
            return None
        return (basis[1:, :count] - basis[0, :count]) @ terms[:count]
