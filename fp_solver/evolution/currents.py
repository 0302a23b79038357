"""What is measured of a density that does not flow down L: its current, and its exits."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fp_solver.evolution.track import Track
from fp_solver.fem.flux import fluxes
from fp_solver.fem.space import integral
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

NO_FREE_ENERGY = "The free energy, KL, the Fisher information and the duality gap are null, because"
FORCED = f"{NO_FREE_ENERGY} under a force L need not fall, and p_q is not stationary."
ABSORBED = (
    f"{NO_FREE_ENERGY} mass leaves. The mass is the survival probability, g_q sees the density "
    "that is left, and the moments and observables are those of the survivors, while they are "
    "sure."
)


def current_of(track: Track) -> list[Array]:
    """q (F − ∇g) − λ ∇q, for the track's density of mass 1."""
    slopes = track.variation.slopes(track.survival * track.density)
    return [-part for part in fluxes(track.space, track.case.temperature, track.density, slopes)]


def current_columns(track: Track, noise: float) -> dict[str, float]:
    """`noise` is the error of the density in its tails."""
    space, density, current = track.space, track.density, np.array(current_of(track))
    names = (f"velocity_{name}" for name in track.case.variables)
    columns = dict(zip(names, integral(space, current), strict=True))
    if track.case.exits:  # it is infinite at an absorbing wall
        return columns
    squares = (current**2).sum(axis=0) * density / (density**2 + (10 * noise) ** 2)
    return columns | {
        "entropy_production": max(integral(space, squares), 0) / track.case.temperature
    }


def exit_columns(track: Track) -> dict[str, float]:
    names, absorbed = track.case.exits, track.ledger.absorbed
    if absorbed is None:
        return {f"exit_{name}": 0.0 for name in names} | {"time_inside": 0.0}
    columns = {f"exit_{name}": x for name, x in zip(names, absorbed.exits.clip(0, 1), strict=True)}
    columns |= {f"flux_{name}": x for name, x in zip(names, absorbed.rates.clip(0), strict=True)}
    return columns | {"time_inside": absorbed.lived}


def exit_summary(case: Case, history: Mapping[str, Array]) -> dict[str, Any] | None:
    """At the last step. The mean time is None while the survivors could still change it."""
    if not (case.exits and len(history["time"])):
        return None
    survival, lived = float(history["mass"][-1]), float(history["time_inside"][-1])
    flux = sum(history[f"flux_{name}"][-1] for name in case.exits)
    # The survivors are taken to stay as long as their present rate has it.
    stay = max(survival / flux, 0.0) if flux > 0 else np.inf if survival else 0.0
    settled = survival * max(stay, lived) <= case.tolerance * lived
    return {
        "survival": survival,
        "probability": {name: float(history[f"exit_{name}"][-1]) for name in case.exits},
        "mean_time": lived + survival * stay if settled and lived else None,
    }
