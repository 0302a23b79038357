"""The region in which to show a density."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from fp_solver.fem.patches import Patches
from fp_solver.fem.snapshot import Snapshot
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.extents import clipped, hull, padded
from fp_solver.model.labelled import density_array, grid_lines

HIDDEN_IN_A_PANEL, HIDDEN_ON_A_GRID = 5e-4, 1e-7  # the mass beyond each edge of a view


def view_of(snapshots: Iterable[Snapshot | None], hidden: float = HIDDEN_IN_A_PANEL) -> Array:
    """A (lower, upper) pair a variable, which shows nearly all the mass."""
    known = [snapshot for snapshot in snapshots if snapshot is not None]
    spans = np.array([[_span(s, k, hidden) for k in range(s.dimension)] for s in known])
    view, limits = padded(hull(*spans.mT), 0.04), known[0].domain.bounds
    # A mesh is shown whole, unless the mass fills only a little of it.
    if (
        isinstance(known[0].space, Patches)
        and (np.ptp(view, axis=1) > np.ptp(limits, axis=1) / 5).any()
    ):
        return limits
    return clipped(view, limits)


def densities_on_grid(
    case: Case,
    snapshots: Sequence[Snapshot],
    dimension: str,
    labels: Sequence[float],
    count: Any,
    coordinates: Mapping[str, Any],
) -> Any:
    """As an xarray.DataArray, with a layer each, on a grid that spans their mass."""
    view = view_of(snapshots, HIDDEN_ON_A_GRID)
    lines = grid_lines(case, view, count, coordinates, len(snapshots))
    return density_array([each.on_grid for each in snapshots], lines, dimension, labels)


def view_around(view: Array, frame: Array) -> Array:
    """The view along the variables that holds one along the columns of `frame`."""
    return hull(np.array(list(product(*view))) @ frame.T)


def _span(snapshot: Snapshot, direction: int, hidden: float) -> Array:
    space = snapshot.space
    if isinstance(space, Patches):
        order = np.argsort(space.points[:, direction])
        places, masses = space.points[order, direction], (space.weights * snapshot.values)[order]
    elif (axis := space.axes[direction]).periodic:
        return axis.span
    else:
        places, masses = axis.nodes, axis.weights * space.marginal(direction, snapshot.values)
    cumulative = np.cumsum(masses.clip(0))
    if not cumulative[-1]:  # all is absorbed
        return places[[0, -1]]
    return np.interp([hidden, 1 - hidden], cumulative / cumulative[-1], places)
