"""What is measured of the density after each step."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import xlogy

from fp_solver.errors import InputError
from fp_solver.evolution.entropies import divergence, fisher_information
from fp_solver.evolution.gibbs import Gibbs, GibbsFinder
from fp_solver.evolution.pair import Track
from fp_solver.fem.expectation import expectation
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
        q_log_q = self._start.entropy() if rough else space.weights @ xlogy(density, abs(density))
        parts = variation.energies(density) | {"entropy": case.temperature * float(q_log_q)}
        values |= parts | {"free_energy": sum(parts.values())}
        g = variation(density)
        gibbs = self._finder.find(track, snapshot, g, time in case.saved_times)
        values |= self._relative_to(gibbs, track, g, float(q_log_q) if rough else None)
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

    def _relative_to(
        self, gibbs: Gibbs | str, track: Track, g: Array, rough_entropy: float | None
    ) -> dict[str, float]:
        space, density, temperature = track.space, track.density, self._case.temperature
        heights, masses = g / temperature, space.weights * density
        if rough_entropy is not None:
            normaliser = gibbs.log_normaliser if isinstance(gibbs, Gibbs) else np.nan
            return {"kl": rough_entropy + float(masses @ heights) + normaliser, "fisher": np.nan}
        # I needs log p only up to a constant. One that matches q's peak keeps the noise least.
        peak = density.argmax()
        matched = heights[peak] - heights + np.log(density[peak])
        fisher = fisher_information(space, temperature, density, g, matched)
        if not isinstance(gibbs, Gibbs):
            return {"kl": np.nan, "fisher": fisher}
        log_gibbs = -heights - gibbs.log_normaliser
        kl = divergence(space, density, log_gibbs, gibbs.snapshot.space is space)
        return {"kl": kl, "fisher": fisher}
