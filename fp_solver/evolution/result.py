"""What a run returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.evolution.checkpoint import Checkpoint
from fp_solver.evolution.columns import STEP_COLUMNS, covariance_column, mean_columns
from fp_solver.evolution.currents import exit_summary
from fp_solver.fem.expectation import predict
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.views import densities_on_grid
from fp_solver.model.arrays import Array, plain
from fp_solver.model.case import Case
from fp_solver.model.display import html_table
from fp_solver.model.labelled import data_frame
from fp_solver.model.times import saved_time

NO_CURRENT = "The current is kept for a case with a force, at saved times after 0."


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The density at the saved times, and its diagnostics at every step."""

    case: Case
    history: Mapping[str, Array]  # a row a step, with NaN for what does not exist
    predictions: Array | None  # the network's, shaped (step, data row)
    states: Mapping[float, Snapshot]
    gibbs_pictures: Mapping[float, Snapshot]  # p_q, resolved well enough to draw and to integrate
    error_estimate: float  # of the largest L1 error at a saved time
    seconds: float
    notes: tuple[str, ...] = ()
    failure: str | None = None  # why the tolerance was not reached
    theorems: Mapping[str, Any] | None = None  # how the run bears out the paper's results
    currents: Mapping[float, list[Snapshot]] = field(default_factory=dict)  # under a force
    checkpoint: Checkpoint | None = None

    @property
    def tolerance(self) -> float:
        return float(self.case.tolerance)

    @property
    def times(self) -> list[float]:
        """The saved times that the run reached."""
        return [
            time for time in self.case.saved_times if time <= self.history["time"].max(initial=-1)
        ]

    @property
    def at(self) -> list[dict[str, Any]]:
        """The diagnostics at each saved time, with None for what does not exist."""
        rows = np.searchsorted(self.history["time"], self.times)
        return [self._describe(row) for row in rows]

    @property
    def exit(self) -> dict[str, Any] | None:
        """With absorbing boundaries: the survival, each one's probability and the mean time."""
        return exit_summary(self.case, self.history)

    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        return {
            **common_summary(self),
            "steps": max(len(self.history["time"]) - 1, 0),
            "theorems": self.theorems,
            "exit": self.exit,
            "at": self.at,
        }

    def state(self, time: float | None = None) -> Snapshot:
        """The density at a saved time, by default the last. It can start another run."""
        if not self.times:
            raise InputError(f"The result holds no density: {self.failure}")
        nearest = saved_time(self.times, time)
        if nearest not in self.states:
            raise InputError(
                "The start has no density that a mesh can hold, so none was saved at time 0. "
                "Ask for a later time."
            )
        return self.states[nearest]

    def density(self, points: Any, time: float | None = None) -> Array:
        """At points shaped (m, d): never negative, and zero outside the domain."""
        return self.state(time).density(points)

    def current(self, points: Any, time: float | None = None) -> Array:
        """Under a force, the probability current q (F − ∇g) − λ ∇q, shaped as the points are."""
        state = self.state(time)
        found = (self.currents.get(t) for t, each in self.states.items() if each is state)
        return read_current(next(found), points)

    def whole(self) -> "Result":
        """With every rank's part of each density."""
        checkpoint = self.checkpoint
        if checkpoint is not None:
            scout, rich = (snapshot.whole() for snapshot in checkpoint.snapshots)
            checkpoint = replace(checkpoint, snapshots=(scout, rich))
        return replace(
            self,
            states={time: state.whole() for time, state in self.states.items()},
            gibbs_pictures={time: state.whole() for time, state in self.gibbs_pictures.items()},
            currents={t: [part.whole() for part in parts] for t, parts in self.currents.items()},
            checkpoint=checkpoint,
        )

    def sample(self, count: int, time: float | None = None, seed: Any = None) -> Array:
        """Independent points that have exactly the computed density, shaped (count, d)."""
        state = self.state(time)
        if not state.values.any():
            raise InputError("No mass is left at that time, so there is nothing to sample.")
        return state.sample(count, seed)

    def predict(self, inputs: Any, time: float | None = None) -> Array:
        """The network's prediction E_q h(θ, x), for inputs in a form that `Network` takes."""
        return predict(self.case, inputs, self.state(time))

    def to_dataframe(self) -> Any:
        """The history as a pandas.DataFrame, with a row a step."""
        return data_frame(dict(self.history))

    def to_xarray(self, count: int | None = None, /, **coordinates: Any) -> Any:
        """The density as an xarray.DataArray over time and the variables: 0 outside the domain.

        The grid spans the mass, with `count` points a variable. A variable's name takes its own
        count, or its coordinates. A start that has no density is left out.
        """
        times = sorted(self.states)
        states = [self.states[time] for time in times] or [self.state()]  # which says why not
        return densities_on_grid(self.case, states, "time", times, count, coordinates)

    def _repr_html_(self) -> str:
        keys = ("time", "mass", "free_energy", "duality_gap", "mean", "error_estimate")
        return html_table(self, self.at, keys)

    def _describe(self, row: int) -> dict[str, Any]:
        case = self.case
        values = {name: plain(column[row]) for name, column in self.history.items()}
        axes = range(case.dimension)
        covariance = [[values[covariance_column(case, i, j)] for j in axes] for i in axes]
        spread = {covariance_column(case, i, j) for i in axes for j in axes}
        hidden = {*STEP_COLUMNS, *mean_columns(case), *spread, *case.observables}
        return {
            "time": values["time"],
            "error_estimate": values["error_estimate"],
            **{name: value for name, value in values.items() if name not in hidden},
            "mean": [values[name] for name in mean_columns(case)],
            "covariance": covariance,
            "observables": {name: values[name] for name in case.observables},
        }

    def __repr__(self) -> str:
        return (
            f"<Result of {self.case.name!r}: {len(self.times)} saved times, "
            f"error estimate {self.error_estimate:.1e}>"
        )


def read_current(parts: Sequence[Snapshot] | None, points: Any) -> Array:
    if not parts:
        raise InputError(NO_CURRENT)
    return np.column_stack(
        [part.space.evaluate(part.values, part.checked(points)) for part in parts]
    )


def common_summary(result: Any) -> dict[str, Any]:
    """The keys that every command's summary has."""
    return {
        "case": result.case.name,
        "variables": list(result.case.variables),
        "tolerance": result.tolerance,
        "tolerance_reached": result.failure is None,
        "failure": result.failure,
        "error_estimate": plain(result.error_estimate),
        "seconds": result.seconds,
        "notes": list(result.notes),
    }
