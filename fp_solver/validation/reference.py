"""Replicas of a correct simulation, which show how far one strays by chance."""

from dataclasses import replace

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.particles.drift import Drift
from fp_solver.particles.dynamics import Stop
from fp_solver.particles.ensemble import BATCH, Ensemble, nanoseconds, stacked
from fp_solver.particles.pacing import scheme_order, stiffness
from fp_solver.particles.schedule import Schedule
from fp_solver.particles.simulation import checked_sampler
from fp_solver.particles.tempo import drives_may_jump
from fp_solver.validation.features import Features

# All verdicts on a problem share its n replicas, so their luck does not average out. It moves the
# share of false alarms at the 5% level by about √(0.05 × 0.95 / n): from 1.5 points down to 0.7.
REPLICAS, MOST_REPLICAS, COUPLED_REPLICAS = 199, 999, 24
SEED = (20, 22)
BUDGET, LEAST_COUNT = 2e9, 200  # in nanoseconds, and particles a replica
STEP_SHARE = 0.06  # its step, times the stiffness: the scatter is then right to about 2%
LINEAR = 0.15  # a probe's scatter, above which it no longer falls with the root of the count
HALVED_SHARE = 0.03  # the same as STEP_SHARE, up to which a step's bias at a wall is in proportion
NEXT_ORDER = 0.3  # about the share of that bias which halving misses, over √(step × stiffness)
HALVING_BUDGET = 6e10


class Reference:
    """As small, as many and as coarsely stepped as can be, unless an `obstacle` forbids scaling."""

    ensemble: Ensemble
    draws: Array  # of the features, shaped (replica, time, feature)

    def __init__(
        self,
        case: Case,
        features: Features,
        count: int,
        workers: int | None,
    ) -> None:
        self._case, self._features, self._workers = case, features, workers
        options, sampler, times = case.particles, checked_sampler(case), features.times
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
            quick = replace(faithful, case=whole, schedule=schedule)
            spread = self._run(quick, LEAST_COUNT)
            if spread > 1 and self.ensemble.count < count - 1:
                spread = self._run(quick, 2 * spread**2 * self.ensemble.count)
            self.obstacle = "an instability or a strong attraction" if spread > 1 else None
        if self.obstacle:
            self.ensemble, self.draws = faithful, stacked(faithful.run(self._observe, workers))

    def bias(self) -> Array:
        """b/N is what halving N adds. With the same starts and noise, little else changes."""
        batch = max(BATCH // self.ensemble.count, 1)
        replicas = min(-(-COUPLED_REPLICAS // batch) * batch, len(self.draws))
        halves = replace(self.ensemble, replicas=replicas, groups=2).run(
            self._observe, self._workers
        )
        return np.asarray(stacked(halves).mean(axis=0) - self.draws[:replicas].mean(axis=0))

    def step_bias(self, step: float, particles: int) -> tuple[Array, Array]:
        """Of the features of so many particles, from halving the step along the same paths.

        With it come as many draws of its own error as there are replicas. A wall parts some
        paths, and adds a term in η^1.5, and so makes that error matter.
        """
        case, count, draws = self._case, self.ensemble.count, len(self.draws)
        own = Schedule.of(self._features.times, step)
        parted, order = bool(case.geometry or case.exits), scheme_order(case)
        scalable = parted and not drives_may_jump(case)
        stride = int(max(HALVED_SHARE / (self.stiffness * step), 1)) if scalable else 1
        longer = own.coarsened(stride)
        shares = (own.lengths / longer.lengths)[:, None] ** order
        affordable = HALVING_BUDGET / (3 * count * sum(longer.counts) * nanoseconds(case))
        wanted = particles / count * (2 * shares.max() if parted else 0.25)
        replicas = int(max(min(wanted, max(affordable, draws), 10 * draws), COUPLED_REPLICAS))
        coarse = replace(
            self.ensemble, schedule=longer, replicas=replicas, draws=2, seed=(*SEED, 1)
        )
        runs = (coarse, replace(coarse, schedule=longer.split(2), draws=1))
        first, second = (stacked(x.run(self._observe, self._workers)) for x in runs)
        gaps = (first - second) / (1 - 0.5**order) * shares
        bias, random = gaps.mean(axis=0), np.random.default_rng(0)
        noise = np.tensordot(random.standard_normal((draws, replicas)), gaps - bias, 1) / replicas
        # The next term has a shape of its own, so any feature may take the usual size of the first.
        units, smooth = self.draws.std(axis=0), self._features.smooth
        usual = units * np.sqrt(
            np.mean((bias / units.clip(1e-3))[:, smooth] ** 2, 1, keepdims=True)
        )
        rest = parted * NEXT_ORDER * np.sqrt(self.stiffness * longer.lengths.max()) * usual
        lasting, passing = (
            random.standard_normal((draws, n, bias.shape[1])) for n in (1, len(bias))
        )
        return bias, noise + rest * (lasting + passing / 2)

    def _run(self, ensemble: Ensemble, least: float) -> float:
        """With an even count, from `least` to its own. The budget goes to more replicas first.

        It gives the largest scatter, over what is still linear.
        """
        case, most = ensemble.case, ensemble.count
        affordable = BUDGET / (sum(ensemble.schedule.counts) * nanoseconds(case))
        # Where walls absorb, size comes first: small replicas soon run out of survivors.
        wanted = most if case.exits else min(least, most)
        replicas = int(np.clip(affordable / wanted, REPLICAS, MOST_REPLICAS))
        count = min(most, max(affordable / replicas, least))
        self.ensemble = replace(ensemble, count=2 * int(count / 2), replicas=replicas)
        self.draws = stacked(self.ensemble.run(self._observe, self._workers))
        scatter = self.draws[..., self._features.smooth].std(axis=0).max()
        return float(scatter / max(LINEAR, 2 / np.sqrt(self.ensemble.count)))

    def _observe(self, index: int, stop: Stop, drift: Drift) -> Array:
        return self._features.linearised(index, drift, stop.positions)
