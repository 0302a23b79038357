"""The proximal Gibbs distribution p_q ∝ exp(−g_q/λ), normalised over the whole domain.

It may lie far from q, or be far narrower, and then it gets a mesh of its own.
"""

from dataclasses import dataclass

import numpy as np

from fp_solver.errors import InputError
from fp_solver.evolution.pair import Track
from fp_solver.fem import indicators
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import fit, lacks_pins, pinned, plain_space, quadrature_allowance
from fp_solver.fem.lookout import Lookout
from fp_solver.fem.pins import Pins
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.start import Start
from fp_solver.fem.variation import Coupling, Variation
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

NOT_CONFINED = "p_q does not exist, because exp(-g_q / temperature) has no finite integral"
NOT_RESOLVED = "p_q is too wide or too fine to integrate to the tolerance, if it exists at all"
MOST_SEARCHES = 6
LEAST_ROOM = {1: 4000, 2: 60_000, 3: 300_000}  # nodes that p_q may take, whatever q has


@dataclass(frozen=True, eq=False)
class Gibbs:
    log_normaliser: float
    snapshot: Snapshot

    @property
    def mode(self) -> Array:
        space = self.snapshot.space
        index = np.unravel_index(self.snapshot.values.argmax(), space.shape)
        return np.array([axis.nodes[i] for axis, i in zip(space.axes, index, strict=True)])


class GibbsFinder:
    """Follows p_q along a run."""

    def __init__(self, case: Case, start: Start, accuracy: float) -> None:
        self._case, self._coupling = case, Coupling(case, accuracy)
        self._pins = Pins(case, accuracy, *start.representatives)
        self._cell_error = max(quadrature_allowance(accuracy, self._pins.smooth), 10 * accuracy)
        self._end_error = max(accuracy / 4, 1e-15)
        self._depth = 8 - np.log(accuracy)
        self._room, self._was_home = 0, False
        self._away: tuple[Variation, Variation] | None = None
        self._last: Gibbs | str | None = None

    def find(self, track: Track, snapshot: Snapshot, g: Array, saved: bool) -> Gibbs | str:
        """p_q, or the reason that there is none. `g` is on the track's space.

        At a `saved` time, it may take a larger mesh.
        """
        self._room = max(LEAST_ROOM[snapshot.dimension], 3 * track.space.size)
        if saved or not track.stepper.variation.parts:
            self._room *= 5
        variation, last = track.stepper.variation, self._last
        near = snapshot.space is track.space and self._is_near(snapshot, g)
        at_home = self._at_home(snapshot.space, g) if near else None
        self._was_home = at_home is not None
        if last is not None and not variation.parts:
            # Sharing q's mesh lets the errors of q and p_q cancel in their divergence.
            agrees = at_home and isinstance(last, Gibbs) and self._agree(at_home, last)
            return at_home if at_home and agrees else last
        lookout = Lookout(self._case, variation, track.density)
        if not lookout.confines(snapshot.space.bounds):
            self._last = NOT_CONFINED
            return self._last
        first = last.snapshot.space if isinstance(last, Gibbs) else snapshot.space
        if self._case.mesh.degree and not isinstance(last, Gibbs):
            first = plain_space(self._case.box, first.bounds, [4] * first.dimension, 16)
        self._last = (
            self._search(track, lookout, at_home or self._fit(track, lookout, first))
            or NOT_RESOLVED
        )
        return self._last

    def _is_near(self, snapshot: Snapshot, g: Array) -> bool:
        """Whether q's mesh has a chance of holding p_q: a quick look at q's peak."""
        if not isinstance(self._last, Gibbs):
            return True
        peak = snapshot.values.argmax()
        log_gibbs = -g[peak] / self._case.temperature - self._last.log_normaliser
        return bool(abs(log_gibbs - np.log(snapshot.values[peak])) < 1.5) or self._was_home

    def _agree(self, one: Gibbs, other: Gibbs) -> bool:
        return abs(one.log_normaliser - other.log_normaliser) < 4 * self._end_error

    def _at_home(self, space: BoxSpace, g: Array) -> Gibbs | None:
        gibbs = self._normalised(space, g)
        surveys = indicators.survey(space, gibbs.snapshot.values)
        resolved = sum(survey.cell_errors.sum() for survey in surveys) <= self._cell_error
        contained = max(survey.end_errors.max() for survey in surveys) <= self._end_error
        return gibbs if resolved and contained else None

    def _search(self, track: Track, lookout: Lookout, gibbs: Gibbs | None) -> Gibbs | None:
        """Widens the mesh until no deep well lies outside it."""
        box = self._case.box
        for _ in range(MOST_SEARCHES):
            if gibbs is None or not any(axis.open_ends.any() for axis in gibbs.snapshot.space.axes):
                return gibbs
            space = gibbs.snapshot.space
            wells = lookout.wells(space.bounds, gibbs.mode, self._depth)
            if not len(wells):
                return gibbs
            reach = np.ptp(space.bounds, axis=1) / 2
            corners = np.concatenate([wells - reach, wells + reach, space.bounds.T])
            bounds = np.column_stack([corners.min(axis=0), corners.max(axis=0)])
            wider = plain_space(box, bounds, [1] * box.dimension, 12)
            marks = [
                np.append(axis.edges, _spaced(x, axis.widths.min()))
                for axis, x in zip(space.axes, wells.T, strict=True)
            ]
            gibbs = self._fit(track, lookout, pinned(wider, marks))
        return None

    def _fit(self, track: Track, lookout: Lookout, space: BoxSpace) -> Gibbs | None:
        tried: list[Gibbs] = []

        def sample(target: BoxSpace) -> Array:
            if not tried or tried[0].snapshot.space is not target:
                tried[:] = [self._normalised(target, self._variation(track, target)(track.density))]
            return tried[0].snapshot.values

        try:
            sample(space)
            mode, ends = tried[0].mode, space.bounds
            if (np.array([axis.open_ends for axis in space.axes]) & (ends == mode[:, None])).any():
                bounds = lookout.basin(mode, ends, self._depth)
                space = plain_space(self._case.box, bounds, [2] * space.dimension, 20)
            for _ in range(MOST_SEARCHES):
                found = zip(self._pins.within(space.bounds), space.bounds, strict=True)
                pins = [x[(x > low) & (x < high)] for x, (low, high) in found]
                fitted = fit(sample, space, self._cell_error, self._end_error, pins, self._room)
                space = fitted.space
                if not (fitted.converged and lacks_pins(space, self._pins.within(space.bounds))):
                    return tried[0] if fitted.converged else None
        except InputError:  # a formula need only be finite where q goes
            pass
        return None

    def _variation(self, track: Track, target: BoxSpace) -> Variation:
        home = track.stepper.variation
        if self._away is None or self._away[0] is not home or self._away[1].space is not target:
            self._away = home, self._coupling.away(home, track.density, target)
        return self._away[1]

    def _normalised(self, space: BoxSpace, g: Array) -> Gibbs:
        heights = _deepen_hidden_wells(space, g / self._case.temperature)
        lowest = heights.min()
        values = np.exp(np.maximum(lowest - heights, -300))
        total = values @ space.weights
        return Gibbs(float(np.log(total) - lowest), Snapshot(space, values / total))


def _spaced(coordinates: Array, gap: float) -> Array:
    return coordinates[np.unique(np.round(coordinates / gap), return_index=True)[1]]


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
