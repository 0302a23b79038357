"""What a density on a mesh looks like from afar: its marginals, and samples of it."""

from collections.abc import Sequence

import numpy as np

from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.patches import Patches
from fp_solver.model.arrays import Array
from fp_solver.model.rejection import RejectionSampler

ATOMS = 100_000
DEGREE = {1: 32, 2: 20}
FAINT = 1e-5  # the mass that a marginal may leave out at each end


def atoms(patches: Patches, density: Array) -> tuple[Patches, Array]:
    """The same density on very many points."""
    fields = density[None]
    while patches.size < ATOMS:
        masses = patches.by_cell(patches.weights * abs(fields[0])).sum(axis=1)
        patches, fields = patches.split(masses >= masses.mean() / 3, fields)
    return patches, fields[0]


def projected(patches: Patches, density: Array, kept: Sequence[int]) -> tuple[BoxSpace, Array]:
    """The marginal of those variables. It is one polynomial, which the points integrate well."""
    masses, points, axes = patches.weights * density, patches.points[:, kept], []
    for x, limits in zip(points.T, patches.bounds[kept], strict=True):
        order = np.argsort(x)
        shares = np.cumsum(abs(masses[order]) + 1e-300)
        ends = np.interp([FAINT, 1 - FAINT], shares / shares[-1], x[order])
        ends = (ends + np.ptp(ends) * np.array([-0.02, 0.02])).clip(*limits)
        axes.append(Axis(ends, DEGREE[len(kept)], limits=limits))
    space = BoxSpace(axes)
    return space, space.join(space.deposit(points.clip(*space.bounds.T), masses))


class CellSampler:
    """Draws in the reference cells, which are laid in a row along their first direction."""

    def __init__(self, patches: Patches, density: Array) -> None:
        peaks = patches.by_cell(density * patches.weights) / patches.tables.weights
        order = np.argsort(peaks.max(axis=1))
        self._patches = Patches(patches.cells[order], patches.degree)
        self._density = patches.by_cell(density)[order].ravel()
        axes = [np.arange(len(order) + 1.0), *[np.arange(2.0)] * (patches.dimension - 1)]
        heights = np.append(0, peaks.max(axis=1)[order].clip(0))
        heights = np.multiply.outer(heights, np.ones((2,) * (patches.dimension - 1)))
        self._row = RejectionSampler(self._weighted, axes, heights)

    def draw(self, count: int, random: np.random.Generator) -> Array:
        homes, local = self._places(self._row.draw(count, random))
        return self._patches.cells[homes].points(local[:, None])[:, 0]

    def _weighted(self, along_row: Array) -> Array:
        (homes, local), cells = self._places(along_row), self._patches.cells
        inside = np.flatnonzero(cells.shape.beyond(local).max(axis=1) <= 0)
        homes, local, values = homes[inside], local[inside], np.zeros(len(along_row))
        volumes = abs(np.linalg.det(cells[homes].jacobians(local[:, None])[:, 0]))
        values[inside] = volumes * self._patches.evaluate_in(self._density, homes, local)
        return values

    def _places(self, along_row: Array) -> tuple[Array, Array]:
        homes = along_row[:, 0].astype(int).clip(max=len(self._patches.cells) - 1)
        return homes, np.column_stack([along_row[:, 0] - homes, along_row[:, 1:]])
