"""What each command does."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np

import fp_solver as fp
from fp_solver.cli.display import print_table, progress_bar
from fp_solver.io.case_file import parse_setting
from fp_solver.io.examples import copy_example, list_examples
from fp_solver.io.folder import require_writable

FRAMES = 40


def run(path: Path, out: Path | None, settings: list[str], animate: bool) -> None:
    case = fp.load_case(path, dict(map(parse_setting, settings)))
    folder = out or Path("results", case.name)
    require_writable(folder)
    shown = case.saved_times
    if animate and shown:
        # Closer together early on, when the density changes fastest.
        frames = [float(f"{t:.3g}") for t in shown[-1] * np.linspace(0, 1, FRAMES)[:-1] ** 2]
        case = replace(case, times=[*frames, *shown])
    failure = None
    with progress_bar(case) as progress:
        try:
            result = fp.solve(case, progress)
        except fp.ToleranceError as error:
            result, failure = error.result, error
    if sibling := fp.save(result, folder):
        print(f"The earlier result in {folder} moved to {sibling}.")
    print_table(result, shown)
    fp.plot(result, folder, animate)
    print(f"Results and figures are in {folder}.")
    if failure:
        raise failure


def plot(path: Path, out: Path | None, animate: bool) -> None:
    folder = out or (path if path.is_dir() else path.parent)
    for figure in fp.plot(fp.load(path), folder, animate):
        print(figure)


def example(name: str | None, out: Path | None) -> None:
    if name is None:
        for listed, purpose in list_examples().items():
            print(f"{listed:22}{purpose}")
        return
    paths = copy_example(name, out or Path())
    print(f"Wrote {' and '.join(map(str, paths))}. To solve it:")
    print(f"  fp-solver run {shlex.quote(str(paths[0]))}")
