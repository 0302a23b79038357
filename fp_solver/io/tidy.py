"""Sweeps and branches as tidy tables: a row an observation, and a number or a text a cell."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fp_solver.analysis.diagram import BranchesResult
from fp_solver.io.sweep_result import SweepResult

BY_VARIABLE = ("mean", "covariance", "mean_velocity")
LEFT_OUT = (
    *("case", "variables", "value", "at", "states", "times", "moments", "distances", "study"),
    *("decay", "not_applicable"),
)
FORMULA_MARKS = ("=", "+", "-", "@")

type Record = dict[str, Any]


def tidy_tables(result: Any) -> dict[str, str]:
    """The text of each CSV file, by its name."""
    if isinstance(result, SweepResult):
        return {"sweep.csv": _text(sweep_records(result))}
    if isinstance(result, BranchesResult):
        tables = {"branches.csv": result.points, "critical.csv": result.critical}
        return {
            name: _text(
                [flattened(row, result.case.variables) for row in rows], ["kind", result.key]
            )
            for name, rows in tables.items()
        }
    return {}


def sweep_records(result: SweepResult) -> list[Record]:
    return [record for row in result.rows for record in observations(result, row)]


def column_names(records: list[Record], at_least: Sequence[str] = ()) -> list[str]:
    # The fullest record sets the order, since the first may be of a point that failed.
    fullest = max(records, key=len, default=at_least)
    return list(dict.fromkeys([*fullest, *(name for record in records for name in record)]))


def observations(result: SweepResult, row: Record) -> list[Record]:
    """One for each saved time or each state, if the command has those."""
    names = result.case.variables
    keys = {key: str(x) if isinstance(x := row[key], list) else x for key in result.over}
    head = keys | {"status": row["status"]}
    shared = flattened({key: value for key, value in row.items() if key not in keys}, names)
    parts = row.get("at") or [{"state": k} | x for k, x in enumerate(row.get("states", ()))]
    # The keys "potential" and "interaction" are also the names of energies.
    renamed = {key: f"{key}_energy" for key in keys if key in ("potential", "interaction")}
    owns = [{renamed.get(k, k): x for k, x in flattened(part, names).items()} for part in parts]
    owns = owns or [{}]
    return [head | own | {k: x for k, x in shared.items() if k not in own} | keys for own in owns]


def main_columns(result: SweepResult) -> list[str]:
    case = result.case
    means = [f"mean_{name}" for name in case.variables[:2]]
    means += [f"observables_{name}" for name in list(case.observables)[:2]]
    spread = "covariance_{0}_{0}".format(case.variables[0])
    return {
        "lsi": ["poincare", "lsi", "lsi_lower_bound"],
        "steady": ["free_energy", "decay_rate", *means, spread],
        "validate": ["p_value"],
    }.get(result.command, ["free_energy", "duality_gap", *means, spread])


def main_records(result: SweepResult, row: Record) -> list[Record]:
    """The last time, or all the states with the lowest first."""
    records = observations(result, row)
    return records if result.command == "steady" else records[-1:]


def flattened(row: Mapping[str, Any], variables: Sequence[str]) -> Record:
    def cells(name: str, value: Any, labels: Sequence[str]) -> Iterator[tuple[str, Any]]:
        if isinstance(value, Mapping):
            for key, part in value.items():
                if key not in LEFT_OUT or name.endswith("observables"):
                    inner = variables if key in BY_VARIABLE else ()
                    yield from cells(f"{name}_{key}" if name else key, part, inner)
        elif name in ("notes", "branches"):
            yield name, " ".join(map(str, value))
        elif isinstance(value, list | tuple):
            for k, part in enumerate(value):
                yield from cells(f"{name}_{labels[k] if k < len(labels) else k + 1}", part, labels)
        else:
            yield name, value

    return dict(cells("", row, ()))


def _text(records: list[Record], at_least: Sequence[str] = ()) -> str:
    columns = column_names(records, at_least)
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(record.get(name)) for name in columns] for record in records)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet would run a text such as -K*cos(x), unless a quote leads it."""
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_MARKS):
        return f"'{value}"
    return str(value).lower() if isinstance(value, bool) else value
