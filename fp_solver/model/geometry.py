"""What the solvers need from a domain of any shape."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from fp_solver.model.arrays import Array

RARE = 20.0  # a path that touches a wall with a chance below exp(−RARE) is taken to miss it
type Sampler = Callable[[int, np.random.Generator], Array]  # to points shaped (count, d)


class Crossings(NamedTuple):
    """The particles whose path touched an absorbing boundary, in some part of a step."""

    particles: Array
    boundaries: Array
    before: Array  # the distance from the boundary at the start of that part
    after: Array  # and at its end
    began: Array  # as a share of the step
    lasted: Array


class Walls(Protocol):
    """A geometry's boundary, as particles meet it. It may lie a hair inside a curved one.

    `points` are shaped (m, d). `starts` and `ends` have a row a variable, and `ends` are changed.
    """

    width: float  # the domain's volume over its surface

    def holds(self, points: Array) -> Array:
        """Whether each is inside. It is quick, and only for points that were drawn at random."""
        ...

    def distances(self, points: Array, reach: Any) -> Array:
        """To the nearest wall, or infinite beyond the reach."""
        ...

    def to_mirrors(self, points: Array, reach: Any) -> Array:
        """The way to the nearest wall that reflects, or infinite beyond the reach."""
        ...

    def admit(self, points: Array) -> Array:
        """Points of the domain, with those on a wall moved just inside."""
        ...

    def mirror(self, starts: Array, ends: Array) -> None:
        """Reflects straight paths, at the absorbing walls too."""
        ...

    def travel(
        self, starts: Array, ends: Array, alive: Array, spread: float, random: np.random.Generator
    ) -> Crossings:
        """Reflects or absorbs Brownian paths, whose noise has that standard deviation."""
        ...


@runtime_checkable
class Geometry(Protocol):
    """A bounded domain of any shape."""

    absorbing: tuple[str, ...]

    @property
    def dimension(self) -> int: ...

    @property
    def bounds(self) -> Array: ...

    def contains(self, points: Array) -> Array: ...

    @property
    def walls(self) -> Walls: ...

    def log_integral(self, logarithm: Callable[[Array], Array]) -> float:
        """Of the function that has this logarithm. NaN if it can't be resolved."""
        ...

    def sampler(self, logarithm: Callable[[Array], Array], landmarks: Array) -> Sampler | None:
        """Of the same, which may peak narrowly at the `landmarks`. None if it has no mass."""
        ...
