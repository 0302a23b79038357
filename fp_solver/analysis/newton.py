"""Newton's method for q = p_q on one space. Each linear system is solved by Lanczos's method."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fp_solver.analysis.feedback import Feedback
from fp_solver.analysis.trial import Trial
from fp_solver.model.arrays import Array

MOST_DESCENT_STEPS, MOST_PLAIN_STEPS = 200, 45
MOST_VECTORS = 250
MARGINAL = 1e-9  # a curvature of L, over the entropy's, that round-off can't tell from none
QUADRATIC = 0.02  # a step this small needs no safeguard


@dataclass(frozen=True, eq=False)
class Solution:
    trial: Trial
    error: float  # the size of the next step, which is at least its L1 norm
    converged: bool


def newton(trial: Trial, accuracy: float, descend: bool) -> Solution:
    """With `descend`, L falls at each step, so that it ends at a minimum. Else at any state."""
    if not trial.variation.parts:
        return Solution(trial, 0.0, True)
    size = np.inf
    for _ in range(MOST_DESCENT_STEPS if descend else MOST_PLAIN_STEPS):
        feedback, last = Feedback(trial), size
        gradient = feedback.weigh(trial.residual)
        response, size, fall = _solve(feedback, gradient, descend)
        step = trial.residual - feedback.field(response)
        moved = trial.with_field(trial.field + step)
        # The step's size is blind to wells that p has yet to reach.
        size = max(size, moved.distance(trial))
        if size < QUADRATIC:
            trial = moved
            at_round_off = size > 0.9 * last and size < 1e-7
            if size < accuracy or at_round_off:
                return Solution(trial, size, True)
        elif (shorter := _shorten(trial, step, size, fall if descend else None)) is not None:
            trial = shorter
        else:
            break
    return Solution(trial, size, False)


def _solve(feedback: Feedback, gradient: Array, descend: bool) -> tuple[Array, float, float]:
    """The change of q that the new field allows for, the step's size, and the fall of L/λ."""
    team = feedback.team
    norm = float(team.norm(gradient))
    if norm < 1e-100:
        return gradient, 0.0, 0.0
    basis = np.empty((16, len(gradient)))
    basis[0] = gradient / norm
    diagonal: list[float] = []
    beside: list[float] = []
    pivot, remainder, count = 1.0, 1.0, 0
    while True:
        image = feedback(basis[count])
        count += 1
        overlaps = team.sum(basis[:count] @ image)
        image -= overlaps @ basis[:count]
        image -= team.sum(basis[:count] @ image) @ basis[:count]
        pivot = 1 + overlaps[-1] - (beside[-1] ** 2 / pivot if beside else 0) + 1e-300
        diagonal.append(overlaps[-1])
        beside.append(float(team.norm(image)))
        remainder *= beside[-1] / abs(pivot)
        # What is left unsolved comes back amplified by the feedback.
        gain = 1 + max(map(abs, diagonal))
        forcing = min(1e-2, max(norm, 1e-5)) / gain
        if remainder < forcing or beside[-1] < 1e-13 * gain or count == MOST_VECTORS:
            break
        if count == len(basis):
            basis = np.vstack([basis, basis])
        basis[count] = image / beside[-1]
    strengths, mixtures, _ = lapack.dstev(diagonal, beside[: max(count - 1, 1)])
    curvatures, loads = 1 + strengths, norm * mixtures[0]
    flat = abs(curvatures) < MARGINAL
    factors = 1 / np.where(flat, 1, abs(curvatures) if descend else curvatures)
    # Where the curvature is taken as it is, this is the factor itself.
    shares = np.where(curvatures > 0.5, factors, (1 - factors) / np.minimum(strengths, -0.5))
    response = (mixtures @ (shares * loads)) @ basis[:count]
    return response, float(np.linalg.norm(factors * loads)), float(factors @ loads**2)


def _shorten(trial: Trial, step: Array, size: float, fall: float | None) -> Trial | None:
    """A share of the step: one that lowers L enough or, with no `fall`, that moves q modestly."""
    share = min(1.0, (1.5 if fall is None else 4.0) / size)
    for _ in range(40):
        moved = trial.with_field(trial.field + share * step)
        if fall is None:
            if moved.distance(trial) < 0.8:
                return moved
        elif trial.free_energy - moved.free_energy > 0.05 * share * fall * trial.temperature:
            return moved
        share *= 0.4
    return None
