"""Fits a mesh to a Gibbs distribution p ∝ exp(−height), wherever its wells may lie."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fp_solver.fem import indicators
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import fit, lacks_pins, widened
from fp_solver.fem.lookout import Lookout
from fp_solver.fem.pins import Pins
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.space import integral
from fp_solver.model.arrays import Array

MOST_SEARCHES = 6

type Heights = Callable[[BoxSpace], Array]  # g/λ on any space


@dataclass(frozen=True, eq=False)
class Gibbs:
    log_normaliser: float
    snapshot: Snapshot

    @property
    def mode(self) -> Array:
        space = self.snapshot.space
        if not isinstance(space, BoxSpace):
            return space.team.at_peak(self.snapshot.values, space.points)
        index = np.unravel_index(self.snapshot.values.argmax(), space.shape)
        return np.array([axis.nodes[i] for axis, i in zip(space.axes, index, strict=True)])


@dataclass(frozen=True, eq=False)
class GibbsFitter:
    pins: Pins
    cell_error: float
    end_error: float
    room: int  # the most nodes

    @property
    def depth(self) -> float:
        """A well that lies this far above the lowest has no mass that matters."""
        return float(7 - np.log(self.end_error))

    def holds(self, gibbs: Gibbs) -> bool:
        surveys = indicators.survey(gibbs.snapshot.space, gibbs.snapshot.values)
        resolved = sum(survey.cell_errors.sum() for survey in surveys) <= self.cell_error
        return resolved and max(survey.end_errors.max() for survey in surveys) <= self.end_error

    def fit(self, heights: Heights, space: BoxSpace) -> tuple[Gibbs, bool]:
        """The last try, starting from `space`, and whether it meets the errors."""
        tried: list[Gibbs] = []

        def sample(target: BoxSpace) -> Array:
            if not tried or tried[0].snapshot.space is not target:
                tried[:] = [normalised(target, heights(target))]
            return tried[0].snapshot.values

        for _ in range(MOST_SEARCHES):
            pins = self.pins.inside(space.bounds)
            fitted = fit(sample, space, self.cell_error, self.end_error, pins, self.room)
            space = fitted.space
            if not (fitted.converged and lacks_pins(space, self.pins.within(space.bounds))):
                return tried[0], fitted.converged
        return tried[0], False

    def complete(
        self, heights: Heights, lookout: Callable[[], Lookout], gibbs: Gibbs
    ) -> tuple[Gibbs, bool]:
        """Widens the mesh of a fit until no deep well lies outside it."""
        for _ in range(MOST_SEARCHES):
            space = gibbs.snapshot.space
            if not any(axis.open_ends.any() for axis in space.axes):
                return gibbs, True
            wells = lookout().wells(space.bounds, gibbs.mode, self.depth)
            if not len(wells):
                return gibbs, True
            gibbs, held = self.fit(heights, widened(space, wells, np.ptp(space.bounds, axis=1) / 2))
            if not held:
                break
        return gibbs, False


def gibbs_density(heights: Array, space: Any) -> tuple[Array, Array]:
    """exp(−heights) over its integral, and the integral's logarithm. `heights` may be a batch."""
    lowest = space.team.min(heights.min(axis=-1, keepdims=True))
    values = np.exp(np.maximum(lowest - heights, -300))
    total = integral(space, values)[..., None]
    values /= total
    return values, (np.log(total) - lowest)[..., 0]


def normalised(space: BoxSpace, heights: Array) -> Gibbs:
    # On the mesh path, a box has already found the wells.
    heights = (
        _deepen_hidden_wells(space, heights.copy()) if isinstance(space, BoxSpace) else heights
    )
    values, logarithm = gibbs_density(heights, space)
    return Gibbs(float(logarithm), Snapshot(space, values))


def _deepen_hidden_wells(space: BoxSpace, heights: Array) -> Array:
    """Lowers each minimum that the nodes straddle as far as it might go, to get it refined."""
    lines = [axis.firsts for axis in space.axes]
    tensor = space.tensor(heights)
    for k, line in enumerate(lines):
        tensor = tensor.take(line, axis=k)
    centre = (slice(1, -1),) * space.dimension
    inner = tensor[centre]
    lowest = np.ones(inner.shape, dtype=bool)
    neighbours = [
        tensor[(*centre[:k], side, *centre[k + 1 :])]
        for k in range(space.dimension)
        for side in (slice(None, -2), slice(2, None))
    ]
    for neighbour in neighbours:
        lowest &= inner <= neighbour
    places = np.nonzero(lowest)
    rises = np.array([neighbour[places] - inner[places] for neighbour in neighbours])
    gains = 0.6 * np.maximum(rises[::2], rises[1::2]).sum(axis=0)
    nodes = tuple(line[1 + index] for line, index in zip(lines, places, strict=True))
    space.tensor(heights)[nodes] -= gains * (gains > 3 * space.dimension)
    return heights
