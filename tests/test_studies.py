"""The gallery's studies, against closed forms, identities and plain quadrature.

Each study has one test, so that it runs once however the tests are shared among processes.
"""

import re
import runpy
from math import gamma
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.optimize import brentq, fsolve, minimize_scalar
from scipy.special import i0, i1, xlogy

import fp_solver as fp

ROOT = Path(__file__).parents[1]


def study(name, out):
    found = runpy.run_path(str(ROOT / "studies" / f"{name}.py"))["main"](out)
    assert [path.name for path in out.iterdir()] == [f"{name.replace('_', '-')}.png"]
    return found


def primal_dual_and_gap(run, time, data):
    """L, D and λ KL(q‖p_q) of the headline case, by the trapezoidal rule."""
    x, y = np.loadtxt(data, delimiter=",", skiprows=1).T
    axis, width = np.linspace(-8, 8, 321, retstep=True)
    temperature, decay, area = run.case.temperature, run.case.weight_decay, width**2
    q = run.state(time).on_grid(axis, axis)
    outer, inner = np.tanh(axis), np.tanh(np.outer(axis, x))
    residuals = area * outer @ q @ inner - y
    penalty = decay * np.add.outer(axis**2, axis**2)
    log_weight = -(np.outer(outer, inner @ residuals) / len(x) + penalty) / temperature
    log_normaliser = np.log(area * np.exp(log_weight).sum())
    primal = np.mean(residuals**2) / 2 + area * (penalty * q + temperature * xlogy(q, q)).sum()
    dual = -np.mean(residuals**2 / 2 + residuals * y) - temperature * log_normaliser
    gap = temperature * area * (xlogy(q, q) - q * (log_weight - log_normaliser)).sum()
    return primal, dual, gap


def test_the_convex_theory(cases, tmp_path):
    found = study("convex_theory", tmp_path)
    run, rates = found["run"], found["constants"].rates
    history = run.history
    time, excess, gap = history["time"], history["suboptimality"], history["duality_gap"]

    assert history["free_energy"] - history["dual_objective"] == pytest.approx(gap, abs=1e-9)
    (step,) = np.flatnonzero(time == 5)
    reported = [history[key][step] for key in ("free_energy", "dual_objective", "duality_gap")]
    expected = primal_dual_and_gap(run, 5.0, cases / "teacher_1d.csv")
    assert reported == pytest.approx(expected, abs=1e-7)

    slack = history["suboptimality_error"]
    assert (history["sandwich_lower"] <= excess + slack).all() and (excess <= gap + slack).all()

    for start, (_, _, envelope) in found["envelopes"].items():
        assert (excess[time >= start] <= envelope).all()
    assert rates["observed"] == pytest.approx(rates["linearised"], rel=1e-3)
    assert rates["a_priori"] < rates["best_lower_bound"] < rates["lsi"] < 1.001 * rates["observed"]

    # The law's bias is O(η), and L is quadratic at its minimum. The floor forgets the start.
    assert found["slope"] == pytest.approx(2, abs=0.1)
    ends = [curve[-1] for _, curve in found["descents"].values()]
    assert ends == pytest.approx(found["floors"][:2], rel=0.03)


def test_the_lsi_constants(tmp_path):
    found = study("lsi_constants", tmp_path)
    for table in (*found["network"].values(), *found["two wells"].values()):
        alpha = table["lsi"]
        assert (alpha <= np.minimum(table["poincare"], table["hardy_upper_bound"])).all()
        for key in ("hardy", "bakry_emery", "holley_stroock_measured", "holley_stroock_a_priori"):
            assert not (table[key] > alpha).any()

    # With |h| ≤ 1, the squared loss has |∂ℓ| ≤ 1 + max|y|.
    cooled, largest = found["network"]["cooled"], 0.4130738042237096
    cold = 1 / cooled["temperature"]
    a_priori = 0.1 * cold * np.exp(-2 * (1 + largest) * cold)
    assert cooled["holley_stroock_a_priori"] == pytest.approx(a_priori, rel=1e-6, abs=0)

    # g = exp(−x²/2) + λ'x² has the oscillation 1, and its least curvature is 2λ' − 1, at 0.
    cooled, decayed = found["two wells"].values()
    measured = 0.1 * cold * np.exp(-cold)
    assert cooled["holley_stroock_measured"] == pytest.approx(measured, rel=1e-6, abs=0)
    curvature = 2 * decayed["weight_decay"] - 1
    convex = np.where(curvature > 0, curvature / 0.1, np.nan)
    assert decayed["bakry_emery"] == pytest.approx(convex, rel=1e-4, nan_ok=True)
    assert not (decayed["bakry_emery"] > convex).any()  # a measured bound may only err low

    well = minimize_scalar(lambda x: np.exp(-(x**2) / 2) + 0.05 * x**2, bounds=(0, 5))
    barrier = 1 - well.fun
    kramers = np.sqrt(0.1 * well.x**2 * 0.9) / np.pi * cold * np.exp(-barrier * cold)
    assert cooled["poincare"][-1] == pytest.approx(kramers[-1], rel=0.05)
    assert found["barriers"]["true"] == pytest.approx(barrier)
    assert found["barriers"]["fitted"] == pytest.approx(barrier, rel=0.01)
    assert found["barriers"]["claimed"] == pytest.approx(1)


def cluster(amplitude, radius=2.0):
    """The temperature of a Hegselmann–Krause cluster, and its L less the uniform state's.

    It solves q = p_q for log q = Σ c_k cos kx + const, where c_1 is the amplitude.
    """
    k = np.arange(1, 61)
    waves = np.cos(np.outer(k, np.linspace(0, 2 * np.pi, 256, endpoint=False)))
    attraction = 2 * (k * radius - np.sin(k * radius)) / (np.pi * k**3)

    def state(higher):
        q = np.exp(np.append(amplitude, higher) @ waves)
        q /= q.mean()
        moments = waves @ q / len(q)
        return q, moments, attraction[0] * moments[0] / amplitude

    def defect(higher):
        _, moments, temperature = state(higher)
        return temperature * higher - (attraction * moments)[1:]

    q, moments, temperature = state(fsolve(defect, np.zeros(len(k) - 1), xtol=1e-11))
    return temperature, temperature * np.mean(q * np.log(q)) - attraction @ moments**2 / 2


def test_the_phase_transitions(tmp_path):
    found = study("phase_transitions", tmp_path)
    wells, oscillators, opinions = (
        {site["kind"]: site["value"] for site in result.critical} for result in found.values()
    )
    critical = 4 * (gamma(3 / 4) / gamma(1 / 4)) ** 2
    assert wells == pytest.approx({"branch_point": critical}, abs=1e-9)
    assert oscillators == pytest.approx({"branch_point": 2 * 0.25}, abs=1e-9)
    for point in found["kuramoto_1d"].points:
        order = point["order"]["phi"]
        field = point["value"] * order / 0.25
        assert order == pytest.approx(i1(field) / i0(field), abs=1e-8)

    expected = {
        "branch_point": (2 - np.sin(2)) / np.pi,
        "first_order": cluster(brentq(lambda c: cluster(c)[1], 0.5, 1.5))[0],
        "fold": -minimize_scalar(lambda c: -cluster(c)[0], bounds=(0.3, 1.2)).fun,
    }
    assert opinions == pytest.approx(expected, abs=1e-8)


def test_a_diagram_draws_the_chosen_column(cases):
    result = fp.branches(fp.load_case(cases / "mean_field_ou_1d.toml"), {"temperature": (0.2, 0.4)})
    ax = Figure().subplots()
    assert fp.plot_branches(result, "covariance_x_x", ax=ax) is ax
    temperature, variance = ax.lines[0].get_data()
    assert variance / temperature == pytest.approx(variance[0] / temperature[0])
    assert variance[0] > 0 and ax.get_ylabel() == "covariance_x_x"
    with pytest.raises(fp.InputError, match="free_energy"):
        fp.plot_branches(result, "free_energi", ax=ax)
    with pytest.raises(fp.InputError, match="plot_branches"):
        fp.plot_branches(result.case, ax=ax)


def test_the_gallery_shows_every_study():
    page = (ROOT / "docs/gallery.md").read_text()
    names = {path.stem for path in (ROOT / "studies").glob("*.py")}
    assert set(re.findall(r"python studies/(\w+)\.py", page)) == names
    for picture in (f"{name.replace('_', '-')}.png" for name in names):
        assert f"]({picture})" in page
        assert (ROOT / "docs" / picture).stat().st_size < 200_000
