import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import fp_solver as fp
from benchmarks import exact

POINTS = np.linspace(-3, 3, 31)[:, None]


def test_a_result_opens_whole_without_its_source_files(cases, tmp_path):
    for name in ("tanh_network_1d.toml", "four_points.csv"):
        shutil.copy(cases / name, tmp_path)
    overrides = {"network.loss": "huber", "network.huber_delta": 0.2, "domain.box": [[-4, np.inf]]}
    result = fp.solve(fp.load_case(tmp_path / "tanh_network_1d.toml", overrides))
    fp.save(result, tmp_path / "out")
    (tmp_path / "four_points.csv").unlink()
    loaded = fp.load(tmp_path / "out")
    assert loaded.summary() == result.summary()
    np.testing.assert_equal(dict(loaded.history), dict(result.history))
    np.testing.assert_equal(loaded.predictions, result.predictions)
    np.testing.assert_equal(loaded.density(POINTS, time=5), result.density(POINTS, time=5))
    assert fp.solve(loaded.case).density(POINTS) == pytest.approx(result.density(POINTS), abs=1e-9)


def test_a_result_of_format_1_opens():
    """The linear network, whose density is Gaussian, solved to 1e-4."""
    result = fp.load(Path(__file__).with_name("format_1.h5"))
    case, network = result.case, result.case.network
    start = case.initial.mean, case.initial.covariance
    law = exact.linear_network(0.05, 0.1, network.inputs[:, 0], network.targets, *start)
    assert exact.l1_error(result, law) < result.error_estimate < 1e-4
    assert result.predictions.shape == (len(result.history["time"]), 4)
    assert result.at[-1]["duality_gap"] > 0


def test_the_other_commands_results_of_format_1_open():
    """V = x²/2 at the temperature 1/2, from N(1, 1/4) until t = 1."""
    steady, lsi, particles, verdict = (
        fp.load(Path(__file__).with_name(f"format_1_{command}.h5"))
        for command in ("steady", "lsi", "particles", "validate")
    )
    assert steady.density([0]) == pytest.approx(lsi.density([0]), rel=1e-4)
    assert (steady.states[0].decay_rate, lsi.lsi) == pytest.approx((2, 2), rel=1e-4)
    assert lsi.density([0]) == pytest.approx(np.pi**-0.5, rel=1e-4)
    means = particles.positions.mean(axis=(0, 2, 3))
    assert verdict.moments["mean_x"]["particles"] == pytest.approx(means)
    assert verdict.moments["mean_x"]["pde"] == pytest.approx(np.exp([-0.5, -1]), abs=1e-3)


def test_results_of_format_2_open_and_resume(tmp_path):
    """From sin πx on a square that absorbs at x = 0 and 1, under the force (0, sin πx)."""
    run, steady = (fp.load(Path(__file__).with_name(f"format_2{x}.h5")) for x in ("", "_steady"))
    assert run.exit["survival"] == pytest.approx(np.exp(-0.05 * np.pi**2), abs=1e-3)
    assert sum(steady.states[0].exit_rates.values()) == pytest.approx(np.pi**2 / 2, rel=1e-3)
    assert run.current([[0.5, 0]])[0] == pytest.approx([0, 0], abs=0.02)
    shutil.copy(Path(__file__).with_name("format_2.h5"), tmp_path / "result.h5")
    later = fp.resume(tmp_path, {"solve.end_time": 0.3})
    assert later.exit["probability"]["left"] == pytest.approx(
        -np.expm1(-0.15 * np.pi**2) / 2, abs=1e-3
    )
    np.testing.assert_equal(later.history["time"][:2], run.history["time"][:2])


def test_a_sweep_and_branches_of_format_2_open():
    """Of V = x²/2, whose variance is the temperature."""
    sweep, diagram = (
        fp.load(Path(__file__).with_name(f"format_2_{x}.h5")) for x in ("sweep", "branches")
    )
    variances = [row["states"][0]["covariance"][0][0] for row in sweep.rows]
    assert variances == pytest.approx([1, 2], rel=1e-3)
    peaks = [diagram.state(k).density([[0.0]])[0] for k in range(len(diagram.points))]
    assert peaks == pytest.approx([(2 * np.pi * x["value"]) ** -0.5 for x in diagram.points], 1e-3)


def test_a_run_of_format_1_is_extended_from_its_start(tmp_path):
    shutil.copy(Path(__file__).with_name("format_1.h5"), tmp_path / "result.h5")
    end = 1.5 * fp.load(tmp_path).times[-1]
    assert fp.resume(tmp_path, {"solve.end_time": end}).times[-1] == end
    assert fp.load(f"{tmp_path}").failure is None


def test_the_documented_layout_integrates_to_the_mean(network_result, tmp_path):
    fp.save(network_result, tmp_path)
    with h5py.File(tmp_path / "result.h5") as file:
        state = file["states/2"]
        masses = state["values"][()] * state["axis_0/weights"][()]
        assert (file.attrs["format_version"], state.attrs["time"]) == (2, 60)
        assert masses @ state["axis_0/nodes"][()] == pytest.approx(file["history/mean_w"][-1])


@pytest.mark.parametrize(
    "initial", [fp.Point([0.2]), fp.Samples([0.1, 0.5]), fp.Density("abs(x) < 1"), "earlier"]
)
def test_every_start_is_stored(make_case, network_result, tmp_path, initial):
    result = fp.solve(
        make_case(initial=network_result.state() if initial == "earlier" else initial)
    )
    fp.save(result, tmp_path)
    again = fp.solve(fp.load(tmp_path).case)
    assert again.density(POINTS) == pytest.approx(result.density(POINTS), abs=1e-9)


def test_a_result_made_with_callables_opens_and_draws(make_case, tmp_path):
    network = fp.Network(lambda p, x: np.tanh(p @ x.T), [1.0, 2.0], [0.1, 0.3])
    result = fp.solve(make_case("w", network=network, weight_decay=np.float32(0.5)))
    fp.save(result, tmp_path)
    loaded = fp.load(tmp_path)
    assert loaded.at == result.at
    assert tmp_path / "predictor.pdf" in fp.plot(loaded, tmp_path)
    with pytest.raises(fp.InputError, match="was Python code"):
        fp.solve(loaded.case)


def test_earlier_results_move_aside_and_other_files_stay(network_result, tmp_path):
    folder = tmp_path / "out"
    assert fp.save(replace(network_result, seconds=0), folder) is None
    (folder / "notes.txt").write_text("mine")
    for number in (1, 2):
        assert fp.save(replace(network_result, seconds=number), folder).name == f"out.{number}"
    assert [fp.load(tmp_path / name).seconds for name in ("out.1", "out.2", "out")] == [0, 1, 2]
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_damaged_or_newer_file_names_its_cause(network_result, tmp_path):
    fp.save(network_result, tmp_path)
    path = tmp_path / "result.h5"
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(fp.InputError, match="newer"):
        fp.load(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(fp.InputError, match="damaged"):
        fp.load(path)
