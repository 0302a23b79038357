"""The progress bar and the table."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from fp_solver.evolution.passes import Progress
from fp_solver.evolution.result import Result
from fp_solver.model.case import Case

MOST_ROWS = 12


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


def print_table(result: Result, times: Sequence[float]) -> None:
    case = result.case
    entries = [entry for entry in result.at if entry["time"] in times]
    entries = entries[:: -1 - (len(entries) - 1) // MOST_ROWS][::-1] if entries else []
    keys = ["time", "free_energy", "duality_gap", *(["risk"] if case.network else [])]
    rows = [[*keys, *(f"mean {name}" for name in case.variables), *case.observables, "L1 error"]]
    for entry in entries:
        values = [*(entry[key] for key in keys), *entry["mean"], *entry["observables"].values()]
        rows.append([*(_shown(x, ".7g") for x in values), _shown(entry["error_estimate"], ".1e")])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))
    for note in result.notes:
        print(f"Note: {note}")
    print(
        f"Estimated L1 error {result.error_estimate:.1e}, for a tolerance of {case.tolerance:g}: "
        f"{result.summary()['steps']} steps in {result.seconds:.2f} s."
    )


def _shown(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)
