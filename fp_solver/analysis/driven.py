"""The state that a force, or absorption, leads to. It minimises nothing, so a run finds it.

With absorption it is the survivors' law, once they are too few for g_q to see.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from time import perf_counter

import numpy as np

from fp_solver.analysis.bearings import locate, potentials_lookout, unit_bounds
from fp_solver.analysis.relaxation import Relaxation, relaxation
from fp_solver.analysis.states import StationaryState, SteadyResult
from fp_solver.errors import InputError, ToleranceError
from fp_solver.evolution.currents import current_columns, current_of
from fp_solver.evolution.estimate import ErrorEstimate
from fp_solver.evolution.march import March, Moment
from fp_solver.evolution.passes import FINEST, start_of
from fp_solver.fem.expectation import observe
from fp_solver.fem.moments import moments, order_parameters
from fp_solver.fem.policy import choose_resolution, require_solvable
from fp_solver.fem.snapshot import snapshot_of
from fp_solver.fem.team import Team
from fp_solver.model.case import Case
from fp_solver.model.initial import Gaussian, InitialLaw
from fp_solver.model.options import MeshOptions
from fp_solver.model.symmetry import check_symmetries

ROUGH = 1e-3  # the accuracy of the way there
ROUGH_RATE, FINE_RATE = 0.02, 2e-5  # relative errors
HORIZON = 1e11  # in times to diffuse across the start
MOST_STEPS = 750  # short of the second audit, where a march to the horizon gives up
MOST_PASSES = 5
FARTHEST = 1e4  # in widths of the start: a density that goes further is on its way out
USELESS = 0.01
NO_STATE = (
    "No stationary state exists, as far as a run can tell: the mass spreads or drifts away for "
    "ever. Add weight_decay, a potential that outgrows the force, or walls with [domain] box."
)
RESTLESS = (
    "The density never comes to rest: it may circle for ever, or cross a barrier too slowly to "
    "follow. fp-solver run shows what it does."
)


@dataclass(frozen=True, eq=False)
class _Rest:
    moment: Moment
    error: float
    relaxation: Relaxation
    accuracy: float


def find_driven(case: Case, tolerance: float, rates: bool, team: Team) -> SteadyResult:
    began, linear = perf_counter(), not case.interacts
    require_solvable(case)
    spread, scale = _spread(case)
    follows_start = not (linear or case.exits or case.initial is None)
    run = replace(
        case,
        initial=case.initial if follows_start else spread,
        end_time=HORIZON * scale**2 / case.temperature,
        times=[],
        mesh=MeshOptions(backend=case.mesh.backend),
    )
    rest, accuracy = _first_rest(run, scale, team), min(tolerance, ROUGH) / 2
    for _ in range(MOST_PASSES):
        if rest.error <= tolerance:
            break
        rich, accuracy = rest.moment.pair.rich, max(min(accuracy, rest.accuracy / 2), FINEST)
        run = replace(run, initial=snapshot_of(rich.space, rich.density).whole())
        last, rest = rest, _come_to_rest(run, accuracy, scale, team, rest.relaxation)
        if 0.7 * last.error < rest.error < 1e-8:
            break
        accuracy *= max(0.3 * tolerance / rest.error, 1e-3)
    notes = [
        "This is the survivors' law in the long run, when g_q sees no mass. The mass itself falls "
        "at the sum of the exit rates. There is no free energy."
        if case.exits
        else "Under a force, the state carries a current, and minimises no free energy."
    ]
    if not (linear or case.exits):
        origin = "the case's start" if follows_start else "a broad start"
        notes.append(f"It is the state that {origin} leads to, and there may be others.")
    failure = None
    if rest.error > tolerance:
        failure = (
            f"The error estimate {rest.error:.1e} is above the tolerance {tolerance:g}. A looser "
            "solve.tolerance can be met."
        )
    state = _describe(case, rest, rates, tolerance)
    return SteadyResult(
        case, [state], False, tolerance, perf_counter() - began, tuple(notes), failure
    )


def _spread(case: Case) -> tuple[InitialLaw, float]:
    """A broad start with no symmetry, and its width."""
    bounds, lookout = unit_bounds(case), potentials_lookout(case, case.temperature)
    if not case.geometry and np.isinf(case.box.bounds).any() and lookout.confines(bounds):
        bounds = locate(lookout, bounds, 3.0)
    lengths = np.ptp(bounds, axis=1)
    return Gaussian(bounds @ [0.46, 0.54], lengths / 4), float(lengths.max())


def _first_rest(case: Case, scale: float, team: Team) -> _Rest:
    """Survivors may come from tails that only a finer accuracy holds."""
    for accuracy in (ROUGH, 1e-6, 1e-9) if case.exits else ():
        with suppress(ToleranceError):
            if (rest := _come_to_rest(case, accuracy, scale, team)).error < 0.1:
                return rest
    return _come_to_rest(case, 1e-12 if case.exits else ROUGH, scale, team)


def _come_to_rest(
    case: Case, accuracy: float, scale: float, team: Team, known: Relaxation | None = None
) -> _Rest:
    next_look = 0.0
    for moment in _march(case, accuracy, scale, team):
        if case.exits and moment.time and moment.pair.discrepancy() > 0.1:
            raise ToleranceError("The survivors come from tails that are lost in the error.")
        if not moment.change < accuracy or moment.time < next_look:
            continue
        found = known or relaxation(moment.pair.scout, ROUGH_RATE)
        to_come = moment.change / np.expm1(np.clip(found.least * moment.length, 1e-300, 50))
        if found.least > 0 and to_come < accuracy / 3:
            return _Rest(moment, ErrorEstimate().after(moment, False) + to_come, found, accuracy)
        next_look = moment.time + min(1 / max(found.least, 1e-300), 3 * moment.time)
    raise ToleranceError(RESTLESS)


def _march(case: Case, accuracy: float, scale: float, team: Team) -> Iterator[Moment]:
    start = start_of(case, accuracy, team)
    check_symmetries(replace(case, end_time=scale**2 / case.temperature), start.bounds)
    resolution = choose_resolution(case, start, accuracy, 0, team)
    march = March(case, start, resolution, accuracy, survival=0.0 if case.exits else 1.0)
    for count, moment in enumerate(march):
        reach = abs(moment.pair.scout.space.bounds - start.bounds).max()
        if reach > FARTHEST * max(scale, np.ptp(start.bounds)):
            raise InputError(NO_STATE)
        if count > MOST_STEPS:
            break
        yield moment


def _describe(case: Case, rest: _Rest, rates: bool, tolerance: float) -> StationaryState:
    moment, track = rest.moment, rest.moment.pair.rich
    space, density, rate, rate_error = track.space, track.density, None, None
    if rates:
        poor, found = (relaxation(each, FINE_RATE) for each in (moment.pair.scout, track))
        rate_error = found.error + 2 * abs(poor.rate / found.rate - 1)
        rate = 2 * found.rate if rate_error < USELESS else None
    mean, covariance = moments(space, density)
    snapshot = snapshot_of(space, density)
    flow = current_columns(track, max(moment.pair.noise(), 1e-300)) if case.forces else {}
    velocity = [float(flow[f"velocity_{name}"]) for name in case.variables] if flow else None
    exit_rates = None
    if (absorption := moment.absorption) is not None:
        left = 1 - absorption.exits.sum()
        exit_rates = dict(zip(case.exits, (absorption.rates / left).tolist(), strict=True))
    return StationaryState(
        free_energy=None,
        mean=mean.tolist(),
        covariance=covariance.tolist(),
        stable=True,
        decay_rate=rate,
        growth_rate=None,
        rate_error=rate and rate_error,
        unstable_modes=0,
        symmetry_modes=0,
        error_estimate=rest.error,
        energies={} if case.exits else track.variation.energies(density),
        dual_objective=None,
        observables=observe(case, snapshot, tolerance),
        snapshot=snapshot.whole(),
        order=order_parameters(case, space, density),
        mean_velocity=velocity,
        entropy_production=flow.get("entropy_production"),
        exit_rates=exit_rates,
        currents=[snapshot_of(space, part).whole() for part in current_of(track)] if flow else (),
    )
