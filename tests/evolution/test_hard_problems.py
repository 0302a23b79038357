"""Problems on which a plain adaptive solver is wrong without noticing."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

import fp_solver as fp
from benchmarks import exact


def gibbs_law(potential, temperature, reach):
    x, weights = exact.gauss_axis(reach, 20_000, 4)
    total = weights @ np.exp(-potential(x) / temperature)
    bounds = np.array([[-reach, reach]])
    return lambda _: (lambda p: np.exp(-potential(p[:, 0]) / temperature) / total, bounds)


def spike(x):
    return x**2 / 2 - np.exp(-(((x - 0.7) / 3e-3) ** 2))


@pytest.mark.parametrize(
    "potential", ["x**2 / 2 - exp(-((x - 0.7) / 3e-3)**2)", lambda points: spike(points[:, 0])]
)
def test_a_spike_between_the_nodes_is_found(make_case, potential):
    case = make_case(temperature=0.2, potential=potential, end_time=200, times=[200])
    assert exact.l1_error(fp.solve(case), gibbs_law(spike, 0.2, 3)) < 1e-6


def escape_rate(temperature):
    """The first eigenvalue for V = (x² − 1)², by inverse iteration with the Green's function."""
    x = np.linspace(0, 1.6, 200_001)
    p, mode = np.exp(-((x**2 - 1) ** 2) / temperature), np.ones_like(x)
    for _ in range(4):
        flux = cumulative_trapezoid((p * mode)[::-1], -x[::-1], initial=0)[::-1]
        image = cumulative_trapezoid(flux / p / temperature, x, initial=0)
        rate = (p @ mode**2) / (p @ (mode * image))
        mode = rate * image
    return rate


@pytest.mark.parametrize(
    ("temperature", "share", "tolerance"), [(0.04, 0.01, 1e-3), (0.04, 1e-4, 1e-6), (0.05, 1, 1e-4)]
)
def test_mass_crosses_a_high_barrier_at_its_rate(make_case, temperature, share, tolerance):
    case = make_case(
        temperature=temperature,
        potential="(x**2 - 1)**2",
        initial=fp.Gaussian([-1], 0.07),
        end_time=share / escape_rate(temperature),
        tolerance=tolerance,
        observables={"crossed": "x > 0"},
    )
    crossed = fp.solve(case).at[-1]["observables"]["crossed"]
    assert crossed == pytest.approx(-np.expm1(-share) / 2, abs=tolerance / 2)


def test_a_faint_unstable_mode_grows(make_case):
    case = make_case(
        temperature=0.25,
        interaction="-cos(x)",
        domain=fp.Box([[-np.pi, np.pi]], periodic=True),
        initial=fp.Density("1 + 2e-6 * cos(x)"),
        end_time=70,
        tolerance=1e-4,
    )
    assert exact.l1_error(fp.solve(case), exact.kuramoto(0.25, 1, 1e-6)) < 1e-4


def test_a_very_long_run_settles(make_case):
    result = fp.solve(make_case("xy", potential="x**2 + x * y + y**2", end_time=1e7))
    law = exact.quadratic(0.5, np.array([[2.0, 1], [1, 2]]), 0, 0, [0.0, 0], np.eye(2) / 4)
    assert exact.l1_error(result, law) < 1e-6
    assert len(result.history["time"]) < 40


def test_a_kernel_with_a_kink_reaches_its_stationary_state(make_case):
    case = make_case(
        temperature=0.3, interaction="abs(x)", times=[200], end_time=200, tolerance=1e-8
    )

    def law(_):
        return (lambda p: 1 / np.cosh(p[:, 0] / 0.6) ** 2 / 1.2), np.array([[-9.0, 9.0]])

    assert exact.l1_error(fp.solve(case), law) < 1e-8


def test_a_logarithmic_kernel_obeys_the_virial_law(make_case):
    """For W = −log|x| and V = x², the variance s has s' = 1 + 2λ − 4s."""
    history = fp.solve(make_case(potential="x**2", interaction="-log(abs(x))")).history
    wanted = 0.5 - 0.25 * np.exp(-4 * history["time"])
    assert history["covariance_x_x"] == pytest.approx(wanted, abs=5e-6)


def test_a_density_between_walls_settles(make_case):
    case = make_case(
        temperature=0.25,
        potential="x",
        domain=fp.Box([[0, 1]]),
        initial=fp.Density("1"),
        end_time=20,
    )
    assert fp.solve(case).at[-1]["mean"][0] == pytest.approx(0.25 - 1 / np.expm1(4), abs=1e-6)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tolerance": 1e-17}, "round-off"),
        ({"potential": "-x**4"}, "escaping"),
        ({"potential": "cos(9 * x) + x**2", "mesh": fp.MeshOptions(4, 8)}, "too coarse"),
    ],
)
def test_a_missed_tolerance_is_an_error_that_keeps_the_result(make_case, fields, cause):
    with pytest.raises(fp.ToleranceError, match=cause) as caught:
        fp.solve(make_case(**fields))
    assert caught.value.result.summary()["tolerance_reached"] is False
    assert caught.value.result.at[0]["mass"] == pytest.approx(1)


@pytest.mark.parametrize("mesh", [{"cells": 4}, {"degree": 2}, {"degree": 9}])
def test_half_a_mesh_is_completed_to_the_tolerance(make_case, mesh):
    result = fp.solve(make_case(potential="x**2 / 2", mesh=fp.MeshOptions(**mesh)))
    assert (
        exact.l1_error(result, exact.quadratic(0.5, np.eye(1), 0, 0, [0.0], np.eye(1) / 4)) < 1e-6
    )
    axis = result.state().space.axes[0]
    assert len(axis.widths) == mesh.get("cells", len(axis.widths))
    assert (axis.degrees == mesh.get("degree", axis.degrees)).all()
