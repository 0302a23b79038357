"""The estimate of a run's error in L1, from its two tracks and from what they share."""

from dataclasses import dataclass

import numpy as np

from fp_solver.evolution.march import Moment

SAFETY = 1.25
# The two tracks' difference can pass through zero by chance, so a little of its peak stays.
# Once they have been far apart, all of it stays: they may have met again in the wrong place.
PEAK_SHARE = 0.01
TAILS_SHARE = 0.15  # a cut that has since moved on leaves its mark on both tracks
ROUND_OFF = 3e-14


@dataclass
class ErrorEstimate:
    unseen: float = 0.0  # errors that the two tracks share
    peak: float = 0.0
    peak_tails: float = 0.0
    outflow: float = 0.0
    escaped: float = 0.0

    def after(self, moment: Moment, answers_on_scout: bool) -> float:
        evolved = moment.pair.discrepancy()
        detail, tails = moment.pair.unresolved(answers_on_scout)
        self.peak, self.peak_tails = max(self.peak, evolved), max(self.peak_tails, tails)
        self.unseen += moment.unseen
        remembered = np.clip(30 * self.peak, PEAK_SHARE, 1) * self.peak
        remembered += TAILS_SHARE * self.peak_tails
        return float(SAFETY * (evolved + detail + tails) + remembered + self.unseen + ROUND_OFF)

    def escaped_by(self, outflow: float, returns: bool) -> float:
        """The part of the `outflow` so far that is lost for good."""
        self.escaped += 0.0 if returns else outflow - self.outflow
        self.outflow = outflow
        return self.escaped
