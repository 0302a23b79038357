"""The steps of noisy gradient descent, for a batch of replicas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.functions import describe_point
from fp_solver.particles.drift import Drift

MOST_STEPS = 10**8
CHECK_EVERY = 8
UNSTABLE_CHECKS = 3  # in a row, at which the drift has overshot
UNSTABLE_GROWTH = 100  # of its square, over the most that it was before


@dataclass(frozen=True)
class Schedule:
    """Each saved time, reached from the one before in that many equal steps."""

    times: tuple[float, ...]
    counts: tuple[int, ...]

    @classmethod
    def of(cls, times: Sequence[float], step: float) -> "Schedule":
        counts = np.ceil(np.diff(times, prepend=0) / step * (1 - 1e-6))
        if counts.sum() > MOST_STEPS:
            raise InputError(
                f"It would take over {MOST_STEPS:,} steps. Raise particles.step, or end sooner."
            )
        return cls(tuple(map(float, times)), tuple(counts.astype(int).tolist()))

    @property
    def lengths(self) -> Array:
        """Of the steps before each time: 0 before the start."""
        return np.diff(self.times, prepend=0) / np.maximum(self.counts, 1)

    def remarks(self, step: float) -> list[str]:
        shortest = self.lengths[self.lengths > 0].min()
        if shortest > step * (1 - 1e-5):
            return []
        return [
            f"Some steps are shorter, down to {shortest:.4g}, so as to land on the saved times."
        ]

    def split(self, pieces: int) -> "Schedule":
        return Schedule(self.times, tuple(pieces * count for count in self.counts))


@dataclass(frozen=True, eq=False)
class Stop:
    positions: Array  # shaped (variable, replica, particle), and changed by the next step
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
        self._batches, self._spare = random.spawn(2)
        self.drift = Drift(
            case, float(np.sqrt(2 * case.temperature * schedule.lengths.max())) or 1.0, fused
        )
        self._bounded = bool(np.isfinite(case.box.bounds).any())
        self._overshoots, self._calm, self._change = 0, 0.0, 0.0

    def run(self, positions: Array) -> Iterator[Stop]:
        """Moves the positions in place."""
        schedule, taken = self._schedule, 0
        earlier: tuple[Array, Array] | None = None
        for end, count, length in zip(
            schedule.times, schedule.counts, schedule.lengths.tolist(), strict=True
        ):
            with np.errstate(all="ignore"):
                for k in range(count):
                    rows = self._batch()
                    gradient = self.drift(positions, rows)
                    if earlier is not None:
                        self._check(*earlier, gradient, length, end - (count - k) * length)
                    earlier = (
                        (positions.copy(), gradient.copy())
                        if taken % CHECK_EVERY == 0 or taken < 4 * CHECK_EVERY or self._overshoots
                        else None
                    )
                    self.advance(positions, gradient, length, rows)
                    taken += 1
                if not np.isfinite(positions).all():
                    raise _diverged(length, end)
            yield Stop(positions, self._change, self._spare)

    def advance(
        self, positions: Array, gradient: Array, length: float, rows: Array | None = None
    ) -> None:
        """`gradient` is used up."""
        noise = self._random.standard_normal(positions.shape)
        for _ in range(self._draws - 1):
            noise += self._random.standard_normal(positions.shape)
        noise *= np.sqrt(2 * self._case.temperature * length / self._draws)
        positions += noise
        if self._case.particles.scheme == "heun":
            ahead = positions - length * gradient
            self._case.box.reflect(ahead)
            gradient += self.drift(ahead, rows)
            length /= 2
        gradient *= length
        positions -= gradient
        if self._bounded:
            self._case.box.reflect(positions)

    def _batch(self) -> Array | None:
        size, network = self._case.particles.batch_size, self._case.network
        if network is None or size is None or size >= len(network.targets):
            return None
        return self._batches.choice(len(network.targets), size, replace=False)

    def _check(self, before: Array, old: Array, new: Array, length: float, time: float) -> None:
        if not np.isfinite(old).all() and abs(before).max() < 1e8:
            place = np.argwhere(~np.isfinite(old))[0]
            raise InputError(
                f"The energy has no finite gradient at {describe_point(before[:, *place[1:]])}, "
                "where a "
                "particle went. Change it there, restrict [domain] box, or lower particles.step."
            )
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


def _diverged(length: float, time: float) -> InputError:
    return InputError(
        f"The particles diverged by t = {time:.6g}, because the step {length:g} is too large for "
        "this drift. Lower particles.step, or leave it out to have one chosen. If that does not "
        "help, the energy drives them to infinity."
    )
