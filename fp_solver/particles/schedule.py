"""The steps that lead to each saved time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array

MOST_STEPS = 10**8
WITHIN = 1e-9  # of a step: a drive is read this far inside it, in case it jumps at one end
HISTORY_ROWS, STEPS_A_ROW = 40, 20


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

    def steps(self, index: int) -> Iterator[tuple[float, float]]:
        """The start and the length of each step before that time."""
        count, end = self.counts[index], self.times[index]
        start = self.times[index - 1] if index else 0.0
        length = (end - start) / max(count, 1)
        return ((start + (k + WITHIN) * length, length) for k in range(count))

    def coarsened(self, stride: int) -> "Schedule":
        return Schedule(self.times, tuple(-(-count // stride) for count in self.counts))

    def remarks(self, step: float) -> list[str]:
        shortest = self.lengths[self.lengths > 0].min()
        if shortest > step * (1 - 1e-5):
            return []
        return [
            f"Some steps are shorter, down to {shortest:.4g}, so as to land on the saved times."
        ]

    def split(self, pieces: int) -> "Schedule":
        return Schedule(self.times, tuple(pieces * count for count in self.counts))


def with_history(saved: Schedule) -> Schedule:
    """The same steps, with further stops among them, closer together early on."""
    ends = np.cumsum(saved.counts)
    rows = min(HISTORY_ROWS, ends[-1] // STEPS_A_ROW)
    stops = np.union1d(ends, np.round(ends[-1] * np.linspace(0, 1, rows + 1) ** 2)).astype(int)
    times = dict(
        zip(stops.tolist(), np.interp(stops, [0, *ends], [0, *saved.times]).tolist(), strict=True)
    )
    times |= dict(zip(ends.tolist(), saved.times, strict=True))
    return Schedule(tuple(times.values()), tuple(np.diff(stops, prepend=0).tolist()))
