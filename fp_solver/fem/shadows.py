"""The marginals of a density on a mesh."""

from collections.abc import Sequence

import numpy as np

from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.patches import Patches
from fp_solver.model.arrays import Array
from fp_solver.model.extents import padded

ATOMS = 100_000
DEGREE = {1: 32, 2: 20}
FAINT = 1e-5  # the mass that a marginal may leave out at each end


def atoms(patches: Patches, density: Array, least: int = ATOMS) -> tuple[Patches, Array]:
    """The same density on `least` points or so, and more where that keeps their masses alike."""
    fields = density[None]
    while True:
        masses = patches.by_cell(patches.weights * abs(fields[0]))
        most = 2 ** (patches.dimension / 2) * masses.sum() * masses.shape[1] / least
        if not (heavy := masses.sum(axis=1) > most).any():
            return patches, fields[0]
        patches, fields = patches.split(heavy, fields)


def projected(patches: Patches, density: Array, kept: Sequence[int]) -> tuple[BoxSpace, Array]:
    """The marginal of those variables. It is one polynomial, which the points integrate well."""
    masses, points, axes = patches.weights * density, patches.points[:, kept], []
    for x, limits in zip(points.T, patches.bounds[kept], strict=True):
        order = np.argsort(x)
        shares = np.cumsum(abs(masses[order]) + 1e-300)
        ends = np.interp([FAINT, 1 - FAINT], shares / shares[-1], x[order])
        ends = padded(ends, 0.02).clip(*limits)
        axes.append(Axis(ends, DEGREE[len(kept)], limits=limits))
    space = BoxSpace(axes)
    return space, space.join(space.deposit(points.clip(*space.bounds.T), masses))
