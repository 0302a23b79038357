"""The mesh path: its operator against dolfinx's, its orders, and its tolerance."""

from dataclasses import replace

import basix.ufl
import numpy as np
import pytest
import ufl
from dolfinx import fem
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import fp_solver as fp
from benchmarks import exact
from benchmarks.shapes import disk_heat, grid_domain, mesh_error
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.flux import Transport, slopes_of
from fp_solver.fem.layout import Layout, dolfinx_mesh
from fp_solver.fem.mesh import MeshSpace
from fp_solver.fem.splitting import split
from fp_solver.fem.team import ALONE
from fp_solver.fem.tiled import TiledSpace

EDGES = [np.array([0, 0.3, 1.1]), np.array([-1, 0, 0.4, 1]), np.array([0, 0.5, 0.7])]
KINDS = {"interval": 1, "triangle": 2, "quadrilateral": 2, "tetrahedron": 3, "hexahedron": 3}


def bent(*cube):
    """It bends the unit cube's inside, and keeps its faces."""
    bump = 0.05 * np.prod([np.sin(np.pi * x) for x in cube], axis=0)
    return [x + (-1) ** k * bump for k, x in enumerate(cube)]


def assembled_rate(space, rule):
    """A random state and potential, and dolfinx's weak form of their flux, each cell by cell."""
    mesh, shape = space.layout.whole, space.cells.shape
    places = np.empty((mesh.vertices.max() + 1, space.dimension))
    places[mesh.vertices] = mesh.cells.corners
    native = dolfinx_mesh(mesh, space.layout.labels, ALONE.ready(), places)
    element = basix.ufl.element("P", shape.cell, space.degree, basix.LagrangeVariant.gll_warped)
    functions = fem.functionspace(native, element)
    q, g, test = fem.Function(functions), fem.Function(functions), ufl.TestFunction(functions)
    q.x.array[:], g.x.array[:] = np.random.default_rng(0).random((2, len(q.x.array)))
    weak = -ufl.dot(0.3 * ufl.grad(q) + q * ufl.grad(g), ufl.grad(test)) * ufl.dx(metadata=rule)
    dofs = functions.dofmap.list[np.argsort(native.topology.original_cell_index)].ravel()
    loads = fem.assemble_vector(fem.form(weak)).array / np.bincount(dofs)
    return q.x.array[dofs], g.x.array[dofs], loads[dofs]


@pytest.mark.parametrize(("dimension", "degree"), [(2, 6), (3, 3)])
def test_the_box_operator_is_the_one_that_dolfinx_assembles(dimension, degree):
    box = BoxSpace([Axis(edges, degree) for edges in EDGES[:dimension]])
    tiled = TiledSpace.of(box.axes, degree, ALONE)
    q, g, loads = assembled_rate(
        tiled, {"quadrature_rule": "GLL", "quadrature_degree": 2 * degree - 1}
    )
    assert Transport(tiled, 0.3, slopes_of(tiled, g)).rate(q) == pytest.approx(loads)
    q, g, rates = map(tiled.tiling.to_grid, (q, g, tiled.from_loads(loads)))
    assert Transport(box, 0.3, slopes_of(box, g)).rate(q) == pytest.approx(
        rates, abs=1e-11 * abs(rates).max()
    )


@pytest.mark.parametrize("kind", ["triangle", "tetrahedron"])
def test_the_operator_on_simplices_is_the_one_that_dolfinx_assembles(kind):
    space = MeshSpace(Layout(grid_domain(kind, [2] * KINDS[kind], bent).mesh, ALONE), 3)
    q, g, loads = map(np.array, assembled_rate(space, {"quadrature_degree": 7}))
    rate = Transport(space, 0.3, slopes_of(space, space.values(g))).rate(space.values(q))
    assert rate == pytest.approx(loads)


@pytest.mark.parametrize(("degree", "order"), [(1, 1), (2, 2), (3, 3)])
@pytest.mark.parametrize("kind", KINDS)
def test_the_order_on_each_kind_of_cell_is_the_degree_and_one(kind, degree, order):
    dimension = KINDS[kind]

    def law(points, time):
        return 1 + 0.5 * np.exp(-dimension * np.pi**2 * 0.5 * time) * np.cos(np.pi * points).prod(
            axis=1
        )

    errors, counts = [], {1: (8, 16), 2: (8, 12), 3: (3, 5) if degree > 1 else (6, 9)}[dimension]
    for count in counts:
        case = fp.Case(
            variables=list("xyz"[:dimension]),
            temperature=0.5,
            domain=grid_domain(kind, [count] * dimension, bent, order),
            initial=fp.Density(
                "1 + 0.5 * " + " * ".join(f"cos(pi * {x})" for x in "xyz"[:dimension])
            ),
            times=[0.05],
            tolerance=1e-8,  # so that the steps add no error of their own
            mesh=fp.MeshOptions(degree=degree),
        )
        with pytest.raises(fp.ToleranceError, match="degree is too low") as caught:
            fp.solve(case)
        result = caught.value.result
        errors.append(mesh_error(result, law))
        assert errors[-1] < result.error_estimate
    assert np.log(errors[0] / errors[1]) / np.log(counts[1] / counts[0]) == pytest.approx(
        degree + 1, abs=0.3
    )


@settings(max_examples=8)
@given(st.sampled_from(["interval", "triangle", "tetrahedron"]), st.integers(0, 99))
def test_splitting_curved_cells_changes_neither_the_domain_nor_a_state(kind, seed):
    random, dimension = np.random.default_rng(seed), KINDS[kind]
    walls = {"low": lambda x, *_: x == 0}
    warp = lambda *cube: [x + 0.2 * cube[0] ** 2 for x in bent(*cube)]  # noqa: E731
    domain = grid_domain(kind, [2] * dimension, warp, 2, groups=walls, absorbing=["low"])
    coarse = MeshSpace(layout := Layout(domain.mesh, ALONE), 3)
    for _ in range(2):
        layout = layout.refined(*split(layout.whole, random.random(len(layout.whole.cells)) < 0.4))
    fine, state = MeshSpace(layout, 4), coarse.join(random.random(coarse.size))
    carried = fine.values(fine.transfer(coarse)(state))
    assert carried == pytest.approx(coarse.evaluate(coarse.values(state), fine.points), abs=1e-9)
    assert fine.weights.sum() == pytest.approx(coarse.weights.sum(), rel=1e-12)
    exits, (points, _) = (
        layout.whole.exits.flat[layout.whole.boundary],
        layout.whole.facet_frames(layout.whole.boundary),
    )
    assert ((exits == 0) == (abs(points[:, 0, 0]) < 1e-12)).all()


@pytest.mark.parametrize("absorbing", [(), ("rim",)])
def test_a_point_spreads_over_the_disk_as_bessel_s_series_does(make_case, mesh, absorbing):
    fields = {"domain": mesh("disk", *absorbing), "initial": fp.Point([0.3, 0.1]), "times": [0.06]}
    result = fp.solve(make_case("xy", **fields, tolerance=1e-7))
    error = mesh_error(result, disk_heat(0.5, [0.3, 0.1], bool(absorbing)))
    assert error < result.error_estimate < 1e-7
    assert result.density([[0.8, 0.8]]) == 0


def test_the_mean_time_to_leave_a_ball_is_a_parabola(make_case, mesh):
    fields = {"domain": mesh("ball", "sphere"), "initial": fp.Density("1"), "times": []}
    result = fp.solve(make_case("xyz", **fields, end_time=3.0, tolerance=1e-3))
    assert result.exit["mean_time"] == pytest.approx(2 / 15, abs=2e-4)


def test_two_rims_share_the_exits_as_the_logarithm_does(make_case, mesh):
    fields = {"domain": mesh("annulus", "inner", "outer"), "initial": fp.Point([0.75, 0])}
    exits = fp.solve(make_case("xy", **fields, times=[0.1], tolerance=1e-5)).exit
    assert exits["probability"]["outer"] == pytest.approx(np.log2(1.5), abs=1e-5)


@pytest.mark.parametrize(
    ("start", "tolerance"),
    [(fp.Gaussian([0.2, 0], 1e-4), 1e-6), (fp.Density("(x - 0.2)**2 + y**2 < 0.09"), 1e-5)],
)
def test_a_start_may_be_narrow_or_jump_inside_a_cell(make_case, mesh, start, tolerance):
    """Each mode's mean over a circle is J₀ of its radius, times its value at the centre."""
    result = fp.solve(
        make_case("xy", domain=mesh("disk", "rim"), initial=start, tolerance=tolerance)
    )
    k = special.jn_zeros(0, 30)
    spread = (
        1 - (1e-4 * k) ** 2 / 2
        if isinstance(start, fp.Gaussian)
        else special.j1(0.3 * k) / (0.15 * k)
    )
    for entry in result.at[1:]:
        terms = (
            spread
            * special.j0(0.2 * k)
            * 2
            / (k * special.j1(k))
            * np.exp(-0.5 * k**2 * entry["time"])
        )
        assert entry["mass"] == pytest.approx(terms.sum(), abs=tolerance)


def test_a_mean_field_on_triangles_keeps_its_gaussian(make_case):
    mean, domain = (
        np.array([0.3, -0.2]),
        grid_domain("triangle", [4, 4], lambda x, y: (6 * x - 3, 6 * y - 3)),
    )
    fields = {"potential": "x**2 + 0.5 * x * y + y**2", "interaction": "(x**2 + y**2) / 4"}
    case = make_case(
        "xy", temperature=0.3, **fields, domain=domain, initial=fp.Gaussian(mean, 0.4), times=[0.4]
    )
    law = exact.quadratic(0.3, np.array([[2, 0.5], [0.5, 2]]), 0, 0.5, mean, 0.16 * np.eye(2))
    result, on_plane = fp.solve(case), fp.solve(replace(case, domain=None))
    assert (
        mesh_error(result, lambda points, time: law(time)[0](points)) < result.error_estimate < 1e-6
    )
    for key in ("free_energy", "duality_gap", "suboptimality"):
        assert result.at[-1][key] == pytest.approx(on_plane.at[-1][key], abs=1e-6)
    assert result.at[-1]["fisher"] == pytest.approx(on_plane.at[-1]["fisher"], rel=1e-4)


def test_a_network_on_a_mesh_is_the_network_on_its_box(cases):
    case = fp.load_case(
        cases / "tanh_network_2d.toml", {"solve.end_time": 2, "solve.tolerance": 1e-5}
    )
    square = grid_domain("quadrilateral", [4, 4], lambda x, y: [4 * z - 2 for z in bent(x, y)], 3)
    boxed, meshed = (fp.solve(replace(case, domain=x)) for x in (fp.Box([[-2, 2]] * 2), square))
    assert (
        mesh_error(meshed, lambda points, time: boxed.density(points, time) if time else 0) < 1e-5
    )
    inputs = case.network.inputs[:3]
    assert meshed.predict(inputs) == pytest.approx(boxed.predict(inputs), abs=1e-5)


def notched(make_case, kind, counts, tolerance):
    """An L, whose start depends on x alone."""
    domain = grid_domain(kind, counts, keep=lambda x, y, *_: (x < 0.5) | (y < 0.5))
    fields = {"domain": domain, "initial": fp.Density("1 + 3 * x"), "times": [], "end_time": 0.1}
    return make_case("xyz"[: len(counts)], **fields, tolerance=tolerance)


def test_an_inner_corner_is_resolved_or_else_reported(make_case):
    truth = fp.solve(notched(make_case, "triangle", [2, 2], 1e-7))
    result = fp.solve(notched(make_case, "quadrilateral", [2, 2], 1e-5))
    assert mesh_error(result, truth.density) < result.error_estimate < 1e-5
    with pytest.raises(fp.ToleranceError, match="with tetrahedra") as caught:
        fp.solve(notched(make_case, "hexahedron", [2, 2, 1], 1e-5))
    error = mesh_error(caught.value.result, lambda points, time: truth.density(points[:, :2], time))
    assert 1e-5 < error < caught.value.result.error_estimate


@pytest.mark.parametrize("periodic", [False, True])
def test_a_box_as_a_mesh_meets_its_tolerance(make_case, periodic):
    case = make_case(
        temperature=0.2,
        domain=fp.Box([[0, 1]], periodic),
        initial=fp.Point([0.3]),
        mesh=fp.MeshOptions(backend="petsc"),
        tolerance=1e-7,
    )
    assert exact.l1_error(fp.solve(case), exact.heat(0.2, (0, 1), 0.3, periodic)) < 1e-7


@pytest.mark.parametrize("kind", ["triangle", "quadrilateral"])
def test_a_narrow_well_between_the_points_is_found(make_case, kind):
    well = "x - 4 * exp(-((x - 0.31)**2 + (y - 0.57)**2) / 0.004**2)"
    case = make_case(
        "xy", potential=well, domain=fp.Box([[0, 1]] * 2), end_time=30.0, times=[], tolerance=1e-3
    )
    meshed = fp.solve(replace(case, domain=grid_domain(kind, [2, 2]), initial=fp.Density("1")))
    assert meshed.at[-1]["mean"] == pytest.approx(
        fp.steady(case, rates=False).states[0].mean, abs=2e-4
    )


def test_thin_strips_count_in_full_in_a_start_and_in_an_observable(make_case):
    square, strip = grid_domain("triangle", [2, 2]), "(abs(x - 0.3) < 0.002)"
    observables = {"right": "x > 0.123", "edge": "x > 0.99", "strip": strip}
    even = fp.solve(
        make_case(
            "xy", domain=square, initial=fp.Density("1"), observables=observables, tolerance=1e-8
        )
    )
    for entry in even.at:
        assert list(entry["observables"].values()) == pytest.approx([0.877, 0.01, 0.004], abs=1e-8)
    case = make_case(initial=fp.Density(f"1 + 100 * {strip}"), domain=fp.Box([[0, 1]]), times=[0.1])
    line, result = fp.solve(case), fp.solve(replace(case, variables=["x", "y"], domain=square))
    assert mesh_error(result, lambda points, time: line.density(points[:, 0], time)) < 1e-6
