import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

import fp_solver as fp
from fp_solver.cli.main import main
from fp_solver.io.examples import list_examples

HEAD = 'variables = ["x"]\ntemperature = 0.5\n'
TAIL = "\n[initial]\nmean = [0.0]\nstd = 0.5\n[solve]\nend_time = 1.0\n"
NETWORK = '[network]\nneuron = "x * u"\ndata = "data.csv"\ntarget = "y"\n'
TORUS = "[domain]\nbox = [[0, 6.283185307179586]]\nperiodic = true\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_example_runs_from_its_file_to_its_figures(capsys):
    assert main(["example", "tanh_network_1d"]) == 0
    assert main(["run", "tanh_network_1d.toml", "--set", "solve.tolerance=1e-8"]) == 0
    folder = Path("results/tanh_network_1d")
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["error_estimate"] <= summary["tolerance"] == 1e-8
    assert summary["at"] == fp.load(folder).at
    assert summary["at"][-1]["free_energy"] == pytest.approx(-0.076678716647911, abs=1e-8)
    rows = list(csv.DictReader((folder / "history.csv").read_text().splitlines()))
    assert len(rows) == summary["steps"] + 1
    assert all(int(row["iterations"]) > 1 and float(row["residual"]) < 1e-8 for row in rows[1:])
    assert "-0.07667872" in capsys.readouterr().out
    (folder / "predictor.png").unlink()
    assert main(["plot", str(folder)]) == 0
    assert (folder / "predictor.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", list_examples())
def test_every_example_comes_with_its_data(name):
    assert main(["example", name, "--out", "here"]) == 0
    assert fp.load_case(f"here/{name}.toml").name == name


def test_an_example_never_overwrites_a_changed_file():
    Path("ou_2d.toml").write_text("mine")
    assert main(["example", "ou_2d"]) == 2
    assert Path("ou_2d.toml").read_text() == "mine"


def test_a_missed_tolerance_exits_1_and_keeps_the_result(capsys):
    Path("case.toml").write_text(HEAD + TAIL + "[mesh]\ncells = 3\ndegree = 8")
    assert main(["run", "case.toml", "--out", "out"]) == 1
    assert "too coarse" in capsys.readouterr().err
    assert fp.load("out").error_estimate > 1e-6


@pytest.mark.parametrize(
    ("text", "data", "cause"),
    [
        (HEAD + 'potental = "x"' + TAIL, "", "Did you mean 'potential'"),
        (HEAD + TAIL + "tolerence = 1e-3", "", "Did you mean 'tolerance'"),
        (HEAD + TAIL + 'potential = "x"', "", "top of the file"),
        (HEAD + "[parameters]\nweight_decay = 1" + TAIL, "", "top of the file"),
        (HEAD + 'potential = "k * x"' + TAIL, "", "unknown symbol 'k'"),
        (HEAD + "potential = \"__import__('os').getcwd()\"" + TAIL, "", "code"),
        (HEAD + "potential = x**2" + TAIL, "", "not valid TOML"),
        (HEAD + 'potential = "log(x)"' + TAIL, "", "must be finite"),
        (HEAD + 'potential = "x > 0.2"' + TAIL, "", "jumps"),
        (HEAD + NETWORK + TAIL, "u,z\n1,2", "missing"),
        (HEAD + NETWORK + TAIL, "u,y\n1,NaN", "NaN"),
        (HEAD + NETWORK + 'loss = "logistic"' + TAIL, "u,y\n1,2\n2,3", "labels"),
        (HEAD + NETWORK.replace("data.csv", "other.csv") + TAIL, "", "does not exist"),
        (HEAD + '[initial]\ndensity = "0 * x"\n[solve]\nend_time = 1', "", "no mass"),
        (HEAD + '[initial]\ndensity = "1"\n[solve]\nend_time = 1', "", "finite mass"),
        (HEAD + '[initial]\ndensity = "x * exp(-x**2)"\n[solve]\nend_time = 1', "", "negative"),
        (HEAD + "[domain]\nbox = [[100, 101]]" + TAIL, "", "no mass"),
        (HEAD + 'interaction = "x**2 + x"' + TAIL, "", "not even"),
        (HEAD + 'potential = "x**2"\n' + TORUS + TAIL, "", "not periodic"),
        (HEAD + 'interaction = "exp(-x**2)"\n' + TORUS + TAIL, "", "not periodic"),
        (HEAD + TAIL + "[mesh]\ncells = 1000000000\ndegree = 30", "", "too large for memory"),
        (HEAD + 'force = ["1", "2"]' + TAIL, "", "one formula for each"),
        (HEAD + "[initial]\npoint = [0]", "", "end_time"),
        (HEAD + "[solve]\nend_time = 1", "", "no start"),
        ('variables = ["a", "b", "c", "d"]\ntemperature = 1', "", "1 to 3"),
        ("temperature = 1", "", "missing variables"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_writes_nothing(capsys, text, data, cause):
    Path("case.toml").write_text(text)
    Path("data.csv").write_text(data)
    assert main(["run", "case.toml"]) == 2
    assert cause in capsys.readouterr().err
    assert not Path("results").exists()


def test_help_loads_no_numerical_library():
    program = "import sys, fp_solver.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
