"""Hops between deep wells, as a Markov chain on the wells.

Its rates differ from the generator's by their own size over a well's inner rate. So it is exact to
the tolerance just where they are too small for a mesh to resolve. They may span hundreds of
decades, and so its small eigenproblem is solved in as many digits as that takes.
"""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fp_solver.analysis.basins import Basins
from fp_solver.analysis.form import Form, Operator
from fp_solver.analysis.links import Links
from fp_solver.analysis.terrain import Terrain
from fp_solver.model.arrays import Array

MOST_DIGITS = 3000


@dataclass(frozen=True, eq=False)
class Hopping:
    values: Array  # ascending. One that is below the range of floats is 0
    logarithms: Array  # of their sizes
    errors: Array  # relative
    modes: Array  # a row each: f at each well, times the square root of the well's mass
    log_masses: Array
    shapes: Array  # √p within each well, as unit vectors of the form

    def trusted(self, tolerance: float) -> int:
        """How many of the first values are good to the tolerance."""
        return int(np.argmin(np.append(self.errors < tolerance, False)))

    def vectors(self, count: int) -> Array:
        return self.modes[:count] @ self.shapes


class Chain:
    def __init__(self, terrain: Terrain, tolerance: float) -> None:
        self._terrain, self._tolerance, self._basins = terrain, tolerance, Basins(terrain)
        self._links = Links(terrain, self._basins, tolerance / 4)

    def hopping(self, form: Form, compliance: Operator | None, count: int) -> Hopping:
        """With the masses that the form's mesh gives."""
        heights = form.at_unknowns(self._terrain.measure.heights(form.space))
        labels = form.at_unknowns(self._basins.labels(form.space))
        inside = np.where(
            labels == np.arange(len(self._basins.wells))[:, None], form.log_masses, -np.inf
        )
        log_masses = np.logaddexp.reduce(inside, axis=1).clip(-1e9)
        shapes = np.exp((inside - log_masses[:, None]).clip(-300) / 2)
        lowest = heights.argmin()
        log_normaliser = (
            2 * np.log(form.vector(np.ones(form.space.size))[lowest])
            - heights[lowest]
            - form.log_masses[lowest]
        )
        soft = None if compliance is None else shapes @ compliance(shapes).T
        while True:
            pairs, links = self._links.pairs, self._links.conductances
            logarithms, errors, guessed = np.reshape([astuple(link) for link in links], (-1, 3)).T
            signs, sizes, modes, shares = _solve(
                pairs, logarithms - log_normaliser, log_masses, soft
            )
            values = signs * np.exp(sizes)
            lumping = abs(values) * self._relaxation
            shares *= errors.clip(max=1e9)
            wanted = np.flatnonzero(lumping[:count] < 10 * self._tolerance)
            doubts = shares[wanted].max(axis=0, initial=0) * guessed
            if not (doubts > self._tolerance / 30).any():
                return Hopping(
                    values, sizes, lumping + shares.sum(axis=1), modes, log_masses, shapes
                )
            # The strongest first, since its stream may take in weaker ones beside it.
            urgent = doubts > max(doubts.max() / 1000, self._tolerance / 30)
            self._links.work_out(int(np.argmax(np.where(urgent, logarithms, -np.inf))))

    @cached_property
    def _relaxation(self) -> float:
        """An estimate of the longest time that a basin takes to relax."""
        space = self._terrain.space
        labels, heights = self._basins.labels(space), self._terrain.measure.heights(space)
        masses = space.weights * np.exp(
            (self._basins.wells.heights[labels] - heights).clip(-300, 0)
        )
        offsets = self._terrain.box.offsets(space.points, self._basins.wells.points[labels])
        variances = np.bincount(labels, masses * (offsets**2).sum(axis=1)) / np.bincount(
            labels, masses
        )
        return float(
            max(variances.max(), self._basins.wells.widths.max() ** 2)
            * (8 + 2 * np.exp(min(self._basins.merged_barrier, 600)))
        )


def _solve(
    pairs: list[tuple[int, int]],
    log_conductances: Array,
    log_masses: Array,
    compliance: Array | None,
) -> tuple[Array, Array, Array, Array]:
    """The rates' signs and logarithms, their modes, and each link's share in each mode's energy."""
    import mpmath  # slow to load, and seldom needed

    count = len(log_masses)
    if (
        not pairs
        or connected_components(
            coo_array((np.ones(len(pairs)), np.transpose(pairs)), (count, count))
        )[0]
        > 1
    ):
        return np.empty(0), np.empty(0), np.empty((0, count)), np.empty((0, len(pairs)))
    exponents = (log_conductances[:, None] - log_masses[np.array(pairs)]) / 2
    mp = mpmath.mp.clone()
    mp.dps = int(min(40 + np.ptp(exponents) * (2 if compliance is not None else 1), MOST_DIGITS))
    roots = [mp.exp(mp.mpf(x) / 2) for x in log_masses]
    links = mp.zeros(len(pairs), count)
    for k, (first, second) in enumerate(pairs):
        strength = mp.exp(mp.mpf(log_conductances[k]) / 2)
        links[k, first], links[k, second] = strength / roots[first], -strength / roots[second]
    rates, modes = mp.eigsy(links.T * links)
    rates, modes = list(rates)[1:], modes[:, 1:]
    if compliance is not None:
        scales = mp.diag([mp.sqrt(abs(rate)) for rate in rates])
        pulls = (
            mp.inverse(modes.T * mp.matrix(((compliance + compliance.T) / 2).tolist()) * modes)
            * scales
        )
        rates, mixtures = mp.eigsy(scales * pulls)
        modes = modes * pulls * mixtures
    fluxes = links * modes

    def directions(matrix: mpmath.matrix) -> Array:
        columns = (matrix[:, j] for j in range(matrix.cols))
        return np.array([[float(x) for x in column / mp.norm(column)] for column in columns])

    signs, sizes = np.array([(float(mp.sign(rate)), float(mp.log(abs(rate)))) for rate in rates]).T
    return signs, sizes, directions(modes), directions(fluxes) ** 2
