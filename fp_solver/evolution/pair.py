"""Two solutions in step, whose difference estimates the error.

The scout has one degree and one stage fewer. It goes first, and finds the step and the mesh. Its
answer is then such a good guess for the richer solution that a few iterations finish that one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fp_solver.evolution.radau import radau
from fp_solver.evolution.stepper import Step, Stepper
from fp_solver.fem.flux import slopes_of
from fp_solver.fem.resolution import Resolution
from fp_solver.fem.space import Space
from fp_solver.fem.variation import Coupling
from fp_solver.model.arrays import Array

RICH_LEEWAY = 1.3


@dataclass(frozen=True, eq=False)
class Track:
    stepper: Stepper
    state: Array
    outflow: float = 0.0  # the mass that has been put back so far

    @property
    def space(self) -> Space:
        return self.stepper.space

    @cached_property
    def density(self) -> Array:
        return self.space.values(self.state)

    @cached_property
    def width(self) -> float:
        """Of the density's peaks, along the narrowest variable: σ for a Gaussian."""
        space = self.space
        steepest = max(abs(slope) @ space.weights for slope in slopes_of(space, self.density))
        shortest = min(np.ptp(x) for x in space.coordinates)
        return float(0.8 / max(steepest, 3 / shortest))

    def after(self, step: Step) -> "Track":
        return replace(self, outflow=self.outflow + step.escaped).at(step.end)

    def at(self, state: Array) -> "Track":
        """With the mass put back that left through truncated sides."""
        mass = float(self.space.values(state) @ self.space.weights)
        return Track(self.stepper, state / mass, self.outflow + 1 - mass)


@dataclass(frozen=True, eq=False)
class TrackMaker:
    coupling: Coupling
    resolution: Resolution
    temperature: float
    stages: int

    def make(self, space: Space, earlier: Track | None, *, scout: bool) -> Track:
        """On `space`, with the state of `earlier`, or else the start."""
        if earlier is None:
            state = self.resolution.project(space, crude=scout)
        else:
            state = space.transfer(earlier.space)(earlier.state)
        rough = scout and not self.resolution.answers_on_scout
        variation = self.coupling.on(space, space.values(state), rough)
        stepper = Stepper(
            variation,
            self.temperature,
            radau(self.stages + (not scout)),
            1 if scout else RICH_LEEWAY,
        )
        return Track(stepper, state, earlier.outflow if earlier else 0.0).at(state)


@dataclass(frozen=True, eq=False)
class Pair:
    scout: Track
    rich: Track
    up: Callable[[Array], Array]
    down: Callable[[Array], Array]

    @classmethod
    def join(cls, scout: Track, rich: Track) -> "Pair":
        return cls(scout, rich, rich.space.sampler(scout.space), scout.space.sampler(rich.space))

    def guess(self, scouted: Step) -> Array:
        """The richer track's increments, from the scout's."""
        tableau = self.scout.stepper.tableau
        return self.up(tableau.interpolation(self.rich.stepper.tableau.nodes) @ scouted.increments)

    def discrepancy(self) -> float:
        """The L1 distance between the two at the scout's nodes: the error that they evolved."""
        return float(self.scout.stepper.norms(self._difference))

    def noise(self) -> float:
        """The largest difference between the two at a node in the tails."""
        state = self.scout.state
        thin = state < max(1e-3 * state.max(), np.median(state))
        return float(abs(self._difference).max(where=thin, initial=0))

    @cached_property
    def _difference(self) -> Array:
        return self.down(self.rich.state) - self.scout.state

    def unresolved(self, answers_on_scout: bool) -> tuple[float, float]:
        """The detail and the tails that the answer's space can't hold, even with right nodes."""
        rich, scout = self.rich, self.scout
        detail, tails = rich.space.unresolved(rich.state)
        if answers_on_scout:
            detail += rich.space.distance(rich.state, scout.space, scout.state)
        return detail, tails
