"""Finds where a density's mass lies, with no hint of its place or scale."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, as_points, open_grid
from fp_solver.model.domain import Box
from fp_solver.model.functions import Function, describe_point

POINTS_PER_AXIS = {1: (40_000,), 2: (220, 2400), 3: (70, 220)}  # more only if no mass is found
NEAREST, FARTHEST = 1e-12, 1e16


@dataclass(frozen=True, eq=False)
class Scan:
    """A density on a tensor grid, with the mass that each point stands for."""

    axes: list[Array]
    values: Array
    volumes: Array

    @property
    def masses(self) -> Array:
        return self.values * self.volumes

    def marginal(self, direction: int) -> Array:
        return np.moveaxis(self.masses, direction, 0).reshape(len(self.axes[direction]), -1).sum(1)


def scan_support(density: Function, domain: Box, negligible: float) -> tuple[Scan, Array]:
    """A scan, and the bounds outside which a share below `negligible` of its mass lies."""
    for count in POINTS_PER_AXIS[domain.dimension]:
        pairs = zip(density.landmarks, domain.bounds, strict=True)
        scan = _scan(density, [_all_scales(marks, limits, count) for marks, limits in pairs])
        if scan.masses.sum() > 0:
            break
    else:
        raise InputError(
            f"The start has no mass: {density.label} gives zero density at every point tried in "
            "the domain. Check it against [domain] box. For a very narrow or distant start, give "
            "mean and std, or write its centre as in (x - 1000)."
        )
    # A second look, spread evenly over what the first found, sharpens the bounds.
    count = POINTS_PER_AXIS[domain.dimension][0] // 2
    axes = []
    for x, (low, high) in zip(scan.axes, _bounds(scan, negligible / 1000), strict=True):
        axes.append(np.union1d(x[(x >= low) & (x <= high)], np.linspace(low, high, count)))
    scan = _scan(density, axes)
    bounds = _bounds(scan, negligible)
    if (abs(bounds[~np.isfinite(domain.bounds)]) > FARTHEST / 2).any():
        raise InputError(
            f"{density.label} does not decay fast enough to have a finite mass. Make it decay, "
            "or give a finite [domain] box."
        )
    return scan, bounds


def _all_scales(landmarks: Array, limits: Array, count: int) -> Array:
    """Points at every distance from each landmark, and closest together at ordinary distances."""
    finite = limits[np.isfinite(limits)]
    centres = np.union1d(np.append(landmarks, 0).clip(*limits), finite)
    centres = centres[:: 1 + len(centres) // (count // 10)]
    ranks = np.linspace(-1, 1, max(count // (2 * len(centres)), 5))
    extremes = np.log10(np.where(ranks < 0, NEAREST, FARTHEST))
    offsets = 10 ** (3 * ranks + (extremes - 3 * np.sign(ranks)) * ranks**8)
    points = np.add.outer(centres, np.concatenate([-offsets, [0], offsets])).ravel()
    if len(finite) == 2:
        points = np.append(points, np.linspace(finite[0], finite[1], count // 2))
    return np.unique(points.clip(*limits))


def _scan(density: Function, axes: list[Array]) -> Scan:
    coordinates = open_grid(axes)
    # Far from the mass, a formula such as exp(x) / (1 + exp(x))**2 overflows into NaN.
    values = np.nan_to_num(density.raw(coordinates), nan=0, posinf=np.inf, neginf=-np.inf)
    lowest, highest = values.argmin(), values.argmax()
    for index, wrong in (
        (highest, values.flat[highest] > 1e250),
        (lowest, values.flat[lowest] < -1e-12 * max(values.flat[highest], 0)),
    ):
        if wrong:
            raise InputError(
                f"{density.label} is {values.flat[index]:.3g} at "
                f"{describe_point(as_points(coordinates)[index])}. A density must be finite and "
                "never negative: change it, or restrict [domain] box."
            )
    return Scan(axes, values, reduce(np.multiply.outer, map(np.gradient, axes)))


def _bounds(scan: Scan, negligible: float) -> Array:
    bounds = []
    for k, x in enumerate(scan.axes):
        shares = scan.marginal(k) / scan.masses.sum()
        first = int(np.argmax(np.cumsum(shares) > negligible))
        last = len(x) - 1 - int(np.argmax(np.cumsum(shares[::-1]) > negligible))
        bounds.append((x[max(first - 1, 0)], x[min(last + 1, len(x) - 1)]))
    return np.array(bounds)
