"""A rough view of g_q beyond the mesh: whether it confines, and where its other wells are."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np

from fp_solver.fem.moments import representatives_of
from fp_solver.fem.space import integral
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.descent import descend, dips_along
from fp_solver.model.domain import Box
from fp_solver.model.extents import hull, outside
from fp_solver.model.functions import Function
from fp_solver.model.landmarks import landmark_points
from fp_solver.model.network import Risk
from fp_solver.model.terms import Potential

# Distances along each ray, in half-widths of the mesh.
NEAR = {
    1: np.geomspace(0.05, 1e5, 300),
    2: np.geomspace(0.5, 1e3, 36),
    3: np.geomspace(0.5, 300, 24),
}
FAR = np.array([1e8, 1e10, 1e12, 1e14])
MOST_DESCENTS = 24

type Sketch = Callable[[Array], Array]  # of points shaped (m, d)


class Lookout:
    """Its values are in units of the temperature, and only steer: they are approximate."""

    def __init__(
        self, box: Box, temperature: float, terms: Sequence[Sketch], landmarks: Sequence[Array]
    ) -> None:
        self.box, self.landmarks = box, landmarks
        self._temperature, self._terms = temperature, terms

    @classmethod
    def of(
        cls, case: Case, variation: Variation, density: Array, temperature: float | None = None
    ) -> "Lookout":
        terms = list(sketches(case, variation, density).values())
        return cls(case.box, temperature or case.temperature, terms, landmarks_of(case))

    def height(self, points: Array) -> Array:
        """g/λ at points shaped (..., d). Where a formula overflows or is undefined, inf."""
        flat = points.reshape(-1, self.box.dimension)
        if not len(flat):
            return np.zeros(points.shape[:-1])
        with np.errstate(all="ignore"):
            total = sum((term(flat) for term in self._terms), np.zeros(len(flat)))
            total /= self._temperature
        return np.where(np.isfinite(total), total, np.inf).reshape(points.shape[:-1])

    def confines(self, bounds: Array) -> bool:
        """Whether exp(−g/λ) falls off fast enough, far away, to have a finite integral."""
        if np.isfinite(self.box.bounds).all():
            return True
        points = self.rays(bounds, FAR)
        return self.box.is_outgrown(points, FAR, self.height(points))

    def wells(self, bounds: Array, mode: Array, depth: float) -> Array:
        """Local minima outside `bounds` that lie less than `depth` above the point `mode`."""
        points = self.rays(bounds, NEAR[len(bounds)])
        marks = landmark_points(self.landmarks, mode, MOST_DESCENTS)
        starts = np.concatenate([points[dips_along(self.height(points))], marks])
        starts = self.box.confine(starts)
        starts = starts[outside(starts, bounds)]
        if not len(starts):
            return starts
        starts = starts[np.argsort(self.height(starts))[:MOST_DESCENTS]]
        found, heights = self._descend(starts, bounds, lambda x: ~outside(x, bounds))
        return found[outside(found, bounds) & (heights < self.height(mode) + depth)]

    def basin(self, point: Array, bounds: Array, depth: float) -> Array:
        """Bounds that hold the well below `point`, up to `depth`. `bounds` give a first scale."""
        bottom, height = self._descend(point[None], bounds)
        points = self.rays(bounds, np.geomspace(1e-5, 1e5, 120), bottom[0])
        rim = (self.height(points) > height + depth) | (points == points[-1]).all(axis=-1)
        edge = points[rim.argmax(axis=0), np.arange(points.shape[1])]
        return hull(edge)

    def beyond_barriers(
        self, bounds: Array, mode: Array, least: float, most: float, forces: Sequence[Function]
    ) -> Array:
        """Each ray's first well or absorbing wall outside `bounds`, behind a barrier so high."""
        points = self.rays(bounds, NEAR[len(bounds)], mode)
        heights = self.height(points) - self._work(forces, mode, points)
        barriers = np.maximum.accumulate(heights) - self.height(mode)
        sunk = ((points[..., None] == self.box.bounds) & (self.box.exits >= 0)).any(axis=(-2, -1))
        wanted = (sunk | (dips_along(heights) & (barriers > least))) & (barriers < most)
        wanted &= outside(points, bounds)
        return points[wanted & (np.cumsum(wanted, axis=0) == 1)]

    def _work(self, forces: Sequence[Function], origin: Array, rays: Array) -> Array | float:
        """That of the forces along each ray, over the temperature."""
        if not forces:
            return 0.0
        moves = np.diff(rays, axis=0, prepend=np.broadcast_to(origin, rays[:1].shape))
        middles = list(np.moveaxis(rays - moves / 2, -1, 0))
        with np.errstate(all="ignore"):
            gains = sum(force.raw(middles) * moves[..., k] for k, force in enumerate(forces))
            return np.cumsum(np.nan_to_num(gains, posinf=0, neginf=0), axis=0) / self._temperature

    def rays(self, bounds: Array, radii: Array, centre: Array | None = None) -> Array:
        """Shaped (radius, direction, d)."""
        offsets = radii[:, None, None] * directions(len(bounds)) * np.ptp(bounds, axis=1) / 2
        points = offsets + (bounds.mean(axis=1) if centre is None else centre)
        return points.clip(self.box.lower, self.box.upper)

    def _descend(
        self, points: Array, bounds: Array, enough: Callable[[Array], Array] | None = None
    ) -> tuple[Array, Array]:
        """Until its neighbours are within 1 of each, with steps that grow with its distance."""
        halves = np.ptp(bounds, axis=1) / 2
        distances = np.linalg.norm((points - bounds.mean(axis=1)) / halves, axis=1, keepdims=True)
        steps = 0.1 * distances * halves
        return descend(self.height, points, steps, lambda x, _: self.box.confine(x), 1, 150, enough)


def landmarks_of(case: Case) -> list[Array]:
    """Those of the potentials, for each variable."""
    found = [term.function.landmarks for term in case.energy_terms if isinstance(term, Potential)]
    return [np.unique([x for marks in found for x in marks[k]]) for k in range(case.dimension)]


def sketches(case: Case, variation: Variation, density: Array) -> dict[str, Sketch]:
    """Each term of g_q, in a form that is quick to read at scattered points."""
    space, features = variation.space, variation.features

    def sketch(term: object) -> Sketch:
        if isinstance(term, Potential):
            return lambda at: term.function.raw(list(at.T))
        if isinstance(term, Risk) and features is not None:
            weights = features.skeleton.contract(term.residuals(features.predictions(density)))
            inputs = term.network.inputs[features.skeleton.rows]
            return lambda at: weights @ term.features(list(at.T), inputs)
        few = representatives_of(space, density)
        mass = integral(space, density)
        return lambda at: term.variation(few[0], mass * few[1], at)  # type: ignore[attr-defined]

    return {term.name: sketch(term) for term in case.energy_terms}


@cache
def directions(dimension: int) -> Array:
    """Towards the points of a small integer lattice: 2, 16 and 26 of them."""
    reach = 2 if dimension == 2 else 1
    lattice = np.array(list(product(range(-reach, reach + 1), repeat=dimension)))
    lattice = lattice[np.gcd.reduce(abs(lattice), axis=1) == 1]
    return lattice / np.linalg.norm(lattice, axis=1, keepdims=True)
