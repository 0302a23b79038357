"""What is exported, read back and held against closed forms."""

from pathlib import Path
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest

import fp_solver as fp
from fp_solver.fem.patches import Patches
from fp_solver.fem.snapshot import Snapshot
from fp_solver.geometry.cells import Cells
from fp_solver.geometry.reference import KINDS, reference
from fp_solver.io.paraview import export


def gaussian(points, mean, covariance):
    offsets = points[:, : len(covariance)] - mean
    exponents = np.vecdot(offsets, np.linalg.solve(covariance, offsets.T).T) / 2
    return np.exp(-exponents) / np.sqrt(np.linalg.det(2 * np.pi * np.array(covariance)))


def signed_volumes(mesh):
    """Of parallelepipeds or simplices, by VTK's numbering of their corners."""
    (block,) = mesh.cells
    ends, share = {
        "line": ([1], 1),
        "triangle": ([1, 2], 1 / 2),
        "quad": ([1, 3], 1),
        "tetra": ([1, 2, 3], 1 / 6),
        "hexahedron": ([1, 3, 4], 1),
    }[block.type]
    corners = mesh.points[block.data][..., : len(ends)]
    return share * np.linalg.det(corners[:, ends] - corners[:, :1])


@pytest.mark.parametrize("variables", ["x", "xy", "xyz"])
def test_a_run_is_a_series_in_time(variables, make_case, tmp_path):
    case = make_case(variables, weight_decay=0.5, times=[0.5, 1.0], tolerance=1e-3)
    paths = export(fp.solve(case), tmp_path / "new")
    assert [path.name for path in paths[:2]] == ["density.pvd", "gibbs.pvd"]
    assert set(paths) == set((tmp_path / "new").iterdir())
    for path in paths[:2]:
        entries = ElementTree.parse(path).findall("Collection/DataSet")
        assert [float(entry.get("timestep")) for entry in entries][-2:] == [0.5, 1.0]
        mesh = meshio.read(path.with_name(entries[-2].get("file")))
        variance = 0.5 - 0.25 * np.exp(-1) * (path.stem == "density")
        wanted = gaussian(mesh.points, 0, variance * np.eye(len(variables)))
        assert abs(mesh.point_data[path.stem] - wanted).max() < 5e-3 * wanted.max()
        assert signed_volumes(mesh).min() > 0


@pytest.mark.parametrize("kind", [kind for kinds in KINDS.values() for kind in kinds])
def test_patches_are_tiled_with_their_density_and_current(kind, make_case, tmp_path):
    shape = reference(kind)
    space = Patches(Cells(shape, 1, shape.vertices[None]).halved(), 3)
    state = Snapshot(space, 1 + space.points.sum(axis=1) ** 3)
    current = [Snapshot(space, -x) for x in space.points.T]
    result = fp.Result(make_case(), {}, None, {1.0: state}, {}, 0, 0, currents={1.0: current})
    mesh = meshio.read(export(result, tmp_path)[1])
    assert mesh.point_data["density"] == pytest.approx(1 + mesh.points.sum(axis=1) ** 3)
    assert mesh.point_data["current"] == pytest.approx(-mesh.points)
    volumes, centres = signed_volumes(mesh), mesh.points[mesh.cells[0].data].mean(axis=1)
    assert volumes == pytest.approx(shape.rule(1)[1].sum() / 6**shape.dimension)
    assert len(np.unique(centres.round(9), axis=0)) == len(volumes) == 6**shape.dimension
    assert centres.mean(axis=0)[: shape.dimension] == pytest.approx(shape.centre)


def test_curved_cells_are_followed(make_case, tmp_path):
    space = Patches(fp.load_mesh(Path(__file__).parents[2] / "meshes/disk.msh").mesh.cells, 8)
    result = fp.Result(make_case(), {}, None, {0.0: Snapshot(space, space.points[:, 0])}, {}, 0, 0)
    mesh = meshio.read(export(result, tmp_path)[1])
    assert signed_volumes(mesh).sum() == pytest.approx(np.pi, rel=1e-3)
    assert mesh.point_data["density"] == pytest.approx(mesh.points[:, 0].clip(0), abs=1e-10)


def test_each_stationary_state_has_a_file(cases, tmp_path):
    result = fp.steady(fp.load_case(cases / "kuramoto_1d.toml", {"solve.tolerance": 1e-6}))
    paths = export(result, tmp_path)
    assert [path.name for path in paths] == ["state_0.vtu", "state_1.vtu"]
    assert meshio.read(paths[1]).point_data["density"] == pytest.approx(1 / (2 * np.pi), 1e-5)


def test_a_turned_measure_is_written_in_the_variables(make_case, tmp_path):
    result = fp.lsi(make_case("xy", potential="(x + y)**2 / 4 + 25 * (x - y)**2", tolerance=1e-6))
    assert abs(result.shapes.frame).max() < 0.9
    mesh = meshio.read(export(result, tmp_path)[0])
    wanted = gaussian(mesh.points, 0, np.linalg.inv([[101, -99], [-99, 101]]))
    assert mesh.point_data["density"] == pytest.approx(wanted, rel=1e-4, abs=1e-9)
    bulk = wanted > 0.01 * wanted.max()
    slowest = abs(mesh.point_data["eigenfunction_0"][bulk])
    assert slowest == pytest.approx(abs(mesh.points[bulk].sum(axis=1)), abs=1e-2)
    assert signed_volumes(mesh).min() > 0


def test_an_extremiser_has_unit_mass(make_case, tmp_path):
    result = fp.lsi(make_case(potential="(x**2 - 1)**2 + 0.3 * x", tolerance=1e-6))
    mesh = meshio.read(export(result, tmp_path)[0])
    assert np.trapezoid(mesh.point_data["extremiser"], mesh.points[:, 0]) == pytest.approx(1, 1e-2)


def test_a_result_with_no_density_is_refused(tmp_path):
    with pytest.raises(fp.InputError, match="run, steady or lsi"):
        export("results/disk", tmp_path)
