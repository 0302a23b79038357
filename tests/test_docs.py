"""The manual's examples run, and the package's imports point one way."""

import re
import shutil
from pathlib import Path

import pytest

import fp_solver as fp
from fp_solver.model.operations import FUNCTIONS

ROOT = Path(__file__).parents[1]
LAYERS = [
    "errors",
    "model",
    "geometry",
    "fem",
    "evolution",
    "analysis",
    "particles",
    "validation",
    "io",
    "plots",
    "api",
    "cli",
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_examples_run(cases, tmp_path, monkeypatch):
    shutil.copytree(cases, tmp_path / "cases")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/python.md", "python")), {})
    assert fp.load("results/headline").error_estimate < 1e-7


def test_the_walk_through_of_a_training_loop_runs(cases, tmp_path, monkeypatch):
    shutil.copytree(cases, tmp_path / "cases")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/particles.md", "python")), {})
    assert (tmp_path / "mine.npz").exists()


def test_the_driven_case_loses_mass(tmp_path):
    (text,) = blocks("docs/driven.md", "toml")
    (tmp_path / "case.toml").write_text(text)
    exits = fp.solve(fp.load_case(tmp_path / "case.toml")).exit
    assert 0.5 < exits["survival"] == pytest.approx(1 - exits["probability"]["x_max"], abs=1e-4)


@pytest.mark.parametrize("page", ["README.md", "docs/case-file.md"])
def test_the_case_files_solve(page, tmp_path):
    (text,) = blocks(page, "toml")
    (tmp_path / "case.toml").write_text(text)
    assert fp.solve(fp.load_case(tmp_path / "case.toml")).at[-1]["duality_gap"] > 0


def test_the_listed_functions_exist():
    section = (ROOT / "docs/case-file.md").read_text().split("| choices |")[1].split("\n\n")[0]
    assert set(re.findall(r"`(\w+)", section)) <= set(FUNCTIONS)


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_a_part_imports_only_those_above_it(layer):
    text = "".join(path.read_text() for path in (ROOT / "fp_solver" / layer).glob("*.py"))
    assert set(re.findall(r"from fp_solver\.(\w+)", text)) <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_the_particles_import_the_model_alone():
    text = "".join(path.read_text() for path in (ROOT / "fp_solver/particles").glob("*.py"))
    assert set(re.findall(r"from fp_solver\.(\w+)", text)) == {"errors", "model", "particles"}
