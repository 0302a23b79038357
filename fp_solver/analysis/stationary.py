"""Finds a case's stationary states, and describes each."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np

from fp_solver.analysis.driven import find_driven
from fp_solver.analysis.duality import dual_objective
from fp_solver.analysis.mesh_settling import make_settler
from fp_solver.analysis.search import find_states
from fp_solver.analysis.settling import NO_STATE, Lost, Settled, Settler
from fp_solver.analysis.stability import Stability, stability
from fp_solver.analysis.states import StationaryState, SteadyResult
from fp_solver.analysis.trial import Trial
from fp_solver.errors import InputError
from fp_solver.fem import indicators
from fp_solver.fem.expectation import observe
from fp_solver.fem.moments import moments, order_parameters
from fp_solver.fem.team import ALONE, Team
from fp_solver.model.case import Case, Unstated
from fp_solver.model.convexity import why_not_convex

LINE_TOLERANCE = 1e-10  # the default in one dimension
USELESS = 0.01  # a rate that is less sure than this is left out
MOVING = (
    "The case depends on t, so it has no stationary state. Hold it still, as with --set "
    "temperature=0.1, or make t a number with --set parameters.t=5."
)
NONE_FOUND = (
    "No stationary state exists, as far as the search can tell: from every start, the mass spreads "
    "or drifts away for ever. Add weight_decay, a potential that grows in every direction, or "
    "walls with [domain] box."
)


@dataclass(frozen=True, eq=False)
class Stationary:
    states: list[Settled]  # lowest free energy first
    convex: bool
    notes: list[str]


def tolerance_of(case: Case) -> float:
    unstated = isinstance(case.tolerance, Unstated)
    return LINE_TOLERANCE if unstated and case.dimension == 1 else float(case.tolerance)


def find_stationary(settler: Settler) -> Stationary:
    if why_not_convex(settler.case, settler.bounds) is None:
        try:
            return Stationary([settler.settle(settler.first(), descend=True)], True, [])
        except Lost:
            raise InputError(NO_STATE) from None
    states, notes = find_states(settler)
    if not states:
        raise InputError(NONE_FOUND)
    states.sort(key=lambda state: state.trial.free_energy)
    # States that mirror each other differ in L by round-off, so their means set their order.
    levels = np.array([state.trial.free_energy for state in states]) / settler.case.temperature
    slack = 2 * min(max(state.error for state in states), 1e-4) + 1e-13 * abs(levels).max()
    ranks = np.cumsum(np.diff(levels, prepend=levels[0]) > slack)
    means = np.array([moments(s.trial.space, s.trial.density)[0] for s in states])
    places = np.round(means / np.ptp(settler.bounds, axis=1), 3)
    return Stationary([states[k] for k in np.lexsort([*-places.T[::-1], ranks])], False, notes)


def find_steady(case: Case, rates: bool, team: Team = ALONE) -> SteadyResult:
    """The result, whose `failure` says why if it misses the tolerance."""
    began, tolerance = perf_counter(), tolerance_of(case)
    if case.depends_on_time:
        raise InputError(MOVING)
    if not case.is_gradient_flow:
        return find_driven(case, tolerance, rates, team)
    settler = make_settler(case, tolerance, False, team)
    found = find_stationary(settler)
    verdicts = [stability(settler, state, found.convex, rates) for state in found.states]
    states = [
        _describe(settler, *pair, found.convex) for pair in zip(found.states, verdicts, strict=True)
    ]
    notes = found.notes + [
        note
        for k, verdict in enumerate(verdicts)
        for note in rate_notes(f"State {k}", verdict, tolerance)
    ]
    if any(state.covariance is None for state in states):
        notes.append("Moments that heavy tails make infinite, or too uncertain, are null.")
    if not found.convex:
        notes.insert(
            0,
            "The energy is not convex. A search found these states, and there may be others.",
        )
    error, failure = max(state.error_estimate for state in states), None
    if error > tolerance:
        failure = (
            f"The error estimate {error:.1e} is above the tolerance {tolerance:g}. Round-off, a "
            "nearby bifurcation or the size of the mesh allows no better. A looser "
            "solve.tolerance can be met."
        )
    return SteadyResult(
        case, states, found.convex, tolerance, perf_counter() - began, tuple(notes), failure
    )


def rate_notes(subject: str, verdict: Stability, tolerance: float) -> list[str]:
    if verdict.marginal:
        return [
            f"{subject} is at a bifurcation, to within its error: one mode neither grows nor "
            "decays exponentially."
        ]
    if verdict.error > USELESS:
        return [f"{subject} has no rate listed, because no mesh could resolve its slowest mode."]
    if verdict.error > max(3 * tolerance, 1e-7):
        return [
            f"{subject} has a rate that is only accurate to about {verdict.error:.0e}, relatively."
        ]
    if verdict.slowest == 0:
        return [
            f"{subject} has the rate 0: its tails are too heavy for an exponential rate, or "
            "a barrier makes it less than 1e-308."
        ]
    return []


def sound_moments(trial: Trial, tolerance: float) -> int:
    """The highest order, up to 2, that the mass beyond the mesh leaves accurate."""
    space, density = trial.space, trial.density
    if not hasattr(space, "axes"):  # a mesh holds all of its domain
        return 2
    lost = np.zeros(2)
    for k, survey in enumerate(indicators.survey(space, density)):
        masses = survey.axis.weights * space.marginal(k, density)
        distances = abs(survey.axis.nodes - survey.centre) ** np.array([[1], [2]])
        lost += distances[:, [0, -1]] @ survey.end_errors / (distances @ masses)
    return int((lost < max(100 * tolerance, 1e-6)).sum())


def _describe(
    settler: Settler, state: Settled, verdict: Stability, convex: bool
) -> StationaryState:
    trial, stable = state.trial, not verdict.unstable_modes
    mean, covariance = moments(trial.space, trial.density)
    order = sound_moments(trial, settler.tolerance)
    known = bool(np.isfinite(verdict.slowest) and verdict.error <= USELESS)
    dual = dual_objective(trial.variation, trial.density, trial.temperature, trial.log_normaliser)
    return StationaryState(
        free_energy=trial.free_energy,
        mean=mean.tolist() if order > 0 else None,
        covariance=covariance.tolist() if order > 1 else None,
        stable=stable,
        decay_rate=2 * verdict.slowest if known and stable else None,
        growth_rate=-verdict.slowest if known and not stable else None,
        rate_error=verdict.error if known else None,
        unstable_modes=verdict.unstable_modes,
        symmetry_modes=verdict.symmetry_modes,
        error_estimate=float(state.error),
        energies=trial.energies,
        dual_objective=dual if convex else None,
        observables=observe(settler.case, state.snapshot, settler.accuracy),
        snapshot=state.snapshot.whole(),
        order=order_parameters(settler.case, trial.space, trial.density),
    )
