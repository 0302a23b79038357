"""The progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from fp_solver.evolution.passes import Progress
from fp_solver.model.case import Case


@contextmanager
def progress_bar(case: Case) -> Iterator[Progress]:
    """Shown only on a terminal."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console, end = Console(stderr=True), max(case.saved_times, default=1)
    with Bar(*columns, console=console, transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("setting up", total=end)

        def show(time: float, attempt: int) -> None:
            again = f", pass {attempt}" if attempt > 1 else ""
            bar.update(task, completed=time, description=f"t = {time:<8.4g} of {end:g}{again}")

        yield show
