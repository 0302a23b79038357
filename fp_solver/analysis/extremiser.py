"""The least entropy quotient that a measure's own test densities reach, from several starts."""

from dataclasses import dataclass

import numpy as np

from fp_solver.analysis.chain import Hopping
from fp_solver.analysis.form import Form
from fp_solver.analysis.quotient import Minimum, Quotient
from fp_solver.analysis.resolving import Answer, holding, resolve, unit_fields
from fp_solver.analysis.spectrum import Spectrum, preconditioner
from fp_solver.analysis.terrain import Spots, Terrain
from fp_solver.fem.box import BoxSpace
from fp_solver.model.arrays import Array

ANGLES = np.array([0.25, 0.6, 1.0, 1.4])
MOST_STARTS = {1: 14, 2: 5, 3: 3}  # of each kind
RIVAL = 1.03  # a minimum within this factor of the best may yet win on a finer mesh
LEAST_DIVERGENCE = 1e-8  # below this, ν is p itself
ROUGH = 1e-4
HOPELESS = 1e4  # no density has an entropy that makes up for a mode this much stiffer


@dataclass(frozen=True, eq=False)
class Extremum:
    quotient: float
    error: float  # relative
    divergence: float
    form: Form
    vector: Array


def find_extremum(
    terrain: Terrain, spectrum: Spectrum, ceiling: float, tolerance: float
) -> Extremum | None:
    """None if no density that was tried gets down to the `ceiling`, which ρ and the tails set."""
    if spectrum.hopping is not None:
        return _among_wells(spectrum, spectrum.hopping, tolerance)
    shelves = spectrum.shelves
    low = shelves.spots[shelves.quotients < 1.2 * ceiling]
    spots = terrain.wells + low[: MOST_STARTS[terrain.box.dimension]]
    finder = _Finder(terrain, spectrum, spots, ceiling, tolerance)
    answer, _ = resolve(terrain.measure, finder.solve, holding(spectrum.space, spots), tolerance)
    if not finder.minima:
        return None
    best = finder.minima[0]
    return Extremum(
        best.quotient, float(answer.errors[0]), best.divergence, finder.form, best.vector
    )


class _Finder:
    def __init__(
        self, terrain: Terrain, spectrum: Spectrum, spots: Spots, ceiling: float, tolerance: float
    ) -> None:
        self._measure, self._spectrum, self._spots = terrain.measure, spectrum, spots
        self._ceiling, self._tolerance = ceiling, tolerance
        self.form, self._searched = spectrum.form, False
        self.minima: list[Minimum] = []

    def solve(self, space: BoxSpace) -> Answer:
        if self._searched and not self.minima:
            return Answer(np.empty(0), np.empty(0), np.zeros((1, space.size)))
        form = Form(space, self._measure.heights(space))
        quotient = Quotient(form, preconditioner(self._spectrum, form), form.root, form.log_masses)
        starts = [form.carry(minimum.vector, self.form) for minimum in self.minima]
        if not self._searched:
            modes = form.carry(self._spectrum.vectors, self._spectrum.form)
            bumps = [form.vector(self._spots.bump(k, space)) for k in range(len(self._spots))]
            # Smoothed, so that a bump in a deep well starts as the slow mode that it is near.
            bumps = [quotient.relaxed(bump) for bump in bumps]
            most = MOST_STARTS[space.dimension]
            tilts = _tilts(quotient, modes[self._spectrum.values < HOPELESS * self._ceiling])
            rough: list[Minimum] = []
            for start in (*_best(quotient, tilts, most), *_best(quotient, bumps, most)):
                goal = RIVAL * min([self._ceiling, *(m.quotient for m in rough)])
                rough.append(quotient.minimise(start, max(ROUGH, self._tolerance), goal))
            starts = [minimum.vector for minimum in self._rivals(rough, space, form)]
        found = [quotient.minimise(start, self._tolerance / 30) for start in starts]
        self.form, self.minima, self._searched = form, self._rivals(found, space, form), True
        if not self.minima:
            return self.solve(space)
        best = self.minima[0]
        fields = unit_fields(
            space, form.field(np.array([form.root, *(m.vector for m in self.minima)]))
        )
        # As for a slow mode, a small energy needs a shape that is the more exact.
        energy = (
            best.quotient * best.divergence / 2 / max(1 - (best.vector @ form.root) ** 2, 1e-12)
        )
        return Answer(
            np.array([best.quotient]),
            np.array([best.error]),
            fields * np.sqrt(1 + 0.05 * form.stiffness / energy),
        )

    def _rivals(self, minima: list[Minimum], space: BoxSpace, form: Form) -> list[Minimum]:
        """The distinct ones that could be the least, lowest first."""
        kept: list[Minimum] = []
        for minimum in sorted(minima, key=lambda m: m.quotient):
            clear = minimum.quotient < self._ceiling * (1 - self._tolerance / 3)
            # One that is pressed against the cut is on its way to the limit that the tails give.
            leaving = space.unresolved(form.field(minimum.vector) ** 2)[1] > 1e-4
            at_p = minimum.divergence < LEAST_DIVERGENCE or (
                minimum.divergence < 1e-3 and not clear
            )
            close = minimum.quotient < RIVAL * min([self._ceiling, *(m.quotient for m in kept)])
            # Copies by a symmetry have the same quotient, and need no second look.
            new = all(
                minimum.quotient > m.quotient * (1 + 1e-7)
                and abs(minimum.vector @ m.vector) < 0.995
                for m in kept
            )
            if close and new and not at_p and (clear or not leaving):
                kept.append(minimum)
        return kept[:3]


def _tilts(quotient: Quotient, modes: Array) -> list[Array]:
    """For each mode and sign, the size of it that is best added to √p."""
    tilts = []
    for mode in (*modes, *-modes):
        gains = [quotient.entropy(angle, mode)[0] / np.sin(angle) ** 2 for angle in ANGLES]
        angle = ANGLES[np.argmax(gains)]
        tilts.append(np.cos(angle) * quotient.root + np.sin(angle) * mode)
    return tilts


def _best(quotient: Quotient, starts: list[Array], most: int) -> list[Array]:
    return sorted(starts, key=quotient.value)[:most]


def _among_wells(spectrum: Spectrum, hopping: Hopping, tolerance: float) -> Extremum | None:
    """The same search on the chain, with its rates in units of the slowest."""
    rates, modes = np.exp((hopping.logarithms - hopping.logarithms[0]).clip(max=35)), hopping.modes
    quotient = Quotient(
        lambda x: (rates * (modes @ x)) @ modes,
        lambda x: ((modes @ x) / rates) @ modes,
        np.exp(hopping.log_masses.clip(-300) / 2),
        hopping.log_masses,
    )
    starts = _tilts(quotient, modes[rates < 1e6])
    best = min((quotient.minimise(x, tolerance / 30) for x in starts), key=lambda m: m.quotient)
    if best.divergence < LEAST_DIVERGENCE or best.quotient > 1 - tolerance / 3:
        return None
    value, error = best.quotient * spectrum.values[0], best.error + spectrum.errors[0]
    return Extremum(value, error, best.divergence, spectrum.form, best.vector @ hopping.shapes)
