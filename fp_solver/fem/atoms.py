"""Point masses that integrate a function against any polynomial on each cell of a mesh."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fp_solver.fem.cubature import Cubature
from fp_solver.fem.patches import Patches
from fp_solver.fem.space import integral
from fp_solver.fem.spikes import Spikes
from fp_solver.fem.subdivision import Subdivision, subdivide
from fp_solver.geometry.cells import Cells
from fp_solver.model.arrays import Array, Coordinates
from fp_solver.model.functions import Function
from fp_solver.model.terms import blocks

DEGREE = {1: 14, 2: 10, 3: 6}
ROOM_AT_JUMPS = 50_000  # points, beyond which a line at a time does better than halving


@dataclass(frozen=True, eq=False)
class Atoms:
    homes: Array
    local: Array
    masses: Array

    def loads(self, patches: Patches) -> Array:
        """Their sums against each cell's basis functions."""
        loads = np.zeros((len(patches.cells), len(patches.tables.basis)))
        for run in blocks(len(self.homes), loads.shape[1]):
            values = patches.cells.shape.tabulate(patches.degree, self.local[run])
            entries = self.masses[run], (self.homes[run], np.arange(len(values)))
            loads += sparse.csr_array(entries, (len(loads), len(values))) @ values
        return loads.ravel()


def resolved(
    function: Function, patches: Patches, error: float, carried: Array | None = None
) -> Subdivision:
    """The function over the integral of its size, on pieces that hold it to `error`."""

    def sample(pieces: Patches, _: Array) -> Array:
        values = function(pieces.inner_coordinates)
        return values / (integral(pieces, abs(values)) or 1.0)

    mean = integral(patches, abs(function(patches.inner_coordinates))) / integral(
        patches, np.ones(patches.size)
    )
    spikes = Spikes(function, patches.bounds, error * mean)
    return subdivide(
        patches, sample, error, carried, spikes.hidden, None if function.smooth else ROOM_AT_JUMPS
    )


def atoms_of(function: Function, home: Patches, error: float) -> Atoms:
    """For the polynomials of `home`. The `error` is relative to the integral of its size."""
    cells, team = home.cells, home.team
    # Many cells are small ones, which mostly need no more than their own degree.
    modest = team.sum(len(cells)) >= 500 and (error > 1e-7 or not function.smooth)
    full = DEGREE[cells.dimension]
    for least in (4, full) if modest else (full,):
        first = Patches(cells, max(home.degree + 2, least), team)
        points = first.tables.points
        carried = np.vstack(
            [np.repeat(np.arange(len(cells)), len(points)), np.tile(points.T, len(cells))]
        )
        fitted = resolved(function, first, error**0.8 if function.smooth else error, carried)
        if fitted.converged or not function.smooth:
            break
    pieces = fitted.patches
    homes, local = np.rint(fitted.carried[0]).astype(int), fitted.carried[1:].T
    masses = pieces.weights * function(pieces.inner_coordinates)
    size, count = team.sum(np.array([abs(masses).sum(), len(cells)]))
    owners = pieces.by_cell(homes)[:, 0]
    # A jump is between the points of some pieces, so every cell that was split is taken afresh.
    rough = np.bincount(owners, fitted.errors) > error / count
    rough |= (np.bincount(owners) > 1) & (not function.smooth)
    if fitted.converged or not rough.any():
        return Atoms(homes, local, masses)
    finest = (pieces.volumes / first.volumes[owners]).min() ** (1 / cells.dimension)
    cut = _across_jumps(function, cells, np.flatnonzero(rough), size, error, min(12 / finest, 4000))
    kept = ~rough[homes]
    parts = zip((homes, local, masses), (cut.homes, cut.local, cut.masses), strict=True)
    return Atoms(*(np.concatenate([plain[kept], lined]) for plain, lined in parts))


def _across_jumps(
    function: Function, cells: Cells, cut: Array, size: float, error: float, checks: float
) -> Atoms:
    """A line at a time, through the unit cube, which is collapsed onto a simplex."""

    def collapsed(cube: Array) -> tuple[Array, Array]:
        if not cells.shape.is_simplex:
            return cube, np.ones(len(cube))
        rests = np.cumprod(np.column_stack([np.ones(len(cube)), 1 - cube[:, :-1]]), axis=1)
        return cube * rests, rests.prod(axis=1)

    def integrand(coordinates: Coordinates) -> Array:
        homes, (local, values) = (
            coordinates[0].astype(int),
            collapsed(np.column_stack(coordinates[1:])),
        )
        for run in blocks(len(homes), 4 * cells.nodes[0].size):
            own, at = cells[homes[run]], local[run, None]
            values[run] *= abs(np.linalg.det(own.jacobians(at)[:, 0])) * function(
                list(own.points(at)[:, 0].T)
            )
        return values

    edges = [np.empty(0), *[np.linspace(0, 1, 3)] * cells.dimension]
    lined = replace(function, evaluate=integrand)
    rule = Cubature(lined, edges, 10, size, error / len(cut) ** 0.5, cut[:, None] * 1.0, checks)
    return Atoms(rule.points[:, 0].astype(int), collapsed(rule.points[:, 1:])[0], rule.weights)
