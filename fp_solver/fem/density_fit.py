"""Fits a density that is given as a function, wherever its mass may lie."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import Fit, fit, pinned, plain_space
from fp_solver.fem.grid import Grid
from fp_solver.fem.sharp import find_sharp_points
from fp_solver.model.arrays import Array
from fp_solver.model.domain import Box
from fp_solver.model.extents import clipped, padded
from fp_solver.model.functions import Function
from fp_solver.model.initial import Gaussian
from fp_solver.model.support import Scan, scan_support
from fp_solver.model.symmetry import check_seam

MOST_MISSES = 30

# A normalised fit, and the places along each axis where the density is not smooth.
type DensityFit = tuple[Fit, list[Array]]


def fit_gaussian(law: Gaussian, domain: Box, error: float) -> DensityFit:
    density = law.function(domain)
    reach = np.sqrt(-2 * np.log(error / 10)) * law.std
    bounds = law.mean[:, None] + np.outer(reach, [-1, 1])
    # Walls that leave most of its mass inside only trim it.
    core = law.mean + np.outer([-2, 2], law.std)
    if not domain.contains(core).all() or domain.periodic.any():
        return fit_density(density, domain, error)
    pins = [np.empty(0)] * domain.dimension
    digits = -np.log10(error)
    cells, degree = (2, 5 + 2.5 * digits) if digits < 10.5 else (4, 2.1 * digits)
    first = plain_space(domain, bounds, [cells] * domain.dimension, round(degree))
    return _fit_normalised(density, first, error, pins), pins


def fit_density(density: Function, domain: Box, error: float) -> DensityFit:
    scan, bounds = scan_support(density, domain, error / 10)
    check_seam(density, domain, bounds, float(scan.values.max()))
    # There may be a jump just where the mass ends, so the search goes a little further.
    wider = clipped(padded(bounds, 0.02), domain.bounds)
    threshold = error * scan.masses.sum() / np.prod(np.ptp(bounds, axis=1))
    pins = find_sharp_points(density.raw, wider, density.landmarks, density.smooth, threshold)
    space = _quantile_space(domain, scan, wider)
    for _ in range(MOST_MISSES):
        fitted = _fit_normalised(density, space, error, pins)
        missed = _missed(fitted, scan, error) if fitted.converged else None
        if missed is None:
            return fitted, pins
        pins = [np.append(*pair) for pair in zip(pins, missed, strict=True)]
        space = pinned(space, [axis.edges for axis in fitted.space.axes])
    return replace(fitted, converged=False), pins


def sample_density(density: Function, space: Grid) -> Array:
    """Normalised by the space's own quadrature."""
    values = density(space.inner_coordinates).ravel()
    return values / (values @ space.weights or 1.0)


def _fit_normalised(density: Function, first: BoxSpace, error: float, pins: Sequence[Array]) -> Fit:
    return fit(partial(sample_density, density), first, error, error, pins)


def _quantile_space(domain: Box, scan: Scan, bounds: Array) -> BoxSpace:
    space = plain_space(domain, bounds, [1] * domain.dimension, 14)
    edges = []
    for k, x in enumerate(scan.axes):
        cumulative = np.cumsum(scan.marginal(k))
        edges.append(np.interp(np.array([0.02, 0.5, 0.98]) * cumulative[-1], cumulative, x))
    return pinned(space, edges)


def _missed(fitted: Fit, scan: Scan, error: float) -> Array | None:
    """The worst point of the scan, if the fit's nodes have passed over something there."""
    predicted = fitted.space.resample(fitted.values, scan.axes)
    scale = np.vdot(scan.masses, scan.values) / np.vdot(scan.masses, predicted)
    misfit = abs(scan.values / scale - predicted)
    # Exactly on a jump, the two may take different sides.
    for k, (x, axis) in enumerate(zip(scan.axes, fitted.space.axes, strict=True)):
        gaps = abs(np.subtract.outer(x, axis.edges)).min(axis=1)
        np.moveaxis(misfit, k, 0)[gaps < 1e-9 * np.ptp(axis.span)] = 0
    if np.vdot(misfit, scan.volumes) < max(20 * error, 1e-12):
        return None
    significant = misfit * scan.volumes > error / misfit.size
    worst = np.unravel_index(np.argmax(misfit * significant), misfit.shape)
    return np.array([x[i] for x, i in zip(scan.axes, worst, strict=True)])
