"""Stationary states and constants on meshed domains, and under a force or absorption."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from scipy import optimize, special

import fp_solver as fp
from benchmarks.shapes import grid_domain

PETSC = fp.MeshOptions(backend="petsc")


def test_the_uniform_disk_has_bessel_s_poincare_constant(cases):
    found = fp.lsi(fp.load_case(cases / "disk.toml"))
    roots = np.array([special.jnp_zeros(n, 1)[0] for n in (1, 1, 2, 2)])
    assert found.poincare == pytest.approx(3.3899577, abs=1e-7)
    assert found.eigenvalues == pytest.approx(0.5 * roots**2, rel=1e-6)
    assert np.pi**2 / 4.1 < found.lsi_lower_bound < found.lsi <= found.poincare
    assert found.density([[0, 0.5], [0.9, 0.9]]) == pytest.approx([1 / np.pi, 0])


def test_a_re_entrant_corner_costs_the_constant_no_digits(make_case):
    domain = grid_domain(
        "triangle",
        [2, 2],
        lambda x, y: (2 * x - 1, 2 * y - 1),
        keep=lambda x, y: (x < 0.5) | (y < 0.5),
    )
    found = fp.lsi(make_case("xy", domain=domain), eigenvalues=3)
    # Dauge's value for the L. Its third mode is cos πx.
    assert found.poincare == pytest.approx(1.47562182408, rel=1e-6)
    assert found.eigenvalues[2] == pytest.approx(0.5 * np.pi**2, rel=1e-6)
    assert "not convex" in found.not_applicable["bakry_emery"]


@pytest.mark.parametrize("kind", ["triangle", "quadrilateral"])
def test_a_tilted_double_well_on_a_strip_has_the_line_s_constants(make_case, kind):
    domain = grid_domain(kind, [8, 1], lambda x, y: (8 * x - 4, y / 2))
    potential = "x**4 / 4 - x**2 / 2 + x / 4"
    found = fp.lsi(
        make_case("xy", temperature=0.25, potential=potential, domain=domain), eigenvalues=1
    )
    assert found.poincare == pytest.approx(0.96194142256, rel=1e-6)
    assert found.lsi == pytest.approx(0.78386615750, rel=1e-6)


def test_a_narrow_well_that_holds_no_mass_still_sets_the_gap(make_case):
    potential = "2 * x - 0.8 * exp(-((x - 0.83) / 0.02)**2)"
    line = make_case(temperature=0.05, potential=potential, domain=fp.Box([[0, 1]]), tolerance=1e-6)
    meshed = replace(line, domain=grid_domain("interval", [3]))
    assert fp.lsi(meshed).poincare == pytest.approx(fp.lsi(line).poincare, rel=2e-6)


def test_a_gaussian_in_a_disk_is_at_least_as_stiff_as_in_the_plane(make_case, mesh):
    case = make_case("xy", potential="x**2 + y**2", domain=mesh("disk"))
    found, (state,) = fp.lsi(case, eigenvalues=1), fp.steady(case).states
    assert found.lower_bounds["bakry_emery"] == pytest.approx(4, rel=1e-4)
    assert state.free_energy == pytest.approx(-np.log(np.pi / 2 * -np.expm1(-2)) / 2, abs=1e-8)
    assert state.decay_rate == pytest.approx(found.poincare, rel=2e-6)


def test_an_attraction_in_a_disk_breaks_its_symmetry_into_one_family(make_case, mesh):
    """W = −4 x·x', up to potentials. Its mean m solves m = I₂(k) / I₁(k), with k = 8 m."""
    fields = {"interaction": "2 * (x**2 + y**2)", "potential": "-2 * (x**2 + y**2)"}
    ordered, even = fp.steady(make_case("xy", **fields, domain=mesh("disk"))).states
    radius = optimize.brentq(lambda m: m - special.iv(2, 8 * m) / special.iv(1, 8 * m), 0.1, 1)
    assert np.hypot(*ordered.mean) == pytest.approx(radius, abs=1e-6)
    assert (ordered.stable, ordered.symmetry_modes, even.unstable_modes) == (True, 1, 2)


@pytest.mark.parametrize("name", ["desai_zwanzig_1d", "tanh_network_1d", "kuramoto_1d"])
def test_a_box_as_a_mesh_has_the_box_s_states(cases, name):
    case = fp.load_case(cases / f"{name}.toml")
    for one, other in zip(
        fp.steady(case).states, fp.steady(replace(case, mesh=PETSC)).states, strict=True
    ):
        assert other.free_energy == pytest.approx(one.free_energy, abs=1e-10)
        assert (other.decay_rate or other.growth_rate) == pytest.approx(
            one.decay_rate or one.growth_rate, rel=1e-7
        )


def test_a_box_as_a_mesh_has_the_known_constants(cases):
    found = fp.lsi(replace(fp.load_case(cases / "tanh_network_1d.toml"), mesh=PETSC))
    assert found.poincare == pytest.approx(1.06734124294, rel=1e-9)
    assert found.lsi == pytest.approx(0.83390358, abs=1e-8)
    assert found.rates["linearised"] == pytest.approx(0.39707167672, rel=1e-8)


def test_a_tilted_ring_carries_stratonovich_s_current(make_case):
    ring = fp.Box([[0, 2 * np.pi]], periodic=True)
    (state,) = fp.steady(make_case(potential="cos(x)", force=[1], domain=ring)).states
    velocity = np.sinh(2 * np.pi) / (2 * np.pi) / abs(complex(mpmath.besseli(2j, 2))) ** 2
    assert state.mean_velocity == pytest.approx([velocity], abs=1e-10)
    assert state.current([0.3, 4.0]) == pytest.approx(velocity / (2 * np.pi), abs=1e-8)
    assert state.entropy_production == pytest.approx(velocity / 0.5, rel=1e-8)
    assert state.free_energy is None


def test_a_rotating_force_leaves_a_gaussian_that_circulates(make_case):
    fields = {"potential": "(x**2 + y**2) / 2", "force": ["-2 * y", "2 * x"]}
    (state,) = fp.steady(make_case("xy", temperature=0.25, **fields)).states
    assert np.array(state.covariance) == pytest.approx(np.eye(2) / 4, abs=1e-6)
    assert state.current([[0.5, 0]])[0] == pytest.approx([0, np.exp(-0.5) * 2 / np.pi], abs=1e-5)
    assert state.decay_rate == pytest.approx(2, rel=max(state.rate_error, 1e-4))


def test_a_force_that_is_a_gradient_finds_the_far_side_of_a_barrier(make_case):
    case = make_case(temperature=0.02, potential="x**4 / 4 - x**2 / 2", tolerance=1e-6)
    (forced,) = fp.steady(replace(case, force=["0.01"])).states
    (tilted,) = fp.steady(replace(case, potential=f"{case.potential} - 0.01 * x")).states
    assert forced.mean == pytest.approx(tilted.mean, abs=2e-6)
    assert forced.decay_rate == pytest.approx(tilted.decay_rate, rel=max(forced.rate_error, 1e-4))


def test_the_survivors_in_a_disk_follow_its_first_mode(make_case, mesh):
    (state,) = fp.steady(make_case("xy", domain=mesh("disk", "rim"))).states
    first, second = special.jn_zeros(0, 1)[0], special.jn_zeros(1, 1)[0]
    assert state.exit_rates == pytest.approx({"rim": first**2 / 2}, rel=1e-6)
    assert state.density([[0, 0]]) == pytest.approx(
        first / (2 * np.pi * special.j1(first)), rel=1e-5
    )
    assert state.decay_rate == pytest.approx(second**2 - first**2, rel=1e-3)


def test_a_wave_that_travels_for_ever_is_no_state(make_case):
    ring = fp.Box([[0, 2 * np.pi]], periodic=True)
    with pytest.raises(fp.ToleranceError, match="never comes to rest"):
        fp.steady(make_case(interaction="-2 * cos(x)", force=[1], domain=ring))


@pytest.mark.parametrize(
    ("command", "fields", "message"),
    [
        (fp.steady, {"force": [1]}, "No stationary state"),
        (fp.steady, {"potential": "x**2", "force": ["3 * x"]}, "No stationary state"),
        (fp.steady, {"potential": "(x - t)**2"}, "depends on t"),
        (fp.lsi, {"potential": "x**2", "temperature": "1 + t"}, "--time"),
        (fp.lsi, {"potential": "x**2", "force": [1]}, "With force"),
    ],
)
def test_what_has_no_state_says_why(make_case, command, fields, message):
    with pytest.raises(fp.InputError, match=message):
        command(make_case(**fields))


def test_an_annealed_run_has_the_constants_of_each_moment(make_case):
    case = make_case(potential="x**2 / 2", temperature="1 / (1 + t)")
    assert fp.lsi(case, fp.solve(case), 1.0).poincare == pytest.approx(2, rel=1e-9)
