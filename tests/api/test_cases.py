"""The bundled cases. reference.json is the Fourier solver's, on two grids."""

import json
from pathlib import Path

import numpy as np
import pytest

import fp_solver as fp
from benchmarks import exact
from benchmarks.problems import FAMILIES, fourier_law, problem

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())


def check_invariants(result):
    history, case = result.history, result.case
    assert abs(history["mass"] - 1).max() < 1e-12
    assert np.nanmax(np.diff(history["free_energy"])) < case.tolerance * case.temperature
    assert (history["iterations"][1:] >= 2).all()
    assert (history["residual"] < case.tolerance).all()
    bounds = result.state().space.bounds
    points = np.random.default_rng(0).uniform(*bounds.T, (2000, case.dimension))
    assert result.density(points).min() >= 0


@pytest.mark.parametrize("name", REFERENCE)
def test_a_case_agrees_with_its_reference_values(cases, name):
    result = fp.solve(fp.load_case(cases / f"{name}.toml"))
    check_invariants(result)
    slack = 2 * result.case.tolerance + REFERENCE[name]["two_grids_agree_to"]
    found = {entry["time"]: entry for entry in result.at}
    for time, wanted in REFERENCE[name]["at"].items():
        for key in {"free_energy", "duality_gap", "mean", "covariance"} & set(wanted):
            assert np.array(found[float(time)][key]) == pytest.approx(
                np.array(wanted[key]), abs=slack
            )
        density = result.density(wanted["points"], time=float(time))
        assert density == pytest.approx(wanted["density"], abs=3 * slack * max(wanted["density"]))


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("tanh_network_1d", (8.0, 221, 1e-13)),
        ("tanh_network_2d", (5.1, 97, 1e-9)),
        ("unbounded_neuron_2d", (5.2, 105, 1e-8)),
        ("desai_zwanzig_1d", (3.0, 91, 1e-12)),
        ("aggregation_2d", (4.1, 83, 1e-8)),
    ],
)
def test_a_case_agrees_with_the_fourier_solver(cases, name, grid):
    path = cases / f"{name}.toml"
    result = fp.solve(fp.load_case(path))
    assert exact.l1_error(result, fourier_law(path, *grid)) < result.error_estimate
    assert result.error_estimate <= result.case.tolerance


def closed_form(case):
    start, temperature = case.initial, case.temperature
    if case.network:
        x, y = case.network.inputs[:, 0], case.network.targets
        return exact.linear_network(
            temperature, case.weight_decay, x, y, start.mean, start.covariance
        )
    if case.domain:
        return exact.kuramoto(temperature, 1.0, 0.1 * np.exp(0.5j))
    hessian, attraction = (
        (np.eye(1), 1) if case.interaction else (np.array([[2, 0.8], [0.8, 1]]), 0)
    )
    return exact.quadratic(temperature, hessian, 0, attraction, start.mean, start.covariance)


@pytest.mark.parametrize("name", ["mean_field_ou_1d", "kuramoto_1d", "ou_2d", "linear_network_2d"])
def test_a_closed_form_is_met_to_ten_digits(cases, name):
    case = fp.load_case(cases / f"{name}.toml", {"solve.tolerance": 1e-10})
    assert exact.l1_error(fp.solve(case), closed_form(case)) < 1e-10


def test_a_closed_form_in_three_dimensions_is_met_to_seven_digits(make_case):
    case = make_case(
        "xyz",
        potential="(x**2 + y**2 + z**2) / 2 + 0.3 * x * y",
        interaction="(x**2 + y**2 + z**2) / 2",
        initial=fp.Gaussian([0.5, 0, -0.3], 0.55),
        tolerance=1e-7,
    )
    hessian = np.array([[1, 0.3, 0], [0.3, 1, 0], [0, 0, 1]])
    law = exact.quadratic(0.5, hessian, 0, 1, case.initial.mean, case.initial.covariance)
    assert exact.l1_error(fp.solve(case), law) < 1e-7


@pytest.mark.parametrize("seed", range(2 * len(FAMILIES)))
def test_a_random_problem_is_solved_within_its_estimate(seed):
    _, case, law = problem(seed)
    result = fp.solve(case)
    check_invariants(result)
    assert exact.l1_error(result, law) < max(result.error_estimate, 1e-12) <= case.tolerance
