"""Reads XDMF meshes with their tags, as dolfinx and meshio write them. Neither reads both."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, parse

import h5py
import numpy as np

from fp_solver.errors import InputError
from fp_solver.geometry.reference import reference
from fp_solver.io.elements import MOST_BYTES, SHAPES, Block, Elements, groups_of
from fp_solver.model.arrays import Array

KINDS = {
    "polyvertex": "point",
    "polyline": "interval",
    "edge": "interval",
    "tri": "triangle",
    "quad": "quadrilateral",
    "tet": "tetrahedron",
    "wedge": "prism",
    "hex": "hexahedron",
}
# The types that a mixed topology gives by number.
CODES = {
    1: "polyvertex",
    2: "polyline",
    4: "tri",
    5: "quad",
    6: "tet",
    7: "pyramid",
    8: "wedge",
    9: "hex",
    34: "edge_3",
    35: "quad_9",
    36: "tri_6",
    37: "quad_8",
    38: "tet_10",
    48: "hex_20",
    50: "hex_27",
}
UNEVEN = 0.3  # of a cubic edge: its first node is at 1/3, and Gauss–Lobatto's at 0.276
NOT_GROUPS = ("gmsh:geometrical", "gmsh:bounding_entities")


def read_xdmf(path: Path) -> Elements:
    try:
        grids = parse(path).findall("Domain/Grid[Topology]")
    except ParseError as error:
        raise InputError(
            f"{path} is cut short, or is not XDMF ({error}). Copy it or write it again."
        ) from None
    meshes = [grid for grid in grids if grid.find("Geometry/DataItem") is not None]
    if len(meshes) != 1:
        raise InputError(f"{path} has {len(meshes)} meshes. Write one mesh, then its tags.")
    (geometry,) = meshes[0].findall("Geometry")
    width = {"XY": 2, "XYZ": 3}[geometry.get("GeometryType", geometry.get("Type", "XYZ")).upper()]
    points = _array(path, geometry).reshape(-1, width)

    found = {grid: _topology(path, grid) for grid in grids}
    blocks = [block for block, _ in found[meshes[0]]]
    dimension = max(block.dimension for block in blocks)
    for block in (x for x in blocks if x.kind not in ("prism", "pyramid")):
        _refuse_uneven_nodes(path, points, block)
    tagged: list[tuple[str, Block, Array]] = []
    for grid, parts in found.items():
        for block, places in parts:
            if block.dimension == dimension - 1:
                tagged += [(name, block, tags[places]) for name, tags in _tags(path, grid).items()]
    # Two sets of tags may use one number for different things.
    several = len({name for name, _, _ in tagged}) > 1
    for name, block, tags in tagged:
        groups = groups_of(tags, f"{name}:" * several)
        blocks.append(Block(block.kind, block.rows, groups))
    return Elements(points, blocks, {}, "vtk")


def _refuse_uneven_nodes(path: Path, points: Array, block: Block) -> None:
    """dolfinx writes cubic cells on Gauss–Lobatto nodes too, without saying so."""
    corners = block.corners.shape[1]
    if block.dimension < 2 or block.rows.shape[1] != reference(block.kind).node_count(3):
        return
    start, end, first = points[block.rows[:, [0, 1, corners]].T]
    lengths = np.linalg.norm([first - start, end - start], axis=-1)
    if np.mean(lengths[0] < UNEVEN * lengths[1]) > 0.5:
        raise InputError(
            f"{path} has cubic cells whose nodes are not evenly spaced. Make the mesh with "
            "basix.LagrangeVariant.equispaced, or of order 2."
        )


def _topology(path: Path, grid: Element) -> list[tuple[Block, Array]]:
    """The elements of each type, with their places in the grid's list."""
    (topology,) = grid.findall("Topology")
    name = topology.get("TopologyType", topology.get("Type", "")).lower()
    given = _array(path, topology).ravel()
    if not np.array_equal(entries := given.astype(np.int64), given):
        raise ValueError("its cells are not lists of whole numbers")
    if name == "mixed":
        return _unmixed(entries)
    kind, width = _type(name)
    if int(topology.get("NodesPerElement", width)) != width:
        raise ValueError(f"a {name} must have {width} points")
    rows = entries.reshape(-1, width)
    return [(Block(kind, rows), np.arange(len(rows)))]


def _unmixed(entries: Array) -> list[tuple[Block, Array]]:
    """Each element is its code, its number of points if it is a poly-type, and its points."""
    types = {code: _type(name) for code, name in CODES.items()}
    listed, at, starts, codes = entries.tolist(), 0, [], []
    while at < len(listed):
        code = listed[at]
        width, counted = types[code][1], CODES[code].startswith("poly")
        if counted and listed[at + 1] != width:
            raise ValueError(f"a {CODES[code]} must have {width} points")
        starts.append(at + 1 + counted)
        codes.append(code)
        at = starts[-1] + width
    parts = []
    for code in dict.fromkeys(codes):
        (kind, width), places = types[code], np.flatnonzero(np.equal(codes, code))
        rows = entries[np.take(starts, places)[:, None] + np.arange(width)]
        parts.append((Block(kind, rows), places))
    return parts


def _type(name: str) -> tuple[str, int]:
    """The kind, and the number of points."""
    family, _, count = name.partition("_")
    kind = KINDS.get(family, family)
    return kind, int(count or SHAPES[kind][1])


def _tags(path: Path, grid: Element) -> dict[str, Array]:
    """The grid's data that are one whole number an element."""
    sets = {}
    for attribute in grid.findall("Attribute[@Center='Cell']"):
        name = attribute.get("Name", "")
        if name not in NOT_GROUPS and attribute.get("AttributeType", "Scalar") == "Scalar":
            values = _array(path, attribute).ravel()
            if np.isfinite(values).all() and not (values % 1).any():
                sets[name] = values.astype(np.int64)
    return sets


def _array(path: Path, parent: Element) -> Array:
    (item,) = parent.findall("DataItem")
    shape, text = [int(x) for x in item.attrib["Dimensions"].split()], (item.text or "").strip()
    if (storage := item.get("Format", "XML").upper()) == "XML":
        return np.array(text.split(), dtype=float).reshape(shape)
    if storage != "HDF" or not (place := re.fullmatch(r"(.+\.\w+):(.+)", text)):
        raise InputError(f"{path} must keep its numbers inline or in HDF5. Write it again so.")
    if not (heavy := path.parent / place[1]).is_file():
        raise InputError(f"{path} keeps its numbers in {heavy}, which is missing. Copy that too.")
    try:
        with h5py.File(heavy) as file:
            if file[place[2]].size * 8 > MOST_BYTES:
                raise InputError(
                    f"{heavy} has an array over the limit of {MOST_BYTES / 1e6:,.0f} MB. Use a "
                    "coarser mesh."
                )
            return file[place[2]][()].reshape(shape)
    except (OSError, KeyError) as error:
        raise InputError(
            f"{heavy} is cut short, still open, or not the file that goes with {path.name} "
            f"({error}). Copy both or write both again."
        ) from None
