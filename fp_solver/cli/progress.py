"""The progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from fp_solver.evolution.passes import Progress


@contextmanager
def progress_bar(end: float | None, counts_points: bool = False) -> Iterator[Progress]:
    """Shown only on a terminal. Without the `end` time, it shows just the time reached."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Bar(*columns, console=console, transient=True, disable=not sys.stderr.isatty()) as bar:
        goal = f" of {end:g}" if end else ""
        task = bar.add_task("setting up", total=end)

        def show(time: float, attempt: int) -> None:
            again = f", pass {attempt}" if attempt > 1 else ""
            bar.update(task, completed=time, description=f"t = {time:<8.4g}{goal}{again}")

        def count(done: float, points: int) -> None:
            bar.update(task, completed=done, total=points, description=f"{done} of {points} points")

        yield count if counts_points else show
