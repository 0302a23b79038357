"""Critical values against closed forms, and against a scalar self-consistency equation."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import brentq, fsolve
from scipy.special import i0, i1

import fp_solver as fp
from fp_solver.cli.main import main

CASES = Path(__file__).parents[2] / "cases"
X = np.linspace(-4, 4, 4001)


def tilted(potential, temperature, mean):
    """Under W = x²/2: the mean and variance of the Gibbs law that `mean` induces, and L there."""
    weights = np.exp(-(potential + (X - mean) ** 2 / 2) / temperature)
    law = weights / weights.sum()
    return law @ X, law @ X**2 - (law @ X) ** 2, -temperature * np.log(weights.sum() * 0.002)


def attracting(potential, **parameters):
    return fp.Case(
        variables=["x"],
        temperature=0.3,
        potential=potential,
        interaction="x**2 / 2",
        parameters=parameters,
        tolerance=1e-9,
    )


def of_kind(result, kind):
    return [x for x in result.critical if x["kind"] == kind]


def test_desai_zwanzig_has_its_pitchfork_and_is_stored(tmp_path):
    case = CASES / "desai_zwanzig_1d.toml"
    assert (
        main(["branches", str(case), "--over", "temperature=0.2:0.6", "--out", str(tmp_path)]) == 0
    )
    (critical,) = json.loads((tmp_path / "summary.json").read_text())["critical"]
    exact = brentq(lambda t: tilted(X**4 / 4 - X**2 / 2, t, 0)[1] - t, 0.2, 0.6, xtol=1e-14)
    assert critical["kind"] == "branch_point"
    assert critical["value"] == pytest.approx(exact, abs=1e-10)
    assert critical["value"] == pytest.approx(0.45694658104, abs=1e-10)
    result = fp.load(tmp_path)
    assert result.critical == [critical] and list(tmp_path.glob("*.png"))
    for point in (x for x in result.points if x["kind"] is None):
        (mean,) = point["mean"]
        induced, variance, energy = tilted(X**4 / 4 - X**2 / 2, point["value"], mean)
        assert mean == pytest.approx(induced, abs=1e-8)
        assert point["free_energy"] == pytest.approx(energy, abs=1e-8)
        assert point["stable"] == (variance < point["value"])


@pytest.mark.parametrize("ends", [(0.2, 1.1), (0.5, 0.8), (0.3, 0.5)])
def test_kuramoto_synchronises_at_twice_the_temperature_even_at_the_end_of_a_range(ends):
    result = fp.branches(fp.load_case(CASES / "kuramoto_1d.toml"), {"parameters.K": ends})
    (critical,) = result.critical
    assert critical["value"] == pytest.approx(0.5, abs=1e-10)
    ordered = [x for x in result.points if x["order"]["phi"] > 0.01]
    assert ordered
    for point in ordered:
        pull = point["value"] * point["order"]["phi"] / 0.25
        assert point["order"]["phi"] == pytest.approx(i1(pull) / i0(pull), abs=1e-8)


def test_a_tilt_gives_two_folds_and_a_crossing_between_them():
    result = fp.branches(
        attracting("x**4 / 4 - x**2 / 2 - h * x", h=0), {"parameters.h": (-0.3, 0.25)}
    )

    def fold(unknowns):
        mean, variance, _ = tilted(X**4 / 4 - X**2 / 2 - unknowns[0] * X, 0.3, unknowns[1])
        return mean - unknowns[1], variance - 0.3

    tilt = fsolve(fold, [0.1, -0.4], xtol=1e-13)[0]
    assert [x["value"] for x in of_kind(result, "fold")] == pytest.approx([-tilt, tilt], abs=1e-8)
    assert [x["value"] for x in of_kind(result, "first_order")] == pytest.approx([0], abs=1e-8)
    assert len(result.branches) == 1


def test_a_first_order_transition_is_where_the_free_energies_meet():
    result = fp.branches(
        attracting("2 * x**2 * (x**2 - 1)**2 - 0.06 * x**2"), {"temperature": (0.05, 0.2)}
    )
    potential = 2 * X**2 * (X**2 - 1) ** 2 - 0.06 * X**2

    def balance(unknowns):
        mean, _, energy = tilted(potential, *unknowns)
        return mean - unknowns[1], energy - tilted(potential, unknowns[0], 0)[2]

    found = of_kind(result, "first_order")
    assert found
    for crossing in found:
        exact, mean = fsolve(balance, [crossing["value"], 0.8], xtol=1e-13)
        assert mean > 0.3 and crossing["value"] == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize(
    ("over", "cause"),
    [
        ("temprature=0.2:0.6", "Did you mean 'temperature'"),
        ("kappa=0.5:1", "parameters.kappa"),
        ("temperature=0.2,0.6", "two ends"),
        ("temperature=0.3:0.3", "must differ"),
        ("temperature=-1:1", "temperature"),
    ],
)
def test_a_bad_range_exits_2_with_its_cause(capsys, tmp_path, over, cause):
    case = CASES / "desai_zwanzig_1d.toml"
    assert main(["branches", str(case), "--over", over, "--out", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err


def on_a_circle(interaction, temperature, potential=None, **parameters):
    return fp.Case(
        variables=["x"],
        temperature=temperature,
        potential=potential,
        interaction=interaction,
        parameters=parameters,
        domain=fp.Box([(0, 2 * np.pi)], periodic=True),
    )


@pytest.mark.parametrize(("ends", "excess"), [((-2, 3), 1e-3), ((-1, 9), 4e-3), ((0, 1), 1e-5)])
def test_a_window_of_order_narrower_than_a_step_is_found(ends, excess):
    case = on_a_circle(f"-(1 + {excess} - (s - 0.37)**2) * cos(x)", 0.5, s=0)
    found = fp.branches(case, {"parameters.s": ends}).critical
    reach = np.sqrt(excess)
    assert [x["value"] for x in found] == pytest.approx([0.37 - reach, 0.37 + reach], abs=1e-8)


def test_a_field_that_passes_through_zero_turns_a_clump_round():
    case = on_a_circle("-cos(x)", 0.3, "-(h - 0.1) * cos(x)", h=0)
    result = fp.branches(case, {"parameters.h": (-0.4, 0.5)})
    (jump,) = of_kind(result, "first_order")
    order = brentq(lambda r: i1(r / 0.3) / i0(r / 0.3) - r, 0.1, 1)
    assert (jump["value"], jump["order"]["x"]) == pytest.approx((0.1, order), abs=1e-8)
    assert any("gains a continuous symmetry" in note for note in result.notes)


@pytest.mark.parametrize("fields", [{"potential": "k * x**2 / 2"}, {"interaction": "k * x**2 / 2"}])
def test_a_branch_ends_where_its_states_spread_without_limit(fields):
    last, held = (0, 0) if "potential" in fields else (-1, 1)
    case = fp.Case(
        variables=["x"], temperature=0.5, parameters={"k": 1}, **{"potential": "x**2 / 2"} | fields
    )
    with pytest.raises(fp.ToleranceError, match="cease to exist") as raised:
        fp.branches(case, {"parameters.k": (-1.5, 1)})
    frame = raised.value.result.to_dataframe()
    assert last < frame["parameters.k"].min() < last + 0.02
    np.testing.assert_allclose(
        frame["covariance_x_x"] * (frame["parameters.k"] + held), 0.5, rtol=1e-7
    )


def test_weight_decay_may_start_at_zero():
    result = fp.branches(attracting("x**4 / 4 - x**2 / 2"), {"weight_decay": (0, 1)})
    exact = brentq(lambda w: tilted(X**4 / 4 + (w - 0.5) * X**2, 0.3, 0)[1] - 0.3, 0, 1, xtol=1e-14)
    assert [x["value"] for x in result.critical] == pytest.approx([exact], abs=1e-8)
    frame, densities = result.to_dataframe(), result.to_xarray()
    assert frame[frame["stable"]]["unstable_modes"].eq(0).all()
    means = (densities * densities["x"]).integrate("x")
    assert means.values == pytest.approx(frame["mean_x"].values, abs=1e-5)
    assert "branch_point" in result._repr_html_()


def test_a_product_of_two_wells_has_every_product_of_their_states():
    case = fp.Case(
        variables=["x", "y"],
        temperature=0.4,
        potential="(x**4 + y**4) / 4 - (x**2 + y**2) / 2",
        interaction="(x**2 + y**2) / 2",
    )
    result = fp.branches(case, {"temperature": (0.35, 0.55)})
    (critical,) = result.critical
    assert (critical["multiplicity"], len(critical["branches"])) == (2, 9)
    assert critical["value"] == pytest.approx(0.45694658104, abs=1e-8)
    coldest = [x for x in result.points if x["value"] == pytest.approx(0.35)]
    mean = brentq(lambda m: tilted(X**4 / 4 - X**2 / 2, 0.35, m)[0] - m, 0.1, 1)
    signs = {tuple(np.round(np.divide(x["mean"], mean), 4)): x["unstable_modes"] for x in coldest}
    assert signs == {(a, b): (a, b).count(0) for a in (-1, 0, 1) for b in (-1, 0, 1)}
