"""Schedules, moving potentials, forces and absorbing walls, against closed forms."""

from itertools import pairwise

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats

import fp_solver as fp

X = np.linspace(-7, 7, 5601)


def l1(result, exact, time=None, x=X):
    return np.trapezoid(abs(result.density(x, time) - exact), x)


def moments_of(rate, centre, temperature, mean, variance, end, breaks=()):
    """Of dX = −rate(t) (X − centre(t)) dt + √(2 λ(t)) dB, by its two ODEs."""
    state, times = [mean, variance], [0, *breaks, end]
    for first, last in pairwise(times):

        def slopes(t, y, first=first, last=last):
            t = np.clip(t, first + 1e-13, last - 1e-13)
            return [-rate(t) * (y[0] - centre(t)), -2 * rate(t) * y[1] + 2 * temperature(t)]

        options = {"rtol": 1e-12, "atol": 1e-14, "max_step": (last - first) / 200}
        state = integrate.solve_ivp(slopes, (first, last), state, "DOP853", **options).y[:, -1]
    return stats.norm(state[0], np.sqrt(state[1]))


@pytest.mark.parametrize(
    "potential", ["(x - sin(t))**2 / 2", lambda x, t: (x[:, 0] - np.sin(t)) ** 2 / 2]
)
def test_a_moving_well_carries_its_gaussian(make_case, potential):
    case = make_case(temperature=0.25, potential=potential, end_time=3.0, tolerance=1e-8)
    result = fp.solve(case)
    assert result.at[-1]["mean"] == pytest.approx([0.590450], abs=5e-7)
    assert result.at[-1]["covariance"][0] == pytest.approx([0.25], abs=1e-8)
    mean = (np.sin(3) - np.cos(3) + np.exp(-3)) / 2
    assert l1(result, stats.norm(mean, 0.5).pdf(X)) < 1e-8
    # The divergence is from that moment's p_q.
    assert result.at[-1]["duality_gap"] == pytest.approx((mean - np.sin(3)) ** 2 / 2, rel=1e-6)
    assert not result.theorems["apply"]


@pytest.mark.parametrize(
    ("formula", "schedule", "breaks"),
    [
        ("1 / (1 + t)**2", lambda t: 1 / (1 + t) ** 2, ()),
        ("where(t < 1.3, 0.8, 0.05)", lambda t: 0.8 if t < 1.3 else 0.05, (1.3,)),
        (
            "0.25 + 9 * (t > 3.5) * (t < 3.501)",
            lambda t: 0.25 + 9 * (3.5 < t < 3.501),
            (3.5, 3.501),
        ),
        (None, lambda t: 0.25 + np.exp(-(((t - 3.1) / 0.02) ** 2)), (3, 3.2)),
    ],
)
def test_a_temperature_follows_its_schedule(make_case, formula, schedule, breaks):
    case = make_case(temperature=formula or schedule, potential="x**2 / 2", end_time=4.0)
    law = moments_of(lambda t: 1, lambda t: 0, schedule, 0, 0.25, 4, breaks)
    assert l1(fp.solve(case), law.pdf(X)) < 1e-6


def test_a_mean_field_follows_a_force_that_is_switched_on(make_case):
    fields = {"potential": "x**2 / 2", "interaction": "x**2", "force": ["2 * (t > 1)"]}
    result = fp.solve(make_case(**fields, end_time=2.0, tolerance=1e-7))
    variance = moments_of(lambda t: 3, lambda t: 0, lambda t: 0.5, 0, 0.25, 2).var()
    assert l1(result, stats.norm(2 - 2 / np.e, np.sqrt(variance)).pdf(X)) < 1e-7
    assert result.at[-1]["velocity_x"] == pytest.approx(2 / np.e, abs=1e-6)


def test_a_quench_against_a_wall_reaches_the_new_barometric_law(make_case):
    case = make_case(
        temperature="where(t < 1, 1, 0.25)", potential="x", domain=fp.Box([[0, 1]]), end_time=9.0
    )
    assert fp.solve(case).at[-1]["mean"] == pytest.approx([0.231343], abs=1e-6)


def test_a_rotating_force_keeps_a_current_in_a_gaussian(make_case):
    case = make_case(
        "xy",
        temperature=0.25,
        potential="(x**2 + y**2) / 2",
        force=["-2 * y", "2 * x"],
        initial=fp.Gaussian([1, 0], 0.5),
        times=[1.0, 16.0],
        end_time=None,
    )
    result = fp.solve(case)
    first, last = result.at
    assert first["mean"] == pytest.approx(np.array([np.cos(2), np.sin(2)]) / np.e, abs=1e-6)
    assert np.array(last["covariance"]) == pytest.approx(np.eye(2) / 4, abs=1e-6)
    assert last["entropy_production"] == pytest.approx(8, rel=1e-4)
    assert last["duality_gap"] is last["free_energy"] is None
    assert any("force" in note for note in result.notes)
    points = np.random.default_rng(0).normal(0, 0.5, (50, 2))
    current = result.density(points)[:, None] * points @ [[0, 2], [-2, 0]]
    assert result.current(points) == pytest.approx(current, abs=1e-4)


def test_a_tilted_ring_has_stratonovich_s_velocity(make_case):
    ring = fp.Box([[0, 2 * np.pi]], periodic=True)
    case = make_case(potential="cos(x)", force=[1], domain=ring, end_time=60.0, tolerance=1e-8)
    exact = np.sinh(2 * np.pi) / (2 * np.pi) / abs(complex(mpmath.besseli(2j, 2))) ** 2
    assert exact == pytest.approx(0.626523, abs=5e-7)
    assert fp.solve(case).at[-1]["velocity_x"] == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize("end", [20.0, 1e5])
def test_a_drifting_point_exits_as_the_gambler_does(make_case, end):
    walls = fp.Box([[-1, 1]], absorbing=["x_min", "x_max"])
    case = make_case(potential="-x", domain=walls, initial=fp.Point([0]), end_time=end, times=[0.3])
    result = fp.solve(case)
    right = special.expit(2)
    assert result.exit["probability"] == pytest.approx(
        {"x_min": 1 - right, "x_max": right}, abs=1e-7
    )
    assert result.exit["mean_time"] == pytest.approx(np.tanh(1), abs=1e-7)

    x, n = np.linspace(-1, 1, 2001), np.arange(1, 200, 2)[:, None] * np.pi / 2
    exact = np.exp(x - 0.15) * (np.cos(n * x) * np.exp(-0.15 * n**2)).sum(axis=0)
    first = result.at[0]
    assert l1(result, exact, 0.3, x) < 1e-6
    assert first["mass"] == pytest.approx(integrate.simpson(exact, x=x), abs=1e-6)
    assert first["mean"] == pytest.approx(
        [integrate.simpson(x * exact, x=x) / first["mass"]], abs=1e-6
    )
    assert first["mass"] + first["exit_x_min"] + first["exit_x_max"] == pytest.approx(1, abs=1e-7)
    slope = np.exp(0.85) * (n * np.sin(n) * np.exp(-0.15 * n**2)).sum()
    assert first["flux_x_max"] == pytest.approx(slope / 2, abs=1e-5)
    assert first["duality_gap"] is None


def test_the_first_passage_on_a_half_line_is_levy_s(make_case):
    walls = fp.Box([[0, np.inf], [-np.inf, np.inf]], absorbing=["x_min"])
    result = fp.solve(make_case("xy", domain=walls, initial=fp.Point([1, 0]), end_time=4.0))
    for entry in result.at[1:]:
        assert entry["mass"] == pytest.approx(special.erf((2 * entry["time"]) ** -0.5), abs=1e-6)
    assert result.exit["mean_time"] is None


def test_a_slow_escape_over_a_barrier_has_its_mean_time(make_case):
    walls, temperature = fp.Box([[-np.inf, 2]], absorbing=["x_max"]), 0.1
    x = np.linspace(-4, 2, 60001)
    inner = integrate.cumulative_simpson(np.exp(-(x**2) / 2 / temperature), x=x, initial=0)
    exact = (
        integrate.simpson((inner * np.exp(x**2 / 2 / temperature))[40000:], dx=1e-4) / temperature
    )
    fields = {"potential": "x**2 / 2", "domain": walls, "initial": fp.Point([0])}
    result = fp.solve(make_case(temperature=temperature, **fields, end_time=exact, tolerance=1e-4))
    assert result.exit["survival"] == pytest.approx(1 / np.e, abs=1e-4)


def test_the_interaction_sees_only_the_mass_that_is_left(make_case):
    """y is pulled to its mean at a rate that is the survival, which x alone decides."""
    walls = fp.Box([[0, np.pi], [-np.inf, np.inf]], absorbing=["x_min", "x_max"])
    start = fp.Density("sin(x) * exp(-2 * y**2)")
    result = fp.solve(
        make_case("xy", interaction="y**2", domain=walls, initial=start, end_time=2.0)
    )
    law = moments_of(lambda t: 2 * np.exp(-t / 2), lambda t: 0, lambda t: 0.5, 0, 0.25, 2)
    assert result.at[-1]["mass"] == pytest.approx(1 / np.e, abs=1e-6)
    assert result.at[-1]["covariance"][1][1] == pytest.approx(law.var(), abs=3e-6)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"temperature": "1 - 2 * t"}, "at t = 0.5"),
        ({"temperature": "x"}, "unknown symbol 'x'"),
        ({"interaction": "t * x**2"}, "may depend on the time"),
        ({"force": ["1", "2"]}, "one formula for each of x"),
        ({"domain": fp.Box([[0, 1]], absorbing=["xmax"])}, "Did you mean 'x_max'"),
        ({"domain": fp.Box([[0, np.inf]], absorbing=["x_max"])}, "no wall there"),
        (
            {"domain": fp.Box([[0, 1]], absorbing="x_min"), "initial": fp.Point([0])},
            "leaves at once",
        ),
    ],
)
def test_bad_driving_is_refused(make_case, fields, message):
    with pytest.raises(fp.InputError, match=message):
        fp.solve(make_case(**fields))


def test_the_plain_rows_of_the_table_of_other_dynamics(make_case):
    walls = make_case(temperature=0.25, potential="x", domain=fp.Box([[0, 1]]))
    assert fp.steady(walls).states[0].mean == pytest.approx([0.231343], abs=5e-7)
    assert fp.solve(walls).history["mass"] == pytest.approx(1, abs=1e-14)
    wells = make_case(
        temperature=0.02,
        potential="(x**2 - 1)**2",
        domain=fp.Box([[-2, 2]]),
        observables={"right": "x > 0"},
    )
    assert fp.steady(wells).states[0].observables["right"] == pytest.approx(0.5, abs=1e-10)
    point = fp.solve(make_case(initial=fp.Point([0.3]), end_time=0.02))
    assert l1(point, stats.norm(0.3, np.sqrt(0.02)).pdf(X)) < 1e-6 and point.density(X).min() >= 0
