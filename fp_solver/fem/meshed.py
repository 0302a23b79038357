"""The policies of the mesh path: for a meshed domain, and for a box."""

from typing import Any

import numpy as np

from fp_solver.errors import InputError, ToleranceError
from fp_solver.fem.layout import Layout
from fp_solver.fem.mesh import MeshSpace
from fp_solver.fem.mesh_refinement import Refiner, first_degree, most_nodes
from fp_solver.fem.patches import Patches
from fp_solver.fem.resolution import Demands, Resolution
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.spikes import energy_spikes
from fp_solver.fem.splitting import can_split, split, triangulated
from fp_solver.fem.start import Start
from fp_solver.fem.team import Team
from fp_solver.fem.tiled import TiledSpace
from fp_solver.geometry.domain import MeshDomain
from fp_solver.geometry.mesh import Mesh
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.functions import describe_point

CELL_SHARE = 0.45  # of the accuracy, for the scout's indicator
HEADROOM = {1: 10.0, 2: 4.0, 3: 1.5}
SLACK = 4.0  # how far above its share a step may go between saved times
MANY_CELLS = {1: 200, 2: 600, 3: 600}  # from which a mesh starts at a lower degree
ROUND_OFF = 1e-13
DEGREE_GIVEN = "mesh.degree is too low for this mesh: raise it, or leave it out"


def first_space(case: Case, accuracy: float, team: Team) -> MeshSpace:
    """On the case's own cells, unless the ranks need more."""
    assert isinstance(case.geometry, MeshDomain)
    mesh, dimension = case.geometry.mesh, case.dimension
    while len(mesh.cells) < team.size and can_split(mesh) and not case.mesh.degree:
        mesh = split(mesh, np.ones(len(mesh.cells), dtype=bool))[0]
    shape, room = mesh.cells.shape, most_nodes(dimension, team)
    coarseness = min(MANY_CELLS[dimension] / len(mesh.cells), 1) ** 0.25
    degree = case.mesh.degree or max(
        round(first_degree(shape.kind, dimension, accuracy) * coarseness), 3
    )
    hides = energy_spikes(case, mesh.cells, accuracy)
    while (hidden := hides(Patches(mesh.cells, degree))).any():
        too_many = len(mesh.cells) * shape.node_count(degree) > room / 4
        if case.mesh.degree or shape.kind == "hexahedron" or too_many:
            place = describe_point(mesh.cells.corners[hidden.argmax()].mean(axis=0))
            raise ToleranceError(
                f"the energy has a spike near {place} that falls between the mesh's points. "
                "Mesh the domain more finely there"
            )
        mesh = (split(mesh, hidden) if can_split(mesh) else triangulated(mesh))[0]
    if len(mesh.cells) * shape.node_count(degree) > room * (2 if case.mesh.degree else 1):
        raise InputError(
            f"The problem is too large for memory: {len(mesh.cells):,} cells of degree {degree}. "
            "Use a coarser mesh, whose cells may be curved, a lower mesh.degree, or more machines."
        )
    return MeshSpace(Layout(mesh, team), degree)


def why_no_finer(mesh: Mesh) -> str:
    hint = "If the energy has a kink, put cell edges along it"
    if mesh.cells.shape.kind != "hexahedron":
        return f"no refinement of the mesh that fits in memory would do. {hint}"
    return (
        f"the degree can go no higher, and a hexahedron can't be split. Mesh the "
        f"domain more finely, or with tetrahedra. {hint}"
    )


class MeshResolution:
    """Raises the degree and splits cells as the density calls for it, and never coarsens."""

    def __init__(self, case: Case, start: Start, accuracy: float, team: Team) -> None:
        self._case, self._start, self._accuracy, self._team = case, start, accuracy, team
        self._refiner = Refiner()
        self._allowed = max(CELL_SHARE * accuracy, ROUND_OFF)
        self.answers_on_scout = case.mesh.degree is not None
        self.shortfall = DEGREE_GIVEN if self.answers_on_scout else None

    def first(self, smoothing: float) -> MeshSpace:
        return first_space(self._case, self._accuracy, self._team)

    def resume(self, scout: Snapshot) -> MeshSpace:
        return MeshSpace(Layout(scout.space.mesh, self._team), scout.space.degree)

    def richer(self, space: MeshSpace) -> MeshSpace:
        return space.enriched()

    def project(self, space: MeshSpace, crude: bool) -> Array:
        return self._start.project(space, crude)

    def factorable(self, space: MeshSpace, state: Array) -> MeshSpace:
        return space

    def review(
        self, space: MeshSpace, states: Array, demands: Demands, strict: bool
    ) -> tuple[bool, MeshSpace]:
        if self.shortfall:
            return True, space
        fields = space.values(states[-1])
        error = float(self._team.sum(space.indicators(fields)[1].sum()))
        held, finer = error <= self._allowed * (1 if strict else SLACK), space
        if error > self._allowed:
            finer = self._refiner.finer(
                space, fields, error, self._allowed / HEADROOM[space.dimension]
            )
            self.shortfall = why_no_finer(space.mesh) if finer is space else None
        if held:
            self._refiner.forget()
        return held or finer is space, finer


class TiledResolution:
    """A box's policy, with each of its spaces as a mesh."""

    def __init__(self, policy: Resolution, degree: int | None, team: Team) -> None:
        self._policy, self._degree, self._team = policy, degree, team

    @property
    def answers_on_scout(self) -> bool:
        return self._policy.answers_on_scout

    @property
    def shortfall(self) -> str | None:
        return self._policy.shortfall

    def first(self, smoothing: float) -> TiledSpace:
        return self._tiled(self._policy.first(smoothing))

    def resume(self, scout: Snapshot) -> TiledSpace:
        return self._tiled(self._policy.resume(scout))

    def richer(self, space: TiledSpace) -> TiledSpace:
        return space.enriched()

    def project(self, space: TiledSpace, crude: bool) -> Array:
        return space.tiling.from_whole(self._policy.project(space.grid, crude))

    def factorable(self, space: TiledSpace, state: Array) -> TiledSpace:
        return space

    def review(
        self, space: TiledSpace, states: Array, demands: Demands, strict: bool
    ) -> tuple[bool, TiledSpace]:
        held, following = self._policy.review(space, states, demands, strict)
        return held, self._tiled(following)

    def _tiled(self, space: Any) -> TiledSpace:
        if isinstance(space, TiledSpace):
            return space
        return TiledSpace.of(space.axes, self._degree or int(space.axes[0].degrees[0]), self._team)
