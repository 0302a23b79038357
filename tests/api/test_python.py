"""Cases built from Python objects."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import erf

import fp_solver as fp
from benchmarks import exact

POINTS = np.linspace(-3, 3, 61)[:, None]


class Spread:
    """Half the variance, which is the energy of W = x²/2."""

    name = "spread"

    def energy(self, points, masses):
        return (masses @ points[:, 0] ** 2 - (masses @ points[:, 0]) ** 2) / 2

    def variation(self, points, masses, at):
        return at[:, 0] ** 2 / 2 - at[:, 0] * (masses @ points[:, 0])


class Doubled:
    def value(self, z, y):
        return (z - y) ** 2

    def derivative(self, z, y):
        return 2 * (z - y)


@pytest.mark.parametrize(
    "fields", [{"terms": [Spread()]}, {"interaction": lambda lags: lags[:, 0] ** 2 / 2}]
)
def test_callables_and_terms_give_the_closed_form(make_case, fields):
    case = make_case(
        potential=lambda points: points[:, 0] ** 2 / 2,
        initial=fp.Density(lambda points: np.exp(-2 * (points[:, 0] - 1) ** 2)),
        tolerance=1e-9,
        **fields,
    )
    law = exact.quadratic(0.5, np.eye(1), 0, 1, [1.0], np.eye(1) / 4)
    assert exact.l1_error(fp.solve(case), law) < 1e-9


def test_a_users_neuron_and_loss_give_the_closed_form(make_case):
    x, y = np.array([-1.0, 0.5, 1.2]), np.array([-0.3, 0.2, 0.5])
    network = fp.Network(lambda p, inputs: np.outer(p.prod(axis=1), inputs[:, 0]), x, y, Doubled())
    result = fp.solve(make_case("ab", network=network, weight_decay=0.6))
    law = exact.linear_network(0.5, 0.6, 2**0.5 * x, 2**0.5 * y, np.zeros(2), np.eye(2) / 4)
    assert exact.l1_error(result, law) < 1e-6
    product = result.at[-1]["covariance"][0][1]
    assert result.predictions[-1] == pytest.approx(product * x, abs=1e-6)
    assert result.predict([3.0]) == pytest.approx([3 * product], abs=1e-6)
    assert result.at[-1]["risk"] == pytest.approx(np.mean((product * x - y) ** 2), abs=1e-6)


def test_the_huber_loss_far_from_its_targets_is_a_potential(make_case):
    network = fp.Network("w * x", [1.0, 3.0], [50.0, 80.0], fp.HuberLoss(0.5))
    result = fp.solve(make_case("w", network=network, weight_decay=0.5))
    assert (
        exact.l1_error(result, exact.quadratic(0.5, np.eye(1), 1, 0, [0.0], np.eye(1) / 4)) < 1e-6
    )


def test_a_prediction_far_from_the_data_is_integrated_finely(make_case):
    """The data say nothing at x = 0, so the density stays N(0.2, 0.25)."""
    network = fp.Network("erf(w * x)", [0.0], [1.0])
    case = make_case(
        "w", network=network, potential="(w - 0.2)**2", initial=fp.Gaussian([0.2], 0.5)
    )
    x = np.array([1.0, 300.0])
    assert fp.solve(case).predict(x) == pytest.approx(
        erf(0.2 * x / np.sqrt(1 + x**2 / 2)), abs=1e-6
    )


def test_a_prediction_finds_a_kink_that_the_data_lack(make_case):
    network = fp.Network("0 * a + relu(u - a) * (u != 0)", {"u": [0.0]}, [0.0])
    z = np.linspace(-2.1, 2.2, 9)
    result = fp.solve(make_case("a", network=network, weight_decay=1, tolerance=1e-9))
    wanted = (z * (1 + erf(z / 2**0.5)) / 2 + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)) / 2
    assert result.predict(z / 2) == pytest.approx(wanted, abs=1e-9)


def test_an_earlier_result_is_wrapped_round_a_period(make_case):
    earlier = fp.solve(make_case(initial=fp.Point([0.4]), end_time=0.02)).state()
    case = make_case(initial=earlier, domain=fp.Box([[-0.5, 0.5]], True), end_time=0.02)
    law = exact.heat(0.5, (-0.5, 0.5), 0.4, periodic=True)
    assert exact.l1_error(fp.solve(case), lambda time: law(0.02 + time)) < 2e-6


def test_a_wrong_derivative_is_refused(make_case):
    class Halved(Doubled):
        def derivative(self, z, y):
            return z - y

    class Unbalanced(Spread):
        def energy(self, points, masses):
            return 2 * super().energy(points, masses)

    for fields in (
        {"network": fp.Network("x * u", {"u": [1]}, [1], Halved())},
        {"terms": [Unbalanced()]},
    ):
        with pytest.raises(fp.InputError, match="derivative"):
            fp.solve(make_case(**fields))


def test_a_run_goes_on_from_an_earlier_one(network_result):
    case = replace(network_result.case, initial=network_result.state(1.0), end_time=4.0, times=None)
    wanted = network_result.density(POINTS, time=5.0)
    assert fp.solve(case).density(POINTS) == pytest.approx(wanted, abs=1e-8)


@settings(max_examples=8)
@given(st.floats(-4, 4), st.floats(-4, 4), st.floats(-1000, 1000))
def test_results_do_not_depend_on_units_or_origin(make_case, log_length, log_time, origin):
    def solved(length, time, shift):
        u = f"((x - {shift!r}) / {length!r})"
        case = make_case(
            temperature=0.3 * length**2 / time,
            potential=f"{length**2 / time!r} * ({u}**4 / 4 - {u}**2 / 2)",
            interaction=f"{-(length**2) / time!r} * exp(-(x / {length!r})**2)",
            initial=fp.Density(f"exp(-4 * ({u} - 0.3)**2)"),
            end_time=2 * time,
            tolerance=1e-8,
        )
        return length * fp.solve(case).density(shift + length * POINTS)

    length = 10**log_length
    assert solved(length, 10**log_time, origin * length) == pytest.approx(solved(1, 1, 0), abs=3e-8)


def test_the_density_is_zero_outside_the_domain(make_case):
    result = fp.solve(make_case(domain=fp.Box([[0, np.inf]])))
    assert result.density([[-0.01], [1e6], [np.inf]]).tolist() == [0, 0, 0]
    assert result.density([[0.0]])[0] == pytest.approx(2 / np.sqrt(2 * np.pi * 1.25), abs=1e-5)


def test_a_time_that_was_not_saved_lists_those_that_were(network_result):
    with pytest.raises(fp.InputError, match="1, 5, 60"):
        network_result.density(POINTS, time=2.0)


def test_a_result_can_pass_between_processes(network_result):
    copy = pickle.loads(pickle.dumps(network_result))
    assert copy.predict([0.5]) == network_result.predict([0.5])


def test_a_callable_of_the_wrong_shape_is_named(make_case):
    with pytest.raises(fp.InputError, match=r"potential returned .* shape"):
        fp.solve(make_case(potential=lambda points: points**2))
