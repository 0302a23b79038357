"""Gathers the branches: those through given states, and those that leave their branch points."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.linalg import null_space

from fp_solver.analysis.arc import Arc
from fp_solver.analysis.bordered import (
    Direction,
    advance,
    along_the_range,
    correct,
    direction_of,
    tangent,
)
from fp_solver.analysis.critical import Critical, size_of
from fp_solver.analysis.family import Family, Point
from fp_solver.analysis.settling import Lost
from fp_solver.analysis.tracing import Stalled, arrive, trace
from fp_solver.errors import InputError
from fp_solver.model.arrays import Array

MOST_BRANCHES, MOST_STEPS = 40, 2000
DEPARTURES = (0.05, 0.015, 0.15, 0.004)  # the first step from a branch point, as tried in turn
BESIDE = 0.05  # in L1
TRIES = 8  # directions for each dimension of a multiple eigenvalue


@dataclass(eq=False)
class Branch:
    points: list[Point] = field(default_factory=list)
    arcs: list[Arc] = field(default_factory=list)


class Atlas:
    def __init__(self, family: Family) -> None:
        self.family = family
        self.branches: list[Branch] = []
        self.critical: list[Critical] = []
        self.sites: dict[Point, Critical] = {}  # for each branch's own copy of a critical state
        self.failures: list[str] = []
        self.rings: list[Critical] = []  # branch points on a family of states at that one value
        self._slack, self._switched = float(np.clip(30 * family.tolerance, 2e-4, 1e-2)), 0

    def explore(self, state: Point) -> None:
        """Adds its branch, if that is new, and all that branch from it."""
        self._through(state)
        while self._switched < len(self.critical):
            self._switched += 1
            if (site := self.critical[self._switched - 1]).kind == "branch_point":
                self._switch(site)

    def _through(self, state: Point) -> None:
        if self._knows(state) or not self._has_room():
            return
        way = tangent(self.family, state, along_the_range(state))
        points, closed = self._follow(state, way)
        earlier = [] if closed else self._follow(state, -way)[0]
        self._add([*earlier[::-1], state, *points])

    def _follow(self, start: Point, way: Direction) -> tuple[list[Point], bool]:
        """The points after `start`, and whether they lead back to it."""
        points: list[Point] = []
        try:
            for found in trace(self.family, start, way):
                point = self._register(found) if isinstance(found, Critical) else found
                if len(points) > 3 and self._lies_on(Arc(self.family, points[-1], point), start):
                    return [*points, start], True
                points.append(point)
                if len(points) > MOST_STEPS + (self.family.span.count or 0):
                    raise Stalled
        except Stalled:
            if tip := self._tip_beside([start, *points][-1]):
                return [*points, tip], False
            self.failures.append(
                f"A branch could not be followed beyond {self._where([start, *points][-1])}. Its "
                "states may cease to exist there, or be degenerate. Narrow the range, or loosen "
                "solve.tolerance."
            )
        return points, False

    def _tip_beside(self, point: Point) -> Point | None:
        """Where several modes turn neutral, steps can't close in on a branch point."""
        for site in (site for site in self.critical if site.multiplicity > 1):
            if abs(site.point.share - point.share) < 1e-2 and self.family.same(
                site.point, point, BESIDE
            ):
                return site.point
        return None

    def _register(self, found: Critical) -> Point:
        family, value = self.family, self.family.span.value(found.point.share)
        for known in self.critical:
            slack = 10 * (known.error + found.error) + 1e-7 * size_of(family, known.point.share)
            near = abs(family.span.value(known.point.share) - value) < slack
            if near and family.same(known.point, found.point, 10 * self._slack):
                break
        else:
            self.critical.append(known := found)
        self.sites[found.point] = known
        return found.point

    def _switch(self, site: Critical) -> None:
        family, point, left = self.family, site.point, False
        if family.gains_symmetry(point, site.error):
            self.rings.append(site)
            return
        if site.is_tip:
            for share in (point.share - 0.02, point.share + 0.02):
                with suppress(Lost, InputError):
                    if 0 <= share <= 1:
                        self._through(family.settle(family.place(point, point.trial.field, share)))
        for vector, others in _ways_out(site):
            way = direction_of(family, point, vector)
            for length in DEPARTURES:
                with suppress(Lost, InputError):
                    freed, left = self._depart(point, way, length, others), True
                    if freed == len(others) > 0:  # a symmetry turns it into all the other ways
                        return
                    break
        if not left:
            self.failures.append(
                f"No branch could be followed from the branch point at {self._where(point)}. It "
                "may be degenerate, with a whole family of states at that one value."
            )

    def _depart(self, origin: Point, way: Direction, length: float, others: Array) -> int:
        """Gives the number of continuous symmetries that the new branch breaks."""
        family = self.family
        rough = advance(family, origin, way, length)
        if len(others):  # with the key still critical, a first step would go far along those
            rough = correct(family, rough, way.vector, others)
        rough = correct(family, rough, way.vector)
        if np.linalg.norm(origin.chord(rough)) > 4 * length:
            raise Lost
        freed = len(rough.feedback.symmetry_modes) - len(origin.feedback.symmetry_modes)
        if not 0 <= rough.share <= 1:
            if length > min(DEPARTURES) and 1e-6 < origin.share < 1 - 1e-6:
                raise Lost
            return freed
        if self._knows(rough):
            return freed
        point, onward = arrive(family, rough, origin, length)
        # Otherwise it has already passed a fold.
        if onward.slope * (point.share - origin.share) <= 0 or point.margin < family.flat:
            raise Lost
        if not self._knows(point) and self._has_room():
            self._add([origin, point, *self._follow(point, onward)[0]])
        return freed

    def _add(self, points: list[Point]) -> None:
        arcs = [Arc(self.family, *pair) for pair in pairwise(points)]
        self.branches.append(Branch(points, arcs))

    def _knows(self, state: Point) -> bool:
        return any(self._lies_on(arc, state) for branch in self.branches for arc in branch.arcs)

    def _lies_on(self, arc: Arc, state: Point) -> bool:
        family = self.family
        if not arc.covers(state.share) or not family.same(arc.end, state, 30 * arc.length + 0.01):
            return False
        try:
            near = arc.at_share(state.share)
            if not family.same(near, state, 0.05):
                return False
            return family.same(correct(family, near, along_the_range(near)), state, self._slack)
        except Lost:
            return False

    def _has_room(self) -> bool:
        if len(self.branches) >= MOST_BRANCHES:
            self.failures.append(f"There are over {MOST_BRANCHES} branches. Narrow the range.")
        return len(self.branches) < MOST_BRANCHES

    def _where(self, point: Point) -> str:
        return f"{self.family.key} = {self.family.span.value(point.share):.8g}"


def _ways_out(site: Critical) -> Iterator[tuple[Array, Array]]:
    """Directions among the modes that are neutral there, each with the other such modes.

    Newton's method turns each to the nearest of the few directions in which a branch leaves.
    """
    curvatures, vectors = site.point.modes
    neutral, count = vectors[np.argsort(abs(curvatures))[: site.multiplicity]], site.multiplicity
    mixtures = np.ones((1, 1))
    if count == 2:
        angles = np.pi * np.arange(TRIES) / TRIES
        mixtures = np.column_stack([np.cos(angles), np.sin(angles)])
    elif count > 2:
        mixtures = np.random.default_rng(0).standard_normal((TRIES * count, count))
    for mixture in mixtures:
        vector = np.append(mixture @ neutral, 0)
        if not site.is_tip and site.heading is not None:
            vector -= (vector @ site.heading) * site.heading
        others = null_space(mixture[None]).T @ neutral
        yield from ((vector, others), (-vector, others))
