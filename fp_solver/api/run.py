"""Solve a case, and keep or draw its result."""

import os
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController

from fp_solver.errors import InputError, ToleranceError
from fp_solver.evolution.passes import Progress, evolve
from fp_solver.evolution.result import Result
from fp_solver.io.folder import require_writable, write_folder
from fp_solver.model.case import Case


def solve(case: Case, progress: Progress | None = None) -> Result:
    """Evolves the density to the case's tolerance. It writes no files.

    `progress` is called after each step, with the time reached and the number of the pass.
    A ToleranceError holds what was computed, as its `result`.
    """
    if not isinstance(case, Case):
        raise InputError("solve takes a Case. To read one from a file, call load_case first.")
    with _one_thread():
        result = evolve(case, progress)
    if result.failure is not None:
        raise ToleranceError(result.failure, result)
    return result


def save(result: Result, folder: str | os.PathLike[str]) -> Path | None:
    """Writes summary.json, history.csv and result.h5.

    An earlier result in the folder moves to a numbered sibling, whose path is returned.
    """
    return write_folder(result, Path(folder))


def plot(result: Result, folder: str | os.PathLike[str], animate: bool = False) -> list[Path]:
    """Draws the figures as PNG and PDF, and with `animate` a GIF of the saved times."""
    # Imported here, since loading matplotlib takes longer than most runs.
    from fp_solver.plots.report import draw_all

    require_writable(Path(folder))
    Path(folder).mkdir(parents=True, exist_ok=True)
    with _one_thread():
        return draw_all(result, Path(folder), animate)


def _one_thread() -> AbstractContextManager:
    """The matrices are small, so that BLAS threads cost more than they save."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
