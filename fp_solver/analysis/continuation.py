"""Finds a case's branches of stationary states over a range of one key, and describes them."""

from dataclasses import replace
from time import perf_counter
from typing import Any

from fp_solver.analysis.atlas import Atlas
from fp_solver.analysis.critical import LEEWAY, Critical, size_of
from fp_solver.analysis.crossings import find_crossings
from fp_solver.analysis.diagram import BranchesResult
from fp_solver.analysis.family import Family, Point
from fp_solver.analysis.grounds import motions_of
from fp_solver.analysis.mesh_settling import make_settler
from fp_solver.analysis.settling import Lost
from fp_solver.analysis.stationary import find_stationary, sound_moments
from fp_solver.analysis.trial import Trial
from fp_solver.errors import InputError
from fp_solver.fem.expectation import observe
from fp_solver.fem.moments import moments, order_parameters
from fp_solver.fem.snapshot import snapshot_of
from fp_solver.model.case import Case
from fp_solver.model.ranges import Range

# Where the search for states runs. Round numbers are avoided, since they are often special.
SEARCHED = {1: (0.4873, 0.0, 1.0, 0.2391, 0.7577), 2: (0.4873, 0.0, 1.0), 3: (0.4873, 0.0, 1.0)}
DEGENERATE = 1e-4  # a state with a curvature below this starts no branch
WIDENING = 0.04


def find_branches(case: Case, key: str, span: Range) -> BranchesResult:
    """The result, whose `failure` says why if it misses the tolerance or is cut short."""
    began, family = perf_counter(), Family(case, key, span)
    states, notes = _search(family, SEARCHED[case.dimension])
    if (wider := _past_bifurcations(family, states)) != span:
        family = Family(case, key, span := wider)
        states, notes = _search(family, SEARCHED[case.dimension])
        notes.append("The range ends at a bifurcation, so it is widened a little.")
    atlas, states = Atlas(family), _firm(states, notes)
    for state in states:
        try:
            atlas.explore(family.settle(state))
        except Lost:
            atlas.failures.append(f"A state at {key} = {span.value(state.share):.8g} was lost.")
    sites = [
        (site, [k for k, x in enumerate(atlas.branches) if site in map(atlas.sites.get, x.points)])
        for site in atlas.critical
    ]
    sites += find_crossings(atlas)
    notes += dict.fromkeys(
        f"At {key} = {span.value(round(site.point.share, 6)):.6g} the problem gains a continuous "
        "symmetry. The family of states that it makes there is no branch, and is not listed."
        for site in atlas.rings
    )
    sites.sort(key=lambda pair: pair[0].point.share)
    points = [(k, point) for k, branch in enumerate(atlas.branches) for point in branch.points]
    worst = max((point.error for _, point in points if point not in atlas.sites), default=0)
    failures = list(dict.fromkeys(atlas.failures))
    if worst > family.tolerance:
        failures.append(
            f"The error estimate {worst:.1e} of a point is above the tolerance "
            f"{family.tolerance:g}. A looser solve.tolerance can be met."
        )
    if any(x.error > LEEWAY * family.tolerance * size_of(family, x.point.share) for x, _ in sites):
        failures.append(f"A critical value's error is over {LEEWAY} tolerances, for its size.")
    return BranchesResult(
        case=case,
        key=key,
        range=[span.first, span.last],
        scale="log" if span.log else "lin",
        points=[_row(family, k, point, atlas.sites.get(point)) for k, point in points],
        critical=[_critical_row(family, *pair) for pair in sites],
        snapshots=[snapshot_of(x.trial.space, x.trial.density) for _, x in points],
        tolerance=family.tolerance,
        seconds=perf_counter() - began,
        notes=tuple(notes),
        failure=" ".join(failures) or None,
    )


def _search(family: Family, shares: tuple[float, ...]) -> tuple[list[Point], list[str]]:
    """The loneliest states come first, since the others tend to branch from theirs."""
    groups: list[list[Point]] = []
    notes, convex, refusal = [], True, None
    for share in shares:
        where = f"At {family.key} = {family.span.value(share):.6g}: "
        try:
            settler = make_settler(family.case(share), family.tolerance, False)
            found = find_stationary(settler)
        except InputError as error:
            refusal = refusal or error
            notes.append(f"{where}{error}")
            continue
        if not groups:  # even if it is convex here, since it may not be between these values
            family.motions = motions_of(settler)
        convex &= found.convex
        notes += [where + note for note in found.notes]
        groups.append([Point(state.trial, share) for state in found.states])
    states = [
        Point(Trial(x.trial.variation, x.trial.temperature, x.trial.field, family.motions), x.share)
        for group in sorted(groups, key=len)
        for x in group
    ]
    if not states and refusal:
        raise refusal
    if not convex:
        notes.append(
            f"The energy is not convex. The branches start from a search at {len(shares)} values, "
            "and one that meets none of those states or their branches is missed."
        )
    return states, notes


def _past_bifurcations(family: Family, states: list[Point]) -> Range:
    """A critical value is located from both sides, so none may lie at an end of the range."""
    span, degenerate = family.span, {x.share for x in states if x.margin <= DEGENERATE}
    if degenerate - {0.0, 1.0}:  # they slide all along it
        return span

    def beyond(end: float, way: int) -> float:
        width = span.last - span.first
        room = width if family.key.startswith("parameters") and not span.log else abs(end)
        return end + way * WIDENING * min(width, abs(end) or room)

    return replace(
        span,
        first=beyond(span.first, -1) if 0.0 in degenerate else span.first,
        last=beyond(span.last, 1) if 1.0 in degenerate else span.last,
    )


def _firm(states: list[Point], notes: list[str]) -> list[Point]:
    if len(firm := [state for state in states if state.margin > DEGENERATE]) < len(states):
        notes.append("States that are at a bifurcation, or that slide freely, start no branch.")
    if not firm:
        raise InputError(
            "Every state that was found can slide or deform at no cost, so none lies on a branch "
            "of its own. Add a potential that holds it in place, or make the box periodic."
        )
    return firm


def _row(family: Family, branch: int, point: Point, site: Critical | None) -> dict[str, Any]:
    unstable = None if site else family.unstable_modes(point)
    value = family.span.value((site.point if site else point).share)
    return {
        "branch": branch,
        family.key: value,
        "value": value,
        "kind": site.kind if site else None,
        "stable": None if site else not unstable,
        "unstable_modes": unstable,
        "symmetry_modes": len(point.feedback.symmetry_modes),
        **_measures(family, point),
        "error_estimate": float(point.error),
    }


def _critical_row(family: Family, site: Critical, branches: list[int]) -> dict[str, Any]:
    value = family.span.value(site.point.share)
    return {
        "kind": site.kind,
        family.key: value,
        "value": value,
        "error_estimate": float(site.error),
        "multiplicity": site.multiplicity,
        "branches": branches,
        **_measures(family, site.point),
    }


def _measures(family: Family, point: Point) -> dict[str, Any]:
    trial, case = point.trial, family.case(point.share)
    space, snapshot = trial.space, snapshot_of(trial.space, trial.density)
    mean, covariance = moments(space, trial.density)
    sound = sound_moments(trial, family.tolerance)
    return {
        "free_energy": trial.free_energy,
        "energies": trial.energies,
        "differential_entropy": -trial.energies["entropy"] / trial.temperature,
        "mean": mean.tolist() if sound > 0 else None,
        "covariance": covariance.tolist() if sound > 1 else None,
        "order": order_parameters(case, space, trial.density),
        "observables": observe(case, snapshot, family.tolerance),
    }
