from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq, minimize
from scipy.special import gamma, i0, i1

import fp_solver as fp
from benchmarks import birth_death

WELL = "x**4 / 4 - x**2 / 2"
CIRCLE = fp.Box([[-np.pi, np.pi]], periodic=True)


def problem(variables="x", temperature=0.3, **fields):
    return fp.Case(variables=list(variables), temperature=temperature, **fields)


def test_the_network_has_the_known_optimum_and_rate(cases):
    result = fp.steady(fp.load_case(cases / "tanh_network_1d.toml"))
    (state,) = result.states
    assert result.convex and state.stable
    assert state.free_energy == pytest.approx(-0.076678716647911, abs=1e-13)
    assert state.dual_objective == pytest.approx(state.free_energy, abs=1e-13)
    assert state["mean"] == pytest.approx([0.453739013922], abs=1e-11)
    assert state.decay_rate == pytest.approx(0.39707167672, rel=1e-9)


def test_desai_zwanzig_has_two_stable_states_beside_an_unstable_one(cases):
    states = fp.steady(fp.load_case(cases / "desai_zwanzig_1d.toml")).states
    assert [state.mean[0] for state in states] == pytest.approx(
        [0.70549527321, -0.70549527321, 0], abs=1e-10
    )
    assert [state.stable for state in states] == [True, True, False]
    assert states[2].decay_rate is None and states[2].unstable_modes == 1


def test_the_rates_are_those_of_a_run(cases):
    case = fp.load_case(cases / "desai_zwanzig_1d.toml")
    stable, _, unstable = fp.steady(case).states
    start = fp.Density("exp(-x**4 / 1.2 + 1e-5 * x)")
    run = fp.solve(
        replace(case, initial=start, end_time=None, times=[10, 15, 85, 90], tolerance=1e-11)
    )
    early, later, late, last = (entry["mean"][0] for entry in run.at)
    assert np.log(later / early) / 5 == pytest.approx(unstable.growth_rate, rel=1e-5)
    decay = np.log((late - stable.mean[0]) / (last - stable.mean[0])) / 5
    assert 2 * decay == pytest.approx(stable.decay_rate, rel=1e-2)


@pytest.mark.parametrize(("shift", "count"), [(-1e-6, 3), (0, 1), (1e-6, 1)])
def test_the_states_split_at_the_critical_temperature(shift, count):
    critical = 4 * (gamma(0.75) / gamma(0.25)) ** 2
    case = problem(
        temperature=critical + shift, potential=WELL, interaction="x**2 / 2", tolerance=1e-7
    )
    result = fp.steady(case, rates=False)
    assert len(result.states) == count
    assert any("bifurcation" in note for note in result.notes) == (shift == 0)


def test_kuramoto_counts_its_family_once():
    observables = {"c": "cos(x)", "s": "sin(x)"}
    case = problem(temperature=0.25, interaction="-cos(x)", domain=CIRCLE, observables=observables)
    synchronised, uniform = fp.steady(case).states
    order = brentq(lambda r: i1(4 * r) / i0(4 * r) - r, 0.1, 1, xtol=1e-14)
    assert np.hypot(*synchronised.observables.values()) == pytest.approx(order, abs=1e-10)
    assert order == pytest.approx(0.83146202475, abs=1e-11)
    assert (synchronised.symmetry_modes, synchronised.stable) == (1, True)
    assert synchronised.decay_rate > 1
    assert (uniform.unstable_modes, uniform.growth_rate) == (2, pytest.approx(0.5 - 0.25))


def test_a_product_has_every_pair_of_states():
    potential = f"{WELL} + {WELL.replace('x', 'y')}"
    states = fp.steady(
        problem("xy", potential=potential, interaction="(x**2 + y**2) / 2"), rates=False
    ).states
    assert [state.unstable_modes for state in states] == [0] * 4 + [1] * 4 + [2]


def test_families_that_no_motion_joins_stay_apart():
    torus = fp.Box([[-np.pi, np.pi]] * 2, periodic=True)
    case = problem("xy", 0.2, interaction="-cos(x) - cos(y)", domain=torus)
    assert [state.symmetry_modes for state in fp.steady(case, rates=False).states] == [2, 1, 1, 0]


def test_a_rotation_makes_one_family():
    case = problem(
        "xy", 0.15, potential="(x**2 + y**2 - 1)**2 / 4", interaction="(x**2 + y**2) / 2"
    )
    assert [(s.symmetry_modes, s.unstable_modes) for s in fp.steady(case).states] == [
        (1, 0),
        (0, 2),
    ]


@settings(max_examples=8)
@given(st.floats(0.3, 1.5), st.floats(-0.15, 0.15), st.floats(0.03, 0.4))
def test_the_search_finds_every_root_of_the_self_consistency(coupling, tilt, temperature):
    x = np.linspace(-4, 4, 2001)

    def mismatch(mean):
        heights = (x**4 / 4 - x**2 / 2 + tilt * x + coupling * (x - mean) ** 2 / 2) / temperature
        return np.average(x, weights=np.exp(heights.min() - heights)) - mean

    grid = np.linspace(-1.5, 1.501, 600)
    signs = np.sign([mismatch(mean) for mean in grid])
    roots = [brentq(mismatch, grid[k], grid[k + 1]) for k in np.flatnonzero(np.diff(signs))]
    case = problem(
        temperature=temperature,
        potential=f"{WELL} + {tilt} * x",
        interaction=f"{coupling} * x**2 / 2",
        tolerance=1e-8,
    )
    assert sorted(s.mean[0] for s in fp.steady(case, rates=False).states) == pytest.approx(
        roots, abs=1e-7
    )


@pytest.mark.parametrize("temperature", [1, 1e-1, 1e-2, 1e-3, 1e-4])
def test_the_headline_state_is_found_from_cold(cases, temperature):
    case = fp.load_case(cases / "tanh_network_2d.toml", {"temperature": temperature})
    result = fp.steady(case)
    # On an even grid, q must be its own p_q, and L must be that of q.
    x = np.linspace(*result.state().space.bounds[0], 301)
    y = np.linspace(*result.state().space.bounds[1], 301)
    density, area = result.state().on_grid(x, y), (x[1] - x[0]) * (y[1] - y[0])
    inputs, targets = case.network.inputs[:, 0], case.network.targets
    residuals = np.tanh(x) @ density @ np.tanh(np.outer(y, inputs)) * area - targets
    g = np.outer(np.tanh(x), np.tanh(np.outer(y, inputs)) @ residuals) / len(targets)
    g += case.weight_decay * np.add.outer(x**2, y**2)
    gibbs = np.exp((g.min() - g) / temperature)
    assert abs(gibbs / gibbs.sum() - density * area).sum() < 1e-6 * max(1, 3e-3 / temperature)
    dual = (
        -np.mean(residuals * (residuals / 2 + targets))
        + g.min()
        - temperature * np.log(gibbs.sum() * area)
    )
    assert result.states[0].free_energy == pytest.approx(dual, abs=1e-6 * temperature)
    assert result.states[0].decay_rate > 0


@pytest.mark.parametrize("loss", ["logistic", fp.HuberLoss(0.05)])
def test_other_losses_reach_the_duals_maximum(loss):
    inputs, targets, x = (
        np.array([-1.5, 0.4, 2.0]),
        np.array([-1.0, -1.0, 1.0]),
        np.linspace(-9, 9, 3001),
    )
    network = fp.Network("tanh(w * x)", inputs, targets, loss)

    def minus_dual(r):
        heights = (np.tanh(np.outer(x, inputs)) @ r / 3 + 0.05 * x**2) / 0.05
        return np.mean(network.loss.conjugate(r, targets)) + 0.05 * np.log(
            np.trapezoid(np.exp(-heights), x)
        )

    limits = (
        [sorted((-y * 1e-6, -y * 0.999)) for y in targets]
        if loss == "logistic"
        else [(-0.05, 0.05)] * 3
    )
    best = minimize(minus_dual, -0.04 * targets, bounds=limits, method="SLSQP", tol=1e-15)
    (state,) = fp.steady(problem("w", 0.05, weight_decay=0.05, network=network)).states
    assert state.free_energy == pytest.approx(-best.fun, abs=1e-10)


def test_a_gaussian_with_a_free_mean_is_one_family():
    (state,) = fp.steady(problem(interaction="x**2 / 2")).states
    assert (state.covariance[0][0], state.decay_rate) == pytest.approx((0.3, 4), rel=1e-9)


def test_walls_hold_a_slope_and_two_wells():
    (state,) = fp.steady(problem(temperature=0.25, potential="x", domain=fp.Box([[0, 1]]))).states
    assert state.mean[0] == pytest.approx(0.25 - 1 / np.expm1(4), abs=1e-11)
    walls = fp.Box([[-2, 2]])
    case = problem(
        temperature=0.02, potential="(x**2 - 1)**2", domain=walls, observables={"right": "x > 0"}
    )
    (state,) = fp.steady(case).states
    assert state.observables["right"] == pytest.approx(0.5, abs=1e-10)
    gap = birth_death.eigenvalues(lambda x: (x**2 - 1) ** 2 / 0.02, (-1.7, 1.7))[0]
    assert state.decay_rate == pytest.approx(0.04 * gap, rel=1e-8, abs=0)


def test_moments_that_do_not_exist_are_null():
    (state,) = fp.steady(problem(temperature=1, potential="log(1 + x**2)")).states
    assert (state.mean, state.covariance, state.decay_rate) == (None, None, 0)
    assert state.free_energy == pytest.approx(-np.log(np.pi), abs=1e-10)


@pytest.mark.parametrize(
    "fields",
    [
        {"potential": "x"},
        {},
        {"potential": "log(1 + x**2) / 10"},
        {"interaction": "exp(-x**2)"},
        {"potential": "x", "interaction": "x**2"},
        {"potential": "1e-6 * x", "interaction": "x**2", "tolerance": 1e-3},
        {"network": fp.Network("tanh(x * u)", {"u": [1.0]}, [0.5])},
    ],
)
def test_an_energy_that_does_not_confine_has_no_state(fields):
    with pytest.raises(fp.InputError, match="No stationary state exists"):
        fp.steady(problem(**fields))


def test_a_users_term_has_its_state_and_rate():
    class Pinned:
        name, convex = "pinned", True

        def energy(self, points, masses):
            return 0.25 * (masses @ points[:, 0] - 1) ** 2

        def variation(self, points, masses, at):
            return 0.5 * (masses @ points[:, 0] - 1) * at[:, 0]

    (state,) = fp.steady(problem(potential="x**2 / 2", terms=[Pinned()])).states
    assert (state.mean[0], state.decay_rate) == pytest.approx((1 / 3, 3), rel=1e-8)


def test_a_short_wave_that_grows_is_seen():
    case = problem(
        temperature=0.01, interaction="cos(x) - 0.05 * cos(20 * x)", domain=CIRCLE, tolerance=1e-6
    )
    lowest, uniform = fp.steady(case).states
    order = brentq(lambda r: i1(5 * r) / i0(5 * r) - r, 0.1, 1)
    assert lowest.free_energy == pytest.approx(
        0.025 * order**2 - 0.01 * np.log(2 * np.pi * i0(5 * order))
    )
    assert (uniform.unstable_modes, uniform.growth_rate) == (2, pytest.approx(400 * 0.015))


@pytest.mark.parametrize(
    ("fields", "mean"),
    [({"domain": fp.Box([[-10, 10]])}, 0), ({"potential": "-exp(-(x - 20)**2)"}, 20)],
)
def test_a_flat_energy_makes_no_false_states(fields, mean):
    (state,) = fp.steady(
        problem(temperature=0.15, interaction="x**2 / 2", tolerance=1e-6, **fields)
    ).states
    assert state.mean[0] == pytest.approx(mean, abs=1e-4)


@pytest.mark.parametrize("temperature", [0.1, 0.18, 0.25, 0.56])
def test_a_symmetric_saddle_is_settled_as_finely_as_the_minima(temperature):
    case = fp.Case(
        variables=["x"],
        temperature=temperature,
        potential="x**4 / 4 - x**2 / 2",
        interaction="1.25 * x**2",
    )
    *_, saddle = fp.steady(case, rates=False).states
    assert not saddle.stable and saddle.mean == pytest.approx([0], abs=1e-10)
