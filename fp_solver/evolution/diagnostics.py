"""What is measured of the density after each step."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from fp_solver.errors import InputError
from fp_solver.evolution.entropies import Entropies
from fp_solver.evolution.gibbs import GibbsFinder
from fp_solver.evolution.pair import Track
from fp_solver.fem.expectation import expectation
from fp_solver.fem.gibbs import Gibbs
from fp_solver.fem.moments import moments
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.start import Start
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

STEP_COLUMNS = ("time", "step", "iterations", "residual", "unknowns", "error_estimate", "outflow")
ENTROPY_COLUMNS = ("entropy", "kl", "duality_gap", "fisher", "lsi_ratio")
RATIO_FLOOR = 30  # times the error estimate: below this, KL is too noisy to divide by


def mean_columns(case: Case) -> list[str]:
    return [f"mean_{name}" for name in case.variables]


def covariance_column(case: Case, first: int, second: int) -> str:
    return "_".join(["covariance", *(case.variables[k] for k in sorted((first, second)))])


def history_columns(case: Case) -> list[str]:
    pairs = combinations_with_replacement(range(case.dimension), 2)
    columns = [
        *STEP_COLUMNS,
        "mass",
        *mean_columns(case),
        *(covariance_column(case, *pair) for pair in pairs),
        "free_energy",
        *(term.name for term in case.energy_terms),
        *ENTROPY_COLUMNS,
        *case.observables,
    ]
    if repeated := [name for name in columns if columns.count(name) > 1]:
        raise InputError(
            f"'{repeated[0]}' would name two columns of the history. Rename the observable, "
            "energy term or variable."
        )
    return columns


@dataclass(frozen=True, eq=False)
class Measurement:
    values: dict[str, float]  # NaN for what does not exist
    predictions: Array | None
    gibbs: Gibbs | str
    holds_gibbs: bool  # whether all of p_q lies on q's mesh


class Diagnostics:
    def __init__(self, case: Case, start: Start, accuracy: float) -> None:
        self._case, self._start, self._accuracy = case, start, accuracy
        self._finder = GibbsFinder(case, start, accuracy)
        self._observables = case.observed_functions()

    def measure(self, track: Track, snapshot: Snapshot, time: float, error: float) -> Measurement:
        # A rough start's track holds only its projection, which has its moments but not its shape.
        rough = time == 0 and self._start.rough
        case, space, density = self._case, track.space, track.density
        variation = track.stepper.variation
        mean, covariance = moments(space, density)
        values = {"mass": float(space.weights @ density)}
        values |= zip(mean_columns(case), mean, strict=True)
        values |= {covariance_column(case, *ij): c for ij, c in np.ndenumerate(covariance)}
        g = variation(density)
        gibbs = self._finder.find(track, snapshot, g, time in case.saved_times)
        values |= self._entropies(
            track, snapshot, g / case.temperature, gibbs, None if rough else error
        )
        energies = variation.energies(density)
        values |= energies | {"free_energy": sum(energies.values()) + values["entropy"]}
        clear = values["kl"] > RATIO_FLOOR * max(error, 1e-14)
        values["lsi_ratio"] = values["fisher"] / (2 * values["kl"]) if clear else np.nan
        values["duality_gap"] = case.temperature * values["kl"]
        for name, function in self._observables.items():
            values[name] = (
                self._start.expectation(function, self._accuracy)
                if rough
                else expectation(function, snapshot, self._accuracy)
            )
        features, held = variation.features, 0.0
        if isinstance(gibbs, Gibbs):
            held = float(
                space.weights
                @ np.exp((-g / case.temperature - gibbs.log_normaliser).clip(-300, 300))
            )
        return Measurement(
            {name: float(x) if np.isfinite(x) else np.nan for name, x in values.items()},
            features.predictions(density) if features else None,
            gibbs,
            bool(abs(held - 1) < 2 * self._accuracy),
        )

    def _entropies(
        self,
        track: Track,
        snapshot: Snapshot,
        heights: Array,
        gibbs: Gibbs | str,
        error: float | None,
    ) -> dict[str, float]:
        """With no `error`, the track holds only the projection of a rough start."""
        space, density = track.space, track.density
        normaliser = gibbs.log_normaliser if isinstance(gibbs, Gibbs) else np.nan
        if error is None:
            q_log_q, fisher = self._start.entropy(self._accuracy), np.nan
            kl = q_log_q + float(space.weights @ (density * heights)) + normaliser
        else:
            entropies = Entropies(space, density, heights).refine(snapshot, error, self._accuracy)
            q_log_q, fisher, kl = entropies.q_log_q(), entropies.fisher(), np.nan
            if isinstance(gibbs, Gibbs):
                kl = entropies.divergence(normaliser, gibbs.snapshot.space is space)
        return {"entropy": self._case.temperature * q_log_q, "kl": kl, "fisher": fisher}
