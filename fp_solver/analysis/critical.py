"""Locates the fold or the branch point that an arc passes.

The equations are singular there, so it interpolates between states on both sides. The error is
estimated from a polynomial of lower degree, and from a poorer mesh.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from fp_solver.analysis.arc import PLACES, Arc, blend, interpolant, root_near
from fp_solver.analysis.bordered import correct
from fp_solver.analysis.family import Family, Point
from fp_solver.analysis.settling import Lost
from fp_solver.model.arrays import Array

OFFSETS = chebyshev.chebpts1(8)
WIDEST = 0.05  # half the length of branch that the states span
MOST_ROUNDS = 4
SAFETY, ROUND_OFF = 2.0, 1e-13
LEEWAY = 100  # a critical value's error may be this many tolerances, for its size


@dataclass(frozen=True, eq=False)
class Critical:
    kind: str
    point: Point
    error: float  # of the key's value
    multiplicity: int = 1
    heading: Array | None = None  # of the branch that it was found on
    is_tip: bool = False  # that branch turns here, as it meets a more symmetric one


def size_of(family: Family, share: float) -> float:
    """What the error of a critical value is held against."""
    span = family.span
    return max(abs(span.value(share)), 0 if span.log else abs(span.last - span.first))


def locate(arc: Arc, turns: bool) -> Critical:
    """Raises Lost unless the arc passes just one critical point."""
    family = arc.family
    counts = [family.unstable_modes(point) for point in (arc.start, arc.end)]
    crossing = range(min(counts), max(counts))
    if turns and len(crossing) > 1:
        raise Lost

    def find(places: Array, points: list[Point], near: float, mode: int) -> tuple[float, float]:
        """The place and the key's value."""
        shares = interpolant(places, [point.share for point in points])
        if turns:
            test = shares.deriv()
        else:
            test = interpolant(places, [x.curvatures(mode + 1)[mode] for x in points])
        if not -0.5 < (place := root_near(test, near)) < 1.5:
            raise Lost
        return place, family.span.value(shares(place))

    first = min(counts)
    place, _ = find(PLACES, arc.nodes, 0.5, first)
    width, extra, best = min(WIDEST / arc.length, 0.5), 0, None
    for _ in range(MOST_ROUNDS):
        places = place + width * OFFSETS
        poor, rich = map(list, zip(*(_states(arc, x, extra) for x in places), strict=True))
        place, value = find(places, rich, place, first)
        rivals = [find(places[1:-1], rich[1:-1], place, first)]
        rivals += [find(places, rich, place, mode) for mode in crossing[1:]]
        of_degree = max(abs(value - other) for _, other in rivals)
        of_mesh = abs(value - find(places, poor, place, first)[1])
        size = size_of(family, rich[3].share)
        # The two meshes end at the same places, so the mass beyond is counted apart.
        tails = max(x.trial.space.unresolved(x.trial.density)[1] for x in rich[3:5])
        error = SAFETY * (of_degree + of_mesh) + size * (ROUND_OFF + 30 * tails)
        if best is None or error < best[0]:
            best = error, place, places, rich
        if SAFETY * (of_degree + of_mesh) <= size * max(family.tolerance, 10 * ROUND_OFF):
            break
        width, extra = (width / 2.5, extra) if of_degree > of_mesh else (width, extra + 2)
    assert best is not None
    error, place, places, rich = best
    sides = [family.unstable_modes(rich[k]) for k in (2, 5)]
    if sides != counts or not -1e-6 < place < 1 + 1e-6:
        raise Lost
    point, heading = _interpolated(family, places, rich, place)
    if turns and crossing:
        # With a second neutral mode, the step has strayed between branches that meet nearby.
        if (abs(point.modes[0]) < 10 * family.flat).sum() > 1:
            raise Lost
        return Critical("fold", point, error)
    multiplicity = len(crossing) or int((abs(point.modes[0]) < max(1e-5, 10 * family.flat)).sum())
    if not multiplicity:
        raise Lost
    return Critical("branch_point", point, error, multiplicity, heading, turns)


def _states(arc: Arc, place: float, extra: int) -> tuple[Point, Point]:
    """On a mesh that is fitted to it and raised by `extra` degrees, and on a richer one."""
    family, guess = arc.family, arc.at(place)
    point, states = correct(family, guess, arc.heading(guess)), []
    space, far = family.fitted_space(point), arc.start if place > 0.5 else arc.end
    for rise in (extra, 2):
        for _ in range(rise):
            space = space.enriched()
        point = family.carry(point, space)
        point = correct(family, point, point.chord(family.carry(far, space)))
        states.append(point)
    return states[0], states[1]


def _interpolated(
    family: Family, places: Array, points: list[Point], place: float
) -> tuple[Point, Array]:
    """The critical state, and the way that the branch runs there."""
    space = points[3].trial.space
    points = [family.carry(point, space) for point in points]
    point = blend(family, places, points, place)
    rougher = blend(family, places[1:-1], points[1:-1], place)
    error = point.trial.distance(rougher.trial) + sum(space.unresolved(point.trial.density))
    heading = point.chord(points[4]) - point.chord(points[3])
    heading /= np.linalg.norm(heading)
    return Point(point.trial, point.share, SAFETY * error + ROUND_OFF), heading
