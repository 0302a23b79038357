"""What `validate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from fp_solver.model.case import Case
from fp_solver.model.display import brief, html_table
from fp_solver.model.labelled import record_frame


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Verdict:
    """docs/particles.md says what each entry means."""

    consistent: bool
    p_value: float
    level: float
    diagnosis: Mapping[str, Any] | None
    count: int
    replicas: int
    step: float | None
    reference_count: int
    times: list[float]
    moments: Mapping[str, Mapping[str, list[float]]]
    moments_within_band: bool
    distances: Mapping[str, Mapping[str, Any]]
    rate: Mapping[str, Any] | None
    study: Mapping[str, Any] | None
    seconds: float
    notes: tuple[str, ...]
    case: Case = field(repr=False)
    pictures: list[dict[str, Any]] = field(repr=False)  # of the marginals, at a few times

    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        own = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        return {
            "case": self.case.name,
            "variables": list(self.case.variables),
            **own,
            "notes": list(self.notes),
        }

    def to_dataframe(self) -> Any:
        """`moments` as a pandas.DataFrame, with a row for each moment at each time."""
        return record_frame(
            [
                {"moment": name, "time": time} | {key: column[k] for key, column in table.items()}
                for name, table in self.moments.items()
                for k, time in enumerate(self.times)
            ]
        )

    def _repr_html_(self) -> str:
        keys = ("consistent", "p_value", "level", "count", "replicas", "step", "diagnosis")
        return html_table(self, [self.summary()], keys)

    def __repr__(self) -> str:
        word = "consistent" if self.consistent else f"not consistent, {brief(self.diagnosis)}"
        return f"<Verdict on {self.case.name!r}: {word}, p = {self.p_value:.3g}>"
