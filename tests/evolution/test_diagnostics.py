import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import ndtr

import fp_solver as fp


@pytest.mark.parametrize("start", [1.0, 12.0])
def test_a_gaussian_has_its_closed_forms_at_every_step(make_case, start):
    """From the second start, p_q lies far off the mesh that holds q."""
    lam = 0.25
    initial = fp.Gaussian([start], 0.2)
    case = make_case(
        temperature=lam,
        potential="x**2 / 2",
        interaction="x**2 / 2",
        initial=initial,
        tolerance=1e-9,
    )
    history = fp.solve(case).history
    t = history["time"]
    m, s, v = start * np.exp(-t), lam / 2 + (0.04 - lam / 2) * np.exp(-4 * t), lam / 2
    kl = ((s + m**2 / 4) / v - 1 - np.log(s / v)) / 2
    fisher = m**2 / (4 * v**2) + s * (1 / s - 1 / v) ** 2
    entropy = -lam * np.log(2 * np.pi * np.e * s) / 2
    wanted = {
        "mean_x": m,
        "covariance_x_x": s,
        "potential": (m**2 + s) / 2,
        "interaction": s / 2,
        "entropy": entropy,
        "free_energy": m**2 / 2 + s + entropy,
        "kl": kl,
        "duality_gap": lam * kl,
        "fisher": fisher,
        "lsi_ratio": fisher / (2 * kl),
    }
    for name, values in wanted.items():
        assert history[name] == pytest.approx(values, rel=1e-7, abs=1e-8), name


@pytest.mark.parametrize(
    ("name", "time"),
    [("tanh_network_1d", 2.0), ("desai_zwanzig_1d", 1.0), ("ou_2d", 0.5), ("tanh_network_2d", 4.0)],
)
def test_the_free_energy_falls_at_the_rate_of_the_fisher_information(cases, name, time):
    nodes, weights = np.polynomial.legendre.leggauss(8)
    times = [time, *(time * (1.25 + nodes / 4)), 1.5 * time]
    overrides = {"solve": {"times": times, "tolerance": 1e-9}}
    case = fp.load_case(cases / f"{name}.toml", overrides)
    first, *inner, last = fp.solve(case).at
    dissipated = case.temperature**2 * time / 4 * (weights @ [entry["fisher"] for entry in inner])
    assert first["free_energy"] - last["free_energy"] == pytest.approx(dissipated, rel=1e-6)


@pytest.mark.parametrize("potential", [None, "x", "cos(x)", "0.2 * log(1 + x**2)"])
def test_without_a_gibbs_distribution_the_gap_is_null(make_case, potential):
    result = fp.solve(make_case(potential=potential))
    assert [entry["duality_gap"] for entry in result.at] == [None] * 4
    assert result.at[-1]["fisher"] > 0
    assert "does not exist" in result.notes[0]


@pytest.mark.parametrize("variables", ["x", "xy"])
def test_the_normaliser_counts_a_well_that_the_density_never_reaches(make_case, variables):
    case = make_case(
        variables,
        temperature=0.002,
        potential="(x**2 - 1)**2" + " + 4 * y**2" * (variables == "xy"),
        initial=fp.Gaussian([-1, 0][: len(variables)], 0.02),
        end_time=5.0,
    )
    assert fp.solve(case).at[-1]["kl"] == pytest.approx(np.log(2), abs=1e-5)


def test_the_normaliser_counts_many_narrow_wells(make_case):
    case = make_case(temperature=0.03, potential="x**2 / 2 + 0.3 * cos(9 * x)")
    entry = fp.solve(case).at[-1]
    total = quad(lambda x: np.exp(-(x * x / 2 + 0.3 * np.cos(9 * x)) / 0.03), -3, 3, limit=400)[0]
    assert entry["duality_gap"] == pytest.approx(
        entry["free_energy"] + 0.03 * np.log(total), abs=1e-7
    )


def test_a_density_with_a_zero_has_its_entropies(make_case):
    """1 + a cos 2πx, with a falling from 1 by diffusion."""
    start, times = fp.Density("1 + cos(2 * pi * x)"), np.array([0, 1e-4, 1e-3, 0.01, 0.1])
    case = make_case(domain=fp.Box([[0, 1]], True), initial=start, times=times, end_time=None)
    root = np.sqrt(-np.expm1(-4 * np.pi**2 * times))
    at = fp.solve(case).at
    assert [e["kl"] for e in at] == pytest.approx(1 - root + np.log((1 + root) / 2), abs=1e-6)
    assert [e["fisher"] for e in at] == pytest.approx(4 * np.pi**2 * (1 - root), rel=2e-5)


def test_a_start_with_a_zero_line_has_its_entropies(make_case):
    case = make_case(
        "xy", potential="x**2 / 2 + y**2 / 2", initial=fp.Density("x**2 * exp(-x**2 - y**2)")
    )
    first = fp.solve(case).at[0]
    assert first["kl"] == pytest.approx(2 - np.euler_gamma - np.log(2), abs=1e-5)
    assert first["fisher"] == pytest.approx(8, rel=1e-3)


def test_observables_may_jump_or_oscillate(make_case):
    observables = {"right": "x > 0.3", "wave": "cos(60 * x)", "disk": "x**2 + y**2 < 0.25"}
    observables["square"] = lambda points: points[:, 1] ** 2
    case = make_case(
        "xy",
        potential="x**2 + y**2",
        observables=observables,
        times=[0.01],
        end_time=None,
        tolerance=1e-5,
    )
    wanted = {"right": ndtr(-0.6), "wave": 0, "disk": 1 - np.exp(-0.5), "square": 0.25}
    assert fp.solve(case).at[-1]["observables"] == pytest.approx(wanted, abs=1e-5)


def test_a_point_start_has_moments_but_no_entropy(make_case):
    result = fp.solve(
        make_case(potential="x**2", initial=fp.Point([0.3]), observables={"c": "cos(x)"})
    )
    first = result.at[0]
    assert first["mean"] == pytest.approx([0.3])
    assert first["observables"]["c"] == pytest.approx(np.cos(0.3))
    assert first["free_energy"] is first["duality_gap"] is first["fisher"] is None
    with pytest.raises(fp.InputError, match="later time"):
        result.density([[0.3]], time=0)


def test_a_uniform_start_has_its_entropy(make_case):
    first = fp.solve(make_case(potential="x**2", initial=fp.Density("0 < x < 2"))).at[0]
    assert first["free_energy"] == pytest.approx(4 / 3 - 0.5 * np.log(2), abs=1e-6)
    assert first["kl"] == pytest.approx(8 / 3 - np.log(2) + np.log(np.pi / 2) / 2, abs=1e-6)
