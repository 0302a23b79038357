"""The parts that all the tables share."""

from collections.abc import Callable, Sequence

from fp_solver.analysis.diagram import BranchesResult
from fp_solver.analysis.sobolev import LsiResult
from fp_solver.analysis.states import SteadyResult
from fp_solver.evolution.result import Result

MOST_ROWS = 12


def thinned(entries: list[dict]) -> list[dict]:
    return entries[:: -1 - (len(entries) - 1) // MOST_ROWS][::-1] if entries else []


def print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        print(f"Note: {note}")


def print_rows(rows: list[list[str]], align: Callable[[str, int], str] = str.rjust) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(("  " * (align is str.ljust) + "  ".join(map(align, row, widths))).rstrip())


def print_ending(
    result: Result | SteadyResult | LsiResult | BranchesResult, kind: str, work: str = ""
) -> None:
    print_notes(result.notes)
    print(
        f"Estimated {kind} error {result.error_estimate:.1e}, for a tolerance of "
        f"{result.tolerance:g}: {work}{result.seconds:.2f} s."
    )


def shown(value: float | None, style: str = ".10g") -> str:
    return "-" if value is None else format(value, style)
