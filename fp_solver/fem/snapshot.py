"""A computed density, which can be read at any point."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.patches import Patches
from fp_solver.fem.shadows import atoms, projected
from fp_solver.fem.tiles import Tiles, Tiling
from fp_solver.geometry.sampling import CellSampler
from fp_solver.model.arrays import Array, numbers, whole_number
from fp_solver.model.display import brief
from fp_solver.model.domain import Box
from fp_solver.model.rejection import RejectionSampler


@dataclass(frozen=True, eq=False)
class Snapshot:
    """`values` may dip below zero by about the error. What is read from them never does."""

    space: Any  # a BoxSpace, or Patches on a mesh
    values: Array

    @property
    def dimension(self) -> int:
        return self.space.dimension

    @property
    def domain(self) -> Box:
        """On a mesh, the box around it."""
        if isinstance(self.space, Patches):
            return Box(self.space.bounds)
        axes = self.space.axes
        return Box([axis.limits for axis in axes], [bool(axis.periodic) for axis in axes])

    def whole(self) -> "Snapshot":
        """With every rank's part, and on a box if that is what its cells tile."""
        space = self.space
        if not isinstance(space, Patches):
            return self
        space, values = space.whole(), space.team.joined(self.values)
        if isinstance(space, Tiles) and space.grid is not None:
            return Snapshot(space.grid, Tiling(space.grid, space).to_grid(values))
        return Snapshot(space, values)

    def density(self, points: Any) -> Array:
        """At points shaped (m, d): zero outside the domain."""
        return np.maximum(self.space.evaluate(self.values, self.checked(points)), 0)

    def checked(self, points: Any) -> Array:
        """A user's points, shaped (m, d)."""
        points = numbers(points, "points", finite=False)
        if self.dimension == 1 and points.ndim < 2:
            points = points.reshape(-1, 1)
        if points.ndim != 2 or points.shape[1] != self.dimension:
            raise InputError(f"points must have shape (m, {self.dimension}), not {points.shape}.")
        return points

    def sample(self, count: int, seed: Any = None) -> Array:
        """Independent points that have exactly this density, shaped (count, d)."""
        count = whole_number(count, "count", 10**9)
        return self._sampler(count, np.random.default_rng(seed))

    @cached_property
    def _sampler(self) -> Callable[[int, np.random.Generator], Array]:
        if isinstance(space := self.space, Patches):
            peaks = (space.by_cell(self.values * space.weights) / space.tables.weights).max(axis=1)
            return CellSampler(space.cells, peaks.clip(0), partial(space.evaluate_in, self.values))
        axes = [np.unique(axis.nodes) for axis in self.space.axes]
        return RejectionSampler(self.density, axes, self.on_grid(*axes)).draw

    @cached_property
    def _atoms(self) -> tuple[Patches, Array]:
        return atoms(self.space, self.values)

    def marginal(self, *directions: int) -> "Snapshot":
        """The density of the variables at those places, in increasing order.

        On a mesh it is a projection, which has the right moments but only two or three digits.
        """
        if not directions or not set(directions) <= set(range(self.dimension)):
            raise InputError(f"marginal takes places of variables, from 0 to {self.dimension - 1}.")
        if isinstance(self.space, Patches):
            whole = len(set(directions)) == self.dimension
            return self if whole else Snapshot(*projected(*self._atoms, sorted(directions)))
        axes = self.space.axes
        sums = [None if k in directions else axis.weights[None] for k, axis in enumerate(axes)]
        kept = BoxSpace([axes[k] for k in sorted(directions)])
        return Snapshot(kept, self.space.apply_each(sums, self.values))

    def on_grid(self, *coordinates: Array) -> Array:
        """On the tensor grid with those coordinates along each variable."""
        lines = [numbers(x, "coordinates").ravel() for x in coordinates]
        if len(lines) != self.dimension:
            raise InputError(f"on_grid takes {self.dimension} array(s): one a variable.")
        return np.maximum(self.space.resample(self.values, lines), 0)

    def __repr__(self) -> str:
        place = "a mesh" if isinstance(self.space, Patches) else "a box"
        return (
            f"<Snapshot: a density of {self.dimension} variable(s) on {place} in "
            f"{brief(self.domain.bounds)}, with {self.values.size:,} values>"
        )


def snapshot_of(space: Any, field: Array) -> Snapshot:
    """Without what a space holds only for solving."""
    return Snapshot(getattr(space, "tiles", space), field)
