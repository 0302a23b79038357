"""Clumps that hold themselves together, far from any wall or slope that would place them."""

import numpy as np

from fp_solver.analysis.feedback import Feedback
from fp_solver.analysis.settling import Settled
from fp_solver.analysis.trial import Trial
from fp_solver.fem.flux import slopes_of
from fp_solver.fem.krylov import orthonormal
from fp_solver.fem.space import integral

SLIDING = (
    "The lowest state can slide at no cost that round-off lets show. It stands for its shifts too."
)


def slides(trial: Trial, slack: float) -> bool:
    """Whether it can move as a whole at no cost that shows, although that is no symmetry."""
    feedback = Feedback(trial)
    slopes = np.array(slopes_of(trial.space, trial.heights)) * feedback.root
    # An even density has no place to slide from.
    team = feedback.team
    size = max(float(team.norm(slopes.ravel())), 1 / float(np.ptp(trial.space.bounds)))
    moves = orthonormal(feedback.project(slopes) / size, slopes[:0], 0.1, team)
    costs = np.inf
    if len(moves):
        triangles = np.linalg.qr((moves + feedback(moves)).T, mode="r")
        costs = np.linalg.svd(team.joined(triangles), compute_uv=False).min()
    return bool(costs < slack)


def _is_pushed(trial: Trial) -> bool:
    """Whether the potential, however faint, pushes all of it one way."""
    space, fixed = trial.space, trial.variation.fixed
    pushes = np.array(slopes_of(space, fixed)) * trial.density
    noise = 1e-9 * integral(space, abs(fixed) * trial.density) / np.ptp(space.bounds)
    return bool((abs(integral(space, pushes)) > 0.5 * integral(space, abs(pushes)) + noise).any())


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
