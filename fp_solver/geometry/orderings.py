"""The orders in which Gmsh and VTK list a cell's nodes."""

from functools import cache

import numpy as np

from fp_solver.geometry.native import start_petsc
from fp_solver.geometry.reference import Reference, reference
from fp_solver.model.arrays import Array

# Gmsh's corners as basix's, and the edges and faces between Gmsh's, each with its direction.
GMSH_CORNERS = {"quadrilateral": [0, 1, 3, 2], "hexahedron": [0, 1, 3, 2, 4, 5, 7, 6]}
GMSH_PARTS = {
    "interval": "",
    "triangle": "01 12 20",
    "quadrilateral": "01 12 23 30",
    "tetrahedron": "01 12 20 30 32 31 021 013 032 312",
    "hexahedron": "01 03 04 12 15 23 26 37 45 47 56 67 0321 0154 0473 1265 2376 4567",
}
PART_KINDS = {2: "interval", 3: "triangle", 4: "quadrilateral"}  # by their numbers of corners


@cache
def places(shape: Reference, order: int, ordering: str) -> Array:
    """Where each of basix's nodes comes in the list of Gmsh or VTK."""
    if ordering == "vtk" and order > 1:
        start_petsc()
        from dolfinx import cpp  # type: ignore[attr-defined]

        return np.array(cpp.io.perm_vtk(cpp.mesh.to_type(shape.kind), shape.node_count(order)))
    # dolfinx knows Gmsh's lists up to the third order only. At the first, VTK's are the same.
    gaps = order * shape.nodes(order, even=True)[:, None] - _gmsh_lattice(shape, order)
    return abs(gaps).sum(axis=2).argmin(axis=1)


def _gmsh_lattice(shape: Reference, order: int) -> Array:
    """The nodes, times the order: corners, then the inside of each edge, face and the cell."""
    corners = shape.vertices[GMSH_CORNERS.get(shape.kind, slice(None))]
    if order <= 0:
        return np.zeros((int(order == 0), shape.dimension))
    runs = [order * corners]
    for part in GMSH_PARTS[shape.kind].split():
        ends = corners[list(map(int, part))]
        directions = ends[[1] if len(part) == 2 else [1, -1]] - ends[0]
        runs.append(order * ends[0] + _inside(reference(PART_KINDS[len(part)]), order) @ directions)
    return np.vstack([*runs, _inside(shape, order)])


def _inside(shape: Reference, order: int) -> Array:
    if shape.dimension == 1:
        return np.arange(1, order)[:, None]
    return 1 + _gmsh_lattice(shape, order - (shape.dimension + 1 if shape.is_simplex else 2))
