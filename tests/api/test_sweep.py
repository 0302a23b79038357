"""Ornstein–Uhlenbeck sweeps: with energy k x²/2, the variance is λ/k and the LSI constant k/λ."""

import csv
import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fp_solver as fp
from fp_solver.cli.main import main
from fp_solver.io.values import read_over
from fp_solver.plots.sweep import sweep_figure

OU = """
variables = ["x"]
temperature = 0.5
potential = "k * x**2 / 2"
[parameters]
k = 2
[initial]
mean = [1.0]
std = 0.5
[solve]
end_time = 0.5
"""
NETWORK = """
variables = ["w"]
temperature = 0.5
weight_decay = 1
[network]
neuron = "w * u"
data = "a.csv"
target = "y"
"""


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ou.toml").write_text(OU)
    return tmp_path / "ou.toml"


def table(folder="out"):
    with Path(folder, "sweep.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def statuses(folder="out"):
    return [row["status"] for row in json.loads(Path(folder, "summary.json").read_text())["rows"]]


def variances(result):
    return [row["states"][0]["covariance"][0][0] for row in result.rows]


def stopped(*arguments, **options):
    """Leaves a sweep in out/ with its first point done, and its last not."""

    def interrupt(done, _):
        if done:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        fp.sweep(*arguments, folder="out", workers=1, progress=interrupt, **options)
    assert statuses()[0] == "ok" and statuses()[-1] == "pending"


def test_the_lsi_constant_is_exact_and_the_same_on_one_worker_and_two(path):
    one, two = (fp.sweep("lsi", path, {"temperature": "log:0.1:10:3"}, workers=n) for n in (1, 2))
    assert [row["value"] for row in one.rows] == [0.1, 1, 10]
    assert [row["lsi"] for row in one.rows] == pytest.approx([20, 2, 0.2], rel=1e-6)
    assert [x | {"seconds": 0} for x in one.rows] == [x | {"seconds": 0} for x in two.rows]


def test_two_keys_with_a_row_for_each_time(path):
    over = {"temperature": [0.2, 0.7], "parameters.k": "lin:1:3:2"}
    result = fp.sweep("run", path, over, folder="out")
    assert [row["value"] for row in result.rows] == [[0.2, 1], [0.2, 3], [0.7, 1], [0.7, 3]]
    frame = result.to_dataframe()
    assert list(frame) == list(table()[0]) and len(frame) == len(table()) > 4
    rest, decay = frame.temperature / (k := frame["parameters.k"]), np.exp(-k * frame.time)
    assert np.allclose(frame.mean_x, decay, atol=1e-5)
    assert np.allclose(frame.covariance_x_x, rest + (0.25 - rest) * decay**2, atol=1e-5)
    again = fp.load("out")
    assert again.summary() == result.summary()
    assert repr(again).endswith("temperature, parameters.k: 4 of 4 points ok>")
    assert again._repr_html_().count("<td>ok</td>") == 4


@given(st.floats(1e-6, 1e6), st.floats(1e-6, 1e6), st.integers(2, 200), st.booleans())
def test_a_range_has_its_ends_and_even_steps(first, last, count, log):
    scale, space = ("log", np.geomspace) if log else ("lin", np.linspace)
    values, scales = read_over({"key": f"{scale}:{first!r}:{last!r}:{count}"})
    assert values["key"] == pytest.approx(space(first, last, count), rel=1e-12, abs=0)
    assert scales == {"key": scale}


@pytest.mark.parametrize(
    ("over", "words"),
    [
        ("temprature=1,2", "Did you mean 'temperature'"),
        ("parameters.c=1,2", "parameter 'c'"),
        ("temperature=log:0:1:3", "above 0"),
        ("temperature=lin:1:2", "number of points"),
        ("temperature=1,,2", "empty"),
    ],
)
def test_a_mistake_exits_with_2_and_writes_nothing(path, capsys, over, words):
    assert main(["sweep", "steady", "ou.toml", "--over", over, "--out", "out"]) == 2
    assert words in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_failed_point_is_kept_with_the_rest(path):
    assert main(["sweep", "lsi", "ou.toml", "--over", "temperature=1,-1,4", "--out", "out"]) == 1
    first, failed, last = table()
    assert [float(first["lsi"]), float(last["lsi"])] == pytest.approx([2, 0.5], rel=1e-6)
    assert (failed["status"], failed["lsi"]) == ("refused", "")
    assert "above 0" in failed["failure"]
    assert Path("out/sweep.png").exists()


def test_particles_follow_the_mean(path):
    result = fp.sweep("particles", path, {"parameters.k": [1, 2]}, estimates=False)
    means = [row["at"][-1]["mean"][0] for row in result.rows]
    assert means == pytest.approx(np.exp([-0.5, -1]), abs=0.03)


def test_text_stays_text(path):
    formulas = ["-cos(x) + x**2", "+x**2", r"=$\bad{$", "@SUM(1)"]
    with pytest.raises(fp.ToleranceError) as caught:
        fp.sweep("run", path, {"potential": formulas}, folder="out")
    assert {row["potential"] for row in table()} == {f"'{x}" for x in formulas}
    start = next(row for row in table() if row["potential"] == "'+x**2")
    assert float(start["potential_energy"]) == pytest.approx(1.25, abs=1e-5)
    figure = sweep_figure(caught.value.result)
    figure.draw_without_rendering()  # which fails if the dollars are read as mathematics
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == formulas


def test_a_map_centres_its_cells_marks_failures_and_hides_rounding(path):
    def row(a, b):
        state = {"free_energy": a + b, "mean": [1e-17 * b], "covariance": [[1.0]]}
        return {"a": a, "b": b, "status": "ok" if a * b != 8 else "refused", "states": [state]}

    over = {"a": [10.0**k for k in range(9)], "b": list(range(9))}
    result = fp.SweepResult(
        **{"case": fp.load_case(path), "command": "steady", "options": {}, "origin": {}},
        **{"over": over, "scales": {"a": "log", "b": "lin"}, "seconds": 0},
        rows=[row(a, b) for a in over["a"] for b in over["b"]],
    )
    energy, mean, _ = sweep_figure(result).axes
    corners = energy.collections[0].get_coordinates()
    assert np.allclose(np.log10(corners[0, :, 0]), np.arange(10) - 0.5)
    assert energy.collections[0].get_array()[3, 1] == 13
    assert energy.lines[0].get_xydata().tolist() == [[1, 8]]
    assert mean.collections[0].get_clim() == pytest.approx((-0.1, 0.1))


@contextmanager
def running(count):
    """A sweep in a process group of its own, once it has stored a point."""
    arguments = f"sweep steady ou.toml --over temperature=lin:1:2:{count} --out out --workers 1"
    with subprocess.Popen(
        ["fp-solver", *arguments.split()], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            while not (Path("out/summary.json").exists() and "ok" in statuses()):
                assert process.poll() is None
                time.sleep(0.02)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_it_resumes_after_a_kill(path):
    with running(150) as process:
        process.kill()
        process.communicate(timeout=20)  # the worker holds the pipe too, so it has ended
    kept = [row for row in fp.load("out").rows if row["status"] == "ok"]
    assert 0 < len(kept) < 150
    result = fp.resume("out")
    assert result.rows[: len(kept)] == kept  # with their seconds, so they were not redone
    assert variances(result) == pytest.approx(np.linspace(1, 2, 150) / 2, rel=1e-5)


def test_ctrl_c_stops_it_quietly(path):
    with running(2000) as process:
        os.killpg(process.pid, signal.SIGINT)
        _, said = process.communicate(timeout=20)
    assert (process.returncode, said) == (
        130,
        "fp-solver: interrupted. fp-solver resume goes on.\n",
    )
    assert set(statuses()) == {"ok", "pending"}


def test_a_death_or_a_crash_costs_one_point(path, make_case):
    def well(k, fragile=True):
        if k == 2 and fragile:
            os.kill(os.getpid(), signal.SIGKILL)
        return make_case(potential=f"x**2 / 2 / {1 / k}")

    with pytest.raises(fp.ToleranceError, match="2 of 4 points failed"):
        fp.sweep("steady", well, {"k": [1, 2, 0, 4]}, folder="out")
    assert statuses() == ["ok", "died", "crashed", "ok"]
    with pytest.raises(fp.ToleranceError, match="ZeroDivisionError"):
        fp.resume("out", case=lambda k: well(k, fragile=False))
    assert float(table()[1]["covariance_x_x"]) == pytest.approx(0.25, rel=1e-5)


def test_python_code_must_be_given_again_and_be_the_same(path, make_case):
    case = make_case(potential=lambda x: (x**2).sum(axis=-1))
    stopped("steady", case, {"temperature": [1, 2, 3]})
    with pytest.raises(fp.InputError, match="Give it again"):
        fp.resume("out")
    with pytest.raises(fp.InputError, match="has changed"):
        fp.resume("out", case=replace(case, potential=lambda x: 1.01 * (x**2).sum(axis=-1)))
    assert variances(fp.resume("out", case=case)) == pytest.approx([0.5, 1, 1.5], rel=1e-5)


def test_a_resume_refuses_a_changed_case_file_but_needs_none(path, capsys):
    stopped("steady", path, {"temperature": [1, 2, 3]}, overrides={"parameters.k": 4})
    path.write_text(OU.replace("/ 2", "/ 3"))
    assert main(["resume", "out"]) == 2
    assert "ou.toml has changed" in capsys.readouterr().err
    path.unlink()
    assert variances(fp.resume("out")) == pytest.approx([0.25, 0.5, 0.75], rel=1e-5)


def test_data_that_change_during_or_after_a_sweep_are_never_mixed_in(path):
    def write(name, target):
        Path(name).write_text(f"u,y\n1,{target}\n")

    def meddle(done, _):
        if done == 1:
            write("b.csv", 30)

    path.write_text(NETWORK)
    write("a.csv", 1)
    write("b.csv", 2)
    over = {"network.data": ["a.csv", "b.csv"]}
    with pytest.raises(fp.ToleranceError, match=r"b\.csv changed during"):
        fp.sweep("steady", path, over, folder="out", workers=1, progress=meddle)
    assert statuses() == ["ok", "pending"]
    with pytest.raises(fp.InputError, match=r"b\.csv has changed"):
        fp.resume("out")
    write("b.csv", 2)
    one, two = (row["states"][0]["mean"][0] for row in fp.resume("out").rows)
    assert two == pytest.approx(2 * one, rel=1e-5) and one > 0.1  # it is linear in the target


def test_two_ranks_share_the_points(path):
    arguments = ["sweep", "steady", "ou.toml", "--over", "weight_decay=0,1,-9,3", "--out", "out"]
    done = subprocess.run(
        ["mpiexec", "-n", "2", "fp-solver", *arguments], capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 1 and done.stdout.count("3 of 4 points are ok") == 1
    found = [float(row["covariance_x_x"]) for row in table() if row["status"] == "ok"]
    assert found == pytest.approx([0.5 / (2 + 2 * decay) for decay in (0, 1, 3)], rel=1e-5)
