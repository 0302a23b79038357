"""What the flux, the coupling and the stepping need from a finite-element space."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fp_solver.fem.team import Team
from fp_solver.model.arrays import Array, Coordinates


@dataclass(frozen=True, eq=False)
class Frozen:
    """The drift–diffusion operator J for one fixed g, and the step that it is wanted for."""

    temperature: float
    slopes: list[Array]  # of g
    density: Array
    step: float
    leeway: float = 1.0  # above 1 when only a digit or two is wanted, so that less care pays

    def emphasis(self, team: Team) -> Array:
        """The tails count for more than their mass, since the iteration must converge there too."""
        return np.sqrt(np.sqrt(abs(self.density) + 1e-14 * team.max(self.density.max())))


@dataclass(frozen=True, eq=False)
class Sinks:
    """The places in a state that lie on absorbing boundaries, where it is 0."""

    nodes: Array
    shares: Array  # shaped (node, boundary): what turns their rows of a rate into each one's flux


class Inverse(Protocol):
    """Of J, or of an approximation to it."""

    exact: bool

    def stage_solver(self, shifts: Array, forward: Array, back: Array) -> Callable[[Array], Array]:
        """r ↦ Re(back · (shifts M − J)⁻¹ · forward · r), with a row of r a stage.

        r need not be joined.
        """
        ...


class Space(Protocol):
    """A state is a vector of unknowns. A field is a vector of values at the quadrature points.

    Methods take one vector, or a batch with a row a vector. Each is this rank's part of it.
    """

    dimension: int
    team: Team

    @property
    def size(self) -> int:
        """The length of a state."""
        ...

    @property
    def bounds(self) -> Array: ...

    @property
    def sinks(self) -> Sinks | None: ...

    @property
    def precision(self) -> type:
        """The quickest type for the operators, where a few digits are enough."""
        ...

    @property
    def unknowns(self) -> int:
        """The degrees of freedom, which a state may hold more than once."""
        ...

    @property
    def weights(self) -> Array:
        """Of the quadrature points: all positive."""
        ...

    @property
    def node_volumes(self) -> Array:
        """About the volume that each unknown stands for: all positive."""
        ...

    @property
    def row_weights(self) -> Array:
        """What turns the rows of `mass` and `divergence` into masses."""
        ...

    @property
    def coordinates(self) -> Coordinates: ...

    @property
    def inner_coordinates(self) -> Coordinates:
        """With each point moved just inside its cell, to read both sides of a jump."""
        ...

    @property
    def points(self) -> Array: ...

    def values(self, state: Array) -> Array: ...

    def mass(self, state: Array) -> Array:
        """The mass matrix, with its rows scaled as those of `divergence` are."""
        ...

    def continuous(self, field: Array) -> Array:
        """The nearest field whose polynomials agree where cells meet."""
        ...

    def gradient(self, field: Array) -> Iterable[Array]: ...

    def divergence(self, fluxes: Iterable[Array]) -> Array:
        """In weak form, with no flux through the boundary, and the cells still to be joined."""
        ...

    def join(self, rate: Array) -> Array:
        """Completes a `divergence` where cells meet, in place."""
        ...

    def outflow(self, slopes: Sequence[Array]) -> tuple[Array, Array] | None:
        """The places where the drift −`slopes` leaves through a truncated side, and its rates."""
        ...

    def inverse(self, frozen: Frozen, earlier: Inverse | None, exact: bool) -> Inverse:
        """`earlier`, if that still suits. With `exact`, one that holds all of g, if affordable."""
        ...

    def enriched(self) -> "Space":
        """The same cells, one degree higher."""
        ...

    def transfer(self, source: Any) -> Callable[[Array], Array]:
        """Carries states here from another space of the same kind, keeping their mass."""
        ...

    def take_up(self, snapshot: Any) -> Array:
        """A stored density, which all ranks hold whole, as a state."""
        ...

    def sampler(self, source: Any) -> Callable[[Array], Array]:
        """Reads states of another space on the same cells at this one's nodes."""
        ...

    def distance(self, state: Array, other: Any, other_state: Array) -> float:
        """In L1, to a state of a poorer space on the same cells."""
        ...

    def reconcile(self, states: Array) -> Array:
        """Makes the copies of each unknown equal, in place. No step would mend a gap in them."""
        ...

    def truncate(self, state: Array) -> Array:
        """The state, disturbed by about as much as the truncation of the domain disturbs it."""
        ...

    def unresolved(self, state: Array) -> tuple[float, float]:
        """Estimates of the mass in detail finer than the space, and beyond its truncation."""
        ...


def integral(space: Any, fields: Any) -> Any:
    return space.team.sum(fields @ space.weights)
