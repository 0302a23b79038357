from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

import fp_solver as fp
from fp_solver.model.convexity import why_not_convex

LOSSES = [fp.SquaredLoss(), fp.LogisticLoss(), fp.HuberLoss(0.3)]


class Quartic:
    def value(self, z, y):
        return (z - y) ** 4

    def derivative(self, z, y):
        return 4 * (z - y) ** 3


@pytest.mark.parametrize("loss", LOSSES)
@given(z=st.floats(-3, 3), y=st.sampled_from([-1.0, 1.0]))
def test_a_conjugate_is_the_supremum(loss, z, y):
    r = loss.derivative(np.array(z), y)
    best = minimize_scalar(
        lambda s: loss.value(s, y) - r * s, bounds=(-20, 20), options={"xatol": 1e-9}
    )
    assert loss.conjugate(r, y) == pytest.approx(-best.fun, abs=1e-10)


@pytest.mark.parametrize("loss", [*LOSSES, Quartic()])
def test_the_duality_gap_is_l_minus_d(make_case, loss):
    inputs, targets = np.array([-2, -1, 0.5, 1.5]), np.array([-1.0, 1, 1, 1])
    network = fp.Network("tanh(x * u)", {"u": inputs}, targets, loss)
    case = make_case(network=network, weight_decay=0.2, interaction="exp(-x**2)", tolerance=1e-11)
    history = fp.solve(case).history
    assert (
        abs(history["free_energy"] - history["dual_objective"] - history["duality_gap"]).max()
        < 1e-12
    )
    # At the start, all three can be summed directly.
    x, step = np.linspace(-12, 12, 1201, retstep=True)
    log_q = -2 * x**2 - np.log(np.pi / 2) / 2
    masses, features = np.exp(log_q) * step, np.tanh(np.outer(x, inputs))
    z, repulsion = masses @ features, np.exp(-(np.subtract.outer(x, x) ** 2)) @ masses
    g = features @ loss.derivative(z, targets) / 4 + 0.2 * x**2 + repulsion
    primal = loss.value(z, targets).mean() + masses @ (0.2 * x**2 + repulsion / 2 + 0.5 * log_q)
    gap = 0.5 * masses @ (log_q + 2 * g + logsumexp(-2 * g) + np.log(step))
    assert history["dual_objective"][0] == pytest.approx(primal - gap, abs=1e-12)
    assert history["free_energy"][0] == pytest.approx(primal, abs=1e-12)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-7, 1e-10])
def test_the_gaps_follow_a_closed_form_within_their_estimate(make_case, tolerance):
    # The mean falls as exp(−2t) and the variance stays 1/4, under a repulsion of the mean.
    start = fp.Gaussian([1.0], 0.5)
    case = make_case(
        temperature=0.25, weight_decay=0.5, network=fp.Network("x", {}, [0.0]), initial=start
    )
    result = fp.solve(replace(case, end_time=12, tolerance=tolerance))
    history, square = result.history, np.exp(-4 * result.history["time"])
    assert (abs(history["suboptimality"] - square) <= history["suboptimality_error"]).all()
    assert (abs(history["sandwich_lower"] - square / 2) <= history["suboptimality_error"]).all()
    assert (abs(history["kl"] - 8 * square) <= history["kl_error"]).all()
    assert np.nanmax(abs(history["instantaneous_rate"] - 4)) < 0.2
    assert result.theorems["fitted_rate"] == pytest.approx(4, rel=0.02)


def test_the_gap_is_followed_over_fourteen_decades(cases):
    result = fp.solve(fp.load_case(cases / "tanh_network_1d.toml", {"solve.end_time": 85}))
    rates = result.history["instantaneous_rate"]
    assert result.theorems["decades"] > 14
    assert rates[np.isfinite(rates)][-1] == pytest.approx(0.39707167672, rel=0.01)


@pytest.mark.parametrize(
    "name",
    [
        "tanh_network_1d",
        "tanh_network_2d",
        "ou_2d",
        "linear_network_2d",
        "unbounded_neuron_2d",
        "logistic_network_3d",
    ],
)
def test_the_sandwich_and_the_rate_bound_hold(cases, name):
    case = fp.load_case(cases / f"{name}.toml")
    run = fp.solve(replace(case, times=[0, *case.saved_times]))
    history = run.history
    gap, slack = history["suboptimality"], history["suboptimality_error"]
    assert run.theorems["sandwich_holds"]
    assert (history["sandwich_lower"] <= gap + slack).all()
    assert not (gap > history["duality_gap"] + slack).any()
    path = fp.lsi(replace(case, tolerance=1e-3), run, eigenvalues=1).along_run
    assert path["rate_bound_holds"]
    ratios = [entry["lsi_ratio"] for entry in run.at]
    assert all(row["lsi"] <= 1.001 * r for row, r in zip(path["at"], ratios, strict=True) if r)


def test_the_least_constant_along_a_run_ranks_below_the_final_one(cases):
    rates = fp.lsi(fp.load_case(cases / "tanh_network_1d.toml"), along_run=True).rates
    assert rates["a_priori"] < rates["least_along_run"] < rates["lsi"]
    assert rates["linearised"] < rates["observed"] < 0.41


def test_an_attraction_gets_no_claims(cases):
    result = fp.solve(fp.load_case(cases / "desai_zwanzig_1d.toml"))
    assert not result.theorems["apply"] and "sandwich" in result.notes[-1]
    assert result.at[-1]["suboptimality"] is result.at[-1]["dual_objective"] is None


@pytest.mark.parametrize(
    ("kernel", "convex"),
    [
        *(
            (kernel, True)
            for kernel in ("exp(-x**2)", "-abs(x)", "-x**2", "cos(x)", "max(1 - abs(x), 0)", "1")
        ),
        *(
            (kernel, False)
            for kernel in (
                "x**2",
                "exp(-x**4)",
                "exp(-x**2) - 0.02 * exp(-x**2 / 1e4)",
                "abs(x) < 1",
            )
        ),
    ],
)
def test_kernels_are_told_by_their_fourier_transform(make_case, kernel, convex):
    assert (
        why_not_convex(make_case(interaction=kernel), np.array([[-3.0, 3.0]])) is None
    ) == convex
