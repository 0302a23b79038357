"""A short stretch of a branch, as a polynomial in the place along it, from 0 to 1."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from fp_solver.analysis.bordered import correct
from fp_solver.analysis.family import Family, Point
from fp_solver.model.arrays import Array

PLACES = (1 + chebyshev.chebpts2(6)) / 2


class Arc:
    """It lies on the mesh of its end."""

    def __init__(self, family: Family, start: Point, end: Point) -> None:
        self.family, self.start, self.end = family, start, end

    @cached_property
    def length(self) -> float:
        return float(np.linalg.norm(self.end.chord(self._ends[0])))

    @cached_property
    def nodes(self) -> list[Point]:
        """At PLACES. The ends are not solved for again, as they may be critical."""
        return [self._ends[0], *map(self.solved_at, PLACES[1:-1]), self.end]

    def solved_at(self, place: float) -> Point:
        guess = blend(self.family, (0, 1), self._ends, place)
        return correct(self.family, guess, self.heading(guess))

    def at(self, place: float) -> Point:
        return blend(self.family, PLACES, self.nodes, place)

    def heading(self, point: Point) -> Array:
        """The chord, as seen from a point on the arc's mesh."""
        return point.chord(self.end) - point.chord(self._ends[0])

    def covers(self, share: float) -> bool:
        return (self.start.share - share) * (self.end.share - share) <= 0

    def at_share(self, share: float) -> Point:
        """For an arc that covers the share, and does not turn."""
        place = root_near(interpolant(PLACES, [x.share - share for x in self.nodes]), 0.5)
        near = self.at(float(np.clip(place, 0, 1)))
        return self.family.place(near, near.trial.field, share)

    @cached_property
    def _ends(self) -> list[Point]:
        return [self.family.carry(self.start, self.end.trial.space), self.end]


def blend(family: Family, places: Sequence[float] | Array, points: list[Point], at: float) -> Point:
    """Interpolates between points on one mesh."""
    gaps = np.subtract.outer(places, places).astype(float)
    np.fill_diagonal(gaps, 1)
    ratios = np.subtract(at, places) / gaps
    np.fill_diagonal(ratios, 1)
    weights = ratios.prod(axis=1)
    field = weights @ np.array([point.trial.field for point in points])
    return family.place(points[-1], field, float(weights @ [point.share for point in points]))


def interpolant(places: Array, values: Sequence[float] | Array) -> Chebyshev:
    return Chebyshev.fit(places, values, len(places) - 1)


def root_near(polynomial: Chebyshev, place: float) -> float:
    roots = polynomial.trim(1e-15 * abs(polynomial.coef).max()).roots()
    if not len(roots):
        return np.inf
    return float(roots[abs(np.subtract(roots, place)).argmin()].real)
