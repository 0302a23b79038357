from dataclasses import replace

import numpy as np
import pytest

import fp_solver as fp
from benchmarks import birth_death
from benchmarks.constants import problem
from benchmarks.measures import Line, line, rotated_product

INF = np.inf


def bare(potential, temperature=1.0, variables="x", box=None, periodic=False, **fields):
    domain = fp.Box(box, periodic) if box else None
    return fp.Case(
        variables=list(variables),
        temperature=temperature,
        potential=potential,
        domain=domain,
        **fields,
    )


def well(tilt, temperature):
    return Line(
        "", f"(({{x}})**4 / 4 - ({{x}})**2 / 2 + {tilt} * ({{x}})) / {temperature}", (-2.2, 2.2)
    )


def exactly(value, rel):
    return pytest.approx(value, rel=rel, abs=0)


@pytest.mark.parametrize(
    ("temperature", "known"),
    [(1, [0.79208843, 3.54888918, 6.84354846]), (0.1, [0.03354529, 0.92737210, 1.68026377])],
)
def test_the_double_well_has_the_known_eigenvalues(temperature, known):
    result = fp.lsi(bare("x**4 / 4 - x**2 / 2", temperature))
    assert result.eigenvalues[:3] == pytest.approx(known, abs=6e-9)
    assert (result.lsi, result.lsi_source) == (result.poincare, "poincare")


def test_a_gap_far_below_round_off_keeps_its_digits():
    assert fp.lsi(bare("x**4 / 4 - x**2 / 2", 0.01)).eigenvalues[0] == exactly(6.15465e-12, 1e-6)
    for factor in (well(0, 0.015), well(0.02, 0.002)):
        expected = birth_death.eigenvalues(factor.height, (-1.5, 1.5), points=3000)
        assert fp.lsi(factor.case()).eigenvalues[:3] == exactly(expected, 1e-8)


def test_two_deep_wells_have_the_two_point_constant():
    factor, x = well(0.05, 0.005), np.linspace(-2, 2, 8001)
    masses = np.exp(factor.height(x).min() - factor.height(x))
    light = masses[x > 0.05].sum() / masses.sum()
    result = fp.lsi(factor.case())
    assert result.lsi == exactly(
        result.poincare * 2 * (1 - 2 * light) / np.log(1 / light - 1), 1e-8
    )


@pytest.mark.parametrize(
    ("case", "poincare", "lsi", "source"),
    [
        (well(0, 0.1).case(), 0.33545287308, 0.33545287308, "poincare"),
        (well(0.25, 0.25).case(), 0.96194142256, 0.78386615750, "extremiser"),
        (well(0.1, 0.1).case(), 0.45017753472, 0.35917309625, "extremiser"),
        (well(0.05, 0.05).case(), 0.07902771665, 0.06155796438, "extremiser"),
        (
            bare("-log(0.1 * exp(-(x - 2)**2 / 2) + 0.9 * exp(-(x + 2)**2 / 2))"),
            0.177676371,
            0.127984205,
            "extremiser",
        ),
        (bare("(x - 1000)**2 / 8"), 0.25, 0.25, "extremiser"),
        (bare(None, box=[[0, 2]]), np.pi**2 / 4, np.pi**2 / 4, "poincare"),
        (bare(None, box=[[0, 2]], periodic=True), np.pi**2, np.pi**2, "poincare"),
        (bare("x**2 / 2", box=[[0, INF]]), 2, 1, "tails"),
        (bare("x**2 / 2 + abs(x)"), 2, 1, "tails"),
        (bare("x**2 / 2 - log(x)", box=[[0, INF]]), 2, 1, "tails"),
        (bare(lambda x: -np.log(np.exp(-(x[:, 0] ** 2) / 2)), box=[[0, INF]]), 2, 1, "tails"),
        (bare("-log(sech(x / 2)**2)"), 0.25, 0, "tails"),
        (bare("x**2 / 2 + y**2", 1, "xy", [[0, INF]] * 2, tolerance=1e-9), 2, 1, "tails"),
        (bare("x**2 / 2 + abs(y)", 1, "xy"), 0.25, 0, "tails"),
        (bare("abs(x)"), 0.25, 0, "tails"),
        (bare("x - 2 * log(x)", box=[[0, INF]]), 3 / 16, 0, "tails"),
        (bare("2 * log(1 + x**2)"), 0, 0, "tails"),
    ],
)
def test_known_constants(case, poincare, lsi, source):
    result = fp.lsi(case)
    assert (result.poincare, result.lsi) == exactly((poincare, lsi), 5e-9)
    assert (result.lsi_source, result.lsi_holds) == (source, lsi > 0)
    assert result.lsi_lower_bound <= result.lsi <= (result.hardy_upper_bound or INF)


def test_the_networks_constants_and_rates(cases):
    result = fp.lsi(fp.load_case(cases / "tanh_network_1d.toml"))
    assert result.poincare == exactly(1.06734124294, 1e-10)
    assert result.lsi == pytest.approx(0.83390358, abs=1e-8)
    assert list(result.ranked_rates()) == [
        "a_priori",
        "best_lower_bound",
        "lsi",
        "poincare",
        "linearised",
    ]
    assert result.rates["linearised"] == exactly(0.39707167672, 1e-9)
    slope = 1 + abs(result.case.network.targets).max()
    assert result.lower_bounds["holley_stroock_a_priori"] == exactly(np.exp(-20 * slope), 1e-6)


@pytest.mark.parametrize(
    ("dimension", "seed", "tolerance"),
    [(1, 728, 1e-4), (1, 860, 1e-6), (2, 504, 1e-6), (2, 750, 1e-8)],
)
def test_an_error_that_stalls_over_a_degree_or_two_is_seen(dimension, seed, tolerance):
    factors, case = problem(dimension, seed)
    exact = min(factor.eigenvalues[0] for factor in factors)
    assert fp.lsi(replace(case, tolerance=tolerance)).poincare == exactly(exact, tolerance)


def test_a_minimum_just_below_the_poincare_constant_is_found():
    measure = line(987)
    assert fp.lsi(measure.case()).lsi == exactly(measure.lsi, 1e-6)


@pytest.mark.parametrize("seed", range(50))
def test_random_measures_are_in_order_and_match_a_chain(seed):
    measure = line(seed)
    result = fp.lsi(measure.case())
    assert result.eigenvalues[:3] == exactly(measure.eigenvalues, 1e-8)
    assert not any("missed" in reason for reason in result.not_applicable.values())
    assert (
        0 < result.lsi_lower_bound <= result.lsi <= min(result.poincare, result.hardy_upper_bound)
    )
    if result.lsi_attained and result.poincare > 1e-8:
        quotient = birth_death.quotient_of(result.extremiser, measure.height, measure.span)
        assert result.lsi == exactly(quotient, 1e-6)


@pytest.mark.parametrize(
    "factor", [well(0.4, 0.005), Line("", "{x}**2 / 2 - 8 * exp(-({x} - 12)**2)", (-8, 18))]
)
def test_a_shelf_with_no_mass_decides_the_lsi_constant(factor):
    span = (-1.6, 1.4) if factor.span[1] < 3 else factor.span
    assert fp.lsi(factor.case()).lsi == exactly(
        birth_death.least_quotient(factor.height, span, 1000), 1e-6
    )


@pytest.mark.parametrize(
    ("dimension", "domain"), [(2, None), (2, fp.Box([(-9, 9)] * 2)), (3, None)]
)
def test_a_rotated_product_has_the_least_factors_constants(dimension, domain):
    factors = [well(0.25, 0.25), well(0.1, 0.1), well(0.2, 0.3)][:dimension]
    result = fp.lsi(rotated_product(factors, 3, domain=domain), eigenvalues=2)
    assert (result.poincare, result.lsi) == exactly((0.45017753472, 0.35917309625), 1e-6)


def test_hops_over_oblique_saddles_match_the_line():
    deep = well(0.05, 0.005)
    product = fp.lsi(
        rotated_product([deep, well(0.1, 0.03)], 2, domain=fp.Box([(-9, 9)] * 2)), eigenvalues=1
    )
    assert product.poincare == exactly(
        birth_death.eigenvalues(deep.height, (-1.6, 1.6), 1, 3000)[0], 1e-6
    )


def test_a_gaussian_has_hermite_modes_and_tight_bounds():
    result = fp.lsi(bare("x**2 + 0.8 * x * y + y**2 / 2", 0.25, "xy"))
    (least, _), frame = np.linalg.eigh(np.array([[2, 0.8], [0.8, 1]]) / 0.25)
    assert result.eigenvalues[:3] == exactly(0.25 * least * np.arange(1, 4), 1e-6)
    assert result.lower_bounds["bakry_emery"] == exactly(least, 1e-6)
    points = np.random.default_rng(0).normal(0, 0.3, (20, 2))
    assert abs(result.eigenfunction(points)) == pytest.approx(
        abs(points @ frame[:, 0]) * least**0.5, abs=2e-3
    )
    assert np.isnan(result.eigenfunction([[50, 50]])).all()


def test_each_bound_has_its_closed_form_or_its_reason():
    result = fp.lsi(bare("0.3 * cos(x)", 0.5, weight_decay=0.25))
    assert result.lower_bounds["bakry_emery"] == exactly((0.5 - 0.3) / 0.5, 1e-4)
    assert result.lower_bounds["holley_stroock_measured"] == exactly(np.exp(-0.6 / 0.5), 1e-3)
    kinked = fp.lsi(bare("x**2 - 0.01 * abs(x - 0.3)"))
    assert {"bakry_emery", "holley_stroock_measured"} <= set(kinked.not_applicable)
    assert "missed" not in kinked.not_applicable["bakry_emery"]


def test_hardys_bracket_on_an_interval():
    tail = np.linspace(1e-6, 0.5, 10**5)
    big, small = ((tail * (0.5 - tail) * np.log1p(c / tail)).max() for c in (np.e**2, 0.5))
    result = fp.lsi(bare(None, box=[[0, 1]]))
    assert (result.lower_bounds["hardy"], result.hardy_upper_bound) == exactly(
        (0.5 / big, 2 / small), 2e-3
    )


def test_an_unbounded_neuron_has_no_a_priori_bound(cases):
    result = fp.lsi(fp.load_case(cases / "unbounded_neuron_2d.toml"), eigenvalues=1)
    assert result.not_applicable["holley_stroock_a_priori"] == "the neuron is unbounded"


def test_the_constants_of_p_q_in_a_run(cases):
    case = fp.load_case(cases / "linear_network_2d.toml")
    run = fp.solve(case)
    entry, x, y = run.at[-1], case.network.inputs[:, 0], case.network.targets
    coupling = np.mean(x**2) * (entry["covariance"][0][1] + np.prod(entry["mean"])) - np.mean(x * y)
    result = fp.lsi(replace(case, tolerance=1e-6), run, 10.0, eigenvalues=1)
    assert (result.poincare, result.lsi) == exactly([(0.2 - abs(coupling)) / 0.05] * 2, 1e-5)
    with pytest.raises(fp.InputError, match="does not exist at that time"):
        fp.lsi(case, run, 0.2)
    with pytest.raises(fp.InputError, match="its temperature differs"):
        fp.lsi(replace(case, temperature=0.1), run, 10.0)


def test_a_table_gives_its_formulas_constants():
    x, y = np.linspace(-2.6, 2.6, 131), np.linspace(0, 2 * np.pi, 21)
    log_density = -well(0.1, 0.1).height(x)
    result = fp.lsi(fp.tabulated(x[::-1], log_density[::-1]))
    assert (result.poincare, result.lsi) == exactly((0.45017753472, 0.35917309625), 1e-6)
    plane = fp.lsi(fp.tabulated([x, y], np.add.outer(log_density, 0 * y), periodic=[False, True]))
    assert plane.eigenvalues[:3] == exactly([0.45017753472, 1, 1], 1e-6)


def test_a_measure_with_no_constants_still_has_its_density():
    assert fp.lsi(bare("log(1 + x**2)")).density([0, 2]) == exactly([1 / np.pi, 0.2 / np.pi], 1e-7)


def test_a_faint_quadratic_decides_the_lsi_constant():
    assert fp.lsi(bare("sqrt(1 + x**2) + 1e-5 * x**2")).lsi == exactly(2e-5, 1e-8)


def test_a_gradient_that_never_settles_is_not_vouched_for():
    with pytest.raises(fp.ToleranceError) as caught:
        fp.lsi(bare("x**2 / 2 + x * sin(x) * 0.9", tolerance=1e-4))
    assert caught.value.result.lower_bounds["hardy"] is None


def test_a_table_with_a_cliff_is_refused():
    x = np.linspace(-8, 8, 41)
    with pytest.raises(fp.InputError, match="too abruptly"):
        fp.tabulated(x, np.where(abs(x) < 5, -(x**2) / 2, -1e10))


@pytest.mark.filterwarnings("error")
def test_a_search_that_comes_round_to_p_again_keeps_its_accuracy():
    case = fp.Case(
        variables=["w"],
        temperature=0.1,
        potential="exp(-w**2 / 2)",
        weight_decay=0.13924766500838337,
    )
    found = fp.lsi(case)
    assert found.lsi_lower_bound < found.lsi <= found.poincare
