"""Finds the cells of a mesh in which a function has a spike or a ridge between the points."""

from collections.abc import Callable
from itertools import islice, product

import numpy as np

from fp_solver.fem.moments import representatives_of
from fp_solver.fem.patches import Patches
from fp_solver.fem.pins import sharp_functions
from fp_solver.fem.sharp import ORDER, find_sharp_points, high_differences
from fp_solver.geometry.cells import Cells
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.functions import Function

MOST_PLACES = 300
ISOLATED = 30.0  # how much rougher a line is through a spike than just beside it
FINEST = 1e-9  # of the domain's size


class Spikes:
    """It looks where the formula points, and where a scan of `bounds` finds something abrupt."""

    def __init__(self, function: Function, bounds: Array, threshold: float) -> None:
        self._function, self._threshold = function, threshold
        self._finest = FINEST * np.ptp(bounds, axis=1).max()
        none = [np.empty(0)] * len(bounds)
        with np.errstate(all="ignore"):
            scanned = find_sharp_points(function.raw, bounds, none, function.smooth, threshold)
        # NaN leaves a coordinate free.
        marks = [[np.nan, *a, *b] for a, b in zip(function.landmarks, scanned, strict=True)]
        self._places = np.array(list(islice(product(*marks), 1, MOST_PLACES)))

    def hidden(self, patches: Patches) -> Array:
        boxes, found = patches.cells.boxes, np.zeros(len(patches.cells), dtype=bool)
        centres, sizes = boxes.mean(axis=2), np.ptp(boxes, axis=2).max(axis=1)
        steps = (
            np.add.outer([0, 0.5], np.arange(ORDER + 1) - ORDER / 2) * 2 / max(patches.degree, 4)
        )
        for place in self._places:
            near = np.flatnonzero(
                (np.nanmax(abs(place - centres), axis=1) < 0.75 * sizes) & (sizes > self._finest)
            )
            coordinates = list(np.where(np.isnan(place), centres[near], place).T[..., None, None])
            across = int(np.isfinite(place).argmax())
            coordinates[across] = coordinates[across] + sizes[near, None, None] * steps
            with np.errstate(all="ignore"):
                values = self._function.raw(coordinates)
                through, beside = high_differences(values)[..., 0].T
                floor = self._threshold + 1e-13 * abs(values).max(axis=(1, 2))
                found[near] |= np.isfinite(through) & (through > floor + ISOLATED * beside)
        return found


def energy_spikes(case: Case, cells: Cells, accuracy: float) -> Callable[[Patches], Array]:
    """Whether each cell hides one of the energy's, or of a force's."""
    coarse = Patches(cells, 2)
    terms, forces = sharp_functions(case, *representatives_of(coarse, np.ones(coarse.size)))
    each = [Spikes(f, case.box.bounds, 0.1 * accuracy * case.temperature) for f in terms + forces]
    return lambda patches: np.any(
        [np.zeros(len(patches.cells)), *(x.hidden(patches) for x in each)], axis=0
    )
