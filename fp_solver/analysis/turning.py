"""Turns the axes to suit a potential on R^d. No constant changes, and the mesh may shrink a lot."""

from dataclasses import replace

import numpy as np

from fp_solver.analysis.measure import Measure
from fp_solver.analysis.settling import Settler
from fp_solver.analysis.spots import Spots
from fp_solver.analysis.terrain import Terrain
from fp_solver.model.arrays import Array, Coordinates
from fp_solver.model.descent import differences
from fp_solver.model.functions import Function

WORTHWHILE = 0.95
MOST_LANDMARKS = 3


def best_turned(terrain: Terrain) -> tuple[Terrain, Array]:
    """The terrain to work on, and its axes as columns."""
    measure, plain = terrain.measure, np.eye(terrain.box.dimension)
    case, settler = measure.case, measure.settler
    if measure.source or case.potential is None or np.isfinite(case.box.bounds).any():
        return terrain, plain
    if any(x.size for x in settler.pins.found):
        return terrain, plain
    wells = terrain.wells
    # Unequal weights, so that wells which mirror each other don't cancel.
    frame = np.linalg.eigh(
        np.tensordot(0.7 ** np.arange(len(wells)), _exact_curvatures(terrain), 1)
    )[1]
    if _cost(wells, frame) > WORTHWHILE * _cost(wells, plain):
        return terrain, plain
    original = case.function(case.potential, "potential")  # type: ignore[arg-type]

    def evaluate(coordinates: Coordinates) -> Array:
        return original.raw(
            [sum(c * x for c, x in zip(row, coordinates, strict=True)) for row in frame]
        )

    marks = list((wells.points[:MOST_LANDMARKS] @ frame).T)
    turned = replace(
        case,
        potential=Function(original.label, evaluate, original.smooth, marks),
        initial=None,
        observables={},
    )
    return Terrain(
        Measure.bare(Settler(turned, settler.tolerance, team=settler.team)), terrain.thorough
    ), frame


def _exact_curvatures(terrain: Terrain) -> Array:
    wells = terrain.wells
    return differences(terrain.height, wells.points, wells.widths.min() / 300)[1]


def _cost(wells: Spots, frame: Array) -> float:
    """About how many nodes a tensor mesh along those axes needs."""
    curvatures = frame.T @ wells.curvatures @ frame
    spreads = np.sqrt(np.diagonal(np.linalg.inv(curvatures), axis1=1, axis2=2)).max(axis=0)
    sharpness = np.sqrt(np.diagonal(curvatures, axis1=1, axis2=2)).max(axis=0)
    return float(np.prod((np.ptp(wells.points @ frame, axis=0) + 10 * spreads) * sharpness))
