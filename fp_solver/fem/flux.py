"""The Fokker–Planck operator, on any space."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import iadd

import numpy as np

from fp_solver.fem.matrices import InAnyPrecision
from fp_solver.fem.space import Space
from fp_solver.model.arrays import Array


def flux(space: Space, direction: int, temperature: float, density: Array, slope: Array) -> Array:
    """λ ∂q + q ∂g along one direction: minus the probability current."""
    total = space.derivative(direction, density)
    total *= float(temperature)
    total += density * slope
    return total


def slopes_of(space: Space, field: Array) -> list[Array]:
    return [space.derivative(direction, field) for direction in range(space.dimension)]


def divergence(space: Space, fluxes: Iterable[Array]) -> Array:
    """In weak form, with the cells still to be joined."""
    return reduce(iadd, (space.divergence(k, part) for k, part in enumerate(fluxes)))


class Transport:
    """The weak form of q ↦ ∇·(q ∇g) + λ Δq, for one g or for one a stage."""

    def __init__(self, space: Space, temperature: float, slopes: Sequence[Array]) -> None:
        self._space, self._temperature = space, temperature
        self._slopes = [InAnyPrecision(slope) for slope in slopes]
        self._outflow = space.outflow(slopes)

    def rate(self, density: Array) -> Array:
        """M ∂q/∂t."""
        return self._space.join(self.unjoined(density))

    def escape_rate(self, density: Array) -> float:
        """Of the mass through truncated sides: the mean over a batch."""
        if self._outflow is None:
            return 0.0
        nodes, rates = self._outflow
        return float(np.mean(rates * density.take(nodes, axis=-1) @ self._space.weights[nodes]))

    def unjoined(self, density: Array, extra_fluxes: Sequence[Array] = ()) -> Array:
        space, kind = self._space, density.dtype
        slopes = enumerate(slope[kind] for slope in self._slopes)
        fluxes = (flux(space, k, self._temperature, density, slope) for k, slope in slopes)
        total = divergence(space, map(iadd, fluxes, extra_fluxes) if extra_fluxes else fluxes)
        if self._outflow is not None:
            nodes, rates = self._outflow
            total[..., nodes] -= rates * density.take(nodes, axis=-1)
        return total
