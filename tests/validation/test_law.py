from dataclasses import replace

import numpy as np
import pytest

import fp_solver as fp


@pytest.mark.parametrize("step", [0.5, 0.05])
def test_the_stationary_variance_has_its_closed_form(make_case, step):
    case = make_case(potential="1.5 * x**2 / 2", temperature=0.3, end_time=10, tolerance=1e-10)
    variance = fp.finite_step(case, step).at[-1]["covariance"][0][0]
    assert variance == pytest.approx(0.3 / (1.5 * (1 - step * 1.5 / 2)), abs=1e-9)


def test_a_gaussian_follows_its_recursion_in_two_dimensions(make_case):
    case = make_case(
        "xy",
        potential="x**2 + 0.8 * x * y + y**2 / 2",
        interaction="(x**2 + y**2) / 2",
        initial=fp.Point([1, 0]),
        times=[1],
        tolerance=1e-7,
    )
    contraction, mean, covariance = (
        np.eye(2) - 0.1 * np.array([[2, 0.8], [0.8, 1]]),
        np.array([1, 0]),
        np.zeros((2, 2)),
    )
    for _ in range(10):
        spread = contraction - 0.1 * np.eye(2)
        mean, covariance = contraction @ mean, spread @ covariance @ spread + 0.1 * np.eye(2)
    points = np.random.default_rng(0).normal(mean, 0.4, (50, 2))
    exponents = np.einsum("mi,ij,mj->m", points - mean, np.linalg.inv(covariance), points - mean)
    exact = np.exp(-exponents / 2) / (2 * np.pi * np.sqrt(np.linalg.det(covariance)))
    assert fp.finite_step(case, 0.1).density(points) == pytest.approx(exact, abs=1e-7)


@pytest.mark.parametrize(
    "fields",
    [
        {"potential": "2 * x", "domain": fp.Box([[0, 1]])},
        {
            "potential": "sin(x)",
            "interaction": "-cos(x)",
            "domain": fp.Box([[-np.pi, np.pi]], True),
        },
    ],
)
def test_it_is_the_law_of_the_particles_in_a_box(make_case, fields):
    case = make_case(end_time=2, times=[2], **fields)
    entry = fp.simulate(
        replace(case, particles=fp.ParticleOptions(50_000, 0.25)), estimates=False
    ).at[-1]
    law, pde = fp.finite_step(case, 0.25).at[-1], fp.solve(case).at[-1]
    error = entry["standard_errors"]["covariance"][0][0]
    assert (
        abs(entry["covariance"][0][0] - law["covariance"][0][0])
        < 4 * error
        < abs(law["covariance"][0][0] - pde["covariance"][0][0])
    )


def test_the_default_times_shorten_no_step(make_case):
    case = make_case(potential="x**2 / 2", initial=fp.Point([1]))
    assert fp.finite_step(case, 0.25).at[-1]["mean"] == pytest.approx([0.75**4], abs=1e-6)
