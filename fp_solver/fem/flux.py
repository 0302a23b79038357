"""The Fokker–Planck operator, on any space."""

from collections.abc import Iterator, Sequence
from operator import iadd

import numpy as np

from fp_solver.fem.matrices import InAnyPrecision
from fp_solver.fem.space import Space
from fp_solver.model.arrays import Array


def fluxes(
    space: Space, temperature: float | Array, density: Array, slopes: Sequence[Array]
) -> Iterator[Array]:
    """λ ∂q + q (∂g − F) along each direction: minus the probability current."""
    factor = np.asarray(temperature, density.dtype)
    for total, slope in zip(space.gradient(density), slopes, strict=True):
        total *= factor
        total += density * slope
        yield total


def slopes_of(space: Space, field: Array) -> list[Array]:
    """Of a field that is continuous, such as g."""
    return list(space.gradient(space.continuous(field)))


def outflow_rates(
    slopes: Sequence[Array], nodes: Array, conductances: Array
) -> tuple[Array, Array] | None:
    """At those of the nodes on truncated sides. `conductances` has a row a direction."""
    if not nodes.size:
        return None
    pairs = zip(slopes, conductances, strict=True)
    rates = np.sum([(slope.take(nodes, axis=-1) * c).clip(0) for slope, c in pairs], axis=0)
    return (nodes, rates) if rates.any() else None


class Transport:
    """The weak form of q ↦ ∇·(q (∇g − F)) + λ Δq, for one drift or for one a stage."""

    def __init__(self, space: Space, temperature: float | Array, slopes: Sequence[Array]) -> None:
        self._space, self._temperature = space, temperature
        self._slopes = [InAnyPrecision(slope) for slope in slopes]
        self._outflow = space.outflow(slopes)

    def rate(self, density: Array) -> Array:
        """M ∂q/∂t."""
        return self._space.join(self.unjoined(density))

    def escape_rate(self, density: Array) -> float:
        """Of the mass through truncated sides: the mean over a batch."""
        space, rate = self._space, 0.0
        if self._outflow is not None:
            nodes, rates = self._outflow
            rate = float(np.mean(rates * density.take(nodes, axis=-1) @ space.row_weights[nodes]))
        return float(space.team.sum(rate))

    def unjoined(self, density: Array, extra_fluxes: Sequence[Array] = ()) -> Array:
        slopes = [slope[density.dtype] for slope in self._slopes]
        parts = fluxes(self._space, self._temperature, density, slopes)
        total = self._space.divergence(map(iadd, parts, extra_fluxes) if extra_fluxes else parts)
        if self._outflow is not None:
            nodes, rates = self._outflow
            total[..., nodes] -= rates * density.take(nodes, axis=-1)
        return total
