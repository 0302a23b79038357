"""The manual's examples run, and the package's imports point one way."""

import re
import shlex
import shutil
import subprocess
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import fp_solver as fp
from fp_solver.cli.main import main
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
OUTCOMES = {
    "python.md": lambda: fp.load("results/headline").error_estimate < 1e-7,
    "particles.md": Path("mine.npz").exists,
    "sweeps.md": Path("results/ou/sweep.png").exists,
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def is_example(page):
    """Benchmarks take too long, and test_studies.py runs the gallery."""
    text = page.read_text()
    runs = "```python" in text or re.search(r"```sh\n[^`]*fp-solver ", text)
    return runs and page.name not in ("performance.md", "gallery.md")


@pytest.mark.parametrize(
    "page", [x.name for x in sorted((ROOT / "docs").glob("*.md")) if is_example(x)]
)
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    for folder in ("cases", "meshes"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    names, text = {}, (ROOT / "docs" / page).read_text()
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language == "toml":
            Path(re.search(r"Save this as `(.*?)`", text)[1]).write_text(block)
        elif language == "sh":
            for line in block.replace("\\\n", "").splitlines():
                words = shlex.split(line.removeprefix("./with-env "), comments=True)
                status = main(words[1:]) if words[0] == "fp-solver" else subprocess.call(words)
                assert status == 0, line
    assert names or list(tmp_path.glob("results/*/summary.json"))
    if page in OUTCOMES:
        assert OUTCOMES[page]()


def test_every_link_has_its_page_and_heading():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, (page.name, name, anchor)


def test_the_mesh_case_loads(tmp_path):
    shutil.copytree(ROOT / "meshes", tmp_path / "meshes")
    (text,) = blocks("docs/meshes.md", "toml")
    (path := tmp_path / "meshes/case.toml").write_text(
        'variables = ["x", "y"]\ntemperature = 1\n' + text
    )
    assert fp.load_case(path).exits == ("right",)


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


def test_no_module_imports_itself_through_others():
    graph = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): re.findall(
            r"from (fp_solver\.\S+) import", path.read_text()
        )
        for path in (ROOT / "fp_solver").rglob("*.py")
    }
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)


def test_the_particles_import_the_model_alone():
    text = "".join(path.read_text() for path in (ROOT / "fp_solver/particles").glob("*.py"))
    assert set(re.findall(r"from fp_solver\.(\w+)", text)) == {"errors", "model", "particles"}
