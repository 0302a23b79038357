"""Turns a mesh file into a domain."""

import os
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.geometry.domain import MeshDomain
from fp_solver.geometry.mesh import row_labels
from fp_solver.geometry.orderings import places
from fp_solver.geometry.reference import KINDS, reference
from fp_solver.io.elements import MOST_BYTES, Block, Elements
from fp_solver.io.files import require_file
from fp_solver.io.gmsh_file import read_gmsh
from fp_solver.io.xdmf_file import read_xdmf
from fp_solver.model.arrays import Array, numbers
from fp_solver.model.domain import boundary_names

READERS = {
    ".msh": read_gmsh,
    ".msh2": read_gmsh,
    ".msh4": read_gmsh,
    ".xdmf": read_xdmf,
    ".xmf": read_xdmf,
}
FLAT = 1e-10  # of the mesh's size: a coordinate that varies less is constant
FARTHEST = 1e50  # beyond this, products of lengths overflow
INCOMPLETE = {("quadrilateral", 8), ("hexahedron", 20)}
ONLY_GROUPS = (
    "If it is the boundary of the domain, give the {} a physical group too, since Gmsh saves only "
    "what has one, and mesh it in all its dimensions."
)
REGIONS = {1: "curve", 2: "surface", 3: "volume"}


def load_mesh(path: str | os.PathLike[str], absorbing: Sequence[str | int] = ()) -> MeshDomain:
    """Reads a Gmsh or XDMF file. `absorbing` lists physical groups, by name or by number."""
    arguments, names = read_mesh(Path(path).expanduser(), absorbing)
    return MeshDomain(**arguments, absorbing=names)


def read_mesh(
    path: Path, absorbing: Any = (), variables: Sequence[str] = ()
) -> tuple[dict[str, Any], list[str]]:
    """The arguments of a MeshDomain, and the `absorbing` groups with names in place of numbers."""
    elements = _read(path)
    cells = _cells(path, elements, variables)
    used = np.unique(cells.rows)
    points = _flattened(path, numbers(elements.points[used], f"{path}'s list of points"), cells)
    renumbered = np.full(len(elements.points), -1)
    renumbered[used] = np.arange(len(used))
    rows = renumbered[cells.rows]
    if (cells.kind, rows.shape[1]) in INCOMPLETE:
        points, rows = _completed(points, rows, cells.kind, elements.ordering)
    boundaries, by_number = _boundaries(path, elements, cells, renumbered)
    names = [x if x in boundaries else by_number.get(x, x) for x in boundary_names(absorbing)]
    for (dimension, _), name in elements.names.items():
        if name in names and name not in boundaries:
            raise InputError(
                f"The group '{name}' has no elements in {path}. With Mesh.SaveAll, Gmsh's format "
                "2.2 loses them: turn that off, or use format 4.1."
                if dimension == cells.dimension - 1
                else f"The group '{name}' has dimension {dimension}, so it can't absorb. Name a "
                f"group of dimension {cells.dimension - 1}, on the mesh's boundary."
            )
    arguments = {"points": points, "cells": rows, "boundaries": boundaries}
    return arguments | {"kind": cells.kind, "ordering": elements.ordering}, names


def _read(path: Path) -> Elements:
    require_file(path, MOST_BYTES)
    if (suffix := path.suffix.lower()) not in READERS:
        remedy = {
            ".geo": f"It describes a shape: mesh it with `gmsh -3 {path.name}`, and name the .msh.",
            ".h5": "Name the .xdmf file that goes with it.",
        }.get(suffix, "Convert it to one of those, with Gmsh or `meshio convert`.")
        raise InputError(f"{path} is not a Gmsh (.msh) or XDMF (.xdmf) mesh. {remedy}")
    try:
        elements = READERS[suffix](path)
        for block in elements.blocks:
            if ((block.rows < 0) | (block.rows >= len(elements.points))).any():
                raise ValueError("an element names a point that is not there")
    except (InputError, PermissionError):
        raise
    except Exception as error:  # the parsers meet damage with errors of many kinds
        raise InputError(
            f"{path} is damaged, or has parts that can't be read ({error!s:.200}). Write it again."
        ) from None
    return elements


def _cells(path: Path, elements: Elements, variables: Sequence[str]) -> Block:
    """The elements of the highest dimension, once each."""
    dimension = max((block.dimension for block in elements.blocks if len(block.rows)), default=0)
    if not dimension:
        raise InputError(f"{path} has no cells. {ONLY_GROUPS.format('domain')}")
    if variables and dimension != len(variables):
        hollow = dimension < len(variables) <= 3
        raise InputError(
            f"{path} has cells of dimension {dimension}, but the case has {len(variables)} "
            f"variable(s): {', '.join(variables)}. Give a mesh with one dimension a variable."
            + (f" {ONLY_GROUPS.format(REGIONS[len(variables)])}" if hollow else "")
        )
    blocks = [x for x in elements.blocks if x.dimension == dimension and len(x.rows)]
    kinds = sorted({f"{block.kind} cells of {block.rows.shape[1]} points" for block in blocks})
    if len(kinds) > 1 or blocks[0].kind not in KINDS[dimension]:
        raise InputError(
            f"{path} has {' and '.join(kinds)}. Mesh it again with cells of one kind and order: "
            f"{' or '.join(KINDS[dimension])}."
        )
    rows = np.vstack([block.rows for block in blocks])
    _, firsts = np.unique(row_labels(np.sort(rows, axis=1)), return_index=True)
    return Block(blocks[0].kind, rows[np.sort(firsts)])


def _flattened(path: Path, points: Array, cells: Block) -> Array:
    """Without the last coordinates, which must be constant."""
    if abs(points).max() > FARTHEST:
        raise InputError(f"{path} has a point beyond {FARTHEST:g}: it is damaged. Write it again.")
    dimension, extents = cells.dimension, np.ptp(points, axis=0)
    if points.shape[1] < dimension:
        raise InputError(f"{path} has too few coordinates for its cells. Write it again.")
    if (extents[dimension:] > FLAT * extents.max()).any():
        place = "along the x axis" if dimension == 1 else "in a plane of constant z"
        raise InputError(
            f"{path} is a {REGIONS[dimension]} that does not lie {place}. If it is straight or "
            f"flat, turn it so that it does. {ONLY_GROUPS.format(REGIONS[dimension + 1])}"
        )
    return points[:, :dimension]


def _completed(points: Array, rows: Array, kind: str, ordering: str) -> tuple[Array, Array]:
    """With the nodes that serendipity cells lack. Those come last, for both Gmsh and VTK."""
    shape, known = reference(kind), rows.shape[1]
    local = shape.nodes(2, even=True)[np.argsort(places(shape, 2, ordering))]
    powers = [p for p in product(range(3), repeat=shape.dimension) if p.count(2) < 2]
    monomials = (local[:, None] ** np.array(powers)).prod(axis=2)
    added = monomials[known:] @ np.linalg.inv(monomials[:known]) @ points[rows]
    more = len(points) + np.arange(added[..., 0].size).reshape(len(rows), -1)
    return np.vstack([points, added.reshape(-1, shape.dimension)]), np.hstack([rows, more])


def _boundaries(
    path: Path, elements: Elements, cells: Block, renumbered: Array
) -> tuple[dict[str, Array], dict[str, str]]:
    """Each group's facets, and the name that each number stands for."""
    parts: dict[str, list[Array]] = {}
    by_number, taken = {}, set(elements.names.values())
    for block in (x for x in elements.blocks if x.dimension == cells.dimension - 1):
        for number, members in block.groups.items():
            unnamed = f"group {number}" if number in taken else number
            name = by_number[number] = elements.names.get((block.dimension, number), unnamed)
            facets = renumbered[block.corners[members]]
            if facets.min() < 0 or facets.shape[1] != reference(cells.kind).facets.shape[1]:
                raise InputError(
                    f"The group '{name}' of {path} lies off the cells, so part of the domain may "
                    f"be missing. Give every {REGIONS[cells.dimension]} a physical group, or "
                    "remove that group."
                )
            parts.setdefault(name, []).append(facets)
    return {name: np.vstack(facets) for name, facets in parts.items()}, by_number
