"""Densities in result.h5, on a box or on a mesh. docs/results.md gives the layout."""

from collections.abc import Iterable
from typing import Any

import h5py
import numpy as np

from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.patches import Patches
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.team import Team
from fp_solver.fem.tiles import Tiles
from fp_solver.geometry.cells import Cells
from fp_solver.geometry.mesh import Mesh
from fp_solver.geometry.reference import reference
from fp_solver.model.arrays import Array


class SnapshotWriter:
    """Every rank makes the same calls. Their rows reach the first rank's file in turn."""

    def __init__(self) -> None:
        self._meshes: dict[Patches, h5py.Group] = {}

    def write_all(
        self, parent: h5py.Group, name: str, snapshots: Iterable[Snapshot]
    ) -> list[h5py.Group]:
        group = parent.create_group(name, track_order=True)
        return [self.write(group, str(index), each) for index, each in enumerate(snapshots)]

    def write(self, parent: h5py.Group, name: str, snapshot: Snapshot) -> h5py.Group:
        group, space = parent.create_group(name), snapshot.space
        if isinstance(space, BoxSpace):
            group["values"] = space.tensor(snapshot.values)
            _write_axes(group, space)
            return group
        _write_rows(group, "values", space.by_cell(space.nodal(snapshot.values)), space.team)
        if space in self._meshes:
            group["mesh"] = self._meshes[space]
        else:
            self._meshes[space] = _write_mesh(group.create_group("mesh"), space)
        return group


class SnapshotReader:
    def __init__(self) -> None:
        self._meshes: dict[h5py.Group, Patches] = {}

    def read_all(self, group: h5py.Group) -> list[Snapshot]:
        return [self.read(each) for each in group.values()]

    def read(self, group: h5py.Group) -> Snapshot:
        values = group["values"][()]
        if "mesh" not in group:
            space = _read_axes(group, values.ndim)
            return Snapshot(space, values.reshape(space.size))
        if (stored := group["mesh"]) not in self._meshes:
            self._meshes[stored] = _read_mesh(stored)
        patches = self._meshes[stored]
        return Snapshot(patches, patches.values(values.ravel())).whole()


def _write_rows(group: h5py.Group, name: str, rows: Array, team: Team) -> None:
    stored = group.create_dataset(name, (team.sum(len(rows)), *rows.shape[1:]), rows.dtype)
    first = 0
    for part in team.in_turn(rows):
        stored[first : (first := first + len(part))] = part


def _write_mesh(group: h5py.Group, space: Patches) -> h5py.Group:
    cells = space.cells
    group.attrs.update(cell=cells.shape.kind, order=cells.order, degree=space.degree)
    group["reference_nodes"] = cells.shape.nodes(space.degree)
    _write_rows(group, "cells", cells.nodes, space.team)
    if isinstance(space, Tiles):
        _write_rows(group, "vertices", space.mesh.vertices, space.team)
        _write_rows(group, "exits", space.mesh.exits, space.team)
        if space.grid is not None:
            _write_axes(group, space.grid)
    return group


def _read_mesh(group: h5py.Group) -> Patches:
    cells = Cells(reference(group.attrs["cell"]), int(group.attrs["order"]), group["cells"][()])
    degree = int(group.attrs["degree"])
    if "vertices" not in group:
        return Patches(cells, degree)
    grid = _read_axes(group, cells.dimension) if "axis_0" in group else None
    return Tiles(Mesh(cells, group["vertices"][()], group["exits"][()]), degree, grid=grid)


def _write_axes(group: h5py.Group, space: BoxSpace) -> None:
    for k, axis in enumerate(space.axes):
        stored = group.create_group(f"axis_{k}")
        stored.update(
            edges=axis.edges, degrees=axis.degrees, nodes=axis.nodes, weights=axis.weights
        )
        stored.attrs.update(periodic=bool(axis.periodic), limits=axis.limits, exits=axis.exits)


def _read_axes(group: h5py.Group, count: int) -> BoxSpace:
    def axis(stored: Any) -> Axis:
        ends = stored.attrs["limits"], stored.attrs.get("exits", np.full(2, -1))
        return Axis(
            stored["edges"][()], stored["degrees"][()], bool(stored.attrs["periodic"]), *ends
        )

    return BoxSpace([axis(group[f"axis_{k}"]) for k in range(count)])
