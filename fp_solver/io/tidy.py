"""Results as tidy tables: a row an observation, and a number or a text a cell."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fp_solver.analysis.diagram import BranchesResult
from fp_solver.evolution.result import Result
from fp_solver.io.sweep_result import (
    SweepResult,
    sweep_records,
)
from fp_solver.model.records import Record, column_names
from fp_solver.particles.result import ParticleResult

FORMULA_MARKS = ("=", "+", "-", "@")


def tidy_tables(result: Any) -> dict[str, str]:
    """The text of each CSV file, by its name."""
    if isinstance(result, Result | ParticleResult):
        columns = (map(_number, column) for column in result.history.values())
        return {"history.csv": _text(list(result.history), zip(*columns, strict=True))}
    if isinstance(result, SweepResult):
        return {"sweep.csv": _of_records(sweep_records(result))}
    if isinstance(result, BranchesResult):
        names = enumerate(("branches.csv", "critical.csv"))
        return {
            name: _of_records(result.records(bool(k)), ["kind", result.key]) for k, name in names
        }
    return {}


def _of_records(records: list[Record], at_least: Sequence[str] = ()) -> str:
    columns = column_names(records, at_least)
    return _text(columns, ([_cell(record.get(name)) for name in columns] for record in records))


def _text(header: list[str], rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(text := io.StringIO()).writerows([map(_cell, header), *rows])
    return text.getvalue()


def _number(value: float) -> str:
    return "" if np.isnan(value) else repr(float(value)).removesuffix(".0")


def _cell(value: Any) -> Any:
    """A spreadsheet would run a text such as -K*cos(x), unless a quote leads it."""
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_MARKS):
        return f"'{value}"
    return str(value).lower() if isinstance(value, bool) else value
