"""Splits the cells of a mesh, curved ones too, so that they still conform."""

import numpy as np

from fp_solver.fem.layout import Descent, composed, dolfinx_mesh
from fp_solver.fem.team import ALONE
from fp_solver.geometry.mesh import Mesh
from fp_solver.geometry.native import start_petsc
from fp_solver.model.arrays import Array


def can_split(mesh: Mesh) -> bool:
    return mesh.cells.shape.is_simplex or mesh.cells.dimension == 1


def triangulated(mesh: Mesh) -> tuple[Mesh, Array, Array]:
    """dolfinx splits no quadrilaterals. Two triangles of twice the order are exactly one."""
    halves, count = np.array([[0, 1, 3], [0, 2, 3]]), len(mesh.cells)
    parents = np.repeat(np.arange(count), 2)
    corners = np.tile(mesh.cells.shape.vertices[halves], (count, 1, 1))
    return mesh.refined(parents, corners, mesh.vertices[:, halves].reshape(-1, 3)), parents, corners


def split(
    mesh: Mesh, marked: Array, corners: Array | None = None, levels: Array | None = None
) -> tuple[Mesh, Array, Array]:
    """With its descent. A cell's corner on the boundary gets that many further `levels`."""
    depths = np.zeros(mesh.vertices.max() + 1)
    if corners is not None and levels is not None and mesh.cells.dimension == 2:
        np.maximum.at(depths, mesh.vertices[np.arange(len(corners)), corners], levels)
        depths[~np.isin(np.arange(len(depths)), mesh.facet_vertices[mesh.boundary])] = 0
    finer, descent = _split_once(mesh, marked)
    for level in range(1, int(depths.max()) + 1):
        shape = mesh.cells.shape
        # Each of the finer mesh's corners that is an original one takes that one's depth.
        inherited = (shape.tabulate(1, descent[1]) > 1 - 1e-12) @ depths[
            mesh.vertices[descent[0]], None
        ]
        finer, further = _split_once(finer, (inherited >= level).any(axis=(1, 2)))
        descent = composed(finer, descent, further)
    return finer, *descent


def _split_once(mesh: Mesh, marked: Array) -> tuple[Mesh, Descent]:
    """dolfinx refines the straight cells, and each piece then takes its parent's curved map."""
    start_petsc()
    from dolfinx.mesh import compute_incident_entities, refine

    dimension, straight = mesh.cells.dimension, mesh.cells.corners
    places = np.empty((mesh.vertices.max() + 1, dimension))
    places[mesh.vertices] = straight - straight[0, 0]
    coarse = dolfinx_mesh(mesh, np.arange(len(marked)), ALONE.ready(), places)
    labels = np.asarray(coarse.topology.original_cell_index)
    chosen = np.flatnonzero(marked[labels]).astype(np.int32)
    if dimension > 1:
        coarse.topology.create_entities(1)
        chosen = compute_incident_entities(coarse.topology, chosen, dimension, 1)
    fine, parents, _ = refine(coarse, chosen, None)
    vertices = fine.geometry.dofmaps[0].astype(np.int64)
    parents = labels[parents[fine.topology.original_cell_index]]
    frames = places[mesh.vertices[parents]]
    offsets = fine.geometry.x[vertices, :dimension] - frames[:, :1]
    corners = np.rint(2 * offsets @ np.linalg.inv(frames[:, 1:] - frames[:, :1])) / 2 + 0.0
    return mesh.refined(parents, corners, vertices), (parents, corners)
