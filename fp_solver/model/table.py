"""A measure that is given by its log-density on a tensor grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, as_points, numbers, open_grid
from fp_solver.model.case import Case
from fp_solver.model.domain import Box

DEGREE = 5
OVERSHOOT, RELEVANT = 2.0, 700.0  # in the log-density
TOLERANCE = 1e-6  # a table's own digits seldom bear more


class Table:
    """Minus the spline through a log-density: the potential of that measure at temperature 1."""

    name = "table"

    def __init__(self, axes: Sequence[Array], log_density: Array, periodic: Array) -> None:
        from scipy.interpolate import NdBSpline, make_interp_spline  # slow to load

        coefficients, knots = log_density.max() - log_density, []
        for k, x in enumerate(axes):
            lines = np.moveaxis(coefficients, k, 0).copy()
            if periodic[k]:
                if abs(lines[0] - lines[-1]).max() > 1e-6 * (1 + np.ptp(lines)):
                    raise InputError(
                        "A periodic table must hold both ends of the period, with equal values."
                    )
                lines[-1] = lines[0]
            spline = make_interp_spline(
                x, lines, DEGREE, bc_type="periodic" if periodic[k] else None
            )
            coefficients = np.moveaxis(spline.c, 0, k)
            knots.append(spline.t)
        self._spline = NdBSpline(tuple(knots), coefficients, DEGREE)
        self._box = Box([(x[0], x[-1]) for x in axes], periodic.tolist())
        between = self(as_points(open_grid([(x[1:] + x[:-1]) / 2 for x in axes])))
        corners = sliding_window_view(log_density.max() - log_density, (2,) * len(axes))
        lowest = corners.reshape(len(between), -1).min(axis=1)
        if ((between < lowest - OVERSHOOT) & (between < RELEVANT)).any():
            raise InputError(
                "log_density changes too abruptly for its grid, so that a spline through it has "
                "false peaks. Use a finer grid, and leave out rows where the density is zero."
            )

    def __call__(self, points: Array) -> Array:
        return np.asarray(self._spline(self._box.confine(points)))


def tabulated(
    axes: Any,
    log_density: Any,
    variables: Sequence[str] | None = None,
    periodic: Any = False,
    tolerance: float = TOLERANCE,
) -> Case:
    """The case whose stationary state has that log-density, between walls at the table's ends.

    `axes` holds the coordinates along each variable, or just those of the only one. `log_density`
    has an axis a variable, and need not be normalised.
    """
    values = numbers(log_density, "log_density")
    if not 1 <= values.ndim <= 3:
        raise InputError("log_density must be an array with 1 to 3 axes, one a variable.")
    single = values.ndim == 1 and not (isinstance(axes, list | tuple) and len(axes) == 1)
    lines = [
        numbers(x, "The table's coordinates")
        for x in ([axes] if single or not np.iterable(axes) else axes)
    ]
    if [x.shape for x in lines] != [(n,) for n in values.shape]:
        raise InputError(
            f"log_density has the shape {values.shape}, so it needs {values.ndim} list(s) of "
            "coordinates with those lengths, in that order."
        )
    for k, x in enumerate(lines):
        lines[k], values = np.sort(x), values.take(np.argsort(x), axis=k)
        if len(x) <= DEGREE or not np.diff(lines[k]).all():
            raise InputError(f"A table needs over {DEGREE} coordinates a variable, all different.")
    box = Box([(x[0], x[-1]) for x in lines], periodic)
    return Case(
        variables=list("xyz"[: values.ndim]) if variables is None else variables,
        temperature=1.0,
        potential=Table(lines, values, box.periodic),
        domain=box,
        tolerance=tolerance,
        name="table",
    )
