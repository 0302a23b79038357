"""The policies that choose a run's spaces."""

from dataclasses import dataclass
from typing import Any, Protocol

from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.space import Space
from fp_solver.model.arrays import Array


@dataclass(frozen=True, eq=False)
class Demands:
    """What a space must hold besides the density."""

    bounds: Array | None = None
    field: Array | None = None  # on the space under review


class Resolution(Protocol):
    """A run is solved twice over: on the scout's space, which is chosen here, and on a richer one.

    The spaces passed in are always this policy's own.
    """

    @property
    def answers_on_scout(self) -> bool:
        """Whether the user asked for the scout's space, so that the richer one is only a check."""
        ...

    @property
    def shortfall(self) -> str | None:
        """Why the space could not be made as fine as the accuracy calls for."""
        ...

    def first(self, smoothing: float) -> Space:
        """For the start, once diffusion has spread it over the length `smoothing`."""
        ...

    def richer(self, space: Any) -> Space: ...

    def project(self, space: Any, crude: bool) -> Array:
        """The start."""
        ...

    def factorable(self, space: Any, state: Array) -> Space:
        """From now on, spaces should be quick to factorise: this gives the first of them."""
        ...

    def resume(self, scout: Snapshot) -> Space:
        """For the scout of a checkpoint, which any number of ranks may have written."""
        ...

    def review(
        self, space: Any, states: Array, demands: Demands, strict: bool
    ) -> tuple[bool, Space]:
        """Whether `space` held the states that a step passed through, and the space to go on with.

        `strict` is for a state that will be saved.
        """
        ...
