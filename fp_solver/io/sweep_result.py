"""What `sweep` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fp_solver.model.case import Case
from fp_solver.model.display import html_table
from fp_solver.model.labelled import data_frame

# A point's status. The last two are those that `resume` computes again.
OK, INCONSISTENT, MISSED, REFUSED, CRASHED = "ok", "inconsistent", "missed", "refused", "crashed"
DIED, PENDING = "died", "pending"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SweepResult:
    """docs/sweeps.md says what each entry means."""

    case: Case
    command: str
    over: Mapping[str, list[Any]]
    scales: Mapping[str, str]  # "lin" or "log", by key
    options: Mapping[str, Any]  # the command's own
    origin: Mapping[str, Any]  # what `resume` needs, beside the case, to make each point's
    rows: list[dict[str, Any]]  # the last key varies fastest
    seconds: float
    notes: tuple[str, ...] = ()

    @property
    def failure(self) -> str | None:
        failed = [row for row in self.rows if row["status"] not in (OK, INCONSISTENT)]
        if not failed:
            return None
        return (
            f"{len(failed)} of {len(self.rows)} points failed. The first is at "
            f"{self.label(failed[0])}: {failed[0]['failure']}"
        )

    def label(self, row: Mapping[str, Any]) -> str:
        return ", ".join(f"{key} = {row[key]}" for key in self.over)

    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        own = ("command", "over", "scales", "options", "origin", "failure", "seconds")
        return {
            "case": self.case.name,
            "variables": list(self.case.variables),
            **{name: getattr(self, name) for name in own},
            "notes": list(self.notes),
            "rows": self.rows,
        }

    def to_dataframe(self) -> Any:
        """What sweep.csv holds, as a pandas.DataFrame: a row a point, a saved time or a state."""
        from fp_solver.io.tidy import column_names, sweep_records  # which imports this module

        records = sweep_records(self)
        return data_frame(records)[column_names(records)]

    def _repr_html_(self) -> str:
        from fp_solver.io.tidy import main_columns, main_records  # which imports this module

        rows = [main_records(self, row)[0] for row in self.rows]
        return html_table(self, rows, (*self.over, *main_columns(self), "status"))

    def __repr__(self) -> str:
        done = sum(row["status"] == OK for row in self.rows)
        return (
            f"<SweepResult of {self.command} on {self.case.name!r} over {', '.join(self.over)}: "
            f"{done} of {len(self.rows)} points ok>"
        )
