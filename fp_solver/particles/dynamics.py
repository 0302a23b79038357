"""The steps of noisy gradient descent, for a batch of replicas."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.driving import TemperatureSchedule
from fp_solver.model.functions import describe_point
from fp_solver.particles.boundary import Boundary, Fates
from fp_solver.particles.drift import Drift
from fp_solver.particles.schedule import WITHIN, Schedule

CHECK_EVERY = 8
UNSTABLE_CHECKS = 3  # in a row, at which the drift has overshot
UNSTABLE_GROWTH = 100  # of its square, over the most that it was before


@dataclass(frozen=True, eq=False)
class Stop:
    time: float
    positions: Array  # shaped (variable, replica, particle), NaN if absorbed, and soon changed
    fates: Fates | None  # if any wall absorbs
    drift_change: float  # the most, so far, of the mean squared change of the drift in a step
    random: np.random.Generator  # for observers, so that they leave the noise alone


class Dynamics:
    """With `draws` above 1, a step's noise is that of so many shorter steps of the same stream."""

    def __init__(
        self,
        case: Case,
        schedule: Schedule,
        random: np.random.Generator,
        draws: int = 1,
        fused: bool = False,
    ) -> None:
        self._case, self._schedule, self._random, self._draws = case, schedule, random, draws
        self._batches, self._spare, bridges = random.spawn(3)
        self.drift = Drift(
            case, float(np.sqrt(2 * case.temperature * schedule.lengths.max())) or 1.0, fused
        )
        self._boundary = Boundary(case, bridges)
        self._anneals = isinstance(case.temperature, TemperatureSchedule)
        self._overshoots, self._calm, self._change = 0, 0.0, 0.0

    def run(self, positions: Array) -> Iterator[Stop]:
        """Moves the positions in place."""
        schedule, taken = self._schedule, 0
        earlier: tuple[Array, Array] | None = None
        fates = Fates(positions.shape[1:]) if self._case.exits else None
        alive = fates.alive if fates else None
        for index, end in enumerate(schedule.times):
            with np.errstate(all="ignore"):
                for time, length in schedule.steps(index):
                    if alive is not None and not alive.any():
                        break
                    rows = self._batch()
                    gradient = self.drift(positions, rows, time, alive)
                    if earlier is not None:
                        old = earlier[1] if alive is None else earlier[1] * alive
                        self._check(earlier[0], old, gradient, length, time)
                    earlier = (
                        (positions.copy(), gradient.copy())
                        if taken % CHECK_EVERY == 0 or taken < 4 * CHECK_EVERY or self._overshoots
                        else None
                    )
                    if self._boundary.needs_starts and not np.isfinite(gradient).all():
                        raise _not_finite(positions, gradient, time)  # a wall would hide it
                    self.advance(positions, gradient, time, length, rows, fates)
                    taken += 1
                if not np.isfinite(positions).all():
                    raise _diverged(schedule.lengths[index], end)
            seen = positions if alive is None else np.where(alive, positions, np.nan)
            yield Stop(end, seen, fates, self._change, self._spare)

    def advance(
        self,
        positions: Array,
        gradient: Array,
        time: float,
        length: float,
        rows: Array | None = None,
        fates: Fates | None = None,
    ) -> None:
        """`gradient` is used up. Euler reads λ at the start of the step, and Heun in its middle."""
        heun, temperature = self._case.particles.scheme == "heun", self._case.temperature
        if self._anneals:
            temperature = float(self._case.temperature_at(time + heun * length / 2))
        alive = fates.alive if fates else None
        starts = positions.copy() if self._boundary.needs_starts else positions
        noise = self._random.standard_normal(positions.shape)
        for _ in range(self._draws - 1):
            noise += self._random.standard_normal(positions.shape)
        noise *= np.sqrt(2 * temperature * length / self._draws)
        positions += noise if alive is None else noise * alive
        if heun:
            ahead = positions - length * gradient
            self._boundary.mirror(starts, ahead)
            gradient += self.drift(ahead, rows, time + (1 - 2 * WITHIN) * length, alive)
        gradient *= length / 2 if heun else length
        positions -= gradient
        spread = float(np.sqrt(2 * temperature * length))
        self._boundary.settle(starts, positions, spread, (time, length), fates)

    def _batch(self) -> Array | None:
        size, network = self._case.particles.batch_size, self._case.network
        if network is None or size is None or size >= len(network.targets):
            return None
        return self._batches.choice(len(network.targets), size, replace=False)

    def _check(self, before: Array, old: Array, new: Array, length: float, time: float) -> None:
        if not np.isfinite(old).all() and abs(before).max() < 1e8:
            raise _not_finite(before, old, time - length)
        change, size, agreement = (
            float(np.vdot(*pair)) for pair in ((new - old,) * 2, (old, old), (new, old))
        )
        self._change = max(self._change, change / new[0].size)
        # A step that is too long turns the drift round, and leaves it larger.
        if agreement < -size and self._calm:
            self._overshoots += 1
        else:
            self._overshoots, self._calm = 0, max(self._calm, size)
        grown = self._overshoots >= UNSTABLE_CHECKS and size > UNSTABLE_GROWTH * self._calm
        if grown or not np.isfinite(change):
            raise _diverged(length, time)


def _not_finite(positions: Array, gradient: Array, time: float) -> InputError:
    place = describe_point(positions[:, *np.argwhere(~np.isfinite(gradient))[0][1:]])
    return InputError(
        f"The energy has no finite gradient at {place}, or the force is not finite there, where a "
        f"particle went by t = {round(time, 8):.6g}. Change it there, restrict [domain] box, or "
        "lower particles.step."
    )


def _diverged(length: float, time: float) -> InputError:
    return InputError(
        f"The particles diverged by t = {time:.6g}, because the step {length:g} is too large for "
        "this drift. Lower particles.step, or leave it out to have one chosen. If that does not "
        "help, the energy drives them to infinity."
    )
