"""Keep, draw or export a result."""

import os
from pathlib import Path

from fp_solver.api.threads import one_thread
from fp_solver.errors import InputError
from fp_solver.io.folder import holding
from fp_solver.io.result_file import FORMATS, AnyResult

type PathLike = str | os.PathLike[str]


def _require_result(result: AnyResult, function: str) -> None:
    if type(result) not in FORMATS:
        raise InputError(f"{function} takes a result first, and then the folder.")


def save(result: AnyResult, folder: PathLike) -> Path | None:
    """Writes summary.json and result.h5, and for a run history.csv.

    An earlier result in the folder moves to a numbered sibling, whose path is returned.
    """
    _require_result(result, "save")
    with holding(Path(folder)) as held:
        held.write(result)
        return held.sibling


def export(result: AnyResult, folder: PathLike) -> list[Path]:
    """Writes the densities of a run, or of `steady` or `lsi`, as files for ParaView."""
    from fp_solver.io import paraview  # meshio is slow to load

    _require_result(result, "export")
    with holding(Path(folder)):
        return paraview.export(result, Path(folder))


def plot(result: AnyResult, folder: PathLike, animate: bool = False) -> list[Path]:
    """Draws the figures as PNG and PDF, and with `animate` a GIF of the saved times."""
    # Imported here, since loading matplotlib takes longer than most runs.
    from fp_solver.plots.report import draw_all

    _require_result(result, "plot")
    with holding(Path(folder)), one_thread():
        return draw_all(result, Path(folder), animate)
