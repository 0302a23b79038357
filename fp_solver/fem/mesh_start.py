"""The initial law on a meshed domain. It counts as rough, since it seldom fits the walls."""

from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from fp_solver.errors import InputError
from fp_solver.fem.cubature import Cubature
from fp_solver.fem.expectation import expectation
from fp_solver.fem.moments import representatives_of
from fp_solver.fem.patches import Patches
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.space import integral
from fp_solver.fem.start import SHARE, SampledStart, Start
from fp_solver.fem.subdivision import Subdivision, subdivide
from fp_solver.fem.team import Team
from fp_solver.geometry.cells import Cells
from fp_solver.geometry.domain import MeshDomain
from fp_solver.model.arrays import Array, Coordinates, as_points, shape_of
from fp_solver.model.case import Case
from fp_solver.model.functions import Function, describe_point
from fp_solver.model.initial import NO_START, Density, Gaussian, Samples
from fp_solver.model.terms import blocks

DEGREE = {1: 14, 2: 10, 3: 6}
LEAST_POINTS = 10_000  # at which a density is first looked at
ROOM_AT_JUMPS = 50_000
MOST_MARKS = 60


def mesh_start(case: Case, accuracy: float, team: Team) -> Start:
    law, domain = case.initial, case.geometry
    assert isinstance(domain, MeshDomain)
    if isinstance(law, Samples):
        return MeshSamples(law.within(domain))
    if isinstance(law, Gaussian):
        density = law.function(case.box)
    elif isinstance(law, Density):
        density = case.function(law.density, "initial.density")
    elif isinstance(law, Snapshot):
        density = _of_snapshot(law)
    else:
        raise InputError(NO_START)
    cells = domain.mesh.cells
    while len(cells) < team.size:
        cells = cells.halved()
    return MeshDensity(density, cells[team.share(len(cells))], team, SHARE * accuracy)


class MeshSamples(SampledStart):
    def project(self, space: Any, crude: bool) -> Array:
        homes, local = space.cells.locate(self._points)
        # A point on the border between two ranks is found by both.
        masses = self._masses / space.team.sum((homes >= 0) * 1).clip(1)
        return _deposit(space, homes[homes >= 0], local[homes >= 0], masses[homes >= 0])


class MeshDensity(Start):
    def __init__(self, density: Function, cells: Cells, team: Team, error: float) -> None:
        self._density, self._error = density, error
        marks = np.array(list(islice(product(*density.landmarks), MOST_MARKS)))
        self._marks = marks.reshape(-1, cells.dimension)
        self._known: tuple[Cells, tuple[Array, Array, Array]] | None = None
        first = Patches(cells, DEGREE[cells.dimension], team)
        while team.sum(first.size) < LEAST_POINTS and not density.smooth:
            first = Patches(first.cells.halved(), first.degree, team)
        self._fitted = fitted = self._fit(first, error)
        if not integral(fitted.patches, fitted.values):
            raise InputError(
                f"The start has no mass: {density.label} gives zero density at every point tried "
                "in the mesh. Check it against domain.mesh."
            )
        super().__init__(
            *representatives_of(fitted.patches, fitted.values), first.bounds, rough=True
        )
        self._mass = float(integral(fitted.patches, self._read(fitted.patches.coordinates)))
        self.snapshot = Snapshot(fitted.patches, fitted.values) if fitted.converged else None

    def project(self, space: Any, crude: bool) -> Array:
        if self._known is None or self._known[0] is not space.cells:
            self._known = space.cells, self._atoms(space.cells, space.degree, space.team)
        homes, local, masses = self._known[1]
        return _deposit(space, homes, local, masses / space.team.sum(masses.sum()))

    def entropy(self, accuracy: float) -> float:
        values = self._fitted.values
        return (
            float(integral(self._fitted.patches, xlogy(values, values)))
            if self.snapshot
            else np.nan
        )

    def expectation(self, function: Function, accuracy: float) -> float:
        return expectation(function, self.snapshot, accuracy) if self.snapshot else np.nan

    def _read(self, coordinates: Coordinates) -> Array:
        values = self._density(coordinates)
        if values.size and values.min() < -1e-6 * abs(values).max():
            raise InputError(
                f"{self._density.label} is {values.min():.3g} at "
                f"{describe_point(as_points(coordinates)[values.argmin()])}. A density is never "
                "negative: change it."
            )
        return values.clip(0)

    def _fit(self, patches: Patches, error: float, carried: Array | None = None) -> Subdivision:
        def sample(pieces: Patches, _: Array) -> Array:
            values = self._read(pieces.inner_coordinates)
            return values / (integral(pieces, values) or 1.0)

        room = None if self._density.smooth else ROOM_AT_JUMPS
        return subdivide(patches, sample, error, carried, self._hides, room)

    def _hides(self, pieces: Patches) -> Array:
        """Whether each is near a place that the formula singles out, yet sees little of it."""
        boxes = pieces.cells.boxes[:, None]
        sizes = np.ptp(boxes, axis=-1).max(axis=-1)
        near = (abs(self._marks - boxes.mean(axis=-1)).max(axis=-1) < sizes) & (
            sizes > 1e-10 * np.ptp(pieces.bounds)
        )
        peaks = np.nan_to_num(self._density.raw(list(self._marks.T)), posinf=0)
        seen = pieces.by_cell(self._density.raw(pieces.coordinates)).max(axis=1, keepdims=True)
        return (near & (peaks > 30 * seen)).any(axis=1)

    def _atoms(self, cells: Cells, degree: int, team: Team) -> tuple[Array, Array, Array]:
        """Point masses that integrate it cell by cell: their cells, reference places and sizes."""
        first = Patches(cells, max(degree + 2, DEGREE[cells.dimension]), team)
        points = first.tables.points
        carried = np.vstack(
            [np.repeat(np.arange(len(cells)), len(points)), np.tile(points.T, len(cells))]
        )
        fitted = self._fit(
            first, self._error**0.8 if self._density.smooth else self._error, carried
        )
        homes, local = np.rint(fitted.carried[0]).astype(int), fitted.carried[1:].T
        masses = fitted.patches.weights * self._read(fitted.patches.inner_coordinates)
        if fitted.converged:
            return homes, local, masses
        errors = np.bincount(fitted.patches.by_cell(homes)[:, 0], fitted.errors)
        cut = np.flatnonzero(errors > self._error / team.sum(len(cells)))
        kept = ~np.isin(homes, cut)
        parts = [(homes[kept], local[kept], masses[kept])]
        if cut.size:
            parts.append(self._across_jumps(cells, cut))
        homes, local, masses = map(np.concatenate, zip(*parts, strict=True))
        return homes, local, masses

    def _across_jumps(self, cells: Cells, cut: Array) -> tuple[Array, Array, Array]:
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
                values[run] *= abs(np.linalg.det(own.jacobians(at)[:, 0])) * self._read(
                    list(own.points(at)[:, 0].T)
                )
            return values

        edges = [np.empty(0), *[np.linspace(0, 1, 3)] * cells.dimension]
        function = replace(self._density, evaluate=integrand)
        rule = Cubature(
            function, edges, 8, self._mass, self._error / len(cut) ** 0.5, cut[:, None] * 1.0
        )
        return (
            rule.points[:, 0].astype(int),
            collapsed(rule.points[:, 1:])[0],
            rule.masses * rule.total,
        )


def _deposit(space: Any, homes: Array, local: Array, masses: Array) -> Array:
    loads = np.zeros((len(space.cells), len(space.tables.basis)))
    for run in blocks(len(homes), loads.shape[1]):
        values = space.cells.shape.tabulate(space.degree, local[run])
        count = len(values)
        loads += (
            sparse.csr_array((masses[run], (homes[run], np.arange(count))), (len(loads), count))
            @ values
        )
    return space.from_loads(loads.ravel())


def _of_snapshot(earlier: Snapshot) -> Function:
    def evaluate(coordinates: Coordinates) -> Array:
        return earlier.density(as_points(coordinates)).reshape(shape_of(coordinates))

    peak = earlier.space.points[earlier.values.argmax()]
    return Function("initial.result", evaluate, True, list(peak[:, None]))
