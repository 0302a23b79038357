"""A candidate for a stationary state."""

from functools import cached_property
from typing import Any

from fp_solver.fem.gibbs import gibbs_density
from fp_solver.fem.space import integral
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array
from fp_solver.model.motions import Motions


class Trial:
    """p ∝ exp(−(potentials + field)/λ). It is stationary if p induces that `field` itself.

    For a network, the field is a sum of neurons whose weights are the dual variables.
    """

    def __init__(
        self, variation: Variation, temperature: float, field: Array, motions: Motions
    ) -> None:
        self.variation, self.temperature, self.field = variation, temperature, field
        self.space: Any = variation.space
        self.motions = motions
        self.heights = (variation.fixed + field) / temperature
        self.density, logarithm = gibbs_density(self.heights, self.space)
        self.log_normaliser = float(logarithm)

    def with_field(self, field: Array) -> "Trial":
        return Trial(self.variation, self.temperature, field, self.motions)

    @cached_property
    def residual(self) -> Array:
        return self.variation.induced(self.density) - self.field

    @cached_property
    def energies(self) -> dict[str, float]:
        log_density = -self.heights - self.log_normaliser
        entropy = self.temperature * float(integral(self.space, self.density * log_density))
        return self.variation.energies(self.density) | {"entropy": entropy}

    @property
    def free_energy(self) -> float:
        return float(sum(self.energies.values()))

    def distance(self, other: "Trial") -> float:
        return float(integral(self.space, abs(self.density - other.density)))
