"""What a correct simulation of a case shows: the PDE's values, two biases, and the scatter.

Interacting particles are correlated, with each other and across time. So the scatter is that of
many reference replicas, scaled by the central limit theorem if they are smaller than the user's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fp_solver.errors import ToleranceError
from fp_solver.evolution.passes import evolve
from fp_solver.evolution.result import Result
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.options import MeshOptions
from fp_solver.particles.schedule import Schedule
from fp_solver.particles.tempo import drives_may_jump
from fp_solver.validation.features import Features
from fp_solver.validation.law import finite_step_law, why_no_law
from fp_solver.validation.reference import Reference
from fp_solver.validation.significance import simultaneous_width

NEGLIGIBLE_HEUN = 0.02  # its step, times the stiffness
RARE_EVENTS = 3  # in a reference replica: the scatter of fewer is not known, and counts as theirs
LAW_STEPS = {1: 2000, 2: 400, 3: 60}


def solve_at(case: Case, times: Sequence[float], tolerance: float) -> Result:
    return evolve(
        replace(case, times=list(times), end_time=None, tolerance=tolerance, mesh=MeshOptions())
    )


@dataclass(frozen=True, eq=False)
class Expected:
    """Arrays end in (time, feature). The features are the named moments, and then the probe's."""

    case: Case
    times: tuple[float, ...]
    run: Result
    features: Features
    step_bias: Array
    size_bias: Array
    scatter: Array  # a draw for each reference replica. NaN where too few particles survive
    floor: float  # a variance that is added to that of each test function
    reference_count: int
    notes: list[str]

    @property
    def values(self) -> Array:
        return self.features.values

    @property
    def centre(self) -> Array:
        return self.values + self.step_bias + self.size_bias

    @property
    def errors(self) -> Array:
        variances = self.scatter.var(axis=0)
        variances[:, self.named.stop - 1] += self.floor  # where there is one, this is the mass
        return np.sqrt(variances)

    @cached_property
    def band(self) -> Array:
        """Of the named moments."""
        return simultaneous_width(self.scatter[..., self.named]) * self.errors[:, self.named]

    @property
    def named(self) -> slice:
        return self.features.named

    @property
    def smooth(self) -> slice:
        return self.features.smooth


def expect(
    case: Case, times: tuple[float, ...], count: int, replicas: int, workers: int | None
) -> Expected:
    """For the mean of so many replicas. The case's [particles] gives the step, if it is known."""
    tolerance = float(np.clip(0.03 / np.sqrt(count * replicas), 1e-6, 1e-3))
    run = solve_at(case, times, tolerance)
    if not run.error_estimate < 10 * tolerance or len(run.times) < len(times):
        raise ToleranceError(f"There is no density to hold the particles against. {run.failure}")
    features, options = Features(run, times), case.particles
    reference = Reference(case, features, count, workers)
    values, draws, size = features.values, reference.draws, reference.ensemble.count
    scatter = draws - draws.mean(axis=0)
    scatter *= np.sqrt(size / count / replicas * len(draws) / (len(draws) - 1))
    notes: list[str] = []
    step_bias = size_bias = np.zeros(values.shape)
    doubt = np.zeros(scatter.shape)
    if not (step := options.step):
        notes.append(
            "No step is stated, so its bias is taken as 0. To allow for it, give the step."
        )
    elif options.scheme == "euler" and not why_no_law(case):
        if (found := _step_bias(run, features, step, reference.stiffness)) is not None:
            step_bias = found
        else:
            step_bias, doubt = reference.step_bias(step, count * replicas)
    elif why_no_law(case) or step * reference.stiffness > NEGLIGIBLE_HEUN:
        step_bias, doubt = reference.step_bias(step, count * replicas)
    if reference.obstacle:
        size_bias = draws.mean(axis=0) - values - step_bias
        scatter *= np.sqrt(1 + replicas / len(draws))
        notes.append(
            f"The particles don't follow the PDE to within 1/N, because of {reference.obstacle}. "
            "They are held against reference replicas of their own size instead."
        )
    else:
        if np.sum(doubt[..., features.smooth] ** 2) > np.sum(scatter[..., features.smooth] ** 2):
            notes.append(
                "The step's bias is known less well than the particles' means, which blunts the "
                "test. A shorter step would sharpen it."
            )
        scatter += doubt
        size_bias = reference.bias() * size / count if case.interacts else size_bias
    unknown = np.where(features.too_few(size), np.nan, 0)
    if np.isnan(unknown).any():
        first = times[np.isnan(unknown).any(axis=1).argmax()]
        notes.append(
            f"From t = {first:g}, too few particles survive for their moments to have a band. "
            "Their share is still tested."
        )
    floor = (RARE_EVENTS / (size * count * replicas) + tolerance**2) * bool(case.exits)
    biases = step_bias + unknown, size_bias + unknown
    return Expected(case, times, run, features, *biases, scatter + unknown, floor, size, notes)


def _step_bias(run: Result, features: Features, step: float, rate: float) -> Array | None:
    """From the law at that step, if it converges. For very many steps, from a longer one's."""
    case, own = run.case, Schedule.of(features.times, step)
    stride = int(max(min(sum(own.counts) / LAW_STEPS[case.dimension], 0.15 / (rate * step)), 1))
    coarse = own if drives_may_jump(case) else own.coarsened(stride)
    shares = own.lengths / coarse.lengths
    law = finite_step_law(
        replace(case, tolerance=min(3 * case.tolerance / shares.max(), 1e-2)), coarse, run
    )
    if not law.error_estimate < 10 * law.tolerance:
        return None
    return (features.of_run(law) - features.values) * shares[:, None]
