import numpy as np
import pytest
from scipy.integrate import quad

import fp_solver as fp
from tests.particles.test_simulation import within

Options = fp.ParticleOptions


def trap(points, time):
    return (points[:, 0] - np.sin(time)) ** 2 / 2


def trap_with_gradient(points, time):
    return trap(points, time)


trap_with_gradient.gradient = lambda points, time: points - np.sin(time)


@pytest.mark.parametrize("potential", ["(x - sin(t))**2 / 2", trap, trap_with_gradient])
def test_a_moving_trap_is_followed_and_has_the_energy_of_the_moment(make_case, potential):
    entry = fp.simulate(make_case(potential=potential, temperature=0.25, end_time=3)).at[-1]
    assert within(entry, "mean", 0.590450, 4e-3) and within(entry, "covariance", 0.25, 3e-3)
    assert within(entry, "duality_gap", (0.590450 - np.sin(3)) ** 2 / 2, 4e-3)


@pytest.mark.parametrize(("scheme", "order"), [("euler", 1), ("heun", 2)])
def test_each_scheme_keeps_its_order_under_a_drive_and_a_force(make_case, scheme, order):
    # For z = x + iy, z' = (2i − 1) z + sin t + i cos 3t.
    def part(s):
        return np.exp((2j - 1) * (2 - s)) * (np.sin(s) + 1j * np.cos(3 * s))

    exact, errors = quad(part, 0, 2, complex_func=True)[0], []
    for step in (0.04, 0.02):
        case = make_case(
            "xy",
            temperature=1e-20,
            potential="((x - sin(t))**2 + y**2) / 2",
            force=["-2 * y", "2 * x + cos(3 * t)"],
            initial=fp.Point([0, 0]),
            end_time=2,
            particles=Options(1, step, replicas=1, scheme=scheme),
        )
        errors.append(abs(complex(*fp.simulate(case, estimates=False).at[-1]["mean"]) - exact))
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize(("scheme", "variance"), [("euler", 2.5), ("heun", 3)])
def test_a_schedule_is_read_at_the_start_or_the_middle_of_a_step(make_case, scheme, variance):
    options = Options(20_000, 0.5, scheme=scheme)
    case = make_case(temperature="1 + t", initial=fp.Point([0]), times=[1], particles=options)
    assert within(fp.simulate(case, estimates=False).at[-1], "covariance", variance)


@pytest.mark.parametrize("scheme", ["euler", "heun"])
@pytest.mark.parametrize(
    ("fields", "key", "exact"),
    [
        ({"force": ["100 * cos(200 * pi * t)"]}, "mean", 0),
        ({"force": ["100 * exp(-((t - 0.2037) / 0.002)**2)"]}, "mean", 0.2 * np.sqrt(np.pi)),
        ({"temperature": "0.01 + 10 * (t < 0.013)"}, "covariance", 0.25 + 0.02 + 0.26),
    ],
)
def test_a_chosen_step_resolves_a_quick_drive(make_case, scheme, fields, key, exact):
    case = make_case(**{"temperature": 0.01} | fields, particles=Options(300, scheme=scheme))
    assert within(fp.simulate(case, estimates=False).at[-1], key, exact, 5e-3)


def test_a_chosen_step_suits_a_rotation_and_there_is_no_free_energy(make_case):
    fields = {"potential": "(x**2 + y**2) / 2", "force": ["-6 * y", "6 * x"], "temperature": 0.25}
    result = fp.simulate(make_case("xy", particles=Options(1000), **fields))
    assert within(result.at[-1], "covariance", 0.25 * np.eye(2), 3e-3)
    assert [result.at[-1][k] for k in ("free_energy", "dual_objective", "duality_gap")] == [
        None
    ] * 3
    assert "a force acts" in result.notes[0]
    coarse = fp.simulate(make_case("xy", particles=Options(100, 0.1), **fields), estimates=False)
    assert "is long for this problem" in " ".join(coarse.notes)


def test_a_tilted_washboard_has_its_mean_velocity(make_case):
    case = make_case(
        potential="cos(x)",
        force=["1"],
        domain=fp.Box([[0, 2 * np.pi]], True),
        observables={"velocity": "1 + sin(x)"},
        end_time=20,
        particles=Options(scheme="heun"),
    )
    entry = fp.simulate(case, estimates=False).at[-1]
    error = entry["standard_errors"]["observables"]["velocity"]
    assert entry["observables"]["velocity"] == pytest.approx(0.626523, abs=4 * error)


@pytest.mark.parametrize("fields", [{"force": ["x"]}, {"potential": "x * sin(2 * pi * t)"}])
def test_a_drive_on_a_torus_must_be_periodic(make_case, fields):
    with pytest.raises(fp.InputError, match="not periodic in x"):
        fp.simulate(make_case(domain=fp.Box([[0, 1]], True), **fields))
