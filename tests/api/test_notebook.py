"""Reprs, tables and single panels, mostly on Ornstein–Uhlenbeck processes."""

import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.special import i0, i1
from scipy.stats import multivariate_normal, norm

import fp_solver as fp

NAME = "<b>$\\x{$"


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def run(make_case):
    """q_t is N(1 − exp(−2t), 1/4) in x, and N(0, 1/4) in y."""
    return fp.solve(make_case("xy", potential="(x - 1)**2 + y**2", times=[0.5, 1], name=NAME))


@pytest.fixture(scope="module")
def states(make_case):
    return fp.steady(make_case(potential="(x - 1)**2"))


@pytest.fixture(scope="module")
def constants(make_case):
    return fp.lsi(make_case(potential="x**2"))


@pytest.fixture(scope="module")
def swarm(make_case):
    case = make_case(potential="(x - 1)**2", particles=fp.ParticleOptions(5000, 0.01, replicas=4))
    return fp.simulate(case, estimates=False, workers=1)


def exact(x, time):
    return norm.pdf(x, 1 - np.exp(-2 * time), 0.5)


def test_reprs_are_short(make_case, run, states, constants, swarm):
    x = np.linspace(0, 1, 500)
    network = fp.Network(lambda points, inputs: points @ inputs.T, x, x)
    parts = [network, fp.Samples(x), fp.Density(lambda p: p[:, 0]), fp.tabulated(x, x)]
    parts += [make_case(network=network, times=x), run.state(), states.states[0]]
    for part in [*parts, run, states, constants, swarm, make_case("xy", initial=run.state())]:
        assert len(repr(part)) < 300
        assert "0x" not in repr(part)
    assert repr(fp.Point([1, 2])) == "Point([1.0, 2.0])"
    assert repr(make_case(temperature="1 + t")) == (
        "Case(variables=['x'], temperature='1 + t', initial=Gaussian(mean=[0.0], std=[0.5]), "
        "end_time=1.0)"
    )


def test_a_name_in_a_table_stays_text(run, states, constants, swarm):
    assert "&lt;b&gt;$" in run._repr_html_()
    assert "<td>0.864665" in run._repr_html_().replace("[", "")  # the mean, 1 − exp(−2)
    assert all("<table>" in result._repr_html_() for result in (states, constants, swarm))


def test_data_frames(run, states, swarm):
    for result, error in ((run, 1e-6), (swarm, 0.03)):
        frame = result.to_dataframe()
        np.testing.assert_allclose(frame["mean_x"], 1 - np.exp(-2 * frame["time"]), atol=error)
    row = states.to_dataframe().loc[0, ["mean_x", "covariance_x_x", "decay_rate"]]
    assert list(row) == pytest.approx([1, 0.25, 4])


def test_a_run_on_a_grid(run):
    q = run.to_xarray()
    assert q.dims == ("time", "x", "y")
    assert q.integrate(["x", "y"]).values == pytest.approx(1, abs=1e-5)
    q = run.to_xarray(7, y=[0.25]).sel(time=0.5, y=0.25)
    assert q.values == pytest.approx(exact(q["x"], 0.5) * norm.pdf(0.25, 0, 0.5), abs=1e-5)


def test_states_and_measures_on_a_grid(make_case, states):
    q = states.to_xarray(x=50).sel(state=0)
    assert q.values == pytest.approx(exact(q["x"], np.inf), abs=1e-8)
    p = fp.lsi(make_case("xy", potential="x**2 + 1.8 * x * y + y**2", tolerance=1e-3)).to_xarray()
    law = multivariate_normal(cov=np.linalg.inv([[4, 3.6], [3.6, 4]]))
    points = np.stack(np.meshgrid(p["x"], p["y"], indexing="ij"), axis=-1)
    np.testing.assert_allclose(p, law.pdf(points), atol=1e-3)
    assert float(p.integrate(["x", "y"])) == pytest.approx(1, abs=1e-3)


def test_a_mesh_has_no_density_outside(make_case, mesh, ax):
    found = fp.steady(make_case("xy", domain=mesh("disk"), tolerance=1e-3), rates=False)
    q = found.to_xarray(x=[0.0, 0.9], y=[0.9])
    assert q.values.ravel() == pytest.approx([1 / np.pi, 0], abs=1e-3)
    x, y = fp.plot_density(found, "y", ax=ax).lines[0].get_data()
    assert np.interp(0.6, x, y) == pytest.approx(1.6 / np.pi, abs=0.01)


def test_a_missing_library_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(ImportError, match="pip install xarray"):
        run.to_xarray()


def test_the_libraries_load_only_when_used():
    code = "import sys, fp_solver.cli.commands, fp_solver.api.public; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "pandas", "xarray"} & set(loaded)


def test_marginals_share_axes(run, ax):
    for time in (0.5, 1):
        assert fp.plot_density(run, "x", time=time, ax=ax, color="red") is ax
        x, y = ax.lines[-1].get_data()
        assert y == pytest.approx(exact(x, time), abs=1e-4)
    assert ax.get_xlim()[0] <= ax.lines[0].get_xdata()[0]


def test_with_no_axes_pyplot_holds_the_figure_and_keeps_its_settings(run):
    pyplot.close(pyplot.figure())  # which settles the backend
    before = dict(matplotlib.rcParams)
    figure = fp.plot_density(run).figure
    assert pyplot.fignum_exists(figure.number)
    assert dict(matplotlib.rcParams) == before
    pyplot.close(figure)


def test_the_history_and_the_gap(run, swarm, ax):
    for result, error in ((run, 1e-6), (swarm, 0.03)):
        time, mean = fp.plot_history(result, "mean_x", ax=ax).lines[-1].get_data()
        assert mean == pytest.approx(1 - np.exp(-2 * time), abs=error)
    time, gap = fp.plot_gap(run, ax=ax, ms=2).lines[-1].get_data()
    assert gap == pytest.approx(np.exp(-4 * time), rel=1e-3)


def test_an_eigenfunction_is_hermites(constants, ax):
    x, y = fp.plot_eigenfunction(constants, ax=ax).lines[0].get_data()
    assert abs(y) == pytest.approx(abs(2 * x) * np.sqrt(norm.pdf(x, 0, 0.5)), abs=1e-4)


def test_a_histogram(swarm, ax):
    bars = fp.plot_histogram(swarm, ax=ax, histtype="bar").patches
    x, heights = np.array([(bar.get_center()[0], bar.get_height()) for bar in bars]).T
    assert heights == pytest.approx(exact(x, 1), abs=0.08)


def test_the_exits_of_the_slowest_mode(make_case, ax):
    box = fp.Box([[0, np.pi]], absorbing=["x_min", "x_max"])
    result = fp.solve(make_case(domain=box, initial=fp.Density("sin(x)")))
    time, flux = fp.plot_exits(result, flux=True, ax=ax).lines[0].get_data()
    assert flux == pytest.approx(np.exp(-time / 2) / 4, abs=1e-3)
    time, survival = fp.plot_exits(result, ax=ax).lines[-1].get_data()
    assert survival == pytest.approx(np.exp(-time / 2), abs=1e-4)


def test_the_current_round_a_circle(make_case, ax):
    case = make_case(force=["3"], domain=fp.Box([[0, 2]], True), initial=fp.Density("1"))
    for result in (fp.solve(case), fp.steady(case)):
        assert fp.plot_current(result, ax=ax).lines[-1].get_ydata() == pytest.approx(1.5)


def test_the_predictor_at_one_time(make_case, ax):
    network = fp.Network("x * u", {"u": [-1.0, 1.0]}, [0.0, 0.0])
    result = fp.solve(make_case(network=network, initial=fp.Gaussian([1], 0.5)))
    u, prediction = fp.plot_predictor(result, time=0.3, ax=ax).lines[-1].get_data()
    assert prediction == pytest.approx(u * np.exp(-0.3), abs=1e-5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda run: run.to_xarray(z=5), "'z' is no variable"),
        (lambda run: run.to_xarray(x=0.5), "list of coordinates"),
        (lambda run: run.to_xarray(10**5), "fewer points"),
        (lambda run: fp.plot_density(run, time=0.7), "saved times are 0.5, 1"),
        (lambda run: fp.plot_density(run, ["y", "x"]), "in the order x, y"),
        (lambda run: fp.plot_density(run, index=1), "states of steady"),
        (lambda run: fp.plot_density(run, color="red"), "name one variable"),
        (lambda run: fp.plot_density(run, ax=Figure()), "one matplotlib Axes"),
        (lambda run: fp.plot_history(run, "free_enrgy"), "Did you mean 'free_energy'"),
        (fp.plot_exits, "domain.absorbing"),
        (fp.plot_current, "force"),
        (fp.plot_predictor, "network"),
        (fp.plot_histogram, "takes a ParticleResult"),
    ],
)
def test_a_bad_request_names_its_cause(run, call, cause):
    with pytest.raises(fp.InputError, match=cause):
        call(run)


def test_a_sweep_on_a_circle_has_an_order_parameter(make_case, ax):
    case = make_case(potential="-cos(x)", domain=fp.Box([(0, 2 * np.pi)], periodic=True))
    result = fp.sweep("steady", case, {"temperature": [0.5, 1, 2]}, workers=1, rates=False)
    temperature, order = fp.plot_sweep(result, "order_x", ax=ax).lines[0].get_data()
    assert order == pytest.approx(i1(1 / temperature) / i0(1 / temperature), abs=1e-8)
    with pytest.raises(fp.InputError, match="Did you mean 'order_x'"):
        fp.plot_sweep(result, "order")


def test_a_sweep_draws_a_constant_as_one(make_case, ax):
    result = fp.sweep("run", make_case(potential="(x - 1)**2"), {"temperature": [0.5, 1, 2]})
    assert np.ptp(fp.plot_sweep(result, "mean_x", ax=ax).get_ylim()) > 0.1


def test_a_verdict_as_a_table_and_a_panel(swarm, ax):
    verdict = fp.validate(swarm.case, swarm, workers=1)
    means = verdict.to_dataframe().query("moment == 'mean_x'")
    np.testing.assert_allclose(means["pde"], 1 - np.exp(-2 * means["time"]), atol=1e-3)
    _, errors = fp.plot_verdict(verdict, "mean_x", ax=ax).lines[-1].get_data()
    assert errors == pytest.approx((means["particles"] - means["pde"]).values)


def test_times_in_single_precision_are_the_decimals_they_stand_for(make_case):
    assert make_case(times=np.float32([0.1, 0.7])).saved_times == (0.1, 0.7, 1)
