"""The quick forms of g_q, against the model's direct sums."""

import numpy as np
import pytest

import fp_solver as fp
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.coupling import Coupling

SPACE = BoxSpace([Axis([-3, 0.2, 3], [22, 20]), Axis([-3.1, -0.5, 3], [19, 23])])
DENSITY = np.exp(-2 * ((SPACE.points - [0.3, -0.2]) ** 2).sum(axis=1)) * 2 / np.pi


def network(neuron, rows=300):
    x = np.random.default_rng(0).uniform(-2, 2, rows)
    return {"network": fp.Network(neuron, x, np.sin(x))}


TERMS = [
    network("a * tanh(b * x)"),
    network("b * tanh(a * x)"),
    network("tanh(a * x) * cos(b * x)"),
    network("tanh(a * x + b)"),
    network("tanh(b) * relu(a * x)", rows=5),
    {"interaction": "exp(-a**2 - b**2 - a * b)"},
    {"interaction": "cos(a + b) + a**4 / 20"},
]


@pytest.mark.parametrize("fields", TERMS)
def test_the_variation_is_the_direct_sum(make_case, fields):
    case = make_case("ab", **fields)
    direct = case.variation(SPACE.points, SPACE.weights * DENSITY, SPACE.points)
    assert Coupling(case, 1e-8).on(SPACE, DENSITY)(DENSITY) == pytest.approx(direct, abs=2e-8)


@pytest.mark.parametrize("fields", TERMS)
def test_a_change_in_single_precision_is_the_difference(make_case, fields):
    variation = Coupling(make_case("ab", **fields), 1e-8).on(SPACE, DENSITY)
    change = DENSITY * np.sin(SPACE.points[:, 0])
    before, respond = variation.linearise(DENSITY)
    after = variation.slopes(DENSITY + 0.1 * change)
    for k, response in enumerate(respond(change.astype(np.float32), 0.1)):
        assert response == pytest.approx((after[k] - before[k]) / 0.1, abs=5e-4)


def test_the_rank_hardly_grows_with_the_data(make_case):
    def rank(rows):
        case = make_case("ab", **network("a * tanh(b * x)", rows))
        return len(Coupling(case, 1e-6).on(SPACE, DENSITY).features.skeleton.rows)

    assert rank(10_000) <= rank(100) + 4 < 25


@pytest.mark.parametrize("neuron", ["a * tanh(b * x)", "tanh(a * x + b)", "a * relu(b * x - 1)"])
@pytest.mark.parametrize(("rows", "rough"), [(1500, True), (6000, False)])
def test_a_few_rows_choose_a_skeleton_that_holds_the_outliers_too(make_case, neuron, rows, rough):
    x = np.random.default_rng(0).standard_t(3, rows)
    case = make_case("ab", network=fp.Network(neuron, x, np.sin(x)))
    direct = case.variation(SPACE.points, SPACE.weights * DENSITY, SPACE.points)
    found = Coupling(case, 1e-6).on(SPACE, DENSITY, rough)(DENSITY)
    assert found == pytest.approx(direct, abs=1e-6)


def test_a_kinked_kernel_is_integrated_exactly_across_cells_of_any_degree(make_case):
    space = BoxSpace([Axis([-1, -0.3, 0.1, 1], [7, 12, 9])])
    x = space.points[:, 0]
    variation = Coupling(make_case(interaction="abs(x)"), 1e-10).on(space, 1 + x)
    assert variation(1 + x) == pytest.approx(1 + x**2 + x**3 / 3 - x, abs=1e-10)
