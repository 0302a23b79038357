"""The policy for a fixed dolfinx mesh of a box."""

from typing import Any

import numpy as np
from dolfinx import mesh as meshes
from mpi4py import MPI
from scipy.spatial import KDTree

from fp_solver.errors import InputError
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.manual import TOO_COARSE, graded_edges
from fp_solver.fem.mesh import MeshSpace
from fp_solver.fem.resolution import Demands
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.start import Start
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.limits import require_memory

DEFAULT_CELLS = {1: 32, 2: 10, 3: 5}


class MeshResolution:
    """`edges` are those of the tensor grid that `mesh` is, or subdivides into simplices."""

    answers_on_scout = True

    def __init__(
        self, mesh: Any, edges: list[Array], degree: int, start: Start, fixed: bool
    ) -> None:
        self._edges, self._start = edges, start
        self._space = MeshSpace(mesh, degree)
        self.shortfall = TOO_COARSE if fixed else None

    def first(self, smoothing: float) -> MeshSpace:
        return self._space

    def richer(self, space: MeshSpace) -> MeshSpace:
        return space.enriched()

    def project(self, space: MeshSpace, crude: bool) -> Array:
        twin = self._twin(space)
        inside = space.points.clip(*twin.bounds.T)
        return space.project(twin.evaluate(self._start.project(twin, crude), inside))

    def review(
        self, space: MeshSpace, states: Array, demands: Demands, strict: bool
    ) -> tuple[bool, MeshSpace]:
        return True, space

    def factorable(self, space: MeshSpace, state: Array) -> MeshSpace:
        return space

    def snapshot(self, space: MeshSpace, state: Array) -> Snapshot:
        """Exact for intervals, quadrilaterals and hexahedra, whose nodes are the twin's."""
        twin = self._twin(space)
        nodes = space.functions.tabulate_dof_coordinates()[:, : space.dimension]
        return Snapshot(twin, state[KDTree(nodes).query(twin.points)[1]])

    def _twin(self, space: MeshSpace) -> BoxSpace:
        return BoxSpace([Axis(edges, space.degree) for edges in self._edges])


def box_mesh(edges: list[Array], simplices: bool = False) -> Any:
    counts, kinds = [len(x) - 1 for x in edges], meshes.CellType
    if len(edges) == 1:
        mesh = meshes.create_unit_interval(MPI.COMM_SELF, counts[0])
    elif len(edges) == 2:
        kind = kinds.triangle if simplices else kinds.quadrilateral
        mesh = meshes.create_unit_square(MPI.COMM_SELF, counts[0], counts[1], kind)
    else:
        kind = kinds.tetrahedron if simplices else kinds.hexahedron
        mesh = meshes.create_unit_cube(MPI.COMM_SELF, counts[0], counts[1], counts[2], kind)
    for k, x in enumerate(edges):
        mesh.geometry.x[:, k] = x[np.rint(mesh.geometry.x[:, k] * counts[k]).astype(int)]
    return mesh


def meshed_box(case: Case, start: Start, degree: int) -> MeshResolution:
    box, options = case.box, case.mesh
    if box.periodic.any() or not np.isfinite(box.bounds).all():
        raise InputError(
            'mesh.backend = "petsc" needs a [domain] box with walls on every side. Give one, '
            "or leave the backend out."
        )
    cells = np.broadcast_to(options.cells or DEFAULT_CELLS[case.dimension], case.dimension)
    entries = np.prod(cells, dtype=float) * (degree + 2.0) ** (2 * case.dimension)
    require_memory(20 * entries, "The PETSc backend", "Lower mesh.cells or mesh.degree")
    points, masses = start.representatives
    layout = zip(box.bounds, cells, masses @ points, strict=True)
    edges = [graded_edges(span, int(n), options.grading, centre) for span, n, centre in layout]
    return MeshResolution(box_mesh(edges), edges, degree, start, options.degree is not None)
