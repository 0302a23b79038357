"""What `sweep` returns, and its rows as records."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fp_solver.model.case import Case
from fp_solver.model.display import html_table
from fp_solver.model.labelled import record_frame
from fp_solver.model.records import Record, flattened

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

        return record_frame(sweep_records(self))

    def _repr_html_(self) -> str:

        rows = [main_records(self, row)[0] for row in self.rows]
        return html_table(self, rows, (*self.over, *main_columns(self), "status"))

    def __repr__(self) -> str:
        done = sum(row["status"] == OK for row in self.rows)
        return (
            f"<SweepResult of {self.command} on {self.case.name!r} over {', '.join(self.over)}: "
            f"{done} of {len(self.rows)} points ok>"
        )


def sweep_records(result: SweepResult) -> list[Record]:
    return [record for row in result.rows for record in observations(result, row)]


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
    circular = case.box.periodic & (result.command == "steady")
    pairs = zip(case.variables[:2], circular, strict=False)
    means = [f"order_{name}" if periodic else f"mean_{name}" for name, periodic in pairs]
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
