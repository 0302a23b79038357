"""The least entropy quotient that a measure's own test densities reach, from several starts."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fp_solver.analysis.box_form import BoxForm
from fp_solver.analysis.chain import Hopping
from fp_solver.analysis.form import Form, Operator
from fp_solver.analysis.measure import Measure
from fp_solver.analysis.mesh_form import form_on
from fp_solver.analysis.modes import Spectrum
from fp_solver.analysis.quotient import Minimum, Quotient
from fp_solver.analysis.resolving import (
    SCOUTING,
    Answer,
    adapt,
    allowance,
    holding,
    resolve,
    unit_fields,
)
from fp_solver.analysis.terrain import Terrain
from fp_solver.fem.box import BoxSpace
from fp_solver.model.arrays import Array

ANGLES = np.array([0.25, 0.6, 1.0, 1.4])
MOST_STARTS = {1: 14, 2: 5, 3: 3}  # of each kind
RIVAL = 1.08  # a minimum within this factor of the best may yet win on a finer mesh
LEAST_DIVERGENCE = 1e-8  # below this, ν is p itself
ROUGH = 1e-4
SHIFT = 0.5  # in standard deviations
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
    finder, shelves = _Finder(terrain.measure, spectrum, ceiling), spectrum.shelves
    if shelves is None:
        finder.search(space := spectrum.space, terrain.bumps(space))  # type: ignore[attr-defined]
    else:
        low = shelves.spots[shelves.quotients < 1.2 * ceiling]
        spots = terrain.wells + low[: MOST_STARTS[terrain.box.dimension]]
        finder.search(space := holding(spectrum.scouted, spots), spots.bumps(space))
    if finder.minima and shelves is not None and space.dimension > 1:
        finder.tolerance = max(tolerance, SCOUTING / 10)
        space = adapt(terrain.measure, finder.solve, space, allowance(SCOUTING))[1].space
    # Only on a mesh as good as ρ's own can a minimum just below ρ be told from a tie.
    if finder.minima and shelves is not None and finder.fits(spectrum.space):
        space = spectrum.space
    finder.tolerance, finder.exact = tolerance, True
    answer, _ = resolve(terrain.measure, finder.solve, space, tolerance)
    if not finder.minima:
        gaussian = abs(spectrum.values[0] / terrain.tails.curvature - 1) < 3 * tolerance
        return _shifted(spectrum, ceiling, tolerance) if gaussian else None
    best = finder.minima[0]
    return Extremum(
        best.quotient, float(answer.errors[0]), best.divergence, finder.form, best.vector
    )


def _shifted(spectrum: Spectrum, ceiling: float, tolerance: float) -> Extremum | None:
    """p exp(f), for its first mode f. If p is Gaussian along that mode, this attains ρ."""
    form, mode = spectrum.form, spectrum.vectors[0]
    vector = form.root * np.exp(
        (
            SHIFT / 2 * mode * form.root / (form.root**2 + 1e-4 * tolerance * form.root.max() ** 2)
        ).clip(-50, 50)
    )
    quotient = Quotient(form, _preconditioner(spectrum, form), form.root, form.log_masses)
    if quotient.value(vector) > ceiling * 1.002:
        return None
    best = quotient.minimise(vector, tolerance / 3)
    if best.divergence < SHIFT**2 / 4 or best.quotient > ceiling * (1 + tolerance):
        return None
    return Extremum(best.quotient, best.error, best.divergence, form, best.vector)


class _Finder:
    """Until it is `exact`, its meshes are too coarse for a quotient to be held against ρ."""

    def __init__(self, measure: Measure, spectrum: Spectrum, ceiling: float) -> None:
        self._measure, self._spectrum, self._ceiling = measure, spectrum, ceiling
        self.form, self.tolerance, self.exact = spectrum.form, ROUGH, False
        self.minima: list[Minimum] = []

    def search(self, space: BoxSpace, shapes: Iterable[Array]) -> None:
        quotient, spectrum = self._move_to(space), self._spectrum
        modes = self.form.carry(
            spectrum.vectors[spectrum.values < HOPELESS * self._ceiling], spectrum.form
        )
        # Smoothed, so that a bump in a deep well starts as the slow mode that it is near.
        bumps = [quotient.relaxed(self.form.continuous(self.form.vector(x))) for x in shapes]
        found: list[Minimum] = []
        for starts in (_tilts(quotient, modes), bumps):
            for start in sorted(starts, key=quotient.value)[: MOST_STARTS[space.dimension]]:
                goal = RIVAL * min([self._ceiling, *(m.quotient for m in found)])
                found.append(quotient.minimise(start, ROUGH, goal))
        self.minima = self._rivals(found)

    def solve(self, space: BoxSpace) -> Answer:
        if self.minima:
            earlier, quotient = self.form, self._move_to(space)
            starts = (self.form.carry(minimum.vector, earlier) for minimum in self.minima)
            self.minima = self._rivals([quotient.minimise(x, self.tolerance / 30) for x in starts])
        if not self.minima:
            return Answer(np.empty(0), np.empty(0), np.zeros((1, len(space.weights))))
        best, form = self.minima[0], self.form
        fields = unit_fields(
            space, form.field(np.array([form.root, *(m.vector for m in self.minima)]))
        )
        apart = max(1 - float(best.vector @ form.root) ** 2, 1e-12)
        energy = best.quotient * best.divergence / 2 / apart
        return Answer(np.array([best.quotient]), np.array([best.error]), fields * form.need(energy))

    def fits(self, space: BoxSpace) -> bool:
        """Whether another mesh holds the minima about as well as the last one does."""
        fields = self.form.field(np.array([minimum.vector for minimum in self.minima]))
        there = self.form.space.resample(fields, [axis.nodes for axis in space.axes]).reshape(
            len(fields), -1
        )
        return bool((there**2 @ space.weights > 0.999).all()) and sum(
            space.unresolved(unit_fields(space, there))
        ) < allowance(SCOUTING)

    def _move_to(self, space: BoxSpace) -> Quotient:
        self.form = form = form_on(space, self._measure.heights(space))
        return Quotient(form, _preconditioner(self._spectrum, form), form.root, form.log_masses)

    def _rivals(self, minima: list[Minimum]) -> list[Minimum]:
        """The distinct ones that could be the least, lowest first."""
        kept: list[Minimum] = []
        for minimum in sorted(minima, key=lambda m: m.quotient):
            clear = minimum.quotient < self._ceiling * (1 - self.tolerance / 3)
            # One that is pressed against the cut is on its way to the limit that the tails give.
            space, density = self.form.space, self.form.field(minimum.vector) ** 2
            leaving = isinstance(space, BoxSpace) and space.unresolved(density)[1] > 1e-4
            # A tie with the ceiling is a shifted Gaussian, or p itself.
            tied = (
                self.exact and not clear and minimum.quotient < self._ceiling * (1 + self.tolerance)
            )
            at_p = tied or minimum.divergence < (
                1e-3 if self.exact and not clear else LEAST_DIVERGENCE
            )
            close = minimum.quotient < RIVAL * min([self._ceiling, *(m.quotient for m in kept)])
            if (
                close
                and not at_p
                and (clear or not leaving)
                and not any(self._repeats(minimum, m) for m in kept)
            ):
                kept.append(minimum)
        return kept[:3]

    def _repeats(self, minimum: Minimum, lower: Minimum) -> bool:
        """Whether it is the same one, or its copy by a symmetry."""
        equal = self.exact and minimum.quotient < lower.quotient * (1 + self.tolerance / 3)
        apart = np.linalg.norm(abs(minimum.vector) - abs(lower.vector))
        return bool(equal or apart < 0.1 * np.linalg.norm(abs(lower.vector) - self.form.root))


def _tilts(quotient: Quotient, modes: Array) -> list[Array]:
    """For each mode and sign, the size of it that is best added to √p."""
    tilts = []
    for mode in (*modes, *-modes):
        gains = [quotient.entropy(angle, mode)[0] / np.sin(angle) ** 2 for angle in ANGLES]
        angle = ANGLES[np.argmax(gains)]
        tilts.append(np.cos(angle) * quotient.root + np.sin(angle) * mode)
    return tilts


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


def _preconditioner(spectrum: Spectrum, form: Form) -> Operator:
    """An approximate inverse of the form on another mesh, which takes the slow modes exactly."""
    shift = max(spectrum.values[-1], 1e-4 * form.stiffness)
    if isinstance(form, BoxForm) and form.dimension == 3:
        rough = form.separable_inverse(shift)
    else:
        rough = form.factorised_inverse(shift)
    vectors = form.carry(spectrum.vectors, spectrum.form)
    gains = 1 / spectrum.values - 1 / (spectrum.values + shift)
    return lambda vector: rough(vector) + (gains * (vectors @ vector)) @ vectors
