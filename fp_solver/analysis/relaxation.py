"""How fast a driven state forgets a disturbance: Arnoldi's method on one step of the run."""

from dataclasses import dataclass

import numpy as np

from fp_solver.evolution.track import Track
from fp_solver.fem.krylov import arnoldi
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
    slowness = length * track.case.temperature / track.width**2

    # The difference's step, in L1, costs nothing where the step of the run is linear.
    linear = not (track.variation.parts or track.case.exits)
    nudge = 0.1 if linear else error / 2
    noise = max(1e-3 * nudge * error, 1e-12)

    def advance(state: Array) -> Array:
        step = stepper.step(state, track.time, length, noise, None, slowness)
        return step.end / (integral(space, space.values(step.end)) if step.converged else np.nan)

    def respond(change: Array) -> Array:
        share = nudge / float(stepper.norms(change))
        return (advance(track.state + share * change) - rest) / share

    rest = advance(track.state)
    shake = np.random.default_rng(team.rank).standard_normal((1, space.size))
    vector = respond(respond(track.state * space.reconcile(shake)[0]))
    found = Relaxation(np.nan, np.inf)
    for hessenberg, norm in arnoldi(respond, vector, space, track.state, MOST_VECTORS, 0):
        if not norm > 0:
            break
        factors, modes = np.linalg.eig(hessenberg)
        factor = abs(factors[slowest := abs(factors).argmax()])
        doubt = (norm * abs(modes[-1, slowest]) + noise / nudge) / abs(factor * np.log(factor))
        found = Relaxation(float(-np.log(factor) / length), float(doubt + 3 * nudge * (not linear)))
        if (len(hessenberg) > 3 and doubt < error) or norm < 10 * noise / nudge:
            break
    return found
