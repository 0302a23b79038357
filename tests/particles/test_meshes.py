from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import fp_solver as fp
from tests.geometry.shapes import annulus, blocks, l_shape, shell, slit_square
from tests.particles.test_simulation import within

Options = fp.ParticleOptions


@pytest.fixture(scope="module")
def ring():
    return annulus()


def start_of(case, count=20_000):
    options = Options(count, 1e-6, replicas=1)
    brief = replace(case, times=[0], end_time=1e-6, particles=options)
    return fp.simulate(brief, estimates=False).positions[0, 0]


@pytest.mark.parametrize("scheme", ["euler", "heun"])
def test_a_gibbs_law_stays_with_formulas_that_exist_only_inside(make_case, ring, scheme):
    # q ∝ 1/r: the radius is uniform.
    case = make_case(
        "xy",
        potential="log(x**2 + y**2) / 4 + 0 * sqrt(x**2 + y**2 - 0.2499)",
        initial=fp.Density("1 / sqrt(x**2 + y**2)"),
        domain=ring,
        end_time=0.2,
        times=[0.2],
        particles=Options(scheme=scheme),
    )
    result = fp.simulate(case)
    radii = np.linalg.norm(result.positions, axis=-1).ravel()
    assert stats.kstest(radii, stats.uniform(0.5, 0.5).cdf).pvalue > 0.005
    assert result.at[-1]["dual_objective"] == pytest.approx(-0.5 * np.log(np.pi), abs=1e-4)
    assert within(result.at[-1], "duality_gap", 0, 2e-3)


def test_the_normaliser_finds_a_narrow_well(make_case):
    fields = {"potential": "((x + 0.37)**2 + (y - 0.4)**2) / 2", "temperature": 1e-4}
    case = make_case("xy", domain=l_shape(), times=[0], end_time=0.01, **fields)
    entry = fp.simulate(replace(case, particles=Options(50, replicas=1))).at[0]
    assert entry["dual_objective"] == pytest.approx(-1e-4 * np.log(2e-4 * np.pi), rel=1e-4)


@pytest.mark.parametrize(
    ("make", "start", "outer", "time"),
    [
        (annulus, [0.75, 0], np.log2(1.5), 0.21875 + 0.375 * np.log2(0.75)),
        (shell, [0, 0, 0.75], 2 / 3, 0.0625),
    ],
)
def test_curved_exits_have_their_probabilities_and_time(make_case, make, start, outer, time):
    domain, options = make(absorbing=["inner", "outer"]), Options(2000, 0.002)
    case = make_case("xyz"[: len(start)], domain=domain, initial=fp.Point(start), particles=options)
    exits = fp.simulate(case).exit
    error = exits["standard_errors"]["probability"]["outer"]
    assert exits["probability"]["outer"] == pytest.approx(outer, abs=4 * error)
    assert within(exits, "mean_time", time)


def test_an_interval_mesh_has_the_exits_of_its_box(make_case):
    sides = {"left": lambda x: x == -1, "right": lambda x: x == 1}
    domain = blocks(np.linspace(-1, 1, 4), sides=sides, absorbing=list(sides))
    case = make_case(potential="-x", domain=domain, initial=fp.Point([0]), end_time=10)
    exits = fp.simulate(case).exit
    assert exits["probability"]["right"] == pytest.approx(0.880797, abs=0.01)
    assert within(exits, "mean_time", 0.761594)


def test_the_tip_of_an_absorbing_slit_is_resolved(make_case):
    # Before the box is felt, Re √(−z) keeps its mean, and it vanishes on the slit.
    case = make_case(
        "xy",
        domain=slit_square(["slit"]),
        initial=fp.Point([-0.04, 0]),
        observables={"root": "sqrt((sqrt(x**2 + y**2) - x) / 2)"},
        times=[0.04],
        end_time=None,
        particles=Options(5000, 0.005),
    )
    entry = fp.simulate(case, estimates=False).at[-1]
    assert entry["mass"] * entry["observables"]["root"] == pytest.approx(0.2, rel=0.025)


@pytest.mark.parametrize(
    ("initial", "measure", "law"),
    [
        (
            fp.Density("1 - x**2 - y**2"),
            lambda x, y: (1 - x**2 - y**2) ** 2,
            stats.uniform(0, 0.5625),
        ),
        (
            fp.Density("exp(-1e6 * ((x - 0.7)**2 + y**2) / 2)"),
            lambda x, y: x,
            stats.norm(0.7, 1e-3),
        ),
        (fp.Gaussian([0, 0], 0.5), lambda x, y: 2 * (x**2 + y**2), stats.truncexpon(1.5, 0.5)),
        (fp.Gaussian([0, 0], 0.1), lambda x, y: 50 * (x**2 + y**2), stats.truncexpon(37.5, 12.5)),
    ],
)
def test_each_start_is_cut_to_the_mesh(make_case, ring, initial, measure, law):
    points = start_of(make_case("xy", domain=ring, initial=initial))
    assert stats.kstest(measure(*points.T), law.cdf).pvalue > 0.002


def test_an_earlier_result_is_cut_to_the_mesh(make_case):
    state = fp.solve(make_case("xy", end_time=0.1, tolerance=1e-3)).state()
    points = start_of(make_case("xy", domain=l_shape(), initial=state))
    assert np.mean(points[:, 0] > 0) == pytest.approx(1 / 3, abs=0.015)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"initial": fp.Point([0, 0])}, "outside the domain"),
        ({"initial": fp.Density("x")}, "never negative"),
        ({"initial": fp.Density("sqrt(x)")}, "is nan at"),
        ({"initial": fp.Density("x**2 + y**2 < 0.1")}, "no mass"),
        ({"potential": "sqrt(x)", "particles": Options(step=0.01)}, "no finite gradient"),
    ],
)
def test_bad_input_on_a_mesh_is_named(make_case, ring, fields, cause):
    with pytest.raises(fp.InputError, match=cause):
        fp.simulate(make_case("xy", domain=ring, **fields))
