"""Chooses the measure that `lsi` is asked about, and gathers its constants, bounds and rates."""

from time import perf_counter

import numpy as np

from fp_solver.analysis.along_run import along_run
from fp_solver.analysis.bounds import NAMES, find_bounds
from fp_solver.analysis.constants import Constants, find_constants, shapes_of
from fp_solver.analysis.measure import Measure
from fp_solver.analysis.mesh_settling import make_settler
from fp_solver.analysis.mesh_terrain import terrain_of
from fp_solver.analysis.sobolev import LsiResult
from fp_solver.analysis.stability import stability
from fp_solver.analysis.stationary import MOVING, USELESS, find_stationary, rate_notes, tolerance_of
from fp_solver.analysis.turning import best_turned
from fp_solver.errors import InputError
from fp_solver.evolution.result import Result
from fp_solver.fem.team import Team
from fp_solver.model.case import Case
from fp_solver.model.convexity import why_not_convex
from fp_solver.model.table import Table

NOT_CONVEX = (
    "The energy is not convex, so the constants are those of the frozen measure alone: 2λα does "
    "not bound the rate at which L decays."
)


def study(case: Case, run: Result | None, time: float | None, count: int, team: Team) -> LsiResult:
    """The result, whose `failure` says why if it misses the tolerance."""
    began, tolerance = perf_counter(), tolerance_of(case)
    stated, case = case, _at_rest(case, time)
    settler = make_settler(case, tolerance, True, team)
    frame, notes = np.eye(case.dimension), _table_notes(case)
    bare = not case.interacts
    snapshot = run.state(time) if run is not None and time is not None else None
    linearised, inherited = None, 0.0
    if bare:
        name, (terrain, frame) = (
            "the Gibbs measure of the potential",
            best_turned(terrain_of(Measure.bare(settler), True)),
        )
    elif snapshot is not None:
        name, terrain = f"p_q at t = {time:g}", terrain_of(Measure.induced(settler, snapshot), True)
    else:
        found = find_stationary(settler)
        state = found.states[0]
        name = "the stationary state" if found.convex else "the lowest stationary state found"
        terrain, inherited = terrain_of(Measure.of_state(settler, state.trial), True), state.error
        verdict = stability(settler, state, found.convex, True, terrain)
        notes += found.notes + rate_notes("The state", verdict, tolerance)
        if not verdict.unstable_modes and verdict.error <= USELESS:
            linearised = 2 * verdict.slowest
    if not bare and why_not_convex(case, settler.bounds):
        notes.append(NOT_CONVEX)
    constants = find_constants(terrain, count, tolerance)
    bounds, scale = find_bounds(terrain, constants), 2 * case.temperature
    lower, reasons = _vetted(bounds.lower, constants)
    best = max([0.0, *(value for value in lower.values() if value is not None)])
    path = None
    if run is not None and time is None:
        path = along_run(settler, run, (constants.poincare, constants.lsi) if bare else None)
    prior, least = lower["holley_stroock_a_priori"], path["least_lsi"] if path else None
    error, failure = max(constants.error, inherited), None
    if error > tolerance:
        failure = (
            f"The relative error estimate {error:.1e} is above the tolerance {tolerance:g}. "
            "Round-off or the size of the mesh allows no better. A looser solve.tolerance "
            + ("can be met." if error < 0.1 else "may be met, or a higher temperature.")
        )
    return LsiResult(
        measure=name,
        time=None if time is None else float(time),
        poincare=constants.poincare,
        lsi=float(constants.lsi),
        lsi_lower_bound=best,
        eigenvalues=(case.temperature * constants.modes).tolist(),
        lsi_source=constants.source,
        extremiser_kl=constants.extremiser_kl,
        lower_bounds=lower,
        not_applicable=reasons,
        hardy_upper_bound=bounds.hardy_upper,
        oscillation=bounds.oscillation,
        rates={
            "a_priori": None if prior is None else scale * prior,
            "best_lower_bound": scale * best,
            "least_along_run": None if least is None else scale * least,
            "lsi": scale * float(constants.lsi),
            "poincare": scale * constants.poincare,
            "linearised": scale * constants.poincare if bare else linearised,
            "observed": run.theorems.get("fitted_rate") if run and run.theorems else None,
        },
        along_run=path,
        case=stated,
        shapes=shapes_of(terrain, constants, frame),
        tolerance=tolerance,
        error_estimate=error,
        seconds=perf_counter() - began,
        notes=(*constants.notes, *notes),
        failure=failure,
    )


def _at_rest(case: Case, time: float | None) -> Case:
    if not case.is_gradient_flow:
        key = "domain.absorbing" if case.exits else "force"
        raise InputError(
            f"With {key}, no Gibbs measure is stationary, and its constants bound no rate. Remove "
            f"{key} for those of p_q, or get the state and its decay rate from fp-solver steady."
        )
    if case.depends_on_time and time is None:
        raise InputError(f"{MOVING} Or give a run and one of its times, with --result and --time.")
    return case.frozen(time or 0.0)


def _table_notes(case: Case) -> list[str]:
    if not isinstance(case.potential, Table):
        return []
    sides = zip(case.variables, case.box.bounds, case.box.periodic, strict=True)
    extents = (
        f"the period {high - low:.8g} in {name}, which is the table's range"
        if periodic
        else f"walls at {name} = {low:.6g} and {high:.6g}, so no tails beyond"
        for name, (low, high), periodic in sides
    )
    return [f"The measure is the table's spline, with {'; '.join(extents)}."]


def _vetted(
    bounds: dict[str, float | str], constants: Constants
) -> tuple[dict[str, float | None], dict[str, str]]:
    """Each bound rests on measured extremes. One above α shows that a narrow extreme was missed."""
    values: dict[str, float | None] = dict.fromkeys(NAMES)
    reasons = {}
    for name, bound in bounds.items():
        if isinstance(bound, str):
            reasons[name] = bound
        elif bound > constants.lsi * (1 + 1e-6 + constants.error):
            reasons[name] = "its assumption fails somewhere that the samples missed"
        else:
            values[name] = float(min(bound, constants.lsi))
    return values, reasons
