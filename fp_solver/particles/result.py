"""What `simulate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.display import html_table
from fp_solver.model.labelled import data_frame
from fp_solver.particles.survivors import exit_summary


@dataclass(frozen=True, eq=False, repr=False)
class ParticleResult:
    case: Case
    times: list[float]
    positions: Array  # shaped (replica, time, particle, variable), and NaN once absorbed
    at: list[dict[str, Any]]  # the estimates at each time, with their `standard_errors`
    history: Mapping[str, Array]  # the moments at more times, each with a column `<name>_error`
    step: float
    drift_change: float  # the largest mean squared change of the drift within a step
    seconds: float
    notes: tuple[str, ...] = ()
    # If a wall absorbs, both are shaped (replica, particle). A survivor has NaN and −1.
    exit_times: Array | None = None
    exit_boundaries: Array | None = None  # as places in `case.exits`

    @property
    def exit(self) -> dict[str, Any] | None:
        """The `survival`, each boundary's `probability` and the `mean_time`, if a wall absorbs."""
        if self.exit_times is None or self.exit_boundaries is None:
            return None
        return exit_summary(self.case.exits, self.exit_times, self.exit_boundaries, self.times[-1])

    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        options = self.case.particles
        return {
            "case": self.case.name,
            "variables": list(self.case.variables),
            **{key: int(getattr(options, key)) for key in ("count", "replicas", "seed")},
            "batch_size": options.batch_size and int(options.batch_size),
            "scheme": options.scheme,
            "step": self.step,
            "drift_change": self.drift_change,
            "seconds": self.seconds,
            "notes": list(self.notes),
            "exit": self.exit,
            "at": self.at,
        }

    def to_dataframe(self) -> Any:
        """The history as a pandas.DataFrame, with a row a time."""
        return data_frame(dict(self.history))

    def _repr_html_(self) -> str:
        rows = [row | {"mean_error": row["standard_errors"].get("mean")} for row in self.at]
        keys = ("time", "mass", "free_energy", "duality_gap", "mean", "mean_error")
        return html_table(self, rows, keys)

    def __repr__(self) -> str:
        replicas, times, count, _ = np.shape(self.positions)
        return f"<ParticleResult of {self.case.name!r}: {replicas} × {count}, at {times} times>"
