"""Where the free energies of two stable branches cross."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, groupby, pairwise

import numpy as np

from fp_solver.analysis.arc import Arc
from fp_solver.analysis.atlas import Atlas
from fp_solver.analysis.critical import ROUND_OFF, SAFETY, Critical, size_of
from fp_solver.analysis.family import Family, Point
from fp_solver.analysis.settling import Lost

SAMPLES = 13  # over the shares that two phases have in common
TIGHTENING = 30.0
MOST_STEPS = 5


@dataclass(frozen=True, eq=False)
class Phase:
    """A stretch of a branch that is stable throughout."""

    branch: int
    arcs: list[Arc]

    @property
    def ends(self) -> list[Point]:
        return sorted((self.arcs[0].start, self.arcs[-1].end), key=lambda point: point.share)

    def at(self, share: float) -> Point | None:
        return next((arc.at_share(share) for arc in self.arcs if arc.covers(share)), None)

    def level(self, share: float) -> float:
        """L is stationary, so that the arc's error enters it squared."""
        return point.trial.free_energy if (point := self.at(share)) else np.inf


def find_crossings(atlas: Atlas) -> Iterator[tuple[Critical, list[int]]]:
    """Each with its two branches. Mirror images cross at the same place, which is listed once."""
    family, phases = atlas.family, _phases(atlas)
    for one, other in combinations(phases, 2):
        low = max(one.ends[0].share, other.ends[0].share)
        high = min(one.ends[1].share, other.ends[1].share)
        try:
            found = _meetings(atlas, one, other)
            if not found and high - low > 1e-9:
                changes = _sign_changes(family, one, other, low, high)
                found = [_sharpened(family, one, other, *change) for change in changes]
            for point, error in found:
                level = point.trial.free_energy - _noise(family, point)
                rest = (x.level(point.share) for x in phases if x not in (one, other))
                kind = "first_order" if min(rest, default=np.inf) > level else "metastable_crossing"
                yield Critical(kind, point, error), [one.branch, other.branch]
        except Lost:
            atlas.failures.append(
                f"The free energies of branches {one.branch} and {other.branch} could not be "
                "compared. Ask for more points, as in lin:a:b:100."
            )


def _phases(atlas: Atlas) -> list[Phase]:
    family = atlas.family

    def is_stable(arc: Arc) -> bool:
        return not any(
            family.unstable_modes(x) for x in (arc.start, arc.end) if x not in atlas.sites
        )

    def mirrors(one: Phase, other: Phase) -> bool:
        (start, end), (first, last) = one.ends, other.ends
        if max(abs(start.share - first.share), abs(end.share - last.share)) > 100 * family.flat:
            return False
        shares = start.share + (end.share - start.share) * np.array([0.21, 0.67])
        try:
            return all(abs(one.level(x) - other.level(x)) < _noise(family, end) for x in shares)
        except Lost:
            return False

    phases: list[Phase] = []
    for index, branch in enumerate(atlas.branches):
        for stable, arcs in groupby(branch.arcs, is_stable):
            phase = Phase(index, list(arcs))
            if stable and not any(mirrors(phase, known) for known in phases):
                phases.append(phase)
    return phases


def _meetings(atlas: Atlas, one: Phase, other: Phase) -> list[tuple[Point, float]]:
    """Where one ends and the other begins, at two states that a symmetry of that value relates."""
    family, found = atlas.family, []
    for ends in ((one.ends[1], other.ends[0]), (one.ends[0], other.ends[1])):
        here, there = (atlas.sites.get(end) for end in ends)
        if here in atlas.rings and there in atlas.rings and here and there and here is not there:
            values, levels = np.transpose(
                [(family.span.value(end.share), end.trial.free_energy) for end in ends]
            )
            close = np.ptp(values) <= 10 * (here.error + there.error)
            if close and np.ptp(levels) < _noise(family, here.point):
                best = min(here, there, key=lambda site: site.error)
                found.append((best.point, best.error))
    return found


def _noise(family: Family, point: Point) -> float:
    """Of a free energy that is read from an arc."""
    return max(10 * family.tolerance, 1e-9) * point.trial.temperature


def _sign_changes(
    family: Family, one: Phase, other: Phase, low: float, high: float
) -> Iterator[tuple[float, float]]:
    """The shares at which the difference of their levels changes sign, and its slope there."""
    from scipy.optimize import brentq  # slow to load

    def gap(share: float) -> float:
        return one.level(share) - other.level(share)

    gaps = {float(share): gap(share) for share in np.linspace(low, high, SAMPLES)}
    noise = min(_noise(family, end) for end in one.ends)
    for left, right in pairwise(share for share in gaps if abs(gaps[share]) > noise):
        if gaps[left] * gaps[right] < 0:
            share = brentq(gap, left, right, xtol=1e-10)
            near = np.clip(share + 1e-3 * (right - left) * np.array([-1, 1]), low, high)
            yield share, (gap(near[1]) - gap(near[0])) / np.ptp(near)


def _sharpened(
    family: Family, one: Phase, other: Phase, share: float, slope: float
) -> tuple[Point, float]:
    """By Newton's method on settled states. It gives the first one's, and the value's error."""
    for _ in range(MOST_STEPS):
        if (here := one.at(share)) is None or (there := other.at(share)) is None:
            raise Lost
        first, second = (family.settle(point, TIGHTENING) for point in (here, there))
        gap = first.trial.free_energy - second.trial.free_energy
        doubt = first.trial.temperature * (first.error + second.error)
        if abs(gap) < doubt / 10:
            break
        share -= gap / slope
    reach = SAFETY * (abs(gap) + doubt) / abs(slope)
    error = abs(family.span.value(first.share + reach) - family.span.value(first.share))
    return first, error + ROUND_OFF * size_of(family, share)
