"""Writes a result for ParaView or VisIt, on straight cells about as fine as its nodes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from fp_solver.analysis.sobolev import LsiResult
from fp_solver.analysis.states import SteadyResult
from fp_solver.errors import InputError
from fp_solver.evolution.result import Result
from fp_solver.fem.snapshot import Snapshot
from fp_solver.io.lattice import Lattice, lattice_of
from fp_solver.model.arrays import Array

VTK_NAMES = {"interval": "line", "quadrilateral": "quad", "tetrahedron": "tetra"}


def export(result: Any, folder: str | os.PathLike[str]) -> list[Path]:
    """Writes the result of `solve`, `steady` or `lsi`. The files to open come first in the list."""
    if not isinstance(result, Result | SteadyResult | LsiResult):
        raise InputError(
            "Only the result of run, steady or lsi has a density to export. For a sweep or "
            "branches, run one of those at a single value."
        )
    if isinstance(result, Result) and not result.states:
        raise InputError(f"The result holds no density: {result.failure}")
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(result, LsiResult):
        return [_write_measure(folder / "measure.vtu", result)]
    if isinstance(result, SteadyResult):
        return [
            _write_density(folder / f"state_{index}.vtu", "density", state.snapshot, state.currents)
            for index, state in enumerate(result.states)
        ]
    paths = _write_series(folder, "density", result.states, result.currents)
    if result.gibbs_pictures:
        paths += _write_series(folder, "gibbs", result.gibbs_pictures, {})
    return sorted(paths, key=lambda path: path.suffix != ".pvd")


def _write_series(
    folder: Path,
    name: str,
    states: Mapping[float, Snapshot],
    currents: Mapping[float, Sequence[Snapshot]],
) -> list[Path]:
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection, paths = ElementTree.SubElement(root, "Collection"), [folder / f"{name}.pvd"]
    for index, time in enumerate(sorted(states)):
        path = folder / f"{name}_{index:04}.vtu"
        paths.append(_write_density(path, name, states[time], currents.get(time, ())))
        ElementTree.SubElement(collection, "DataSet", timestep=repr(float(time)), file=path.name)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(paths[0], "utf-8", xml_declaration=True)
    return paths


def _write_density(
    path: Path, name: str, state: Snapshot, current: Sequence[Snapshot] = ()
) -> Path:
    grid = lattice_of(state.space)
    fields = {name: np.maximum(grid.read(state.values), 0)}
    if current:
        fields["current"] = _in_3d(np.column_stack([grid.read(part.values) for part in current]))
    return _write(path, grid, fields)


def _write_measure(path: Path, result: LsiResult) -> Path:
    frame = result.shapes.frame
    # Read along its own axes, since a point of the edge that is turned there and back may miss it.
    shapes = replace(result.shapes, frame=np.eye(len(frame)))
    grid = lattice_of(shapes.log_density.space)
    fields = {"density": shapes.density(grid.points)}
    for index in range(len(shapes.modes)):
        fields[f"eigenfunction_{index}"] = shapes.eigenfunction(grid.points, index)
    if shapes.root_of_extremiser is not None:
        fields["extremiser"] = shapes.extremiser(grid.points)
    return _write(path, replace(grid, points=grid.points @ frame.T), fields)


def _write(path: Path, grid: Lattice, fields: dict[str, Array]) -> Path:
    import meshio  # slow to load

    cells = [(VTK_NAMES.get(grid.shape.kind, grid.shape.kind), grid.vtk_cells())]
    meshio.vtu.write(path, meshio.Mesh(_in_3d(grid.points), cells, point_data=fields))
    return path


def _in_3d(vectors: Array) -> Array:
    return np.pad(vectors, [(0, 0), (0, 3 - vectors.shape[1])])
