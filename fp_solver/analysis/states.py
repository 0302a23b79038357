"""What `steady` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.evolution.result import common_summary, read_current
from fp_solver.fem.expectation import predict
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.views import densities_on_grid
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.display import brief, html_table
from fp_solver.model.labelled import data_frame
from fp_solver.model.records import flattened


@dataclass(frozen=True, eq=False)
class StationaryState:
    """A density with q = p_q. Like an entry of summary.json, it can also be read by key."""

    free_energy: float | None  # None under a force, or with absorption
    mean: list[float] | None
    covariance: list[list[float]] | None
    stable: bool
    decay_rate: float | None  # the final rate at which L − L* decays
    growth_rate: float | None  # of the fastest unstable mode's amplitude
    rate_error: float | None  # an estimate, relative to whichever of the two there is
    unstable_modes: int
    symmetry_modes: int  # the dimension of the family that it stands for
    error_estimate: float  # in L1
    energies: Mapping[str, float]
    dual_objective: float | None
    observables: Mapping[str, float]
    snapshot: Snapshot = field(repr=False)
    order: Mapping[str, float] = field(default_factory=dict)  # by periodic variable
    mean_velocity: list[float] | None = None  # under a force
    entropy_production: float | None = None
    exit_rates: Mapping[str, float] | None = None  # by absorbing boundary, a survivor
    currents: Sequence[Snapshot] = field(default=(), repr=False)

    def current(self, points: Any) -> Array:
        """Under a force, the probability current q (F − ∇g) − λ ∇q, shaped as the points are."""
        return read_current(self.currents, points)

    def density(self, points: Any) -> Array:
        """At points shaped (m, d): never negative, and zero outside the domain."""
        return self.snapshot.density(points)

    def summary(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.repr}

    def __getitem__(self, key: str) -> Any:
        return self.summary()[key]

    def __repr__(self) -> str:
        keys = ("free_energy", "mean", "decay_rate", "growth_rate")
        known = "".join(f", {key} {brief(self[key])}" for key in keys if self[key] is not None)
        return f"<StationaryState: {'stable' if self.stable else 'unstable'}{known}>"


@dataclass(frozen=True, eq=False, repr=False)
class SteadyResult:
    case: Case
    states: list[StationaryState]  # lowest free energy first
    convex: bool  # if so, there is no other state
    tolerance: float
    seconds: float
    notes: tuple[str, ...] = ()
    failure: str | None = None  # why the tolerance was not reached

    @property
    def error_estimate(self) -> float:
        return max(state.error_estimate for state in self.states)

    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        return {
            **common_summary(self),
            "convex": self.convex,
            "states": [state.summary() for state in self.states],
        }

    def state(self, index: int = 0) -> Snapshot:
        """The density of a state, by default the lowest. It can start a run."""
        if index not in range(len(self.states)):
            raise InputError(f"The states are numbered from 0 to {len(self.states) - 1}.")
        return self.states[index].snapshot

    def density(self, points: Any, index: int = 0) -> Array:
        return self.state(index).density(points)

    def predict(self, inputs: Any, index: int = 0) -> Array:
        """The network's prediction E_q h(θ, x), for inputs in a form that `Network` takes."""
        return predict(self.case, inputs, self.state(index))

    def to_dataframe(self) -> Any:
        """A pandas.DataFrame with a row a state, and NaN for what does not exist."""
        return data_frame([_flat(self.case, state) for state in self.states]).rename_axis("state")

    def to_xarray(self, count: int | None = None, /, **coordinates: Any) -> Any:
        """The densities over `state` and the variables, on a grid as for `Result.to_xarray`."""
        states = [state.snapshot for state in self.states]
        return densities_on_grid(self.case, states, "state", range(len(states)), count, coordinates)

    def _repr_html_(self) -> str:
        rows = [{"state": k, **state.summary()} for k, state in enumerate(self.states)]
        keys = ("state", "free_energy", "mean", "stable", "decay_rate", "growth_rate")
        return html_table(self, rows, (*keys, "exit_rates", "error_estimate"))

    def __repr__(self) -> str:
        level = self.states[0].free_energy
        lowest = "" if level is None else f", the lowest with free energy {level:.10g}"
        return f"<SteadyResult of {self.case.name!r}: {len(self.states)} state(s){lowest}>"


def _flat(case: Case, state: StationaryState) -> dict[str, Any]:
    """A number a column. The moments are named as in a run's history."""
    row, unknown = state.summary(), [None] * case.dimension
    row["mean"], row["covariance"] = (
        state.mean or unknown,
        state.covariance or [unknown] * len(unknown),
    )
    groups = {"energy": "energies", "exit_rate": "exit_rates", "observable": "observables"}
    named = {prefix: row.pop(key) or {} for prefix, key in groups.items()}
    record = flattened(row | {"mean_velocity": state.mean_velocity or []}, case.variables)
    record |= {f"{prefix}_{name}": x for prefix, part in named.items() for name, x in part.items()}
    return {key: np.nan if value is None else value for key, value in record.items()}
