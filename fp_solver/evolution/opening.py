"""How long the first step from a rough start can be."""

import numpy as np

from fp_solver.fem.start import Start
from fp_solver.model.case import Case

PECLET = 6.0


def opening_length(case: Case, start: Start, longest: float) -> float:
    """As long as the drift moves the start by no more than a few times its spread."""
    points, masses = start.representatives
    moves = np.concatenate(
        [np.zeros((1, case.dimension)), *np.eye(case.dimension) * [[[1]], [[-1]]]]
    )
    length = longest
    for _ in range(400):
        spread = np.sqrt(2 * case.temperature * length)
        at = case.box.confine(points + spread * moves[:, None]).reshape(-1, case.dimension)
        with np.errstate(all="ignore"):
            g = case.variation(points, masses, at).reshape(len(moves), -1)
            if np.quantile(abs(g - g[0]).max(axis=0), 0.9) <= PECLET * case.temperature:
                break
        length /= 2
    return length
