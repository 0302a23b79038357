"""What each command does."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fp_solver as fp
from fp_solver.cli.progress import progress_bar
from fp_solver.cli.ranks import is_first, world
from fp_solver.cli.surveys import print_branches, print_sweep
from fp_solver.cli.tables import print_lsi, print_particles, print_run, print_steady, print_verdict
from fp_solver.fem.team import ALONE, Team
from fp_solver.io.examples import copy_example, list_examples
from fp_solver.io.folder import holding
from fp_solver.io.keys import parse_setting
from fp_solver.io.sweep_result import OK
from fp_solver.io.values import parse_over
from fp_solver.io.variants import load_measure

FRAMES = 40


def run(path: Path, out: Path | None, settings: list[str], animate: bool) -> None:
    case = _load(path, settings)
    shown = case.saved_times
    if animate and shown:
        # Closer together early on, when the density changes fastest.
        frames = [float(f"{t:.3g}") for t in shown[-1] * np.linspace(0, 1, FRAMES)[:-1] ** 2]
        case = replace(case, times=[*frames, *shown])

    folder = out or Path("results", case.name)

    def solve() -> fp.Result:
        with progress_bar(max(shown, default=1)) as progress:
            return fp.solve(case, progress, folder=folder, comm=world())

    _deliver(solve, partial(print_run, times=shown), folder, animate, Team(world()))


def resume(path: Path, settings: list[str], animate: bool, workers: int | None) -> int:
    folder = path.parent if path.is_file() else path
    swept = (folder / "sweep.csv").exists()

    def solve() -> fp.Result:
        with progress_bar(None, swept) as progress:
            overrides = dict(map(parse_setting, settings))
            return fp.resume(folder, overrides, progress, workers=workers, comm=world())

    def show(result: Any) -> None:
        (print_sweep if isinstance(result, fp.SweepResult) else print_run)(result)

    return _status(_deliver(solve, show, folder, animate, Team(world())))


def sweep(
    swept: str, path: Path, out: Path | None, settings: list[str], over: list[str], **options: Any
) -> int:
    folder = out or Path("results", f"{path.stem}-sweep")
    given = {key: value for key, value in options.items() if value is not None}
    given |= {"overrides": dict(map(parse_setting, settings)), "folder": folder, "comm": world()}

    def compute() -> fp.SweepResult:
        with progress_bar(None, counts_points=True) as progress:
            return fp.sweep(swept, path, parse_over(over), progress=progress, **given)

    return _status(_deliver(compute, print_sweep, folder, team=Team(world())))


def _status(result: Any) -> int:
    """A sweep of validate fails if any of its points does."""
    return int(isinstance(result, fp.SweepResult) and any(x["status"] != OK for x in result.rows))


def branches(path: Path, out: Path | None, settings: list[str], over: list[str]) -> None:
    case = _load(path, settings)
    folder = out or Path("results", f"{case.name}-branches")
    _deliver(partial(fp.branches, case, parse_over(over)), print_branches, folder)


def steady(path: Path, out: Path | None, settings: list[str]) -> None:
    case = _load(path, settings)
    _deliver(
        partial(fp.steady, case, comm=world()),
        print_steady,
        out or Path("results", f"{case.name}-steady"),
        team=Team(world()),
    )


def lsi(
    path: Path,
    out: Path | None,
    settings: list[str],
    result: Path | None,
    time: float | None,
    along_run: bool,
    eigenvalues: int,
) -> None:
    case = load_measure(path, dict(map(parse_setting, settings)))
    earlier = fp.load(result) if result else None
    compute = partial(
        fp.lsi, case, earlier, time, along_run=along_run, eigenvalues=eigenvalues, comm=world()
    )
    _deliver(compute, print_lsi, out or Path("results", f"{case.name}-lsi"), team=Team(world()))


def particles(path: Path, out: Path | None, settings: list[str], workers: int | None) -> None:
    case = _load(path, settings)
    folder = out or Path("results", f"{case.name}-particles")
    _deliver(partial(fp.simulate, case, workers=workers), print_particles, folder)


def validate(
    path: Path, out: Path | None, settings: list[str], particles: Path | None, **options: Any
) -> int:
    case = _load(path, settings)
    folder = out or Path("results", f"{case.name}-validate")
    verdict = _deliver(partial(fp.validate, case, particles, **options), print_verdict, folder)
    return 0 if verdict.consistent else 1


def _load(path: Path, settings: list[str]) -> fp.Case:
    return fp.load_case(path, dict(map(parse_setting, settings)))


def _deliver(
    compute: Callable[[], Any],
    show: Callable[[Any], None],
    folder: Path,
    animate: bool = False,
    team: Team = ALONE,
) -> Any:
    """What misses the tolerance is still written, shown and drawn."""
    failure = None
    with holding(folder, team) as held:
        try:
            result = compute()
        except fp.ToleranceError as error:
            if error.result is None:
                raise
            result, failure = error.result, error
        if not isinstance(result, fp.Result | fp.SweepResult):  # which have written themselves
            held.write(result)
        if is_first():
            if held.sibling:
                print(f"The earlier result in {folder} moved to {held.sibling}.")
            show(result)
            fp.plot(result, folder, animate)
            print(f"Results and figures are in {folder}.")
    if failure:
        raise failure
    return result


def plot(path: Path, out: Path | None, animate: bool) -> None:
    folder = out or (path if path.is_dir() else path.parent)
    for figure in fp.plot(fp.load(path), folder, animate):
        print(figure)


def export(path: Path, out: Path | None) -> None:
    folder = out or (path if path.is_dir() else path.parent) / "paraview"
    paths = fp.export(fp.load(path), folder)
    series = [each for each in paths if each.suffix == ".pvd"]
    print("Open in ParaView:", *(series or paths), sep="\n  ")


def example(name: str | None, out: Path | None) -> None:
    if name is None:
        for listed, purpose in list_examples().items():
            print(f"{listed:22}{purpose}")
        return
    paths = copy_example(name, out or Path())
    print(f"Wrote {' and '.join(map(str, paths))}. To solve it:")
    print(f"  fp-solver run {shlex.quote(str(paths[0]))}")
