"""Refuses a mesh that is not one untangled piece."""

from typing import NoReturn

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fp_solver.errors import InputError
from fp_solver.geometry.mesh import Mesh
from fp_solver.model.arrays import Array
from fp_solver.model.functions import describe_point
from fp_solver.model.terms import blocks

FLATTEST = 1e-10  # a Jacobian, over that of a cube of the cell's size
PROBE = 1e-6  # of a cell's size: how far outside a wall no other cell may be
UNTANGLE = "Mesh the domain again, with smaller cells there or with Gmsh's optimiser."
FUSE = "Fuse the shapes that overlap, as Gmsh's BooleanUnion does."
MERGE = "Merge the nodes that coincide, as Gmsh's Coherence does, and mesh it again."


def check_mesh(mesh: Mesh, named: Array) -> None:
    """A `named` facet may lie against another cell, as the two sides of a slit do."""
    cells, shape = mesh.cells, mesh.cells.shape
    sides = len(shape.facets)

    def refuse(cell: int, fault: str, remedy: str) -> NoReturn:
        place = describe_point(cells.corners[cell].mean(axis=0))
        raise InputError(f"The mesh {fault} near {place}. {remedy}")

    sizes = np.ptp(cells.nodes, axis=1).max(axis=1)
    # The Jacobian of a straight cell is least at a corner, unless it is a hexahedron.
    probes = shape.lattice(1 if cells.order == 1 and sides < 6 else 2 * cells.order + 2)
    for run in blocks(len(cells), len(probes) * shape.dimension**2):
        volumes = np.linalg.det(cells[run].jacobians(probes))
        least = (volumes * np.sign(volumes[:, :1])).min(axis=1)
        if (bad := np.flatnonzero(least <= FLATTEST * sizes[run] ** shape.dimension)).size:
            refuse(run.start + bad[0], "is tangled: a cell is flat or folds over itself", UNTANGLE)

    if (crowded := np.flatnonzero(np.bincount(mesh.facet_labels)[mesh.facet_labels] > 2)).size:
        refuse(crowded[0] // sides, "is tangled: three cells share a side", UNTANGLE)
    inner = np.flatnonzero(mesh.twins > np.arange(len(mesh.twins)))
    for run in blocks(len(inner), 10 * cells.nodes.shape[1]):
        own = inner[run]
        (here, normals), (there, others) = map(mesh.facet_frames, (own, mesh.twins[own]))
        if (folded := (normals * others).sum(axis=(1, 2)) > 0).any():
            refuse(own[folded][0] // sides, "is tangled: a cell is turned inside out", UNTANGLE)
        if (apart := abs(here - there).max(axis=(1, 2)) > PROBE * sizes[own // sides]).any():
            refuse(own[apart][0] // sides, "has curved cells whose sides don't match", UNTANGLE)

    walls = mesh.boundary
    points, normals = mesh.facet_frames(walls)
    steps = PROBE * sizes[walls // sides, None, None] * normals
    beside = cells.locate((points + steps)[:, 0])[0]
    met = np.flatnonzero(beside >= 0)
    within = np.isfinite(cells.locator.invert(beside[met], (points - steps)[met, 0])[:, 0])
    if (overlapping := walls[met[within]]).size:
        refuse(overlapping[0] // sides, "is tangled: cells overlap", f"{FUSE} Or: {UNTANGLE}")
    if (touching := (beside >= 0) & ~np.isin(walls, named)).any():
        fault = "has a crack: cells touch without sharing their nodes,"
        remedy = f"{MERGE} For a slit, put both its sides in a physical group."
        refuse(walls[touching][0] // sides, fault, remedy)

    links = coo_array(
        (np.ones(len(inner)), (inner // sides, mesh.twins[inner] // sides)), (len(cells),) * 2
    )
    count, pieces = connected_components(links, directed=False)
    if count > 1:
        fault = f"has {count} pieces that share no side, with one"
        refuse(int(pieces.argmax()), fault, f"Solve each piece alone. Or: {MERGE}")
