from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import fp_solver as fp

Options = fp.ParticleOptions


def within(entry, key, exact, slack=0.0):
    found, error = np.array(entry[key]), np.array(entry["standard_errors"][key])
    return (abs(found - exact) <= 4.5 * error + slack).all()


@pytest.mark.parametrize(
    ("scheme", "variance"), [("euler", 0.5 / (1 - 0.2)), ("heun", 0.5 * 0.8 / (1 - 0.2 + 0.04))]
)
def test_each_scheme_has_its_own_stationary_variance(make_case, scheme, variance):
    case = make_case(
        potential="x**2 / 2", end_time=12, particles=Options(20_000, 0.4, scheme=scheme)
    )
    assert within(fp.simulate(case, estimates=False).at[-1], "covariance", variance)


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_l_and_d_are_those_of_a_gaussian(make_case, dimension):
    start = fp.Gaussian([0.6] * dimension, 0.5)
    case = make_case(
        "vwxyz"[:dimension],
        weight_decay=0.5,
        initial=start,
        times=[0],
        end_time=0.1,
        particles=Options(4000),
    )
    entry = fp.simulate(case).at[0]
    primal = dimension * (0.5 * (0.36 + 0.25) - 0.25 * np.log(2 * np.pi * np.e * 0.25))
    assert within(entry, "free_energy", primal, 0.005 * dimension)
    assert within(entry, "dual_objective", -0.25 * dimension * np.log(np.pi), 1e-5)


def test_the_estimates_follow_the_pde_with_every_term(cases):
    case = fp.load_case(
        cases / "tanh_network_1d.toml",
        {
            "interaction": "0.3 * exp(-w**2)",
            "potential": "0.1 * abs(w)",
            "solve.end_time": 2,
            "solve.tolerance": 1e-6,
        },
    )
    entry = fp.simulate(replace(case, particles=Options(3000, 0.01))).at[-1]
    exact = fp.solve(case).at[-1]
    for key in ("mean", "covariance", "risk", "free_energy", "dual_objective", "duality_gap"):
        assert within(entry, key, exact[key], 2e-3), key


@pytest.mark.parametrize("periodic", [False, True])
def test_a_box_keeps_its_particles_and_their_entropy(make_case, periodic):
    case = make_case(
        "xy", domain=fp.Box([[0, 2], [-1, 0]], periodic), initial=fp.Point([0.1, -0.1]), end_time=4
    )
    result = fp.simulate(replace(case, particles=Options(2000, 0.1)))
    assert case.box.contains(result.positions).all()
    assert result.at[0]["free_energy"] is None
    assert within(result.at[-1], "entropy", -0.5 * np.log(2)) and within(
        result.at[-1], "mean", [1, -0.5]
    )


@pytest.mark.parametrize(
    ("fields", "law"),
    [
        ({"initial": fp.Density("exp(-abs(x - 300) * 50)")}, stats.laplace(300, 0.02)),
        ({"initial": fp.Density("0.3 < x < 0.7")}, stats.uniform(0.3, 0.4)),
        ({"domain": fp.Box([[0.2, np.inf]])}, stats.truncnorm(0.4, np.inf, 0, 0.5)),
        ({"domain": fp.Box([[2, np.inf]])}, stats.truncnorm(4, np.inf, 0, 0.5)),
    ],
)
def test_each_start_is_sampled_exactly(make_case, fields, law):
    case = make_case(
        times=[0], end_time=0.01, particles=Options(400_000, 0.01, replicas=1), **fields
    )
    assert (
        stats.kstest(fp.simulate(case, estimates=False).positions[0, 0, :, 0], law.cdf).pvalue
        > 0.005
    )


def test_a_density_formula_starts_particles_above_three_dimensions(make_case):
    start = fp.Density("exp(-(w - 2)**2 - x**2 - y**2 - 4 * z**2)")
    entry = fp.simulate(
        make_case("wxyz", initial=start, times=[0], end_time=0.01), estimates=False
    ).at[0]
    assert within(entry, "mean", [2, 0, 0, 0]) and within(
        entry, "covariance", np.diag([0.5, 0.5, 0.5, 0.125]), 2e-3
    )


def test_a_computed_density_is_sampled_exactly(make_case):
    run = fp.solve(make_case("xy", potential="(x - 1)**2 + y**2"))
    points = run.sample(40_000, seed=0)
    assert stats.kstest(points[:, 0], stats.norm(1 - np.exp(-2), 0.5).cdf).pvalue > 0.005
    again = make_case("xy", initial=run.state(), times=[0], end_time=0.01)
    assert within(fp.simulate(again, estimates=False).at[0], "mean", [1 - np.exp(-2), 0])


def test_the_workers_change_nothing_and_the_seed_everything(cases):
    case = fp.load_case(
        cases / "tanh_network_1d.toml",
        {"solve.end_time": 1, "particles": {"count": 5000, "replicas": 3}},
    )
    one, two = (fp.simulate(case, workers=workers) for workers in (1, 2))
    assert np.array_equal(one.positions, two.positions) and one.at == two.at
    other = fp.simulate(replace(case, particles=replace(case.particles, seed=1)), estimates=False)
    assert not np.isin(other.positions, one.positions).any()


def test_a_minibatch_adds_noise_that_all_particles_share(make_case):
    # The mean follows m ← m − η (m − y), for the batch's mean target y.
    network = fp.Network("x", {}, np.tile([-1.0, 1.0], 50))
    case = make_case(
        temperature=1e-6,
        network=network,
        end_time=6,
        particles=Options(10, 0.2, replicas=300, batch_size=4),
    )
    means = fp.simulate(case, estimates=False).positions[:, -1].mean(axis=1)
    assert means.var() == pytest.approx(0.2 / 1.8 * (96 / 99) / 4, rel=0.25)


def test_the_student_learns_from_five_inputs(cases):
    result = fp.simulate(
        fp.load_case(
            cases / "teacher_student_6d.toml", {"particles.count": 300, "particles.replicas": 2}
        )
    )
    first, last = result.at[0], result.at[-1]
    assert last["risk"] < first["risk"] / 20
    assert -1e-3 < last["duality_gap"] < first["duality_gap"] / 10


@pytest.mark.parametrize("potential", ["x**4", "1.1 * x**2"])
def test_a_diverging_step_is_named(make_case, potential):
    with pytest.raises(fp.InputError, match="the step 1 is too large"):
        fp.simulate(make_case(potential=potential, end_time=60, particles=Options(100, 1.0)))


def test_a_chosen_step_suits_a_stiff_drift(make_case):
    result = fp.simulate(make_case(potential="500 * x**2", end_time=0.02), estimates=False)
    assert within(result.at[-1], "covariance", 5e-4, 1e-5)


@pytest.mark.parametrize("scheme", ["euler", "heun"])
def test_a_chosen_step_suits_a_layer_at_a_wall(make_case, scheme):
    fields = {
        "domain": fp.Box([[0, np.inf]]),
        "initial": fp.Point([0.5]),
        "particles": Options(scheme=scheme),
    }
    entry = fp.simulate(make_case(potential="10 * x", end_time=0.3, **fields), estimates=False).at[
        -1
    ]
    assert within(entry, "mean", 0.05, 5e-4)


def test_the_entropy_between_walls_is_right_in_many_dimensions(make_case):
    case = make_case(
        "uvwxyz", domain=fp.Box([[0, 1]] * 6, [True] + [False] * 5), initial=fp.Point([0.5] * 6)
    )
    assert within(
        fp.simulate(replace(case, end_time=3, times=[3], particles=Options(1000, 0.5))).at[-1],
        "entropy",
        0,
    )


def test_a_short_run_that_diverges_is_named(make_case):
    with pytest.raises(fp.InputError, match="too large"):
        fp.simulate(make_case(potential="x**2 / 2", end_time=50, particles=Options(100, 2.5)))
