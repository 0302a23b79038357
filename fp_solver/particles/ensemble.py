"""Runs replicas on all the cores. What each gives does not depend on how many there are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.geometry import Sampler
from fp_solver.model.limits import require_memory
from fp_solver.particles.drift import Drift
from fp_solver.particles.dynamics import Dynamics, Stop
from fp_solver.particles.schedule import Schedule

BATCH = 8000  # particles that step together, when replicas are small
FUSED_PAIRS = 2e7  # of a particle and a row, over all steps, from which compiling pays
PARALLEL_SECONDS = 2.5

# From the place of a time in the schedule, and the particles then, to a row a replica.
type Observer = Callable[[int, Stop, Drift], Any]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Runs with one `seed` share their starts and noise, whatever `groups` and `draws` are."""

    case: Case
    sampler: Sampler
    schedule: Schedule
    count: int
    replicas: int
    seed: int | tuple[int, ...]
    groups: int = 1  # each replica's particles form this many systems that don't meet
    draws: int = 1

    def run(self, observer: Observer, workers: int | None = None) -> list[list[Any]]:
        """What the observer gives, for each batch of replicas and each time."""
        case = self.case
        require_memory(
            30 * case.dimension * self.count,
            f"A replica of {self.count:,} particles",
            "Lower particles.count",
        )
        alone = case.particles.batch_size is not None and case.network is not None
        size = 1 if alone else max(BATCH // self.count, 1)
        firsts = range(0, self.replicas, size)
        tasks = [(first, min(size, self.replicas - first), observer) for first in firsts]
        if len(tasks) == 1 or workers == 1 or (workers is None and self.seconds < PARALLEL_SECONDS):
            return [self._batch(*task) for task in tasks]
        from joblib import Parallel, delayed  # slow to load

        return list(
            Parallel(workers or -1, max_nbytes=None)(delayed(self._batch)(*task) for task in tasks)
        )

    @property
    def seconds(self) -> float:
        """A rough guess, from the problem alone."""
        return self._particle_steps * nanoseconds(self.case) * 1e-9

    @property
    def _particle_steps(self) -> int:
        return self.count * self.replicas * sum(self.schedule.counts)

    def _batch(self, first: int, replicas: int, observer: Observer) -> list[Any]:
        case, seed = self.case, np.random.SeedSequence(self.seed, spawn_key=(first,))
        random = np.random.Generator(np.random.SFC64(seed))  # the quickest of NumPy's
        points = self.sampler(replicas * self.count, random)
        positions = np.ascontiguousarray(points.T).reshape(
            case.dimension, replicas * self.groups, -1
        )
        fused = self._particle_steps * _partners(case) > FUSED_PAIRS
        dynamics = Dynamics(case, self.schedule, random, self.draws, fused)
        with threadpool_limits(1, "blas"):
            return [
                observer(k, stop, dynamics.drift) for k, stop in enumerate(dynamics.run(positions))
            ]


def stacked(batches: list[list[Array]]) -> Array:
    """Shaped (replica, time, ...)."""
    return np.concatenate([np.stack(times, axis=1) for times in batches])


def nanoseconds(case: Case) -> float:
    """About what a particle's step takes."""
    pairs = 0 if case.interaction is None else 15 * 4**case.dimension
    walls = 12 * case.dimension * bool(case.geometry) + 6 * bool(case.exits)
    return (12 * case.dimension + walls + 1.5 * _partners(case) + min(pairs, 2000)) * (
        1 + (case.particles.scheme == "heun")
    )


def _partners(case: Case) -> int:
    rows = len(case.network.targets) if case.network else 0
    return min(rows, case.particles.batch_size or rows) + (0 if case.interaction is None else 3)
