"""Orders of convergence, on the Gaussian that V = W = x²/2 keep Gaussian."""

from dataclasses import replace

import numpy as np
import pytest

import fp_solver as fp
from benchmarks import exact
from fp_solver.evolution.radau import radau
from fp_solver.evolution.stepper import Stepper
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.coupling import Coupling
from fp_solver.fem.variation import Variation

CASE = fp.Case(
    variables=["x"],
    temperature=0.5,
    potential="x**2 / 2",
    interaction="x**2 / 2",
    initial=fp.Gaussian([0.8], 0.5),
    end_time=1.0,
)
LAW = exact.quadratic(0.5, np.eye(1), 0, 1.0, [0.8], 0.25 * np.eye(1))


def slope(sizes, errors):
    return np.polyfit(np.log(sizes), np.log(errors), 1)[0]


def error_after(steps, stages, lagged=False):
    space = BoxSpace([Axis(np.linspace(-5, 5, 7), 24)])
    state = LAW(0)[0](space.points)
    variation = Coupling(CASE, 1e-12).on(space, state)
    for _ in range(steps):
        used = Variation(CASE, space, {"frozen": variation(state)}, {}) if lagged else variation
        step = Stepper(CASE, used, radau(stages)).step(state, 0, 1 / steps, 1e-14, None)
        assert step.converged
        state = step.end
    return space.weights @ abs(state - LAW(1)[0](space.points))


@pytest.mark.parametrize(("stages", "counts"), [(1, [64, 128]), (2, [32, 64]), (3, [16, 32])])
def test_the_order_in_time_is_twice_the_stages_less_one(stages, counts):
    order = -slope(counts, [error_after(count, stages) for count in counts])
    assert order == pytest.approx(2 * stages - 1, abs=0.1)


def test_lagging_the_potential_loses_the_order():
    errors = [error_after(count, 3, lagged=True) for count in (16, 32)]
    assert -slope([16, 32], errors) == pytest.approx(1, abs=0.1)
    assert errors[1] > 1e5 * error_after(32, 3)


@pytest.mark.parametrize("degree", [1, 2, 3, 4, 6])
def test_the_order_in_space_is_the_degree_plus_one(degree):
    counts, errors = [40, 80], []
    for cells in counts:
        mesh, box = fp.MeshOptions(cells, degree), fp.Box([[-5, 5]])
        with pytest.raises(fp.ToleranceError, match="too coarse") as caught:
            fp.solve(replace(CASE, mesh=mesh, domain=box, times=[1.0], tolerance=1e-13))
        errors.append(exact.l1_error(caught.value.result, LAW))
        assert errors[-1] < caught.value.result.error_estimate
    assert -slope(counts, errors) == pytest.approx(degree + 1, abs=0.1)
