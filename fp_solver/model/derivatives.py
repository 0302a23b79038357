"""Checks that a user's loss or energy term comes with its own derivative."""

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.functions import call_user
from fp_solver.model.losses import is_built_in

NUDGE, SLACK = 1e-6, 1e-3


def check_derivatives(case: Case, points: Array, masses: Array) -> None:
    """By central differences, at the measure with `masses` on `points`."""
    risk = case.risk
    if risk is not None and not is_built_in(risk.network.loss):
        loss, y = risk.network.loss, risk.network.targets
        z = risk.predict(list(points.T), masses, risk.network.inputs)
        nudge = NUDGE * float(max(abs(z).max(), abs(y).max()) or 1.0)
        # Off the predictions themselves, which may sit on a kink.
        z += 300 * nudge
        up, down = (call_user(loss.value, y.shape, "The loss", z + x, y) for x in (nudge, -nudge))
        claimed = call_user(loss.derivative, y.shape, "The loss's derivative", z, y)
        if np.mean(_differ(claimed, up, down, nudge)) > 0.1:
            raise InputError("The loss's derivative is not ∂/∂z of its value. Correct one of them.")
    change = masses * np.random.default_rng(0).standard_normal(len(masses))
    change -= change.mean()
    for term in case.terms:
        label = f"The variation of '{term.name}'"
        field = call_user(term.variation, masses.shape, label, points, masses, points)
        up, down = (np.array(term.energy(points, masses + x * change)) for x in (NUDGE, -NUDGE))
        if np.ndim(up) or _differ(field @ change, up, down, NUDGE):
            raise InputError(
                f"{label} is not the derivative of its energy with respect to the masses, or "
                "that energy is not one number. Correct one of them."
            )


def _differ(claimed: Array, up: Array, down: Array, nudge: float) -> Array:
    slack = SLACK * abs(claimed) + 1e-11 * (abs(up) + abs(down)) / nudge + 1e-7 * abs(claimed).max()
    return abs((up - down) / (2 * nudge) - claimed) > slack + 1e-12
