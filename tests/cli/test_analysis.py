import json

import numpy as np
import pytest

import fp_solver as fp
from fp_solver.cli.main import main


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def test_steady_writes_states_that_load_and_start_a_run(cases, tmp_path, capsys):
    case, folder = (
        str(cases / "desai_zwanzig_1d.toml"),
        tmp_path / "results/desai_zwanzig_1d-steady",
    )
    assert main(["steady", case]) == 0
    assert "unstable (1)" in capsys.readouterr().out
    assert fp.load(folder).summary() == summary_of(folder)
    (folder / "states.png").unlink()
    assert main(["plot", str(folder)]) == 0 and (folder / "states.png").exists()
    run = fp.solve(fp.load_case(case, {"initial.result": folder}))
    assert run.at[-1]["mean"][0] == pytest.approx(0.70549527321, abs=1e-9)


def test_lsi_takes_a_runs_time_or_all_of_them(cases, tmp_path, network_result):
    case, out = str(cases / "tanh_network_1d.toml"), tmp_path / "out"
    fp.save(network_result, "run")
    assert main(["lsi", case, "--result", "run", "--time", "1", "--out", "out"]) == 0
    at_one = summary_of(out)
    assert at_one["eigenvalues"][0] == pytest.approx(0.1 * at_one["poincare"])
    assert main(["lsi", case, "--result", "run", "--out", "out"]) == 0
    assert summary_of(out)["along_run"]["least_lsi"] == pytest.approx(at_one["lsi"], rel=1e-7)
    assert {"measure.png", "rates.pdf", "along_run.png"} <= {path.name for path in out.iterdir()}
    loaded, x = fp.load(out), np.linspace(-9, 9, 2001)
    assert loaded.summary() == summary_of(out)
    assert np.trapezoid(loaded.extremiser(x), x) == pytest.approx(1)


@pytest.mark.parametrize("command", ["steady", "lsi"])
@pytest.mark.parametrize("dimension", [2, 3])
def test_figures_are_drawn_in_every_dimension(tmp_path, command, dimension):
    potential = "(x + y)**2 + (x - y)**4" + " + z**2" * (dimension == 3)
    (tmp_path / "c.toml").write_text(
        f'variables = {list("xyz"[:dimension])}\ntemperature = 1\npotential = "{potential}"'
    )
    assert main([command, "c.toml", "--set", "solve.tolerance=1e-3"]) == 0
    assert list((tmp_path / f"results/c-{command}").glob("*.png"))


@pytest.mark.parametrize("suffix", ["csv", "npz"])
def test_lsi_reads_a_table(tmp_path, suffix):
    x, y = np.linspace(-8, 8, 33), np.linspace(0, 1, 7)
    log_density = np.add.outer(-(x**2) / 2, 0 * y)
    np.savez("t.npz", x=x, y=y, log_density=log_density)
    rows = [f"{y[j]};{value};{x[i]}" for (i, j), value in np.ndenumerate(log_density)]
    (tmp_path / "t.csv").write_text("y;Log_Density;x\n" + "\n".join(rows[::-1]).replace(".", ","))
    assert main(["lsi", f"t.{suffix}"]) == 0
    assert summary_of(tmp_path / "results/t-lsi")["poincare"] == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["steady", "slope.toml"], "No stationary state exists"),
        (["lsi", "slope.toml"], "No stationary state exists"),
        (["lsi", "slope.toml", "--time", "1"], "needs the result"),
        (["lsi", "slope.toml", "--along-run"], "has no end"),
        (["lsi", "slope.toml", "--eigenvalues", "0"], "whole number"),
        (["lsi", "gaps.csv"], "one row for each point"),
        (["lsi", "gaps.csv", "--set", "temperature=2"], "no 'temperature' to set"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, capsys, arguments, cause):
    (tmp_path / "slope.toml").write_text('variables = ["x"]\ntemperature = 1\npotential = "x"')
    (tmp_path / "gaps.csv").write_text("x,y,log_density\n0,0,1\n1,1,2\n")
    assert main(arguments) == 2
    assert cause in capsys.readouterr().err
