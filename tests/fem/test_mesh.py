import basix.ufl
import numpy as np
import pytest
import ufl
from dolfinx import fem
from scipy.spatial import KDTree

import fp_solver as fp
from benchmarks import exact
from fp_solver.evolution.march import March
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.flux import Transport, slopes_of
from fp_solver.fem.mesh import MeshSpace
from fp_solver.fem.meshed import MeshResolution, box_mesh
from fp_solver.fem.start import prepare_start

EDGES = [np.array([0, 0.3, 1.1]), np.array([-1, 0, 0.4, 1]), np.array([0, 0.5, 0.7])]


@pytest.mark.parametrize(("dimension", "degree"), [(2, 6), (3, 3)])
def test_the_box_operator_is_the_one_that_dolfinx_assembles(dimension, degree):
    mesh = box_mesh(EDGES[:dimension])
    element = basix.ufl.element("P", mesh.basix_cell(), degree, basix.LagrangeVariant.gll_warped)
    functions = fem.functionspace(mesh, element)
    q, g, test = fem.Function(functions), fem.Function(functions), ufl.TestFunction(functions)
    q.x.array[:], g.x.array[:] = np.random.default_rng(0).random((2, len(q.x.array)))
    dx = ufl.dx(metadata={"quadrature_rule": "GLL", "quadrature_degree": 2 * degree - 1})
    weak = -ufl.dot(0.3 * ufl.grad(q) + q * ufl.grad(g), ufl.grad(test)) * dx
    loads, masses = (fem.assemble_vector(fem.form(form)).array for form in (weak, test * dx))

    box = BoxSpace([Axis(edges, degree) for edges in EDGES[:dimension]])
    dofs = KDTree(functions.tabulate_dof_coordinates()[:, :dimension]).query(box.points)[1]
    rate = Transport(box, 0.3, slopes_of(box, g.x.array[dofs])).rate(q.x.array[dofs])
    assert rate == pytest.approx((loads / masses)[dofs], abs=1e-11 * abs(rate).max())

    general = MeshSpace(mesh, degree)
    slopes = slopes_of(general, general.values(g.x.array))
    assert Transport(general, 0.3, slopes).rate(general.values(q.x.array)) == pytest.approx(loads)


def test_a_mean_field_problem_runs_on_triangles(make_case):
    mean, edges = np.array([0.3, -0.2]), [np.linspace(-2.6, 2.6, 9)] * 2
    case = make_case(
        "xy",
        temperature=0.3,
        potential="x**2 + 0.5 * x * y + y**2",
        interaction="(x**2 + y**2) / 4",
        domain=fp.Box([[-2.6, 2.6]] * 2),
        initial=fp.Gaussian(mean, 0.4),
        times=[0.4],
        end_time=0.4,
    )
    start = prepare_start(case, 1e-5)
    law = exact.quadratic(0.3, np.array([[2, 0.5], [0.5, 2]]), 0, 0.5, mean, 0.16 * np.eye(2))
    resolution = MeshResolution(box_mesh(edges, simplices=True), edges, 6, start, fixed=True)
    *_, last = March(case, start, resolution, 1e-5)
    errors = [
        track.space.weights @ abs(track.density - law(0.4)[0](track.space.points))
        for track in (last.pair.scout, last.pair.rich)
    ]
    assert errors[1] < errors[0] / 2 < 2e-4
    assert errors[0] < last.pair.discrepancy() + last.pair.unresolved(True)[0]
    assert abs(last.pair.rich.outflow) < 1e-9


def test_the_petsc_backend_meets_its_tolerance(make_case):
    case = make_case(
        temperature=0.2,
        domain=fp.Box([[0, 1]]),
        initial=fp.Point([0.3]),
        mesh=fp.MeshOptions(backend="petsc"),
        tolerance=1e-7,
    )
    assert exact.l1_error(fp.solve(case), exact.heat(0.2, (0, 1), 0.3, False)) < 1e-7
