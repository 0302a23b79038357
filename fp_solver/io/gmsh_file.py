"""Reads Gmsh's formats 2.2 and 4.1, as text or binary.

meshio parses one section at a time here. Its reader of whole files refuses entities that have no
physical group, keeps one number of those that have several, and accepts a file that is cut short.
"""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.io.elements import Block, Elements, groups_of
from fp_solver.model.arrays import Array

HIGHEST_TAG = 50_000_000  # of a node: meshio makes a table that long
OPENING = re.compile(rb"\s*\$(\w+)[ \t\r]*\n")
NAME = re.compile(r'^[ \t]*(\d)[ \t]+(\d+)[ \t]+"?(.*?)"?\s*$', re.MULTILINE)
KINDS = {
    "vertex": "point",
    "line": "interval",
    "quad": "quadrilateral",
    "tetra": "tetrahedron",
    "wedge": "prism",
}
SAVE_AGAIN = "Save it again from Gmsh, in format 4.1 or 2.2"


class _Sections(io.BufferedReader):
    """A file that can be wound to any of its sections."""

    def __init__(self, path: Path) -> None:
        self.spans: dict[str, slice] = {}
        content = path.read_bytes()
        at = 3 * content.startswith(b"\xef\xbb\xbf")
        while opening := OPENING.match(content, at):
            name, closing = opening[1].decode(), b"$End" + opening[1]
            if (end := content.find(closing, opening.end())) < 0:
                raise InputError(f"{path} is cut short, in ${name}. Copy it or save it again.")
            if name in self.spans and name in ("Nodes", "Elements"):
                raise InputError(f"{path} has more than one mesh. {SAVE_AGAIN}.")
            self.spans[name], at = slice(opening.end(), end), end + len(closing)
        super().__init__(io.FileIO(path))

    def at(self, name: str) -> "_Sections":
        self.seek(self.spans[name].start)
        return self

    def content(self, name: str) -> bytes:
        span = self.spans.get(name)
        return self.at(name).read(span.stop - span.start) if span else b""

    def __next__(self) -> bytes:
        """meshio skips to a section's end like this, and would drop what a wrong count leaves."""
        line = self.readline()
        if not line or (line.strip() and not line.strip().startswith(b"$End")):
            raise ValueError("a section is longer or shorter than it says")
        return line


def read_gmsh(path: Path) -> Elements:
    with _Sections(path) as file:
        if "MeshFormat" not in file.spans:
            raise InputError(
                f"{path} is not a Gmsh mesh: it does not open with $MeshFormat. {SAVE_AGAIN}."
            )
        if missing := [name for name in ("Nodes", "Elements") if name not in file.spans]:
            raise InputError(
                f"{path} has no ${missing[0]}: it is cut short, or was saved before it was meshed. "
                f"{SAVE_AGAIN}."
            )
        if "PartitionedEntities" in file.spans:
            raise InputError(f"{path} is partitioned. {SAVE_AGAIN}, with no partitions.")
        header, _, one = file.content("MeshFormat").partition(b"\n")
        version, binary, size = header.decode().split()
        if version not in ("2", "2.0", "2.1", "2.2", "4.1"):
            raise InputError(f"{path} has Gmsh's format {version}. {SAVE_AGAIN}.")
        text = binary == "0"
        if not text and np.frombuffer(one[:4], np.intc) != 1:
            raise InputError(f"{path} has another machine's byte order. {SAVE_AGAIN}, as text.")
        try:
            old = version != "4.1"
            points, blocks = _read_2(file, text) if old else _read_4(file, text, int(size))
        except KeyError as error:
            raise InputError(
                f"{path} has elements of Gmsh's type {error.args[0]}, which can't be read. Mesh it "
                "again with Mesh.SecondOrderIncomplete = 0, and an order below 10."
            ) from None
        listed = NAME.findall(file.content("PhysicalNames").decode(errors="replace"))
    names = {(int(dimension), number): name for dimension, number, name in listed if name}
    return Elements(points, blocks, names, "gmsh")


def _read_4(file: _Sections, text: bool, size: int) -> tuple[Array, list[Block]]:
    from meshio import ReadError  # slow to load
    from meshio.gmsh import _gmsh41

    try:
        points, tags, _ = _gmsh41._read_nodes(file.at("Nodes"), text, size)
    except ReadError:
        raise InputError(
            f"{file.name} has parametric nodes, or is damaged. {SAVE_AGAIN}, with "
            "Mesh.SaveParametric = 0."
        ) from None
    _check_tags(file, tags, first=0)
    found, data, _ = _gmsh41._read_elements(file.at("Elements"), tags, None, None, text, size, {})
    physical: Any = [{}] * 4
    if "Entities" in file.spans:
        physical, _ = _gmsh41._read_entities(file.at("Entities"), text, size)
    blocks = []
    for cells, entity in zip(found, data.get("gmsh:geometrical", ()), strict=True):
        blocks.append(block := _block(cells.type, cells.data))
        # A negative number only reverses the entity.
        numbers = physical[block.dimension].get(entity[0], ())
        block.groups.update({str(abs(number)): slice(None) for number in numbers})
    return points, blocks


def _read_2(file: _Sections, text: bool) -> tuple[Array, list[Block]]:
    from meshio.gmsh import _gmsh22

    points, tags = _gmsh22._read_nodes(file.at("Nodes"), text)
    _check_tags(file, tags, first=1)
    runs: list[tuple[str, Array]] = []
    _, data = _gmsh22._read_cells(file.at("Elements"), runs, tags, text)
    blocks = []
    for kind in dict(runs):
        blocks.append(block := _block(kind, np.vstack([x for name, x in runs if name == kind])))
        if (numbers := data.get("gmsh:physical", {}).get(kind)) is not None:
            block.groups.update(groups_of(abs(numbers).reshape(len(block.rows))))
            block.groups.pop("0", None)
    return points, blocks


def _check_tags(file: _Sections, tags: Array, first: int) -> None:
    if not len(tags):
        raise InputError(f"{file.name} has no nodes. Mesh the model before saving it.")
    if len(tags) > file.tell() or len(np.unique(tags)) < len(tags):
        raise ValueError("its nodes are miscounted, or two have one number")
    if not first <= tags.min() <= tags.max() < HIGHEST_TAG + first:
        raise InputError(
            f"{file.name} must number its nodes between 1 and {HIGHEST_TAG:,}. {SAVE_AGAIN}, which "
            "renumbers them."
        )


def _block(meshio_type: str, rows: Array) -> Block:
    from meshio.gmsh.common import _gmsh_to_meshio_order

    # meshio reorders a few types only, so that is undone.
    moved = _gmsh_to_meshio_order(meshio_type, np.arange(rows.shape[1])[None])[0]
    kind = meshio_type.rstrip("0123456789")
    return Block(KINDS.get(kind, kind), rows[:, np.argsort(moved)])
