from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import fp_solver as fp
from fp_solver.particles.drift import Drift
from fp_solver.particles.pacing import choose_step
from fp_solver.particles.starts import make_sampler
from tests.particles.test_simulation import within

Options = fp.ParticleOptions
BOTH = fp.Box([[-1, 1]], absorbing=["x_min", "x_max"])
HALF_LINE = fp.Box([[0, np.inf]], absorbing=["x_min"])


class Spread:
    name = "spread"

    def energy(self, points, masses):
        return float(masses @ points[:, 0]) ** 2 / 2

    def variation(self, points, masses, at):
        return float(masses @ points[:, 0]) * at[:, 0]


def test_a_drifting_particle_has_its_exit_probability_and_time(make_case, tmp_path):
    case = make_case(potential="-x", domain=BOTH, initial=fp.Point([0]), end_time=10)
    result = fp.simulate(replace(case, particles=Options(5000)))
    exits, errors = result.exit, result.exit["standard_errors"]
    assert abs(exits["probability"]["x_max"] - 0.880797) < 4 * errors["probability"]["x_max"] < 0.01
    assert within(exits, "mean_time", 0.761594) and exits["survival"] == 0
    history = result.history
    assert history["mass"] + history["exit_x_min"] + history["exit_x_max"] == pytest.approx(1)
    gone = result.exit_times[:, None] <= np.array(result.times)[:, None]
    assert np.array_equal(np.isnan(result.positions[..., 0]), gone)
    assert result.at[-1]["mean"] == [None] and result.at[1]["free_energy"] is None
    fp.save(result, tmp_path / "out")
    loaded = fp.load(tmp_path / "out")
    assert loaded.summary() == result.summary()
    assert np.array_equal(loaded.exit_boundaries, result.exit_boundaries)


def test_a_plane_and_a_constant_drift_are_exact_at_any_step(make_case):
    options = Options(1_000_000, 0.5, replicas=1)
    case = make_case(potential="2 * x", domain=HALF_LINE, initial=fp.Point([1]), end_time=12)
    times = fp.simulate(replace(case, particles=options), estimates=False).exit_times[0]
    assert stats.kstest(times[~np.isnan(times)], stats.invgauss(0.5).cdf).pvalue > 0.005


def test_the_bias_of_survival_is_of_first_order(make_case):
    # This process is a Brownian motion on another clock.
    exact = 2 * stats.norm.cdf(1 / np.sqrt((np.exp(2) - 1) / 2)) - 1
    case = make_case(potential="x**2 / 2", domain=HALF_LINE, initial=fp.Point([1]), times=[1])
    steps, errors = [1 / 8, 1 / 16, 1 / 32], []
    for step in steps:
        result = fp.simulate(replace(case, particles=Options(100_000, step)), estimates=False)
        errors.append(abs(result.exit["survival"] - exact))
    # A term in η^1.5 lowers the slope a little. Without the bridge it would be 1/2.
    assert 0.75 < np.polyfit(np.log(steps), np.log(errors), 1)[0] < 1.1
    assert result.exit["mean_time"] is None and "still inside" in result.notes[-1]


def test_the_moments_are_those_of_the_survivors(make_case):
    # They are a sine's quarter wave, between an exit and a mirror.
    domain = fp.Box([[0, 1]], absorbing=["x_min"])
    case = make_case(
        domain=domain, initial=fp.Density("sin(pi * x / 2)"), observables={"u": "1 - x"}
    )
    entry = fp.simulate(replace(case, particles=Options(8000, 0.25))).at[-1]
    assert within(entry, "mass", np.exp(-(np.pi**2) / 8)) and within(entry, "mean", 2 / np.pi)
    assert entry["observables"]["u"] == pytest.approx(1 - entry["mean"][0])


def test_exits_hide_no_stiffness_from_the_choice_of_a_step(make_case):
    case = make_case(potential="500 * x**2", domain=BOTH, initial=fp.Point([0.5]), end_time=1000)
    assert choose_step(case, make_sampler(case), 1000) <= 2e-5


def test_a_start_on_an_exit_leaves_at_once(make_case):
    result = fp.simulate(make_case(domain=BOTH, initial=fp.Point([1])))
    assert result.exit["probability"]["x_max"] == 1 and result.exit["mean_time"] < 1e-6


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize(
    "fields",
    [
        {"network": fp.Network("tanh(x * u) + u", {"u": [0.5, -1]}, [1, 0])},
        {"network": fp.Network(lambda x, u: np.tanh(x @ u.T), [[0.5], [-1]], [1, 0])},
        {"interaction": "x**4"},
        {"interaction": "abs(x)**3"},
        {"terms": [Spread()]},
    ],
)
def test_the_absorbed_exert_nothing_and_still_count(make_case, fields, fused):
    case, random = make_case(domain=BOTH, **fields), np.random.default_rng(0)
    positions = random.uniform(-1, 1, (1, 3, 60))
    alive = random.random((3, 60)) < [[0.7], [0.2], [0]]
    with np.errstate(all="ignore"):
        found = Drift(case, 0.1, fused and "network" in fields)(positions, alive=alive)
    assert not found[:, ~alive].any()
    for k in range(2):
        points, masses = positions[:, k, alive[k]].T, np.full(alive[k].sum(), 1 / 60)
        up, down = (case.variation(points, masses, points + x) for x in (1e-6, -1e-6))
        assert found[0, k, alive[k]] == pytest.approx((up - down) / 2e-6, abs=1e-5)


def test_attracting_particles_leave_as_the_pde_says(make_case):
    case = make_case(interaction="x**2", domain=BOTH, initial=fp.Gaussian([0.3], 0.2))
    entry = fp.simulate(replace(case, particles=Options(4000, 0.005))).at[-1]
    exact = fp.solve(case).at[-1]
    for key in ("mass", "exit_x_max", "mean", "covariance", "interaction"):
        assert within(entry, key, exact[key], 1e-3), key
