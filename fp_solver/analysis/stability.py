"""How a stationary state answers a small disturbance, by the linearised equation.

That is δq = p f, with ∂f/∂t = −λ A B f. A is the generator for the frozen g, and B is 1 plus the
feedback. As many modes grow as B has negative eigenvalues.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fp_solver.analysis.feedback import Feedback
from fp_solver.analysis.form import Form
from fp_solver.analysis.measure import Measure
from fp_solver.analysis.mesh_terrain import terrain_of
from fp_solver.analysis.pencil import Pencil, generator_pencil, pencil_on
from fp_solver.analysis.settling import Settled, Settler
from fp_solver.analysis.spectrum import find_spectrum
from fp_solver.analysis.terrain import Terrain
from fp_solver.analysis.trial import Trial
from fp_solver.analysis.turning import best_turned
from fp_solver.fem.krylov import orthonormal
from fp_solver.model.arrays import Array

MOST_REFINEMENTS = 12


@dataclass(frozen=True)
class Stability:
    unstable_modes: int
    symmetry_modes: int
    marginal: bool  # at a bifurcation, where the linearised equation decides nothing
    slowest: float  # the least rate at which a mode decays, negative if it grows
    error: float  # of that, relatively


def stability(
    settler: Settler, state: Settled, convex: bool, rates: bool, terrain: Terrain | None = None
) -> Stability:
    """Without `rates`, it only counts the modes that grow."""
    trial, tolerance = state.trial, max(settler.tolerance, min(state.error, 1e-2))
    unstable, symmetric, margin = 0, 0, 1.0
    if not convex:
        feedback = Feedback(trial)
        curvatures, symmetric = 1 + feedback.modes()[0], len(feedback.symmetry_modes)
        flat = state.flat
        unstable, margin = int((curvatures < -flat).sum()), float(abs(curvatures).min(initial=1))
        if margin <= flat:
            return Stability(unstable, symmetric, True, np.nan if unstable else 0.0, 0.0)
    if not rates:
        return Stability(unstable, symmetric, False, np.nan, 0.0)
    if trial.variation.parts:
        terrain = terrain or terrain_of(Measure.of_state(settler, trial), thorough=False)
        pencil = partial(_linearised_pencil, terrain.measure)
    else:
        terrain = terrain or best_turned(terrain_of(Measure.bare(settler), thorough=False))[0]
        pencil = partial(generator_pencil)
    slowest, error = terrain.tails.edge, terrain.tails.doubt
    if slowest > 0 or unstable:
        spectrum = find_spectrum(terrain, 1, tolerance, pencil)
        if len(spectrum.values):
            slowest, error = spectrum.values[0], spectrum.errors[0] + state.error / margin / 10
    if np.signbit(slowest) != bool(unstable):
        error = np.inf
    return Stability(unstable, symmetric, False, float(trial.temperature * slowest), float(error))


def _linearised_pencil(measure: Measure, form: Form) -> tuple[Pencil, Array]:
    """In terms of y = B f, the modes solve A y = μ B⁻¹ y."""
    settler, space, temperature = measure.settler, form.space, measure.case.temperature
    assert measure.source is not None
    variation = settler.coupling.on(space, measure.source[1])
    field = temperature * measure.heights(space) - variation.fixed
    feedback = Feedback(Trial(variation, temperature, field, settler.motions))
    strengths, modes = feedback.modes()
    roots, accuracy = np.sqrt(space.weights), settler.tolerance / 30
    team = space.team

    def nearly(vectors: Array) -> Array:
        return vectors - (team.sum(vectors @ modes.T) * (strengths / (1 + strengths))) @ modes

    def compliance(vectors: Array) -> Array:
        target = feedback.project(form.field(vectors) * roots)
        answer = nearly(target)
        for _ in range(MOST_REFINEMENTS):
            correction = nearly(target - answer - feedback(answer))
            answer += correction
            if team.norm(correction.ravel()) < 30 * accuracy * team.norm(answer.ravel()):
                break
        return form.vector(answer / roots)

    symmetric = orthonormal(
        form.vector(feedback.symmetry_modes / roots), form.root[None], 0.1, team
    )
    pencil = pencil_on(form, compliance, np.vstack([form.root, symmetric]))
    return pencil, form.vector(modes[strengths < -1] / roots)
