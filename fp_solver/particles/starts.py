"""Independent draws from a case's initial law."""

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.functions import Function, describe_point
from fp_solver.model.geometry import Geometry, Sampler
from fp_solver.model.initial import NO_START, Density, Gaussian, Samples
from fp_solver.model.landmarks import landmark_points
from fp_solver.model.rejection import RejectionSampler
from fp_solver.model.support import scan_support
from fp_solver.particles.tempering import Walk, temper

LEAST_KEPT = 0.01  # the share of draws inside the walls, below which another method is used
CHAIN_STEPS = 150
MOST_LANDMARKS = 100
DIP = 0.01  # of its peak: a density that vanishes on a curve may be this negative on a mesh of it


def make_sampler(case: Case) -> Sampler:
    law, box, geometry = case.initial, case.box, case.geometry
    if law is None:
        raise InputError(NO_START)
    if isinstance(law, Samples):
        points = geometry.walls.admit(law.within(geometry)) if geometry else law.within(box)
        return lambda count, random: points[random.integers(len(points), size=count)]
    if isinstance(law, Density):
        return _from_density(case, case.function(law.density, "initial.density"))
    if sampler := _cut(case, lambda count, random: box.wrap(law.sample(count, random))):
        return sampler
    if isinstance(law, Gaussian):
        return _from_density(case, law.function(box))
    raise InputError(
        "The start has too little mass: initial.result lies outside "
        f"[domain] {'mesh' if geometry else 'box'}."
    )


def _cut(case: Case, free: Sampler) -> Sampler | None:
    """Keeps the draws that are inside the walls, unless too few are."""

    def held(points: Array) -> Array:
        return case.geometry.walls.holds(points) if case.geometry else case.box.contains(points)

    share = float(held(free(2000, np.random.default_rng(0))).mean())

    def inside(count: int, random: np.random.Generator) -> Array:
        points = np.empty((0, case.dimension))
        while len(points) < count:
            drawn = free(int((count - len(points)) / share) + (share < 1), random)
            points = np.concatenate([points, drawn[held(drawn)]])
        return points[:count]

    return inside if share >= LEAST_KEPT else None


def _on_mesh(case: Case, geometry: Geometry, density: Function) -> Sampler:
    """The density is read inside the mesh alone."""
    peak = 0.0

    def logarithm(points: Array) -> Array:
        nonlocal peak
        values = density.raw(list(points.T))
        peak = max(peak, np.nan_to_num(values, posinf=0).max())
        wrong = ~((values >= -DIP * peak) & (values < np.inf))
        # Beside a wall, a root of such a dip is NaN.
        beside = geometry.walls.distances(points[wrong], DIP * geometry.walls.width) < np.inf
        wrong[wrong] = ~(beside & np.isnan(values[wrong]))
        if wrong.any():
            raise InputError(
                f"{density.label} is {values[wrong][0]:.3g} at {describe_point(points[wrong][0])}. "
                "A density must be finite and never negative inside the mesh: change it."
            )
        with np.errstate(divide="ignore"):
            return np.log(np.fmax(values, 0))

    marks = landmark_points(density.landmarks, np.zeros(case.dimension), MOST_LANDMARKS)
    free = geometry.sampler(logarithm, marks)
    if free is None or (sampler := _cut(case, free)) is None:
        raise InputError(
            f"The start has no mass: {density.label} gives zero density at every point tried in "
            "the mesh. Check it against [domain] mesh. For a very narrow start, give a point."
        )
    return sampler


def _from_density(case: Case, density: Function) -> Sampler:
    if case.geometry:
        return _on_mesh(case, case.geometry, density)

    def values(points: Array) -> Array:
        return np.nan_to_num(density.raw(list(points.T)), nan=0).clip(0)

    if case.dimension <= 3:
        scan, _ = scan_support(density, case.box, 1e-10)
        return RejectionSampler(values, scan.axes, scan.values.clip(0)).draw

    def height(points: Array) -> Array:
        with np.errstate(divide="ignore"):
            return -np.log(values(points))

    centre = case.box.confine(
        np.array([np.median(x) if x.size else 0.0 for x in density.landmarks])
    )
    found = temper(height, case.box, centre, 9 * np.eye(case.dimension), np.random.default_rng(0))
    if found is None:
        raise InputError(
            "The start has no mass that a search around the origin can find, or no finite mass. "
            "Above 3 dimensions, give mean and std, or samples."
        )

    def draw(count: int, random: np.random.Generator) -> Array:
        walk = Walk(found[1][random.integers(len(found[1]), size=count)], case.box, random)
        return walk.go(height, CHAIN_STEPS, np.cov(found[1].T))

    return draw
