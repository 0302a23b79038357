"""Keeps steps short enough to follow a growing mode, however faint it still is.

A long implicit step damps every mode, the unstable ones too. A run that passes near an unstable
state of a non-convex energy would stay there, and no error indicator would notice.
"""

from dataclasses import replace

import numpy as np

from fp_solver.evolution.radau import radau
from fp_solver.evolution.track import Track
from fp_solver.fem.krylov import arnoldi
from fp_solver.fem.space import Frozen
from fp_solver.model.arrays import Array

MOST_GROWTH = 2.0  # in e-foldings a step
KRYLOV_SIZE = 6
SKIPS = 3  # steps that may go by unchecked while the margin is wide


class GrowthGuard:
    def __init__(self) -> None:
        self._safe_length, self._skips = 0.0, 0
        self.amplifies = False  # whether some mode grows markedly within a step

    def limit(self, track: Track, length: float) -> float:
        """`length`, or less if a mode would grow by too much in that time."""
        driven = track.stepper.case.depends_on_time
        if length <= self._safe_length and self._skips and not driven:
            self._skips -= 1
            return length
        for _ in range(20):
            shares = (0.5, 1.0) if driven else (0.0,)
            gain = max(_loop_gain(track, track.time + x * length, length) for x in shares)
            if gain < 1:
                break
            length *= max(0.7 / gain, 0.1)
        # This takes the mode to diffuse at the rate that the density's peaks do.
        damping = length * track.case.temperature / track.width**2
        self.amplifies = gain * (MOST_GROWTH + damping) - damping > 0.3
        # The gain grows no faster than the length does.
        self._safe_length, self._skips = length * 0.7 / max(gain, 0.01), SKIPS
        return length


def _loop_gain(track: Track, time: float, length: float) -> float:
    """Above 1 if a mode grows faster than σ = MOST_GROWTH / length.

    It is the top eigenvalue of δq ↦ (σ − J)⁻¹ ∇·(q ∇δg), by a few steps of Arnoldi's method.
    """
    stepper, state, density, survival = track.stepper, track.state, track.density, track.survival
    space = track.space
    slopes, respond_to = stepper.variation.at(time).linearise(survival * density)
    temperature = float(stepper.case.temperature_at(time))
    frozen = Frozen(temperature, slopes, density, length, stepper.leeway)
    solve, _ = stepper.solver(frozen, replace(radau(1), shifts=np.array([MOST_GROWTH + 0j])))

    def respond(change: Array) -> Array:
        responses = respond_to(space.values(change), 1e-5 * survival)
        return solve(space.divergence(survival * density * slope for slope in responses)[None])[0]

    vector = respond(state * np.random.default_rng(0).standard_normal(space.size))
    found = [matrix for matrix, _ in arnoldi(respond, vector, space, state, KRYLOV_SIZE, 1e-9)]
    gains = np.linalg.eigvals(found[-1]) if found else np.zeros(1)
    # Under a force, a mode may grow as it turns, and feedback out of phase shows that.
    turning = abs(gains.imag) if stepper.case.forces else 0
    return float(np.hypot(gains.real.clip(0), turning).max())
