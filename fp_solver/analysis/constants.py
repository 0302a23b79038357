"""The Poincaré and log-Sobolev constants of one measure."""

from dataclasses import dataclass

import numpy as np

from fp_solver.analysis.extremiser import Extremum, find_extremum
from fp_solver.analysis.measure import Measure
from fp_solver.analysis.modes import Spectrum
from fp_solver.analysis.shapes import Shapes
from fp_solver.analysis.spectrum import EDGE_REACH, find_spectrum
from fp_solver.analysis.terrain import Terrain
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import MOST_NODES, plain_space
from fp_solver.fem.gibbs import GibbsFitter, gibbs_density
from fp_solver.fem.snapshot import snapshot_of
from fp_solver.model.arrays import Array

NO_POINCARE = (
    "The tails are heavier than exponential, so neither a Poincaré nor a log-Sobolev inequality "
    "holds."
)
NO_LSI = "The tails are heavier than a Gaussian's, so no log-Sobolev inequality holds."
UNKNOWN_TAILS = (
    "The potential is not finite far away, so its tails were taken to be lighter than a "
    "Gaussian's. If that is an underflow, avoid it, since the tails may lower the constants."
)
IRREGULAR = (
    "The gradient keeps oscillating far out, where the true constants may be lower than these."
)
UNATTAINED = "No density was found to attain α. The quotient approaches it as the density "
SOURCES = {"poincare": UNATTAINED + "nears p.", "tails": UNATTAINED + "moves out along a tail."}


@dataclass(frozen=True, eq=False)
class Constants:
    poincare: float
    modes: Array  # the generator's eigenvalues over the temperature
    lsi: float
    source: str  # of α: "extremiser", or the limit that it is: "poincare" or "tails"
    extremiser_kl: float | None
    error: float  # an estimate: the largest relative error of them all
    notes: list[str]
    spectrum: Spectrum | None = None
    extremum: Extremum | None = None


def find_constants(terrain: Terrain, count: int, tolerance: float) -> Constants:
    tails = terrain.tails
    if tails.edge == 0:
        return Constants(0.0, np.empty(0), 0.0, "tails", None, 0.0, [NO_POINCARE])
    spectrum = find_spectrum(terrain, count, tolerance)
    modes, notes = spectrum.values, [UNKNOWN_TAILS] * tails.unknown
    error = max(float(spectrum.errors.max(initial=0)), float(tails.irregular))
    notes += [IRREGULAR] * tails.irregular
    if len(modes) < count:
        modes, error = np.append(modes, tails.edge), max(error, tails.doubt)
        near = (np.pi / EDGE_REACH[terrain.box.dimension]) ** 2
        notes.append(
            "The last eigenvalue listed is where a continuous spectrum begins, and has no "
            f"eigenfunction. One that lies within a share of {near:.0e} below it could be missed."
        )
    if modes[0] == 0 and spectrum.hopping is not None:
        decades = spectrum.hopping.logarithms[0] / np.log(10)
        notes.append(
            f"The Poincaré constant is 10^{decades:.6f}, so it and the LSI constant read 0."
        )
    poincare = float(modes[0])
    if tails.curvature == 0:
        return Constants(poincare, modes, 0.0, "tails", None, error, [NO_LSI, *notes], spectrum)
    # They tie for a Gaussian, whose tail gives the value more exactly.
    source = "tails" if tails.curvature < poincare * (1 - tolerance) else "poincare"
    lsi = min(poincare, tails.curvature)
    error = max(error, tails.doubt if source == "tails" else 0.0)
    extremum = find_extremum(terrain, spectrum, lsi, tolerance)
    if extremum is None or extremum.quotient > lsi * (1 + tolerance + extremum.error):
        return Constants(
            poincare, modes, lsi, source, None, error, [SOURCES[source], *notes], spectrum
        )
    lsi, error = min(lsi, extremum.quotient), max(error, extremum.error)
    return Constants(
        poincare, modes, lsi, "extremiser", extremum.divergence, error, notes, spectrum, extremum
    )


def _holding_mass(measure: Measure) -> BoxSpace:
    settler, dimension = measure.settler, measure.case.dimension
    fitter = GibbsFitter(settler.pins, settler.accuracy, settler.accuracy, MOST_NODES[dimension])
    first = plain_space(measure.case.box, measure.bounds, [4] * dimension, 12)
    return fitter.fit(measure.heights, first)[0].snapshot.space


def shapes_of(terrain: Terrain, constants: Constants, frame: Array) -> Shapes:
    spectrum, extremum = constants.spectrum, constants.extremum
    space = spectrum.form.space if spectrum else _holding_mass(terrain.measure)
    heights = terrain.measure.heights(space)
    log_density = snapshot_of(space, -heights - gibbs_density(heights, space)[1])
    fields = spectrum.form.field(spectrum.vectors) if spectrum else np.empty(0)
    # The sign is free. This one makes each mode positive where it first is large.
    signs = [np.sign(x.flat[np.argmax(abs(x) > abs(x).max() / 2)]) for x in fields]
    modes = [snapshot_of(space, sign * field) for sign, field in zip(signs, fields, strict=True)]
    extremiser = (
        snapshot_of(extremum.form.space, extremum.form.field(extremum.vector)) if extremum else None
    )
    return Shapes(frame, log_density, modes, extremiser)
