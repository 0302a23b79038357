"""How fast a driven state forgets a disturbance: Arnoldi's method on one step of the run."""

from dataclasses import dataclass

import numpy as np

from fp_solver.evolution.track import Track
from fp_solver.fem.space import integral
from fp_solver.model.arrays import Array

MOST_VECTORS = 40
MOST_STRETCHES = 6


@dataclass(frozen=True)
class Relaxation:
    rate: float  # of the slowest mode, which grows if that is negative
    error: float  # an estimate, relative

    @property
    def least(self) -> float:
        return self.rate / (1 + self.error) if self.error < 0.5 else 0.0


def relaxation(track: Track, error: float) -> Relaxation:
    """The step is short enough to follow the fastest turning, and longer only for a slow mode."""
    space, width = track.space, track.width
    squares = sum((force**2 for force in track.variation.force), 0 * track.density)
    speed = np.sqrt(abs(integral(space, squares * track.density)))
    length = width / (track.case.temperature / width + speed / 2)
    for _ in range(MOST_STRETCHES):
        found = _slowest(track, length, error)
        if not abs(found.rate) * length < 0.01:
            break
        length *= float(np.clip(0.5 / (abs(found.rate) * length + 1e-300), 10, 300))
    return found


def _slowest(track: Track, length: float, error: float) -> Relaxation:
    space, stepper, team = track.space, track.stepper, track.space.team
    metric = space.node_volumes / (abs(track.state) + 1e-4 * team.max(track.state.max()))
    slowness = length * track.case.temperature / track.width**2

    # The difference's step, in L1, costs nothing where the step of the run is linear.
    linear = not (track.variation.parts or track.case.exits)
    nudge = 0.1 if linear else error / 2
    noise = max(1e-3 * nudge * error, 1e-12)

    def advance(state: Array) -> Array:
        step = stepper.step(state, track.time, length, noise, None, slowness)
        return step.end / integral(space, space.values(step.end)) + (
            0 if step.converged else np.nan
        )

    def respond(change: Array) -> Array:
        share = nudge / float(stepper.norms(change))
        return (advance(track.state + share * change) - rest) / share

    rest, basis = advance(track.state), np.empty((MOST_VECTORS + 1, space.size))
    hessenberg = np.zeros((MOST_VECTORS + 1, MOST_VECTORS))
    shake = np.random.default_rng(team.rank).standard_normal((1, space.size))
    vector = respond(respond(track.state * space.reconcile(shake)[0]))
    found = Relaxation(np.nan, np.inf)
    for size in range(MOST_VECTORS + 1):
        if not (norm := np.sqrt(team.sum(metric @ vector**2))) > 0:
            break
        if size:
            factors, modes = np.linalg.eig(hessenberg[:size, :size])
            factor = abs(factors[slowest := abs(factors).argmax()])
            doubt = (norm * abs(modes[-1, slowest]) + noise / nudge) / abs(factor * np.log(factor))
            found = Relaxation(
                float(-np.log(factor) / length), float(doubt + 3 * nudge * (not linear))
            )
            if (size > 3 and doubt < error) or norm < 10 * noise / nudge or size == MOST_VECTORS:
                break
            hessenberg[size, size - 1] = norm
        basis[size] = vector / norm
        vector = respond(basis[size])
        for _ in range(2):
            overlaps = team.sum(basis[: size + 1] @ (metric * vector))
            hessenberg[: size + 1, size] += overlaps
            vector = space.reconcile((vector - overlaps @ basis[: size + 1])[None])[0]
    return found
