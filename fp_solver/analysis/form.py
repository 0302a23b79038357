"""The Dirichlet form ∫ |∇f|² p, in terms of ψ = f √p.

It is then ∫ |∇ψ + ψ ∇h/2|², with h = −log p. That has a constant mass matrix, holds wells that p
gives no weight at all, and is a sum of squares, so that a small energy loses no digits.
A vector holds ψ at each unknown, times the square root of that unknown's weight.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fp_solver.model.arrays import Array

type Operator = Callable[[Array], Array]  # on a vector, or on a batch with a row a vector


class Form(ABC):
    def __init__(self, space: Any, scales: Array, log_masses: Array) -> None:
        self.space, self.dimension, self.size = space, space.dimension, len(scales)
        self._scales, self.log_masses = scales, log_masses
        self.root = np.exp(np.maximum(log_masses / 2, -150))

    def __call__(self, vectors: Array) -> Array:
        return self.gather(self.fluxes(vectors))

    def vector(self, fields: Array) -> Array:
        return self.at_unknowns(fields) * self._scales

    def carry(self, vectors: Array, source: "Form") -> Array:
        """From another mesh, with zero where that one does not reach."""
        if source.space is self.space or not vectors.size:
            return vectors.reshape(*vectors.shape[:-1], self.size)
        return self._carried(vectors, source)

    @cached_property
    def stiffness(self) -> float:
        """The mean curvature of the heights, or else of the box: the scale of a well's rates."""
        longest = float(np.ptp(self.space.bounds, axis=1).max())
        return 4 * self._mean_squared_drift() / self.dimension + 10 / longest**2

    def need(self, energy: Any) -> Array:
        """How much more exact a shape must be, if its energy is a small remainder."""
        return np.asarray(np.sqrt(1 + 0.05 * self.stiffness / energy))

    @abstractmethod
    def fluxes(self, vectors: Array) -> list[Array]:
        """√p ∇f, times the square roots of the weights, for each direction."""

    @abstractmethod
    def gather(self, fluxes: list[Array]) -> Array:
        """The transpose of `fluxes`."""

    @abstractmethod
    def field(self, vectors: Array) -> Array:
        """ψ at the space's nodes."""

    @abstractmethod
    def at_unknowns(self, fields: Array) -> Array: ...

    @abstractmethod
    def continuous(self, vectors: Array) -> Array:
        """The nearest vectors that stand for continuous functions."""

    @abstractmethod
    def factorised_inverse(self, shift: float | Array) -> Operator:
        """Of the form plus `shift` times the mass matrix, or of a matrix that is near to it."""

    @abstractmethod
    def _carried(self, vectors: Array, source: Any) -> Array: ...

    @abstractmethod
    def _mean_squared_drift(self) -> float: ...
