"""Keeps steps short enough to follow a growing mode, however faint it still is.

A long implicit step damps every mode, the unstable ones too. A run that passes near an unstable
state of a non-convex energy would stay there, and no error indicator would notice.
"""

import numpy as np

from fp_solver.evolution.pair import Track
from fp_solver.evolution.stepper import Stepper
from fp_solver.fem.flux import divergence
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
        if length <= self._safe_length and self._skips:
            self._skips -= 1
            return length
        for _ in range(20):
            gain = _loop_gain(track.stepper, track.state, length)
            if gain < 1:
                break
            length *= max(0.7 / gain, 0.1)
        # This takes the mode to diffuse at the rate that the density's peaks do.
        damping = length * track.stepper.temperature / track.width**2
        self.amplifies = gain * (MOST_GROWTH + damping) - damping > 0.3
        # The gain grows no faster than the length does.
        self._safe_length, self._skips = length * 0.7 / max(gain, 0.01), SKIPS
        return length


def _loop_gain(stepper: Stepper, state: Array, length: float) -> float:
    """Above 1 if a mode grows faster than σ = MOST_GROWTH / length.

    It is the top eigenvalue of δq ↦ (σ − J)⁻¹ ∇·(q ∇δg), by a few steps of Arnoldi's method.
    """
    space, one = stepper.space, np.ones((1, 1), dtype=complex)
    density = space.values(state)
    slopes, respond_to = stepper.variation.linearise(density)
    inverse = stepper.inverse(density, slopes, length)
    solve = inverse.stage_solver(one[0] * MOST_GROWTH / length, one, one)
    metric = space.node_volumes / (abs(state) + 1e-4 * state.max())

    def respond(change: Array) -> Array:
        fluxes = (density * slope for slope in respond_to(space.values(change), 1e-5))
        return solve(divergence(space, fluxes)[None])[0]

    basis = np.empty((KRYLOV_SIZE + 1, space.size))
    hessenberg = np.zeros((KRYLOV_SIZE + 1, KRYLOV_SIZE))
    vector = respond(state * np.random.default_rng(0).standard_normal(space.size))
    size = 0
    while size < KRYLOV_SIZE and (norm := np.sqrt(metric @ vector**2)) > 1e-9:
        if size:
            hessenberg[size, size - 1] = norm
        basis[size] = vector / norm
        vector = respond(basis[size])
        size += 1
        hessenberg[:size, size - 1] = basis[:size] @ (metric * vector)
        vector -= hessenberg[:size, size - 1] @ basis[:size]
    return float(np.linalg.eigvals(hessenberg[:size, :size]).real.max(initial=0))
