"""A box for θ to live in, and the names of boundaries."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from fp_solver.errors import InputError, suggest
from fp_solver.model.arrays import Array, numbers
from fp_solver.model.extents import clipped

SIDES = ("min", "max")


class Box:
    """A product of intervals. A finite side is a wall, unless its variable is periodic.

    The walls in `absorbing` are named as `<variable>_min` or `<variable>_max`.
    """

    def __init__(self, bounds: Any, periodic: Any = False, absorbing: Sequence[str] = ()) -> None:
        self.bounds = np.atleast_2d(numbers(bounds, "domain.box", finite=False))
        if self.bounds.ndim != 2 or self.bounds.shape[1] != 2:
            raise InputError("domain.box needs a pair for each variable, as in [[0, 1], [0, inf]].")
        self.lower, self.upper = self.bounds.T
        if not (self.lower < self.upper).all():
            raise InputError("Each pair in domain.box must have its lower end first.")
        flags = np.array(periodic, dtype=object)
        shapes = ((), self.lower.shape)
        if flags.shape not in shapes or not all(isinstance(f, bool | np.bool_) for f in flags.flat):
            raise InputError("domain.periodic must be true, false, or one of them a variable.")
        self.periodic = np.broadcast_to(flags.astype(bool), self.lower.shape)
        if not np.isfinite(self.bounds[self.periodic]).all():
            raise InputError("A periodic variable needs two finite ends in domain.box.")
        self.absorbing = boundary_names(absorbing)
        # For each end, its place in `absorbing`, or −1. The names need the case's variables.
        self.exits = np.full(self.bounds.shape, -1)

    def named(self, variables: Sequence[str]) -> "Box":
        """With its `exits` filled in."""
        ends = {f"{name}_{SIDES[j]}": (k, j) for k, name in enumerate(variables) for j in range(2)}
        names = dict.fromkeys(known_boundary(name, ends) for name in self.absorbing)
        box = Box(self.bounds, self.periodic, list(names))
        for place, name in enumerate(names):
            if self.periodic[ends[name][0]] or np.isinf(self.bounds[ends[name]]):
                raise InputError(
                    f"The boundary '{name}' can't absorb, because domain.box has no wall there: "
                    "that end is infinite or periodic."
                )
            box.exits[ends[name]] = place
        return box

    @classmethod
    def whole_space(cls, dimension: int) -> "Box":
        return cls([(-np.inf, np.inf)] * dimension)

    @property
    def dimension(self) -> int:
        return len(self.bounds)

    def is_outgrown(self, rays: Array, radii: Array, heights: Array) -> bool:
        """Whether exp(−height) falls faster than the volume grows, along every ray that goes on.

        `rays` are shaped (radius, direction, d). A height that overflows counts as rising.
        """
        endless = np.count_nonzero(np.isinf(self.bounds).any(axis=1))
        with np.errstate(invalid="ignore"):
            slow = np.diff(heights, axis=0) <= endless * np.diff(np.log(radii))[:, None]
        moving = ((rays[-1] != rays[-2]) & ~self.periodic).any(axis=-1)
        return not (slow & (heights[:-1] < np.inf) & moving).any()

    def contains(self, points: Array) -> Array:
        return ((points >= self.lower) & (points <= self.upper)).all(axis=-1)

    def wrap(self, points: Array) -> Array:
        """The points with each periodic coordinate brought into its interval."""
        points = np.array(points, dtype=float)
        for k in np.flatnonzero(self.periodic):
            period = self.upper[k] - self.lower[k]
            points[..., k] = self.lower[k] + (points[..., k] - self.lower[k]) % period
        return points

    def offsets(self, points: Array, origins: Array) -> Array:
        """`points` minus `origins`, the short way round each period."""
        offsets = np.subtract(points, origins, dtype=float)
        for k in np.flatnonzero(self.periodic):
            period = self.upper[k] - self.lower[k]
            offsets[..., k] -= period * np.round(offsets[..., k] / period)
        return offsets

    def reflect(self, coordinates: Array) -> None:
        """Mirrors at the walls and wraps round the periods, in place. A row is a variable."""
        for x, (low, high), periodic in zip(coordinates, self.bounds, self.periodic, strict=True):
            if np.isfinite(high - low):
                out, length = (x < low) | (x >= high), high - low
                turns = x[out] - low
                x[out] = (
                    low + turns % length if periodic else high - abs(turns % (2 * length) - length)
                )
            elif np.isfinite(low):
                np.maximum(x, 2 * low - x, out=x)
            elif np.isfinite(high):
                np.minimum(x, 2 * high - x, out=x)

    def region(self, bounds: Array) -> Array:
        """`bounds` within the walls, and all the way round each period."""
        return np.where(self.periodic[:, None], self.bounds, clipped(bounds, self.bounds))

    def confine(self, points: Array) -> Array:
        """The nearest points of the domain."""
        return np.clip(self.wrap(points), self.lower, self.upper)

    def __repr__(self) -> str:
        absorbing = f", absorbing={list(self.absorbing)}" * bool(self.absorbing)
        return f"Box({self.bounds.tolist()}, periodic={self.periodic.tolist()}{absorbing})"


def boundary_names(names: Any) -> tuple[str, ...]:
    """A mesh's group may go by its number."""
    names = [names] if isinstance(names, str | int) else names
    if not isinstance(names, list | tuple) or any(type(x) not in (str, int) for x in names):
        raise InputError('domain.absorbing must be a list of names, such as ["x_min", "x_max"].')
    return tuple(map(str, names))


def known_boundary(name: str, known: Collection[str]) -> str:
    """As it is spelt there."""
    alike = [each for each in known if each.casefold() == name.strip().casefold()]
    if name in known or len(alike) == 1:
        return name if name in known else alike[0]
    hint = suggest(name, known) if known else "The mesh has none: give it physical groups."
    raise InputError(f"domain.absorbing has the unknown boundary '{name}'. {hint}")
