"""What `branches` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fp_solver.errors import InputError
from fp_solver.evolution.result import common_summary
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.views import densities_on_grid
from fp_solver.model.case import Case
from fp_solver.model.display import html_table
from fp_solver.model.labelled import record_frame
from fp_solver.model.records import Record, flattened


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BranchesResult:
    """docs/branches.md says what each entry means."""

    case: Case
    key: str
    range: list[float]
    scale: str  # "lin" or "log"
    points: list[dict[str, Any]]  # branch by branch, in order along each
    critical: list[dict[str, Any]]  # by ascending value
    snapshots: Sequence[Snapshot]  # one a point
    tolerance: float
    seconds: float
    notes: tuple[str, ...]
    failure: str | None

    @property
    def error_estimate(self) -> float:
        """The largest, in L1, of a point that is not critical."""
        return max((x["error_estimate"] for x in self.points if x["kind"] is None), default=0.0)

    @property
    def branches(self) -> list[list[dict[str, Any]]]:
        count = 1 + max((point["branch"] for point in self.points), default=-1)
        return [[point for point in self.points if point["branch"] == k] for k in range(count)]

    def state(self, index: int) -> Snapshot:
        """The density of `points[index]`. It can start a run."""
        if index not in range(-len(self.points), len(self.points)):
            raise InputError(f"The points are numbered from 0 to {len(self.points) - 1}.")
        return self.snapshots[index]

    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        own = ("key", "range", "scale", "critical", "points")
        return common_summary(self) | {name: getattr(self, name) for name in own}

    def records(self, critical: bool = False) -> list[Record]:
        """The rows of branches.csv, or of critical.csv."""
        rows = self.critical if critical else self.points
        return [flattened(row, self.case.variables) for row in rows]

    def to_dataframe(self) -> Any:
        """What branches.csv holds, as a pandas.DataFrame: a row a point."""
        # Nullable, since a critical point has neither, and the column should still select rows.
        return record_frame(self.records()).astype({"stable": "boolean", "unstable_modes": "Int64"})

    def to_xarray(self, count: int | None = None, /, **coordinates: Any) -> Any:
        """The densities over `point` and the variables, on a grid as for `Result.to_xarray`."""
        numbers = range(len(self.snapshots))
        return densities_on_grid(self.case, self.snapshots, "point", numbers, count, coordinates)

    def _repr_html_(self) -> str:
        keys = ("kind", self.key, "error_estimate", "multiplicity", "branches", "free_energy")
        return html_table(self, self.critical, keys)

    def __repr__(self) -> str:
        found = ", ".join(f"{x['kind']} at {x['value']:.10g}" for x in self.critical)
        return (
            f"<BranchesResult of {self.case.name!r} in {self.key}: {len(self.branches)} "
            f"branch(es), {found or 'no critical value'}>"
        )
