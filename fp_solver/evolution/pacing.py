"""Chooses the length of each step, from its error and from how its iteration fared."""

import numpy as np

SLOW_ITERATIONS = 28
MOST_GROWTH = 4.0
# An exact inverse repays its cost once the iteration has struggled this often, with at least this
# many steps of a bearable length still to go.
STRUGGLES, LONG_WAY = 10, 150


class Pace:
    def __init__(self, length: float, stages: int, end_time: float) -> None:
        self.length, self._end_time = length, end_time
        self._exponent = -1 / (2 * stages - 1)
        self._last_ideal, self._untried = np.inf, True
        self._ceiling = np.inf  # where the iteration last struggled
        self._exact_beyond, self._struggles = np.inf, 0

    @property
    def exact(self) -> bool:
        """Whether a step this long needs the exact inverse."""
        return self.length >= self._exact_beyond

    @property
    def wants_exact(self) -> bool:
        """Whether some steps will."""
        return self._exact_beyond < np.inf

    def aim(self, remaining: float) -> None:
        """Fits the step to the time left before a stop, without leaving a sliver."""
        # The first length is only a guess. Later ones leave a margin for the state that is saved.
        reach = self.length * (1.4 if self._untried else 0.93)
        self._untried = False
        if remaining <= reach or remaining == self.length:
            self.length = remaining
        elif remaining < self.length + reach:
            self.length = min(0.52 * remaining, self.length)

    def _scale(self, error_ratio: float) -> float:
        return 0.95 * max(error_ratio, 1e-30) ** self._exponent

    def after_error(self, error_ratio: float) -> float:
        """Shortens a step whose error was too large, and gives the factor."""
        scale = min(max(self._scale(error_ratio), 0.15), 0.8)
        self.length *= scale
        return scale

    def after_failure(self, time: float) -> None:
        self._struggled(time, self.length / 2)
        self.length /= 2.5

    def after_success(self, time: float, error_ratio: float, iterations: int) -> None:
        ideal = self.length * min(self._scale(error_ratio), MOST_GROWTH)
        # Relaxation slows as it goes, so the step that just fits tends to go on growing.
        trend = float(np.clip(ideal / self._last_ideal, 1, 1.3)) if error_ratio > 1e-3 else 1.0
        self._ceiling *= 1.3
        if iterations > SLOW_ITERATIONS:
            self._struggled(time, self.length)
        self.length, self._last_ideal = min(ideal * trend, self._ceiling), ideal

    def forget_struggles(self) -> None:
        self._ceiling, self._exact_beyond, self._struggles = np.inf, np.inf, 0

    def _struggled(self, time: float, bearable: float) -> None:
        self._struggles += 1
        self._ceiling = bearable
        far = self._end_time - time > LONG_WAY * bearable
        if self._struggles >= STRUGGLES and far and not self.wants_exact:
            self._exact_beyond, self._ceiling = bearable, np.inf
