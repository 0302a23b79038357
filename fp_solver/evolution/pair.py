"""Two solutions in step, whose difference estimates the error.

The scout has one degree and one stage fewer. It goes first, and finds the step and the mesh. Its
answer is then such a good guess for the richer solution that a few iterations finish that one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fp_solver.evolution.stepper import Step
from fp_solver.evolution.track import Track
from fp_solver.model.arrays import Array


@dataclass(frozen=True, eq=False)
class Pair:
    scout: Track
    rich: Track
    up: Callable[[Array], Array]
    down: Callable[[Array], Array]

    @classmethod
    def join(cls, scout: Track, rich: Track) -> "Pair":
        return cls(scout, rich, rich.space.sampler(scout.space), scout.space.sampler(rich.space))

    def extinct(self, time: float) -> "Pair":
        """At a later time, when no mass is left."""
        return replace(self, scout=self.scout.extinct(time), rich=self.rich.extinct(time))

    def guess(self, scouted: Step) -> Array:
        """The richer track's increments, from the scout's."""
        tableau = self.scout.stepper.tableau
        return tableau.interpolation(self.rich.stepper.tableau.nodes) @ self.up(scouted.increments)

    def discrepancy(self) -> float:
        """The L1 distance between the two at the scout's nodes: the error that they evolved."""
        return float(self.scout.stepper.norms(self._difference))

    def exit_discrepancy(self) -> float:
        one, other = self.scout.ledger.absorbed, self.rich.ledger.absorbed
        return float(abs(one.exits - other.exits).sum()) if one and other else 0.0

    def noise(self) -> float:
        """The largest difference between the two at a node in the tails."""
        state, team = self.scout.state, self.scout.space.team
        level = 1e-3 * team.max(state.max())
        if not team.max(2 * np.count_nonzero(state < level) > len(state)):
            level = max(level, team.min(np.median(state)))
        return float(team.max((abs(self._difference) * (state < level)).max()))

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
