"""Where a run cuts off the infinite sides of its domain."""

import numpy as np

from fp_solver.fem.indicators import Survey
from fp_solver.fem.refinement import plan_span
from fp_solver.model.arrays import Array

END_SHARE = 0.15  # of the accuracy, for the mass beyond all the open ends
HEADROOM = 100.0
LEAST_VISIBLE = 1e-15
MEMORY = 6  # reviews for which an end counts as advancing


class Truncation:
    def __init__(self, dimension: int, accuracy: float) -> None:
        self._allowed = max(END_SHARE * accuracy / dimension, LEAST_VISIBLE)
        self._since_advance = np.full((dimension, 2), MEMORY)

    def around(self, bounds: Array, smoothing: float) -> Array:
        """`bounds`, widened for a Gaussian blur with that standard deviation."""
        reach = smoothing * np.sqrt(2 * np.log(HEADROOM / self._allowed))
        return bounds + np.array([-reach, reach])

    def review(self, surveys: list[Survey], keep: Array | None) -> tuple[bool, Array]:
        """Whether the ends were far enough out, and where they should be."""
        self._since_advance += 1
        contained, spans = True, []
        for k, survey in enumerate(surveys):
            old = survey.axis.span
            kept = np.empty(0) if keep is None else keep[k].clip(*survey.axis.limits)
            span = plan_span(survey, self._allowed / HEADROOM, kept, survey.cell_errors.sum())
            overflows = survey.end_errors > self._allowed
            advancing = self._since_advance[k] < MEMORY
            # An end that keeps advancing goes further each time, and is not drawn back in.
            outward = (span - old) * (-1, 1) > 0
            span = np.where(advancing, old + (span - old) * outward * (1 + overflows), span)
            self._since_advance[k, overflows] = 0
            contained &= not overflows.any() and bool(((kept >= old[0]) & (kept <= old[1])).all())
            spans.append(span.clip(*survey.axis.limits))
        return contained, np.array(spans)
