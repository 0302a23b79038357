"""The first step from a rough start: a few equal steps, which together smooth it."""

import numpy as np

from fp_solver.evolution.radau import radau
from fp_solver.evolution.stepper import Step, Stepper
from fp_solver.fem.start import Start
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

PECLET = 6.0
MOST_SUBSTEPS = 60
ANY_DRIFT = 1e6  # a leeway at which the inverse holds the diffusion alone


class Opening:
    def __init__(self, case: Case, start: Start, stages: int, error: float) -> None:
        self.length = _longest(case, start, min(time for time in case.saved_times if time > 0))
        self._substeps = radau(stages).steps_to_smooth(error)

    def refine(self) -> bool:
        """A shorter opening would be no smoother, so it takes more steps. False if it can't."""
        self._substeps += 1 + self._substeps // 2
        return self._substeps < MOST_SUBSTEPS

    def take(self, stepper: Stepper, origin: Array, length: float, tolerance: float) -> Step:
        """Gives the last of the steps."""
        count = self._substeps
        for _ in range(count):
            step = stepper.step(origin, length / count, tolerance / count, None)
            if not step.converged and stepper.leeway < ANY_DRIFT:
                # A rough state is stiff, which magnifies the round-off in the drift's modes.
                stepper.leeway = ANY_DRIFT
                step = stepper.step(origin, length / count, tolerance / count, None)
            if not step.converged:
                break
            origin = step.end
        return step


def _longest(case: Case, start: Start, longest: float) -> float:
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
