"""Runs that are killed, interrupted, short of disk or aimed at one folder, on one rank or more."""

import json
import resource
import signal
import subprocess
import time

import numpy as np
import pytest
from scipy import stats

import fp_solver as fp
from fp_solver.api import keeper
from fp_solver.cli.main import main
from fp_solver.io.folder import holding

MOVING = """
variables = ["x"]
temperature = 0.25
potential = "(x - sin(t))**2 / 2"
[initial]
mean = [0]
std = 0.5
[solve]
end_time = 400
times = [5, 100]
"""
X = np.linspace(-5, 5, 2001)


def error_of(result):
    """The largest distance from the Gaussian that follows the well."""
    means = {t: (np.sin(t) - np.cos(t) + np.exp(-t)) / 2 for t in result.times}
    gaps = (abs(result.density(X, t) - stats.norm(m, 0.5).pdf(X)) for t, m in means.items())
    return max(np.trapezoid(gap, X) for gap in gaps)


def launch(*arguments, ranks=1, **options):
    command = ["mpiexec", "-n", str(ranks)] * (ranks > 1) + ["fp-solver", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes, **options)


def finish(process):
    printed, complaint = process.communicate(timeout=200)
    return process.returncode, printed, complaint


def wait_for_steps(folder, process):
    while process.poll() is None:
        if (folder / "summary.json").exists() and json.loads((folder / "summary.json").read_text())[
            "steps"
        ]:
            return
        time.sleep(0.02)
    pytest.fail(f"The run ended first: {finish(process)}")


@pytest.fixture
def moving(tmp_path):
    (tmp_path / "moving.toml").write_text(MOVING)
    return tmp_path / "moving.toml"


class Stop(Exception):
    pass


def stopped(monkeypatch, case, folder, at):
    """With a checkpoint at every step."""
    monkeypatch.setattr(keeper, "LEAST_INTERVAL", 0)
    monkeypatch.setattr(keeper, "TIME_SHARE", np.inf)

    def progress(time, _):
        if time > at:
            raise Stop

    with pytest.raises(Stop):
        fp.solve(case, progress, folder=folder)
    monkeypatch.undo()
    return fp.load(folder)


@pytest.mark.parametrize("name", ["tanh_network_2d", "kuramoto_1d", "dumbbell", "annulus"])
def test_a_stopped_run_resumes_to_the_uninterrupted_answer(cases, tmp_path, monkeypatch, name):
    case = fp.load_case(cases / f"{name}.toml", {"solve.tolerance": 1e-5})
    partial = stopped(monkeypatch, case, tmp_path, case.saved_times[-1] * 0.6)
    assert "resume" in partial.failure and 0 < partial.checkpoint.time < case.saved_times[-1]
    whole, resumed = fp.solve(case), fp.resume(tmp_path)
    for result in (resumed, fp.load(tmp_path)):
        assert result.times == whole.times and result.failure is None
        for when, state in whole.states.items():
            gap = result.density(state.space.points, when) - state.values.clip(0)
            assert abs(gap) @ state.space.weights < 1e-5
        assert result.at[-1]["mass"] == pytest.approx(whole.at[-1]["mass"], abs=1e-5)
    reached = len(partial.history["time"])
    assert resumed.history["step"][:reached] == pytest.approx(partial.history["step"])
    assert resumed.notes == whole.notes


def test_a_finished_run_is_extended_and_tightened(moving, tmp_path, capsys):
    out = tmp_path / "out"
    fp.solve(fp.load_case(moving, {"solve.end_time": 6}), folder=out)
    assert main(["resume", str(out), "--set", "solve.end_time=9"]) == 0
    assert fp.load(out).times == [5, 6, 9] and error_of(fp.load(out)) < 1e-6
    assert not (tmp_path / "out.1").exists()
    result = fp.resume(out, {"solve.tolerance": 1e-10, "solve.times": [1]})
    assert result.times == [1, 5, 6, 9] and error_of(result) < 1e-10
    for setting, message in (("solve.end_time=2", "already reached"), ("temperature=1", "only")):
        assert main(["resume", str(out), "--set", setting]) == 2
        assert message in capsys.readouterr().err
    assert main(["resume", str(tmp_path / "nothing")]) == 2
    assert not (tmp_path / "nothing").exists()


def test_python_code_is_given_again_to_resume(make_case, tmp_path):
    case = make_case(potential=lambda x: x[:, 0] ** 2 / 2, temperature=lambda t: 0.25 + 0 * t)
    fp.solve(case, folder=tmp_path)
    with pytest.raises(fp.InputError, match="Python code"):
        fp.resume(tmp_path, {"solve.end_time": 2})
    assert fp.load(tmp_path).failure is None
    result = fp.resume(tmp_path, {"solve.end_time": 2}, case=case)
    assert result.at[-1]["covariance"][0] == pytest.approx([0.25], abs=1e-6)


def test_bad_input_leaves_the_earlier_result_in_place(moving, tmp_path):
    out = tmp_path / "out"
    fp.solve(fp.load_case(moving, {"solve.end_time": 1}), folder=out)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    assert main(["run", str(moving), "--out", str(out), "--set", "potential=log(x)"]) == 2
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before
    assert not (tmp_path / "out.1").exists()


def test_a_run_survives_a_kill_an_interrupt_and_a_rival(moving, tmp_path, capsys):
    out = tmp_path / "out"
    process = launch("run", moving, "--out", out, "--set", "solve.end_time=4000")
    wait_for_steps(out, process)
    assert main(["run", str(moving), "--out", str(out)]) == 2
    assert "Another run is writing" in capsys.readouterr().err
    process.kill()
    finish(process)
    killed = fp.load(out).checkpoint.time

    # A shell may have left the signal ignored.
    process = launch("resume", out, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while json.loads((out / "summary.json").read_text())["failure"].count(f"{killed:.6g}"):
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    status, _, complaint = finish(process)
    assert (status, complaint.count("\n")) == (130, 1) and "resume" in complaint
    reached = fp.load(out).checkpoint.time
    assert reached > killed
    assert error_of(fp.resume(out, {"solve.end_time": reached + 5})) < 1e-6


def test_a_full_disk_leaves_the_last_checkpoint(moving, tmp_path):
    def cramp():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    out = tmp_path / "out"
    status, _, complaint = finish(launch("run", moving, "--out", out, preexec_fn=cramp))
    assert (status, complaint.count("\n")) == (2, 1) and "Make room" in complaint
    assert sorted(path.name for path in out.iterdir()) == [
        "history.csv",
        "result.h5",
        "summary.json",
    ]
    reached = fp.load(out).history["time"].max(initial=0)
    assert error_of(fp.resume(out, {"solve.end_time": reached + 5})) < 1e-6


def test_the_lock_is_let_go(tmp_path):
    with holding(tmp_path / "a" / "b"):
        assert (tmp_path / "a" / "b").is_dir()
    assert not (tmp_path / "a").exists()


def test_two_ranks_take_over_a_box_and_hand_it_back(cases, tmp_path):
    case = fp.load_case(cases / "kuramoto_1d.toml")
    end, out = case.saved_times[-1], tmp_path / "out"
    fp.solve(fp.load_case(cases / "kuramoto_1d.toml", {"solve.end_time": end / 4}), folder=out)
    status, printed, complaint = finish(
        launch("resume", out, "--set", f"solve.end_time={end / 2}", ranks=2)
    )
    assert (status, complaint, printed.count("Results and figures")) == (0, "", 1)
    state = fp.solve(case).state()
    found = fp.resume(out, {"solve.end_time": end}).state()
    assert state.space.distance(state.values, found.space, found.values) < case.tolerance


def test_an_error_on_one_rank_stops_all_with_one_message(cases, tmp_path):
    setting = "potential=sqrt(0.9 - x)"
    process = launch(
        "run", cases / "disk.toml", "--out", tmp_path / "out", "--set", setting, ranks=3
    )
    status, printed, complaint = finish(process)
    assert (status, printed, complaint.count("\n")) == (
        2,
        "",
        1,
    ) and "potential is nan" in complaint
    assert not (tmp_path / "out").exists()
