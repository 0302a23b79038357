"""What a correct simulation of a case shows: the PDE's values, two biases, and the scatter.

Interacting particles are correlated, with each other and across time. So the scatter is that of
many reference replicas, scaled by the central limit theorem if they are smaller than the user's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fp_solver.errors import ToleranceError
from fp_solver.evolution.diagnostics import covariance_column
from fp_solver.evolution.passes import evolve
from fp_solver.evolution.result import Result
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.options import MeshOptions
from fp_solver.model.terms import Potential
from fp_solver.particles.drift import Drift
from fp_solver.particles.dynamics import Schedule
from fp_solver.particles.estimates import moment_names
from fp_solver.validation.law import finite_step_law
from fp_solver.validation.probes import Probe
from fp_solver.validation.reference import Reference, features

NEGLIGIBLE_HEUN = 0.02  # its step, times the stiffness
LAW_STEPS = {1: 2000, 2: 400, 3: 60}


def solve_at(case: Case, times: Sequence[float], tolerance: float) -> Result:
    return evolve(
        replace(case, times=list(times), end_time=None, tolerance=tolerance, mesh=MeshOptions())
    )


def named_values(result: Result, times: Sequence[float]) -> Array:
    """Shaped (time, quantity), in the order of `moment_names`."""
    case, rows = result.case, np.searchsorted(result.history["time"], times)
    variances = {
        f"variance_{name}": covariance_column(case, k, k) for k, name in enumerate(case.variables)
    }
    return np.array(
        [result.history[variances.get(name, name)][rows] for name in moment_names(case)]
    ).T


@dataclass(frozen=True, eq=False)
class Expected:
    """Arrays end in (time, feature). The features are the named moments, and then the probe's."""

    case: Case
    times: tuple[float, ...]
    run: Result
    probes: list[Probe]
    values: Array
    step_bias: Array
    size_bias: Array
    scatter: Array  # a draw for each reference replica
    reference_count: int
    notes: list[str]

    @property
    def centre(self) -> Array:
        return self.values + self.step_bias + self.size_bias

    @property
    def named(self) -> slice:
        return slice(len(moment_names(self.case)))

    @property
    def smooth(self) -> slice:
        return slice(self.named.stop, self.named.stop + self.probes[0].smooth)

    def observe(self, positions: Array) -> Array:
        """The mean features of positions shaped (replica, time, particle, variable)."""
        drift, by_time = Drift(self.case, 1.0), positions.transpose(1, 3, 0, 2)
        pairs = zip(self.probes, by_time, strict=True)
        return np.array(
            [
                features(self.case, drift, probe, np.ascontiguousarray(x)).mean(axis=0)
                for probe, x in pairs
            ]
        )


def _of_run(run: Result, times: Sequence[float], probes: Sequence[Probe]) -> Array:
    probed = [probe.of_density(run.states[time]) for probe, time in zip(probes, times, strict=True)]
    return np.hstack([named_values(run, times), probed])


def expect(
    case: Case, times: tuple[float, ...], count: int, replicas: int, workers: int | None
) -> Expected:
    """For the mean of so many replicas. The case's [particles] gives the step, if it is known."""
    tolerance = float(np.clip(0.03 / np.sqrt(count * replicas), 1e-6, 1e-3))
    run = solve_at(case, times, tolerance)
    if not run.error_estimate < 10 * tolerance or len(run.times) < len(times):
        raise ToleranceError(f"There is no density to hold the particles against. {run.failure}")
    probes, options = [Probe(run.states[time]) for time in times], case.particles
    reference = Reference(case, times, probes, count, workers)
    values, draws, size = _of_run(run, times, probes), reference.draws, reference.ensemble.count
    scatter = draws - draws.mean(axis=0)
    scatter *= np.sqrt(size / count / replicas * len(draws) / (len(draws) - 1))
    notes: list[str] = []
    step_bias = size_bias = np.zeros(values.shape)
    if not options.step:
        notes.append(
            "No step is stated, so its bias is taken as 0. To allow for it, give the step."
        )
    elif options.scheme == "euler":
        step_bias = _step_bias(run, times, probes, options.step, reference.stiffness, notes)
    elif options.step * reference.stiffness > NEGLIGIBLE_HEUN:
        step_bias = reference.heun_bias(options.step, count * replicas)
    if reference.obstacle:
        size_bias = draws.mean(axis=0) - values - step_bias
        scatter *= np.sqrt(1 + replicas / len(draws))
        notes.append(
            f"The particles don't follow the PDE to within 1/N, because of {reference.obstacle}. "
            "They are held against reference replicas of their own size instead."
        )
    elif not all(isinstance(term, Potential) for term in case.energy_terms):
        size_bias = reference.bias() * size / count
    return Expected(case, times, run, probes, values, step_bias, size_bias, scatter, size, notes)


def _step_bias(
    run: Result,
    times: Sequence[float],
    probes: Sequence[Probe],
    step: float,
    rate: float,
    notes: list[str],
) -> Array:
    """Where the steps are very many, it is scaled down from that of a longer one."""
    case, own = run.case, Schedule.of(times, step)
    stride = int(max(min(sum(own.counts) / LAW_STEPS[case.dimension], 0.15 / (rate * step)), 1))
    coarse = Schedule(own.times, tuple(-(-count // stride) for count in own.counts))
    shares = own.lengths / coarse.lengths
    law = finite_step_law(
        replace(case, tolerance=min(3 * case.tolerance / shares.max(), 1e-2)), coarse, run
    )
    if not law.error_estimate < 10 * law.tolerance:
        notes.append("The law at the stated step could not be computed, so its bias is taken as 0.")
        return np.zeros(_of_run(run, times, probes).shape)
    return (_of_run(law, times, probes) - _of_run(run, times, probes)) * shares[:, None]
