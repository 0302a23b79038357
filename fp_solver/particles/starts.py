"""Independent draws from a case's initial law."""

from collections.abc import Callable

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.functions import Function
from fp_solver.model.initial import NO_START, Density, Gaussian, Samples
from fp_solver.model.rejection import RejectionSampler
from fp_solver.model.support import scan_support
from fp_solver.particles.tempering import Walk, temper

type Sampler = Callable[[int, np.random.Generator], Array]  # to points shaped (count, d)

LEAST_KEPT = 0.01  # the share of draws inside the walls, below which another method is used
CHAIN_STEPS = 150


def make_sampler(case: Case) -> Sampler:
    law, box = case.initial, case.box
    if law is None:
        raise InputError(NO_START)
    if isinstance(law, Samples):
        points = law.within(box)
        return lambda count, random: points[random.integers(len(points), size=count)]
    if isinstance(law, Density):
        return _from_density(case, case.function(law.density, "initial.density"))

    def free(count: int, random: np.random.Generator) -> Array:
        return box.wrap(law.sample(count, random))

    share = float(box.contains(free(2000, np.random.default_rng(0))).mean())
    if share < LEAST_KEPT and isinstance(law, Gaussian):
        return _from_density(case, law.function(box))
    if share < LEAST_KEPT:
        raise InputError("The start has too little mass: initial.result lies outside [domain] box.")

    def inside(count: int, random: np.random.Generator) -> Array:
        points = np.empty((0, case.dimension))
        while len(points) < count:
            drawn = free(int((count - len(points)) / share) + (share < 1), random)
            points = np.concatenate([points, drawn[box.contains(drawn)]])
        return points[:count]

    return inside


def _from_density(case: Case, density: Function) -> Sampler:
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
