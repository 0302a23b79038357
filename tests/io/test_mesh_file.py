"""Mesh files against the areas, volumes and radii of their shapes."""

import shutil
from pathlib import Path

import basix.ufl
import dolfinx
import h5py
import meshio
import numpy as np
import pytest
import ufl
from mpi4py import MPI

import fp_solver as fp
from fp_solver.cli.main import main
from fp_solver.geometry.reference import reference
from fp_solver.io import mesh_file
from fp_solver.io.examples import copy_example

HERE, BUNDLED = Path(__file__).with_name("meshes"), Path(__file__).parents[2] / "meshes"
# Gmsh's sectors, with the error that their order allows.
SECTORS = {
    "triangle_3_old_text": 1e-4,
    "quadrilateral_8_all_text": 3e-4,
    "tetrahedron_2_old_binary": 1e-2,
    "hexahedron_20_all_binary": 3e-4,
    "hexahedron_2_binary": 3e-4,
    "hexahedron_5_binary": 1e-7,
}
SQUARE = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
HALVES = ["2 1 1 2 3", "2 1 1 3 4"]  # Gmsh's type, the group, and the nodes


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def volume(domain):
    cells = domain.mesh.cells
    points, weights = cells.shape.rule(3 * cells.order)
    return (abs(np.linalg.det(cells.jacobians(points))) @ weights).sum()


def exit_points(domain):
    corners = domain.mesh.facet_vertices.shape[1]
    weights = np.random.default_rng(0).dirichlet(np.ones(corners), 20)
    return np.vstack(domain.mesh.facet_frames(np.flatnonzero(domain.mesh.exits >= 0), weights)[0])


def check_sector(domain, error):
    assert volume(domain) == pytest.approx(0.75, rel=error)
    assert np.hypot(*exit_points(domain).T[:2]) == pytest.approx(2, rel=error)


def old_format(points=SQUARE, elements=HALVES, names=()):
    rows = [row.split(maxsplit=2) for row in elements]
    sections = {
        "PhysicalNames": names,
        "Nodes": [f"{k} {x} {y} {z}" for k, (x, y, z) in enumerate(points, 1)],
        "Elements": [f"{k} {kind} 2 {tag} 1 {rest}" for k, (kind, tag, rest) in enumerate(rows, 1)],
    }
    parts = ("\n".join([f"${k}", str(len(x)), *x, f"$End{k}\n"]) for k, x in sections.items())
    return "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n" + "".join(parts)


def load(content, name="mesh.msh", absorbing=()):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return fp.load_mesh(name, absorbing)


def write_with_dolfinx(kind, order, encoding="HDF5", variant="equispaced", sets=("walls",)):
    """One cell, on which each coordinate ξ becomes ξ + ξ^order / 10. Its side x = 0 is tagged 7."""
    shape, variant = reference(kind), basix.LagrangeVariant[variant]
    element = basix.ufl.element("Lagrange", kind, order, variant, shape=(shape.dimension,))
    local = element.basix_element.points
    rows = np.arange(len(local))[None]
    mesh = dolfinx.mesh.create_mesh(MPI.COMM_SELF, rows, x=bend(local, order), e=ufl.Mesh(element))
    mesh.topology.create_connectivity(side := shape.dimension - 1, shape.dimension)
    facets = dolfinx.mesh.locate_entities_boundary(mesh, side, lambda x: abs(x[0]) < 1e-9)
    encoding = getattr(dolfinx.io.XDMFFile.Encoding, encoding)
    with dolfinx.io.XDMFFile(MPI.COMM_SELF, "mesh.xdmf", "w", encoding) as file:
        file.write_mesh(mesh)
        for name in sets:
            tags = dolfinx.mesh.meshtags(mesh, side, facets, np.int32([7]))
            tags.name = name
            file.write_meshtags(tags, mesh.geometry)


def bend(local, order):
    return local + 0.1 * local**order


@pytest.mark.parametrize(
    ("name", "size", "group", "radius", "error"),
    [
        ("disk", np.pi, "rim", 1, 1e-10),
        ("annulus", 0.75 * np.pi, "inner", 0.5, 1e-10),
        ("annulus", 0.75 * np.pi, "outer", 1, 1e-10),
        ("ball", 4 * np.pi / 3, "sphere", 1, 1e-4),
    ],
)
def test_a_bundled_mesh_is_round(name, size, group, radius, error):
    domain = fp.load_mesh(BUNDLED / f"{name}.msh", group)
    assert volume(domain) == pytest.approx(size, rel=error)
    assert np.linalg.norm(exit_points(domain), axis=1) == pytest.approx(radius, rel=error)


def test_the_named_sides_are_where_their_names_say(cases):
    domain = fp.load_mesh(BUNDLED / "l_shape.msh", ["Top"])
    assert volume(domain) == pytest.approx(3)
    assert exit_points(domain)[:, 1] == pytest.approx(1)
    points = exit_points(fp.load_case(cases / "dumbbell.toml").domain)
    assert np.hypot(points[:, 0] - 1.3 - np.hypot(1, 0.4), points[:, 1]) == pytest.approx(0.4, 1e-4)


def test_an_example_is_copied_with_its_mesh(cases, monkeypatch):
    monkeypatch.setattr("fp_solver.io.examples.BUNDLE", cases)
    assert copy_example("disk", Path("here")) == [Path("here/disk.toml"), Path("here/disk.msh")]
    assert volume(fp.load_case("here/disk.toml").domain) == pytest.approx(np.pi)


@pytest.mark.parametrize(("name", "error"), SECTORS.items())
def test_gmsh_files_keep_their_shape_and_groups(name, error, capfd):
    for given, named in [("outer wall", "outer wall"), (7, "outer wall"), (9, "9")]:
        domain = fp.load_mesh(HERE / f"{name}.msh", [given])
        assert domain.absorbing == (named,)
        check_sector(domain, error)
    assert set(domain.boundaries) == {"outer wall", "8", "9"}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("storage", ["HDF", "XML"])
@pytest.mark.parametrize("name", ["tetrahedron_2_old_binary", "hexahedron_2_binary"])
def test_meshio_mixed_topologies_keep_their_shape_and_groups(name, storage):
    given = meshio.gmsh.read(HERE / f"{name}.msh")
    mesh = meshio.Mesh(given.points, given.cells, cell_data=given.cell_data)
    meshio.xdmf.write("mesh.xdmf", mesh, data_format=storage)
    check_sector(fp.load_mesh("mesh.xdmf", [7]), SECTORS[name])


@pytest.mark.parametrize("encoding", ["HDF5", "ASCII"])
@pytest.mark.parametrize(
    ("kind", "order"),
    [
        *((kind, 1) for kind in ("interval", "triangle", "hexahedron")),
        *((kind, 2) for kind in ("interval", "triangle", "quadrilateral", "hexahedron")),
        *(("tetrahedron", order) for order in (1, 2, 3)),
    ],
)
def test_dolfinx_files_keep_their_map_and_tags(kind, order, encoding):
    write_with_dolfinx(kind, order, encoding)
    domain = fp.load_mesh("mesh.xdmf", [7])
    local = reference(kind).rule(4)[0]
    assert domain.mesh.cells.points(local)[0] == pytest.approx(bend(local, order))
    assert exit_points(domain)[:, 0] == pytest.approx(0)


def test_two_sets_of_tags_are_kept_apart():
    write_with_dolfinx("triangle", 1, sets=("a", "b"))
    assert set(fp.load_mesh("mesh.xdmf").boundaries) == {"a:7", "b:7"}


def test_cubic_cells_on_uneven_nodes_are_refused():
    write_with_dolfinx("tetrahedron", 3, variant="gll_warped")
    with pytest.raises(fp.InputError, match="equispaced"):
        fp.load_mesh("mesh.xdmf")


def test_an_untidy_file_is_read():
    points = [(x, y, 3) for x, y, _ in SQUARE] + [(9, 9, 9)]
    elements = ["15 0 5", "1 4 2 3", "2 1 1 2 3", "2 1 1 4 3", "2 2 1 3 4"]
    text = "\ufeff$Comments\nmine\n$EndComments\n" + old_format(points, elements, ['1 4 "côté"'])
    domain = load(text.replace("\n", " \r\n"), "MESH.MSH", "côté")
    assert (len(domain.points), len(domain.cells), volume(domain)) == (4, 2, pytest.approx(1))
    assert exit_points(domain)[:, 0] == pytest.approx(1)


def test_a_line_is_read():
    domain = load(old_format([(0, 0, 0), (3, 0, 0), (1, 0, 0)], ["15 5 2", "1 1 1 3", "1 1 2 3"]))
    assert (volume(domain), domain.boundaries["5"].tolist()) == (pytest.approx(3), [[1]])


def test_a_name_wins_over_a_number():
    text = old_format(elements=[*HALVES, "1 1 1 2", "1 2 3 4"], names=['1 1 "2"'])
    assert exit_points(load(text, absorbing=[2]))[:, 1] == pytest.approx(0)
    assert exit_points(load(text, absorbing=["group 2"]))[:, 1] == pytest.approx(1)


@pytest.mark.parametrize("name", [*list(SECTORS)[:4], "xdmf"])
def test_a_file_that_is_cut_anywhere_is_refused(name):
    if name == "xdmf":
        write_with_dolfinx("triangle", 2, "ASCII")
    path = Path("mesh.xdmf") if name == "xdmf" else HERE / f"{name}.msh"
    content = path.read_bytes().rstrip()
    for length in [*range(0, len(content), 7), len(content) - 1]:
        with pytest.raises(fp.InputError, match=r"cut short|not a Gmsh mesh"):
            load(content[:length], f"cut{path.suffix}")


def test_the_numbers_beside_an_xdmf_file_must_be_whole():
    write_with_dolfinx("triangle", 1)
    content = Path("mesh.h5").read_bytes()
    for length in range(0, len(content), 500):
        Path("mesh.h5").write_bytes(content[:length])
        with pytest.raises(fp.InputError, match=r"mesh\.h5 is cut short"):
            fp.load_mesh("mesh.xdmf")
    with h5py.File("mesh.h5", "w") as file:
        file.create_dataset("Mesh/mesh/geometry", (10**10, 2), float, chunks=True)
    with pytest.raises(fp.InputError, match="over the limit"):
        fp.load_mesh("mesh.xdmf")
    Path("mesh.h5").unlink()
    with pytest.raises(fp.InputError, match=r"mesh\.h5, which is missing"):
        fp.load_mesh("mesh.xdmf")


def test_a_file_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(mesh_file, "MOST_BYTES", 100)
    with pytest.raises(fp.InputError, match="over the limit"):
        load(old_format())


REFUSED = {
    "inside out": old_format([*SQUARE[:3], (1, 0.5, 0)]),
    "flat or folds": old_format(elements=["3 1 1 2 4 3"]),
    "constant z": old_format([*SQUARE[:3], (0, 1, 0.5)]),
    "give the surface a physical group": old_format(elements=["1 1 1 2", "1 1 2 3"]),
    "cells of dimension 3": old_format([*SQUARE, (0, 0, 1)], ["4 1 1 2 4 5"]),
    "has no cells": old_format(elements=["15 1 1"]),
    "one kind": old_format([*SQUARE, (2, 0, 0)], ["3 1 1 2 3 4", "2 1 2 5 3"]),
    "part of the domain may be missing": old_format(elements=[HALVES[0], "1 2 3 4"]),
    "SecondOrderIncomplete": old_format(elements=["20 1 1 2 3 1 2 3 1 2 3"]),
    "Did you mean 'walls'": old_format(elements=[*HALVES, "1 2 1 2"], names=['1 2 "walls"']),
    "has dimension 2": old_format(names=['2 1 "wall"']),
    "SaveAll": old_format(names=['1 1 "wall"']),
    "longer or shorter": old_format().replace("$Elements\n2", "$Elements\n1"),
    "damaged": old_format().replace("$Nodes\n4", "$Nodes\n4000000000000"),
    "not there": old_format(elements=["2 1 1 2 4"]).replace("\n4 0 1 0", "\n5 0 1 0"),
    "between 1 and": old_format().replace("\n4 0 1 0", "\n2000000000 0 1 0"),
    "a point beyond": old_format([*SQUARE[:3], (0, 1e200, 0)]),
    "NaN": old_format([*SQUARE[:3], ("nan", 1, 0)]),
    "format 4": old_format().replace("2.2 0", "4 0"),
    "not a Gmsh mesh": "Point(1) = {0, 0, 0};",
}


@pytest.mark.parametrize("cause", [*REFUSED, "gmsh -3 shape.geo", "meshio convert"])
def test_a_bad_mesh_exits_2_with_its_cause(cause, cases, capsys):
    name = {"gmsh -3 shape.geo": "shape.geo", "meshio convert": "shape.stl"}.get(cause, "mesh.msh")
    Path(name).write_text(REFUSED.get(cause, ""))
    shutil.copy(cases / "disk.toml", "case.toml")
    settings = ["--set", f"domain.mesh={name}"]
    if "wall" in REFUSED.get(cause, ""):
        settings += ["--set", "domain.absorbing=wall"]
    assert main(["run", "case.toml", *settings]) == 2
    assert cause in capsys.readouterr().err
