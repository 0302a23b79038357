"""What is measured of the density after each step."""

from dataclasses import dataclass

import numpy as np

from fp_solver.evolution.columns import (
    covariance_column,
    mean_columns,
)
from fp_solver.evolution.currents import current_columns, exit_columns
from fp_solver.evolution.entropies import Deviation, Entropies
from fp_solver.evolution.gibbs import GibbsFinder, MeshGibbsFinder
from fp_solver.evolution.track import Track
from fp_solver.fem.expectation import expectation
from fp_solver.fem.gibbs import Gibbs
from fp_solver.fem.moments import moments
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.space import Space, integral
from fp_solver.fem.start import Start
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

RATIO_FLOOR = 30  # times its own error: below this, KL is too noisy to divide by
NEAR = 1e4  # times the error estimate: below this, KL needs the forms of `Deviation`


def moment_columns(case: Case, space: Space, density: Array) -> dict[str, float]:
    mean, covariance = moments(space, density)
    values = {"mass": float(integral(space, density))}
    values |= zip(mean_columns(case), mean, strict=True)
    return values | {covariance_column(case, *ij): c for ij, c in np.ndenumerate(covariance)}


@dataclass(frozen=True, eq=False)
class Measurement:
    values: dict[str, float]  # NaN for what does not exist
    predictions: Array | None
    gibbs: Gibbs | str | None  # or why it was not found, or None if it has no meaning
    g: Array
    holds_gibbs: bool  # whether all of p_q lies on q's mesh


@dataclass(frozen=True, eq=False)
class Reading:
    """The density after a step, with what is known of its error."""

    time: float
    track: Track
    snapshot: Snapshot
    error: float  # in L1: NaN where the track holds only the projection of a rough start
    noise: float  # at a node in the tails

    def is_near(self, divergence: float) -> bool:
        return divergence < min(NEAR * self.error, 0.02)


class Diagnostics:
    def __init__(self, case: Case, start: Start, accuracy: float) -> None:
        self._case, self._start, self._accuracy = case, start, accuracy
        self._finder = (
            MeshGibbsFinder(case, accuracy) if case.geometry else GibbsFinder(case, start, accuracy)
        )
        self._observables = case.observed_functions()

    def measure(self, reading: Reading) -> Measurement:
        time, track, snapshot = reading.time, reading.track, reading.snapshot
        # A rough start's track holds only its projection, which has its moments but not its shape.
        rough = time == 0 and self._start.rough
        space, variation, temperature = track.space, track.variation, track.case.temperature
        values = moment_columns(self._case, space, track.density)
        for name, function in self._observables.items():
            values[name] = (
                self._start.expectation(function, self._accuracy)
                if rough
                else expectation(function, snapshot, self._accuracy)
            )
        if self._case.forces and not rough:
            values |= current_columns(track, reading.noise)
        density, gibbs, held = track.density, None, 0.0
        if self._case.exits:
            values = values if track.ledger.survival else {}
            values |= exit_columns(track) | {"mass": min(track.ledger.survival, 1)}
            density = track.ledger.survival * density
        g, energies = variation(density), variation.energies(density)
        values |= energies
        if self._case.is_gradient_flow:
            gibbs = self._finder.find(track, snapshot, g, time in self._case.saved_times)
            values |= self._entropies(reading, g / temperature, gibbs, rough)
            values["free_energy"] = sum(energies.values()) + values["entropy"]
            clear = values["kl"] > RATIO_FLOOR * values["kl_error"]
            values["lsi_ratio"] = values["fisher"] / (2 * values["kl"]) if clear else np.nan
            values["duality_gap"] = temperature * values["kl"]
        elif not self._case.exits:
            values["entropy"] = self._entropies(reading, g / temperature, None, rough)["entropy"]
        if isinstance(gibbs, Gibbs):
            held = integral(
                space, np.exp((-g / temperature - gibbs.log_normaliser).clip(-300, 300))
            )
        return Measurement(
            {name: float(x) if np.isfinite(x) else np.nan for name, x in values.items()},
            variation.features.predictions(density) if variation.features else None,
            gibbs,
            g,
            bool(abs(held - 1) < 2 * self._accuracy),
        )

    def _entropies(
        self, reading: Reading, heights: Array, gibbs: Gibbs | str | None, rough: bool
    ) -> dict[str, float]:
        space, density, error = reading.track.space, reading.track.density, reading.error
        normaliser = gibbs.log_normaliser if isinstance(gibbs, Gibbs) else np.nan
        doubt = max(error, 1e-14)
        if rough:
            q_log_q, fisher = self._start.entropy(self._accuracy), np.nan
            kl = np.maximum(q_log_q + integral(space, density * heights) + normaliser, 0)
        else:
            entropies = Entropies(space, density, heights)
            entropies = entropies.refine(reading.snapshot, error, self._accuracy)
            if isinstance(gibbs, Gibbs):
                kl = entropies.divergence(normaliser, gibbs.snapshot.space is space)
                if reading.is_near(kl):
                    deviation = Deviation(space, density, heights, reading.noise)
                    (kl, doubt), fisher = deviation.divergence(), deviation.fisher()
                else:
                    fisher = entropies.fisher()
                # So that the entropy leaves out the same noise as KL does.
                q_log_q = kl - normaliser - entropies.mean_height()
            else:
                q_log_q, fisher, kl = entropies.q_log_q(), entropies.fisher(), np.nan
        entropy = reading.track.case.temperature * q_log_q
        doubt = divergence_error(kl, error, doubt)
        return {"entropy": entropy, "kl": kl, "kl_error": doubt, "fisher": fisher}


def divergence_error(divergence: float, error: float, doubt: float) -> float:
    """An estimate, from q's L1 `error` times the log-ratio's size, and the `doubt` of the tails."""
    return doubt + error * (3 * np.sqrt(2 * divergence) + divergence + 30 * error)
