"""Checks a user's times and positions, and says what is wrong with them."""

from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, numbers
from fp_solver.model.case import Case
from fp_solver.model.functions import describe_point

SHAPES = "(time, particle, variable), or (replica, time, particle, variable)"
SLACK = 1e-5  # relative: times may be in single precision, or sums of many steps
MESH_SLACK = 2e-3  # of its size: a loop may reflect at the curve that the mesh stands for
LEAST_COUNT = 10


def checked_particles(case: Case, times: Any, positions: Any) -> tuple[Array, Array]:
    """The times, and the positions shaped (replica, time, particle, variable)."""
    times = np.atleast_1d(numbers(times, "The particles' times")).ravel()
    try:
        positions = np.asarray(positions)
    except ValueError:
        positions = np.array(None)
    if positions.dtype.kind not in "iuf":
        raise InputError(f"positions must be an array of real numbers, shaped {SHAPES}.")
    positions = _shaped(positions, len(times), case.dimension)
    _check_times(case, times)
    absorbed = np.isnan(positions).all(axis=-1) & bool(case.exits)
    if not (finite := (np.isfinite(positions).all(axis=-1) | absorbed).all(axis=(0, 2))).all():
        kind = (
            "NaN"
            if np.isnan(positions[:, finite.argmin()][~absorbed[:, finite.argmin()]]).any()
            else "infinite values"
        )
        raise InputError(
            f"positions has {kind}, first at t = {times[finite.argmin()]:g}. If the simulation "
            "diverged, lower its step. "
            + (
                "An absorbed particle is NaN in every variable."
                if case.exits
                else "NaN marks an absorbed particle only if the case has domain.absorbing."
            )
        )
    if (returns := (np.diff(absorbed.sum(axis=2)) < 0).any(axis=0)).any():
        raise InputError(
            f"More particles are left at t = {times[returns.argmax() + 1]:g} than before. An "
            "absorbed particle must stay NaN, and none may take its place."
        )
    positions = case.box.wrap(positions)
    if len(strays := _outside(case, positions[~absorbed])):
        raise InputError(
            f"A particle is at {describe_point(strays[0])}, outside [domain] "
            f"{'mesh' if case.geometry else 'box'}. Reflect the particles at its walls, "
            f"{'make the absorbed NaN, ' * bool(case.exits)}and check the order of the variables."
        )
    return times, positions


def _outside(case: Case, points: Array) -> Array:
    if geometry := case.geometry:
        points = points[~geometry.walls.holds(points)]
        reach = MESH_SLACK * np.ptp(case.box.bounds, axis=1).max()
        points = points[np.isinf(geometry.walls.distances(points, reach))]
        return points[~geometry.contains(points)]
    margin = SLACK * abs(points).max(initial=0)
    return points[(abs(points - case.box.confine(points)) > margin).any(axis=-1)]


def _shaped(positions: Array, times: int, dimension: int) -> Array:
    given = positions.shape
    if dimension == 1 and positions.ndim in (2, 3) and given[-1] != 1:
        positions = positions[..., None]
    positions = positions[None] if positions.ndim == 3 else positions
    if (
        positions.shape[1::2] == (times, dimension)
        and positions.ndim == 4
        and positions.shape[2] >= LEAST_COUNT
    ):
        return positions
    sizes = (
        f"There are {times} times and {dimension} variable(s), but positions has the shape {given}."
    )
    if times not in given:
        raise InputError(f"The times don't fit the positions. {sizes} It must be {SHAPES}.")
    if dimension not in (*given, 1) or len(given) not in (2, 3, 4):
        raise InputError(f"The positions don't fit the case. {sizes} It must be {SHAPES}.")
    if positions.shape[1::2] == (times, dimension):
        raise InputError(
            f"{sizes} That is under {LEAST_COUNT} particles. Are its axes swapped? It must be "
            f"{SHAPES}."
        )
    raise InputError(f"The axes of positions seem swapped. {sizes} Transpose it to {SHAPES}.")


def _check_times(case: Case, times: Array) -> None:
    if times[0] < 0 or (np.diff(times) <= 0).any() or times[-1] == 0:
        raise InputError("The particles' times must increase from 0 or later, and go beyond 0.")
    if case.saved_times and times[-1] > (1 + SLACK) * (end := case.saved_times[-1]):
        raise InputError(
            f"The particles' times don't fit the case: they go to {times[-1]:g}, and it ends at "
            f"{end:g}. If they count steps, multiply them by the step. Else raise solve.end_time."
        )


def check_whole_steps(times: Array, step: float) -> Array:
    """The times, as whole numbers of steps."""
    counts = np.round(times / step)
    if (off := abs(times / step - counts) > 0.01 + SLACK * counts).any():
        raise InputError(
            f"The particles' times don't fit their step: {times[off][0]:g} is no multiple of "
            f"{step:g}. Correct one of them. After k steps, the time is k times the step."
        )
    return np.array([float(f"{time:.12g}") for time in counts * step])
