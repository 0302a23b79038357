"""Where θ lives."""

from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, numbers


class Box:
    """A product of intervals. A finite side is a wall, unless its variable is periodic."""

    def __init__(self, bounds: Any, periodic: Any = False) -> None:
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

    @classmethod
    def whole_space(cls, dimension: int) -> "Box":
        return cls([(-np.inf, np.inf)] * dimension)

    @property
    def dimension(self) -> int:
        return len(self.bounds)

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

    def confine(self, points: Array) -> Array:
        """The nearest points of the domain."""
        return np.clip(self.wrap(points), self.lower, self.upper)

    def __repr__(self) -> str:
        return f"Box({self.bounds.tolist()}, periodic={self.periodic.tolist()})"
