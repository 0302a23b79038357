"""Replicas of a correct simulation, which show how far one strays by chance."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.particles.drift import Drift
from fp_solver.particles.dynamics import Schedule, Stop
from fp_solver.particles.ensemble import BATCH, Ensemble, nanoseconds, stacked
from fp_solver.particles.estimates import moment_names, moments
from fp_solver.particles.pacing import stiffness
from fp_solver.particles.simulation import checked_sampler
from fp_solver.validation.probes import Probe

REPLICAS, COUPLED_REPLICAS = 199, 24
SEED = (20, 22)
BUDGET, LEAST_COUNT = 2e9, 200  # in nanoseconds, and particles a replica
STEP_SHARE = 0.06  # its step, times the stiffness: the scatter is then right to about 2%
LINEAR = 0.15  # a probe's scatter, above which it no longer falls with the root of the count


def features(case: Case, drift: Drift, probe: Probe, positions: Array) -> Array:
    return np.hstack([moments(case, drift, positions), probe.of_particles(positions)])


class Reference:
    """As small and as coarsely stepped as will do, unless an `obstacle` forbids any scaling."""

    ensemble: Ensemble
    draws: Array  # of the features, shaped (replica, time, feature)

    def __init__(
        self,
        case: Case,
        times: Sequence[float],
        probes: Sequence[Probe],
        count: int,
        workers: int | None,
    ) -> None:
        self._case, self._probes, self._workers = case, probes, workers
        options, sampler = case.particles, checked_sampler(case)
        self.stiffness = stiffness(case, sampler, times[-1]) + 1e-300
        longest = min(STEP_SHARE / self.stiffness, times[-1] / 50)
        faithful = Ensemble(
            case, sampler, Schedule.of(times, options.step or longest / 4), count, REPLICAS, SEED
        )
        # The noise of a minibatch is common to all particles, so it does not fall with N.
        self.obstacle = "their minibatches" if options.batch_size and options.step else None
        if not self.obstacle:
            whole = replace(case, particles=replace(options, batch_size=None))
            schedule = Schedule.of(times, max(options.step or 0, longest))
            affordable = BUDGET / (REPLICAS * sum(schedule.counts) * nanoseconds(whole))
            quick = replace(faithful, case=whole, schedule=schedule)
            spread = self._run(quick, min(count, max(affordable, LEAST_COUNT)))
            if spread > 1 and self.ensemble.count < count - 1:
                spread = self._run(quick, min(count, 2 * spread**2 * self.ensemble.count))
            self.obstacle = "an instability or a strong attraction" if spread > 1 else None
        if self.obstacle:
            self.ensemble, self.draws = faithful, stacked(faithful.run(self._observe, workers))

    def bias(self) -> Array:
        """b/N is what halving N adds. With the same starts and noise, little else changes."""
        batch = max(BATCH // self.ensemble.count, 1)
        replicas = min(-(-COUPLED_REPLICAS // batch) * batch, REPLICAS)
        halves = replace(self.ensemble, replicas=replicas, groups=2).run(
            self._observe, self._workers
        )
        return np.asarray(stacked(halves).mean(axis=0) - self.draws[:replicas].mean(axis=0))

    def heun_bias(self, step: float, particles: int) -> Array:
        """Of the features of so many particles, from halving the step along the same paths."""
        own = Schedule.of(self.ensemble.schedule.times, step)
        replicas = int(np.clip(particles / 4 / self.ensemble.count, COUPLED_REPLICAS, REPLICAS))
        coarse = replace(self.ensemble, schedule=own, replicas=replicas, draws=2)
        runs = (coarse, replace(coarse, schedule=own.split(2), draws=1))
        first, second = (stacked(x.run(self._observe, self._workers)).mean(axis=0) for x in runs)
        order = 1 if np.isfinite(self._case.box.bounds[~self._case.box.periodic]).any() else 2
        return np.asarray((first - second) / (1 - 0.5**order))

    def _run(self, ensemble: Ensemble, count: float) -> float:
        """With an even count. It gives the largest scatter, over what is still linear."""
        self.ensemble = replace(ensemble, count=2 * int(count / 2))
        self.draws = stacked(self.ensemble.run(self._observe, self._workers))
        first = len(moment_names(self._case))
        scatter = self.draws[..., first : first + self._probes[0].smooth].std(axis=0).max()
        return float(scatter / max(LINEAR, 2 / np.sqrt(self.ensemble.count)))

    def _observe(self, index: int, stop: Stop, drift: Drift) -> Array:
        return features(self._case, drift, self._probes[index], stop.positions)
