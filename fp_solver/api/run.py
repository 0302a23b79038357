"""Solve a case, and keep or draw its result."""

import os
from pathlib import Path
from typing import Any

from fp_solver.analysis.sobolev import LsiResult
from fp_solver.analysis.states import SteadyResult
from fp_solver.analysis.theorems import TheoremObserver
from fp_solver.api.threads import one_thread
from fp_solver.errors import InputError, ToleranceError
from fp_solver.evolution.passes import Progress, evolve
from fp_solver.evolution.result import Result
from fp_solver.fem.team import Team
from fp_solver.io.folder import require_writable, write_folder
from fp_solver.io.result_file import FORMATS, AnyResult
from fp_solver.model.case import Case


def solve(case: Case, progress: Progress | None = None, *, comm: Any = None) -> Result:
    """Evolves the density to the case's tolerance. It writes no files.

    `progress` is called after each step, with the time reached and the number of the pass.
    A ToleranceError holds what was computed, as its `result`.
    """
    require_case(case, "solve")
    with one_thread(), (team := Team(comm)).jointly():
        observer = TheoremObserver(case, team)
        return vouched(observer.conclude(evolve(case, progress, observer, team)))


def require_case(case: Case, function: str) -> None:
    if not isinstance(case, Case):
        raise InputError(f"{function} takes a Case. To read one from a file, call load_case first.")


def vouched[R: Result | SteadyResult | LsiResult](result: R) -> R:
    if result.failure is not None:
        raise ToleranceError(result.failure, result)
    return result


def _require_result(result: AnyResult, function: str) -> None:
    if type(result) not in FORMATS:
        raise InputError(f"{function} takes a result first, and then the folder.")


def save(result: AnyResult, folder: str | os.PathLike[str]) -> Path | None:
    """Writes summary.json and result.h5, and for a run history.csv.

    An earlier result in the folder moves to a numbered sibling, whose path is returned.
    """
    _require_result(result, "save")
    return write_folder(result, Path(folder))


def plot(result: AnyResult, folder: str | os.PathLike[str], animate: bool = False) -> list[Path]:
    """Draws the figures as PNG and PDF, and with `animate` a GIF of the saved times."""
    # Imported here, since loading matplotlib takes longer than most runs.
    from fp_solver.plots.report import draw_all

    _require_result(result, "plot")
    require_writable(Path(folder))
    Path(folder).mkdir(parents=True, exist_ok=True)
    with one_thread():
        return draw_all(result, Path(folder), animate)
