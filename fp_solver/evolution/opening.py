"""The first step from a rough start: a few equal steps, which together smooth it."""

from dataclasses import replace

import numpy as np

from fp_solver.evolution.radau import radau
from fp_solver.evolution.stepper import Step, Stepper
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

PECLET = 6.0
ABSORBING_REACH = 0.2  # of the domain: a longer spread could leave too few survivors
MOST_SUBSTEPS = 60
ANY_DRIFT = 1e6  # a leeway at which the inverse holds the diffusion alone


class Opening:
    """It also follows a jump in the driving, which makes the density as rough for the walls."""

    def __init__(
        self,
        case: Case,
        few: tuple[Array, Array],
        span: tuple[float, float],
        stages: int,
        error: float,
    ) -> None:
        """`few` masses stand for the density, and the step lies within `span`."""
        self.length = _longest(case, *few, *span)
        self._substeps = radau(stages).steps_to_smooth(error)

    def refine(self) -> bool:
        """A shorter opening would be no smoother, so it takes more steps. False if it can't."""
        self._substeps += 1 + self._substeps // 2
        return self._substeps < MOST_SUBSTEPS

    def take(
        self, stepper: Stepper, origin: Array, time: float, length: float, tolerance: float
    ) -> Step:
        """Gives the last of the steps, with the absorption of them all."""
        count, absorbed = self._substeps, None
        for k in range(count):
            arguments = origin, time + k * length / count, length / count, tolerance / count, None
            step = stepper.step(*arguments)
            if not step.converged and stepper.leeway < ANY_DRIFT:
                # A rough state is stiff, which magnifies the round-off in the drift's modes.
                stepper.leeway = ANY_DRIFT
                step = stepper.step(*arguments)
            if not step.converged:
                break
            origin = step.end
            if step.absorption:
                absorbed = absorbed.then(step.absorption) if absorbed else step.absorption
        return replace(step, absorption=absorbed)


def _longest(case: Case, points: Array, masses: Array, time: float, end: float) -> float:
    """As long as the drift moves the start by no more than a few times its spread."""
    unit, length = np.eye(case.dimension), end - time
    moves = np.concatenate([np.zeros((1, case.dimension)), unit, -unit])

    def is_mild(now: Case) -> bool:
        spread = np.sqrt(2 * now.temperature * length)
        if case.exits and spread > ABSORBING_REACH * np.ptp(case.box.bounds, axis=1).min():
            return False
        at = case.box.confine(points + spread * moves[:, None]).reshape(-1, case.dimension)
        with np.errstate(all="ignore"):
            g = now.variation(points, masses, at).reshape(len(moves), -1)
            rises = abs(g - g[0])
            for force in now.forces:
                rises += spread * abs(force.raw(list(at.T), 0)).reshape(g.shape)
            if case.geometry:  # a formula need not hold outside it
                rises[~case.geometry.contains(at).reshape(g.shape)] = 0
            return bool(np.quantile(rises.max(axis=0), 0.9) <= PECLET * now.temperature)

    for _ in range(400):
        times = time + length * np.array([0.01, 0.5, 0.99] if case.depends_on_time else [0])
        temperatures = case.temperature_at(times)
        if temperatures.max() < 2 * temperatures.min() and all(
            map(is_mild, map(case.frozen, times))
        ):
            break
        length /= 2
    return length
