import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import fp_solver as fp
from fp_solver.model.operations import FUNCTIONS
from fp_solver.particles.drift import Drift
from fp_solver.particles.pair_mesh import PairMesh
from fp_solver.particles.pairs import ACCURACY, Direct, LowRank

RANDOM = np.random.default_rng(0)
INPUTS = {"u": RANDOM.uniform(0.2, 1, 7), "v": RANDOM.normal(size=7)}


def by_differences(case, positions):
    """∇g_q from the model's own definition of each term."""
    points, masses = positions.T, np.full(positions.shape[1], 1 / positions.shape[1])
    steps = 1e-6 * np.eye(case.dimension)
    return (
        np.array(
            [
                case.variation(points, masses, points + e)
                - case.variation(points, masses, points - e)
                for e in steps
            ]
        )
        / 2e-6
    )


def check(case, fused=False, count=9):
    positions = np.random.default_rng(1).uniform(0.1, 0.9, (case.dimension, 2, count))
    with np.errstate(all="ignore"):
        found = Drift(case, 0.1, fused)(positions)
    for replica in range(2):
        assert found[:, replica] == pytest.approx(
            by_differences(case, positions[:, replica]), rel=2e-6, abs=2e-7
        )


def network_case(neuron):
    return fp.Case(
        variables=["a", "b"],
        temperature=1,
        weight_decay=0.1,
        network=fp.Network(neuron, INPUTS, INPUTS["v"]),
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_has_its_derivative(name):
    first = "a * u + 1.1" if "acosh" in name or "arccosh" in name else "a * u"
    arguments = ", ".join([first, "b - 0.03 * v", "0.6 + a / 9"][: FUNCTIONS[name].arity])
    check(network_case(f"b * {name}({arguments})"))


TERMS = st.recursive(
    st.sampled_from(["a", "b", "u", "v", "2", "0.3"]),
    lambda parts: st.tuples(
        st.sampled_from(
            [
                "({} + {})",
                "({} - {})",
                "({} * {})",
                "(-{} / (2 + {}**2))",
                "tanh({} * {})",
                "(sin({}) * {})",
            ]
        ),
        parts,
        parts,
    ).map(lambda choice: choice[0].format(*choice[1:])),
    max_leaves=8,
)


@given(TERMS)
def test_any_formula_separates_into_its_own_gradient(neuron):
    check(network_case(neuron))


@pytest.mark.parametrize(
    "neuron",
    [
        "tanh(a) * tanh(b * u) + a * v - relu(a * v + b)",
        "gelu(a * v) * softplus(b * u) + log(cosh(a - u)) * sigmoid(b * v) + cos(9 * a * v)",
        "tan(a * u) * b",
    ],
)
@pytest.mark.parametrize("most_kept", [0, 10**6])
def test_the_compiled_loops_give_the_same_gradient(neuron, most_kept, monkeypatch):
    monkeypatch.setattr("fp_solver.particles.neurons.MOST_KEPT", most_kept)
    check(network_case(neuron), fused=True, count=300)


def test_the_vectorised_functions_have_full_precision():
    from fp_solver.particles import lanes

    x = np.concatenate([np.linspace(-30, 30, 601), np.geomspace(1e-12, 600, 50)])
    pairs = {"exp": np.exp, "tanh": np.tanh, "sin": np.sin, "erfc": special.erfc}
    for name, exact in pairs.items():
        assert [getattr(lanes, name)(each) for each in x] == pytest.approx(
            exact(x), rel=1e-13, abs=1e-13
        )
    assert [lanes.log(each) for each in np.exp(x)] == pytest.approx(x, abs=1e-15, rel=1e-15)
    assert [lanes.logaddexp(each, 1.0) for each in x] == pytest.approx(
        np.logaddexp(x, 1), rel=1e-14
    )


def test_callables_and_their_gradients():
    def neuron(points, inputs):
        return points[:, :1] * np.sin(points[:, 1:] * inputs[:, 0])

    def potential(points):
        return (points**3).sum(axis=1)

    class Spread:
        name = "spread"

        def energy(self, points, masses):
            return (masses @ points[:, 0] ** 2) ** 2

        def variation(self, points, masses, at):
            return 2 * (masses @ points[:, 0] ** 2) * at[:, 0] ** 2

    network = fp.Network(neuron, INPUTS["u"], INPUTS["v"], "huber")
    fields = {"network": network, "potential": potential, "terms": [Spread()]}
    case = fp.Case(
        variables=["a", "b"], temperature=1, interaction=lambda x: np.cos(x.sum(axis=1)), **fields
    )
    check(case)
    potential.gradient = lambda points: 3 * points**2
    neuron.gradient = lambda p, x: np.stack(
        [np.sin(p[:, 1:] * x.T), p[:, :1] * x.T * np.cos(p[:, 1:] * x.T)], axis=-1
    )
    check(case)


def test_a_branch_that_is_not_taken_does_no_harm():
    check(
        fp.Case(
            variables=["x"],
            temperature=1,
            potential="where(x > 0.5, sqrt(x - 0.5), x**2) - log(exp(-9000 * x))/1e4",
        )
    )


@pytest.mark.parametrize(
    ("kernel", "variables", "method"),
    [
        ("x**4 - cos(x)", "x", LowRank),
        ("(x**2 + y**2 + z**2 + w**2) / 2", "xyzw", LowRank),
        ("exp(-20 * x**2)", "x", PairMesh),
        ("-exp(-x**2 - y**2)", "xy", PairMesh),
        ("exp(-(x**2 + y**2 + z**2) / 8)", "xyz", PairMesh),
        ("sqrt(x**2 + y**2)", "xy", Direct),
    ],
)
def test_pair_sums_match_the_direct_one(kernel, variables, method):
    case = fp.Case(variables=list(variables), temperature=1, interaction=kernel)
    positions = np.random.default_rng(0).standard_normal(
        (len(variables), 1, 2000 if method is Direct else 30_000)
    )
    drift, points = Drift(case, 0.01), positions[:, 0].T
    with np.errstate(all="ignore"):
        found = drift(positions)[:, 0, :20]
    assert isinstance(drift.pairs._method, method)
    masses, steps = np.full(len(points), 1 / len(points)), 1e-5 * np.eye(len(variables))
    exact = (
        np.array(
            [
                case.variation(points, masses, points[:20] + e)
                - case.variation(points, masses, points[:20] - e)
                for e in steps
            ]
        )
        / 2e-5
    )
    assert abs(found - exact).max() < ACCURACY * max(abs(exact).max(), 1)
    assert drift.pairs.field(positions[:, 0], positions[:, 0, :20]) == pytest.approx(
        case.variation(points, masses, points[:20]), rel=1e-6, abs=1e-6
    )


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_replicas_that_share_a_call_feel_only_their_own_particles(make_case, dimension):
    names = "xyz"[:dimension]
    case = make_case(names, interaction=f"exp(-({' + '.join(f'{x}**2' for x in names)}) / 8)")
    mesh = PairMesh(
        case.energy_terms[0].kernel, np.array([[-1.0, 1]] * dimension), np.full(dimension, 4)
    )
    positions = np.random.default_rng(0).uniform(-1, 1, (dimension, 37, 5))
    gaps = positions[..., None] - positions[:, :, None]
    exact = (-gaps / 4 * np.exp(-(gaps**2).sum(axis=0) / 8)).mean(axis=-1)
    assert mesh.gradient(positions) == pytest.approx(exact, abs=1e-4)
