"""Points are found again where a known map put them, and unsound meshes are refused."""

import numpy as np
import pytest

import fp_solver as fp
from fp_solver.geometry.cells import Cells
from fp_solver.geometry.reference import KINDS, reference

ALL_KINDS = [kind for kinds in KINDS.values() for kind in kinds]


def mapped(kind, order, function):
    shape = reference(kind)
    return Cells(shape, order, function(shape.nodes(order, even=True))[None])


def arch(thickness, angle):
    def function(local):
        turned = (1 + thickness * local[:, 1]) * np.exp(1j * angle * local[:, 0])
        return np.column_stack([turned.real, turned.imag, local[:, 2:]])

    return function


def check_round_trip(cells, error=1e-9):
    shape = cells.shape
    # Many of these are confined onto facets, edges and corners.
    local = shape.confine(np.random.default_rng(0).uniform(-0.2, 1.2, (1000, shape.dimension)))
    homes, found = cells.locate(cells.points(local)[0])
    assert (homes == 0).all()
    assert abs(found - local).max() < error
    sides = np.arange(len(shape.facets))
    outside = shape.vertices[shape.facets].mean(axis=1) + 1e3 * error * shape.normals[sides]
    assert (cells.locate(cells.points(outside)[0])[0] == -1).all()


@pytest.mark.parametrize("order", [1, 2, 4])
@pytest.mark.parametrize("kind", ALL_KINDS)
def test_points_inside_and_on_walls_are_found(kind, order):
    check_round_trip(mapped(kind, order, lambda x: x + 0.3 * x * np.roll(x, 1, axis=1)))


@pytest.mark.parametrize(
    ("kind", "order", "thickness", "angle"),
    [
        ("quadrilateral", 2, 0.5, 3.0),
        ("quadrilateral", 8, 0.3, 5.5),
        ("quadrilateral", 6, 1e-4, 2.0),
        ("quadrilateral", 3, 30.0, 2.5),
        ("triangle", 6, 0.5, 3.0),
        ("triangle", 8, 1e-2, 1.5),
        ("tetrahedron", 5, 0.5, 2.5),
        ("hexahedron", 3, 1e-3, 2.5),
    ],
)
def test_thin_and_strongly_curved_cells_hide_no_point(kind, order, thickness, angle):
    check_round_trip(mapped(kind, order, arch(thickness, angle)))


@pytest.mark.parametrize("kind", ["triangle", "quadrilateral"])
def test_a_thin_cell_far_from_the_origin_keeps_its_walls(kind):
    check_round_trip(mapped(kind, 1, lambda x: 1e4 + x @ [[1, 1], [-1e-5, 1e-5]]), 1e-6)


def test_a_box_holds_a_cell_that_bulges_past_its_nodes():
    cells = mapped(
        "quadrilateral", 2, lambda x: x * [1, 0.1] + x[:, :1] * (1.5 - x[:, :1]) * [0, 9]
    )
    points = cells.points(cells.shape.lattice(40))[0]
    assert ((points >= cells.boxes[0, :, 0]) & (points <= cells.boxes[0, :, 1])).all()


def test_a_singular_jacobian_does_not_stop_the_search():
    wedge = Cells(reference("quadrilateral"), 1, np.array([[[0.0, 0], [1, 0], [0, 0], [1, 1]]]))
    points = np.array([[0, 0], [0.01, 0.005], [0, 0.01], [0.5, 0.25], [np.nan, 0], [1e308, 0]])
    homes, local = wedge.locate(points)
    assert homes.tolist() == [0, 0, -1, 0, -1, -1]
    assert local[[1, 3]] == pytest.approx(np.array([[0.01, 0.5], [0.5, 0.5]]))


def test_a_graded_grid_agrees_with_a_search_along_each_axis():
    shape, edges = reference("quadrilateral"), np.append(0, np.geomspace(1e-7, 1, 60))
    index = np.indices((60, 60)).reshape(2, -1).T[:, None] + shape.vertices.astype(int)
    points = 10 ** np.random.default_rng(0).uniform(-8, 0, (5000, 2))
    homes, _ = Cells(shape, 1, edges[index]).locate(points)
    assert (homes == (np.searchsorted(edges, points) - 1) @ [60, 1]).all()


def ring(turn):
    """A strip of eight cells, with a name for all its wall."""
    places = np.exp(1j * np.linspace(0, turn, 9))[:, None] * [1, 2]
    cells = 2 * np.arange(8)[:, None] + [0, 1, 3, 2]
    wall = np.vstack([cells[:, [0, 3]], cells[:, [1, 2]], [[0, 1], [16, 17]]])
    return np.column_stack([places.real.ravel(), places.imag.ravel()]), cells, {"wall": wall}


def test_a_slit_needs_a_name_and_an_overlap_is_refused_even_with_one():
    assert fp.MeshDomain(*ring(2 * np.pi)).contains(np.array([[1.5, 0.0]]))
    with pytest.raises(fp.InputError, match="crack"):
        fp.MeshDomain(*ring(2 * np.pi)[:2])
    with pytest.raises(fp.InputError, match="overlap"):
        fp.MeshDomain(*ring(6.6))
