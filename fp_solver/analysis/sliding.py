"""Clumps that hold themselves together, far from any wall or slope that would place them."""

import numpy as np

from fp_solver.analysis.settling import Settled
from fp_solver.analysis.trial import Feedback, Trial, orthonormal
from fp_solver.fem.flux import slopes_of

SLIDING = (
    "The lowest state can slide at no cost that round-off lets show. It stands for its shifts too."
)


def slides(trial: Trial, slack: float) -> bool:
    """Whether it can move as a whole at no cost that shows, although that is no symmetry."""
    feedback = Feedback(trial)
    slopes = np.array(slopes_of(trial.space, trial.heights)) * feedback.root
    # An even density has no place to slide from.
    size = max(float(np.linalg.norm(slopes)), 1 / float(np.ptp(trial.space.points)))
    moves = orthonormal(feedback.project(slopes) / size, slopes[:0], 0.1)
    costs = np.linalg.svd(moves + feedback(moves), compute_uv=False) if len(moves) else np.inf
    return bool(np.min(costs, initial=np.inf) < slack)


def _is_pushed(trial: Trial) -> bool:
    """Whether the potential, however faint, pushes all of it one way."""
    masses = trial.space.weights * trial.density
    slopes = np.array(slopes_of(trial.space, trial.variation.fixed))
    noise = 1e-9 * abs(trial.variation.fixed) @ masses / np.ptp(trial.space.points)
    return bool((abs(slopes @ masses) > 0.5 * abs(slopes) @ masses + noise).any())


def without_slides(states: list[Settled]) -> tuple[list[Settled], list[str]]:
    """Where L is flat, Newton's method stops anywhere. Only a lowest such place can be a state."""
    sliding = [state for state in states if slides(state.trial, state.flat)]
    firm = [state for state in states if state not in sliding]
    level = min(state.trial.free_energy for state in states) if states else 0.0
    for state in sliding:
        lowest = state.trial.free_energy < level + 10 * state.error * state.trial.temperature
        if lowest and not _is_pushed(state.trial):
            return [state, *firm], [SLIDING]
    return firm, []
