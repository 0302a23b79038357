"""What the walls do to a step, and the record of who has left by them.

A path whose ends lie a and b from a plane has touched it with probability exp(−2ab/σ²), where σ² is
the step's variance. Testing only the ends would miss those, and leave a bias of order √η.
"""

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.domain import Box
from fp_solver.model.geometry import RARE, Crossings

STAYED = -1  # in place of a boundary


class Fates:
    """When each particle left, or NaN, and by which boundary. Shaped (replica, particle)."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.times, self.alive = np.full(shape, np.nan), np.full(shape, True)
        self.boundaries = np.full(shape, STAYED, dtype=np.int32)

    def record(self, particles: Array, boundaries: Array, times: Array) -> None:
        """A particle that is listed twice left at the earlier time."""
        order = np.argsort(times)
        first = order[np.unique(particles[order], return_index=True)[1]]
        left = particles[first]
        self.times.flat[left], self.boundaries.flat[left] = times[first], boundaries[first]
        self.alive.flat[left] = False


class Boundary:
    """Positions are shaped (variable, replica, particle), and `ends` are changed in place."""

    def __init__(self, case: Case, random: np.random.Generator) -> None:
        self._box, self._random = case.box, random
        self._walls = case.geometry.walls if case.geometry else None
        self._planes = _planes(case.box)
        self._bounded = bool(np.isfinite(case.box.bounds).any())
        self._absorbs, self.needs_starts = bool(case.exits), bool(case.geometry or case.exits)

    def mirror(self, starts: Array, ends: Array) -> None:
        """As if no wall absorbed."""
        if self._walls:
            self._walls.mirror(_flat(starts), _flat(ends))
        elif self._bounded:
            self._box.reflect(ends)

    def settle(
        self,
        starts: Array,
        ends: Array,
        spread: float,
        span: tuple[float, float],
        fates: Fates | None,
    ) -> None:
        """For a step with that start and length. The absorbed stay where they began it.

        Without `fates` to record them in, none is absorbed.
        """
        if fates is None and (self._absorbs or not self._walls):
            return self.mirror(starts, ends)
        alive = np.full(ends[0].size, True) if fates is None else fates.alive.ravel()
        if self._walls:
            found = self._walls.travel(_flat(starts), _flat(ends), alive, spread, self._random)
        else:
            found = self._cross_planes(_flat(starts), _flat(ends), alive, spread)
            self._box.reflect(ends)
        if fates is not None and len(found.particles):
            times = span[0] + span[1] * self._moments(found, spread)
            fates.record(found.particles, found.boundaries, times)
            _flat(ends)[:, found.particles] = _flat(starts)[:, found.particles]

    def _cross_planes(self, starts: Array, ends: Array, alive: Array, spread: float) -> Crossings:
        found, unit = [], spread**2 / 2
        for k, place, boundary in self._planes:
            products = (starts[k] - place) * (ends[k] - place)
            near = np.flatnonzero((products < RARE * unit) & alive)
            near = near[products[near] <= unit * self._random.standard_exponential(len(near))]
            gaps = abs(starts[k, near] - place), abs(ends[k, near] - place)
            found.append((near, np.full(len(near), boundary), *gaps))
        particles, boundaries, before, after = map(np.concatenate, zip(*found, strict=True))
        return Crossings(particles, boundaries, before, after, np.zeros(1), np.ones(1))

    def _moments(self, found: Crossings, spread: float) -> Array:
        """As shares of the step. For a bridge's first touch, s / (1 − s) is inverse Gaussian."""
        unit = spread * np.sqrt(found.lasted)
        before, after = ((gap / unit).clip(1e-6, 1e6) for gap in (found.before, found.after))
        odds = self._random.wald(before / after, before**2).clip(0)
        return found.began + found.lasted * odds / (1 + odds)


def _planes(box: Box) -> list[tuple[int, float, int]]:
    """The variable, place and boundary of each absorbing end, and of its image in a facing wall."""
    planes = []
    for k, side in np.argwhere(box.exits >= 0).tolist():
        place, facing = box.bounds[k, side], box.bounds[k, 1 - side]
        mirrored = np.isfinite(facing) and box.exits[k, 1 - side] < 0
        planes += [(k, x, box.exits[k, side]) for x in [place, 2 * facing - place][: 1 + mirrored]]
    return planes


def _flat(positions: Array) -> Array:
    return positions.reshape(len(positions), -1)
