"""The terms of the energy that depend on q, each on a space."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fp_solver.fem.features import Features
from fp_solver.fem.flux import slopes_of
from fp_solver.fem.space import Space, integral
from fp_solver.model.arrays import Array
from fp_solver.model.functions import call_user, require_finite
from fp_solver.model.network import Risk
from fp_solver.model.terms import EnergyTerm

# From a change of the density to the change of ∇g, both in multiples of the given unit.
type Response = Callable[[Array, float], list[Array]]
# From a small change of the density to the change of g, to first order.
type Hessian = Callable[[Array], Array]

NUDGE = 1e-5  # in L1, for a central difference


class Part(Protocol):
    """A term that depends on q. `density` is on the source space, and may be a batch."""

    def field(self, density: Array) -> Array:
        """Its part of g_q."""
        ...

    def linearise(self, density: Array) -> tuple[list[Array], Response]:
        """The slopes of that, and how they change with q."""
        ...

    def hessian(self, density: Array) -> Hessian: ...

    def energy(self, density: Array) -> float: ...


@dataclass(frozen=True, eq=False)
class RiskPart:
    risk: Risk
    source: Features
    target: Features

    def field(self, density: Array) -> Array:
        return self.target.field(
            self.risk.residuals(self.source.predictions(density)), density.dtype
        )

    def linearise(self, density: Array) -> tuple[list[Array], Response]:
        predictions = self.source.predictions(density)
        residuals = self.risk.residuals(predictions)

        def respond(change: Array, unit: float) -> list[Array]:
            shift = np.multiply(self.source.predictions(change), unit, dtype=float)
            moved = self.risk.residuals(predictions + shift) - residuals
            return self.target.slopes(moved / unit, change.dtype)

        return self.target.slopes(residuals, density.dtype), respond

    def hessian(self, density: Array) -> Hessian:
        curvatures = self.risk.curvatures(self.source.predictions(density))
        return lambda change: self.target.field(
            curvatures * self.source.predictions(change), change.dtype
        )

    def energy(self, density: Array) -> float:
        return self.risk.value(self.source.predictions(density))


@dataclass(frozen=True, eq=False)
class InteractionPart:
    convolve: Callable[[Array], Array]
    source: Space
    target: Space

    def field(self, density: Array) -> Array:
        return self.convolve(density)

    def linearise(self, density: Array) -> tuple[list[Array], Response]:
        def respond(change: Array, _: float) -> list[Array]:
            return slopes_of(self.target, self.convolve(change))

        return respond(density, 1), respond

    def hessian(self, density: Array) -> Hessian:
        return self.convolve

    def energy(self, density: Array) -> float:
        return float(integral(self.source, density * self.convolve(density))) / 2


@dataclass(frozen=True, eq=False)
class UserPart:
    term: EnergyTerm
    source: Space
    target: Space

    def linearise(self, density: Array) -> tuple[list[Array], Response]:
        field = self.field(density)

        def respond(change: Array, unit: float) -> list[Array]:
            changed = self.field(density + np.multiply(change, unit, dtype=float))
            return slopes_of(self.target, ((changed - field) / unit).astype(change.dtype))

        return slopes_of(self.target, field), respond

    def hessian(self, density: Array) -> Hessian:
        def differentiate(change: Array) -> Array:
            step = NUDGE / (integral(self.source, abs(change))[..., None] + 1e-300)
            up, down = (self.field(density + side * change) for side in (step, -step))
            return (up - down) / (2 * step)

        return differentiate

    def field(self, density: Array) -> Array:
        if density.ndim > 1:
            return np.array([self.field(row) for row in density])
        at, label = self.target.points, f"The variation of '{self.term.name}'"
        arguments = *self._measure(density), at
        field = call_user(self.term.variation, (len(at),), label, *arguments)
        return require_finite(field, self.target.coordinates, label)

    def energy(self, density: Array) -> float:
        return float(self.term.energy(*self._measure(density)))

    def _measure(self, density: Array) -> tuple[Array, Array]:
        """A user's term takes all the masses at once, so every rank needs them."""
        source = self.source
        return source.team.joined(source.points), source.team.joined(source.weights * density)
