"""The mesh that a case's [mesh] section gives. Only an open side's truncation is still chosen."""

from collections.abc import Sequence
from math import prod

import numpy as np

from fp_solver.fem import indicators
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import pinned
from fp_solver.fem.pins import Pins
from fp_solver.fem.refinement import snapped
from fp_solver.fem.resolution import Demands
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.start import Start
from fp_solver.fem.truncation import Truncation
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.limits import ARRAYS_PER_NODE, require_memory

# Below this, one degree less is too poor a scout: the estimate would be far above the error.
LEAST_DEGREE_ABOVE_SCOUT = 6
TOO_COARSE = "the mesh in [mesh] is too coarse: raise its cells or degree, or leave it out"


def graded_edges(span: Array, cells: int, grading: float, centre: float) -> Array:
    """Widths that grow geometrically with the distance from `centre`, by `grading` in all."""
    place = (centre - span[0]) / (span[1] - span[0]) * cells
    distances = abs(np.arange(cells) + 0.5 - np.clip(round(2 * place) / 2, 0, cells))
    widths = grading ** ((distances - distances.min()) / (np.ptp(distances) or 1))
    edges = span[0] + np.append(0, np.cumsum(widths)) * (span[1] - span[0]) / widths.sum()
    edges[-1] = span[1]
    return edges


def require_room(case: Case, counts: int | Sequence[int], degree: int) -> Array:
    """The cells along each axis, once it is clear that they fit in memory."""
    cells = np.broadcast_to(counts, case.dimension)
    lengths = [int(count) * (degree + 2) for count in cells]
    eigenvectors = 20 * max(lengths) ** 2 if case.dimension > 1 else 0
    require_memory(
        ARRAYS_PER_NODE * prod(lengths) + eigenvectors,
        f"A mesh of {prod(int(count) * degree + 1 for count in cells):,} unknowns",
        "Lower mesh.cells or mesh.degree, or leave out [mesh]",
    )
    return cells


class ManualResolution:
    def __init__(
        self,
        case: Case,
        start: Start,
        accuracy: float,
        degree: int,
        cells: int | Sequence[int],
        tiled: bool,
    ) -> None:
        """On the `tiled` mesh path, the two spaces share their cells, so both have the pins."""
        self._case, self._start, self._tiled = case, start, tiled
        self.shortfall = TOO_COARSE if case.mesh.degree and case.mesh.cells else None
        self._cells = require_room(case, cells, degree)
        self._pins = Pins(case, accuracy, *start.representatives)
        self._truncation = Truncation(case.dimension, accuracy)
        spiky = any(x.size for x in self._pins.within(self._spans(self._first_bounds(0))))
        self.answers_on_scout = degree < LEAST_DEGREE_ABOVE_SCOUT or spiky or not self._pins.smooth
        self._degree = degree if self.answers_on_scout else degree - 1

    def first(self, smoothing: float) -> BoxSpace:
        points, masses = self._start.representatives
        return self._lay_out(self._first_bounds(smoothing), masses @ points)

    def richer(self, space: BoxSpace) -> BoxSpace:
        """As a check, it has edges at the energy's kinks and spikes, which the mesh may miss."""
        pins = self._pins.within(space.bounds)
        return (
            pinned(space.enriched(), pins)
            if self.answers_on_scout and not self._tiled
            else space.enriched()
        )

    def project(self, space: BoxSpace, crude: bool) -> Array:
        return self._start.project(space, crude)

    def factorable(self, space: BoxSpace, state: Array) -> BoxSpace:
        return space

    def resume(self, scout: Snapshot) -> BoxSpace:
        return scout.space

    def review(
        self, space: BoxSpace, states: Array, demands: Demands, strict: bool
    ) -> tuple[bool, BoxSpace]:
        if np.isfinite(self._case.box.bounds).all():
            return True, space
        surveys = indicators.survey(space, states)
        contained, spans = self._truncation.review(surveys, demands.bounds)
        # Where the cells are too coarse, their noise at the ends is no reason to widen them.
        noise = max(survey.cell_errors.sum() for survey in surveys)
        contained |= max(survey.end_errors.max() for survey in surveys) < noise / 30
        spans = self._spans(spans)
        if contained and (np.ptp(spans, axis=1) > 0.7 * np.ptp(space.bounds, axis=1)).all():
            return True, space
        return contained, self._lay_out(spans, np.array([survey.centre for survey in surveys]))

    def _first_bounds(self, smoothing: float) -> Array:
        least = 1e-3 * np.sqrt(self._case.temperature * self._case.saved_times[-1])
        return self._truncation.around(self._start.bounds, smoothing or least)

    def _spans(self, bounds: Array) -> Array:
        limits = self._case.box.bounds
        return np.where(np.isfinite(limits), limits, bounds)

    def _lay_out(self, bounds: Array, centre: Array) -> BoxSpace:
        box, axes = self._case.box, []
        for k, span in enumerate(self._spans(bounds)):
            span = snapped(span, box.bounds[k])
            edges = graded_edges(span, int(self._cells[k]), self._case.mesh.grading, centre[k])
            axes.append(Axis(edges, self._degree, box.periodic[k], box.bounds[k], box.exits[k]))
        space = BoxSpace(axes)
        return pinned(space, self._pins.within(space.bounds)) if self._tiled else space
