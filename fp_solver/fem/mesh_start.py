"""The initial law on a meshed domain. It counts as rough, since it seldom fits the walls."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import xlogy

from fp_solver.errors import InputError
from fp_solver.fem.atoms import DEGREE, Atoms, atoms_of, resolved
from fp_solver.fem.expectation import expectation
from fp_solver.fem.moments import representatives_of
from fp_solver.fem.patches import Patches
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.space import integral
from fp_solver.fem.start import SHARE, SampledStart, Start
from fp_solver.fem.team import Team
from fp_solver.geometry.cells import Cells
from fp_solver.geometry.domain import MeshDomain
from fp_solver.model.arrays import Array, Coordinates, as_points, shape_of
from fp_solver.model.case import Case
from fp_solver.model.functions import Function, describe_point
from fp_solver.model.initial import NO_START, Density, Gaussian, Samples

LEAST_POINTS = 10_000  # at which a density is first looked at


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
    return MeshDensity(
        density, Patches.shared(domain.mesh.cells, 1, team).cells, team, SHARE * accuracy
    )


class MeshSamples(SampledStart):
    def project(self, space: Any, crude: bool) -> Array:
        homes, local = space.cells.locate(self._points)
        # A point on the border between two ranks is found by both.
        masses = self._masses / space.team.sum((homes >= 0) * 1).clip(1)
        inside = homes >= 0
        return space.from_loads(Atoms(homes[inside], local[inside], masses[inside]).loads(space))


class MeshDensity(Start):
    def __init__(self, density: Function, cells: Cells, team: Team, error: float) -> None:
        # Round-off at a wall may be negative.
        self._density = replace(density, evaluate=lambda at: density.raw(at).clip(0))
        self._error = error
        self._known: tuple[Cells, Atoms] | None = None
        first = Patches(cells, DEGREE[cells.dimension] if team.sum(len(cells)) < 2000 else 5, team)
        while team.sum(first.size) < LEAST_POINTS and not density.smooth:
            first = Patches(first.cells.halved(), first.degree, team)
        self._fitted = fitted = resolved(self._density, first, error)
        values = density(places := fitted.patches.inner_coordinates)
        if values.min() < -1e-6 * abs(values).max():
            raise InputError(
                f"{density.label} is {values.min():.3g} at "
                f"{describe_point(as_points(places)[values.argmin()])}. A density is never "
                "negative: change it."
            )
        if not integral(fitted.patches, fitted.values):
            raise InputError(
                f"The start has no mass: {density.label} gives zero density at every point tried "
                "in the mesh. Check it against domain.mesh."
            )
        super().__init__(
            *representatives_of(fitted.patches, fitted.values), first.bounds, rough=True
        )
        self.snapshot = Snapshot(fitted.patches, fitted.values) if fitted.converged else None

    def project(self, space: Any, crude: bool) -> Array:
        if self._known is None or self._known[0] is not space.cells:
            self._known = space.cells, atoms_of(self._density, space, self._error)
        atoms = self._known[1]
        return space.from_loads(atoms.loads(space) / space.team.sum(atoms.masses.sum()))

    def entropy(self, accuracy: float) -> float:
        values = self._fitted.values
        return (
            float(integral(self._fitted.patches, xlogy(values, values)))
            if self.snapshot
            else np.nan
        )

    def expectation(self, function: Function, accuracy: float) -> float:
        return expectation(function, self.snapshot, accuracy) if self.snapshot else np.nan


def _of_snapshot(earlier: Snapshot) -> Function:
    def evaluate(coordinates: Coordinates) -> Array:
        return earlier.density(as_points(coordinates)).reshape(shape_of(coordinates))

    peak = earlier.space.points[earlier.values.argmax()]
    return Function("initial.result", evaluate, True, list(peak[:, None]))
