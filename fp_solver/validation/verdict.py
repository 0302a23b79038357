"""What `validate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from fp_solver.model.case import Case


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

    def __repr__(self) -> str:
        word = "consistent" if self.consistent else f"not consistent, {self.diagnosis}"
        return f"<Verdict on {self.case.name!r}: {word}, p = {self.p_value:.3g}>"
