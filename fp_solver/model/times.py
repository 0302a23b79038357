"""The times at which a density is saved."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import as_typed, number, numbers

MAX_SAVED_TIMES = 10_000
DEFAULT_TIMES = (0.0, 0.1, 0.3, 1.0)  # as shares of the end time


def times_to_save(given: Any, end_time: float | None) -> tuple[float, ...]:
    times = None if given is None else numbers(given, "solve.times").ravel()
    if isinstance(given, np.ndarray):
        times = as_typed(given).ravel().astype(float)
    if end_time is None and (times is None or not times.size):
        return ()
    last = end_time if end_time is not None or times is None else times.max()
    end = number(last, "solve.end_time", positive=True)
    if times is None:
        return (*(float(f"{share * end:.12g}") for share in DEFAULT_TIMES[:-1]), end)
    if times.size > MAX_SAVED_TIMES:
        raise InputError(f"solve.times lists over {MAX_SAVED_TIMES:,} times. Save fewer.")
    times[np.isclose(times, end, rtol=1e-13, atol=0)] = end
    if outside := [t for t in times if not 0 <= t <= end]:
        raise InputError(
            f"solve.times has {outside[0]:g}, which is not between 0 and end_time = {end:g}. "
            "Change one of the two."
        )
    return tuple(np.unique([*times, end]).tolist())


def saved_time(times: Sequence[float], time: float | None) -> float:
    """By default the last."""
    wanted = times[-1] if time is None else number(time, "time")
    nearest = min(times, key=lambda saved: abs(saved - wanted))
    if abs(nearest - wanted) > 1e-11 * abs(wanted):
        listed = ", ".join(f"{saved:.12g}" for saved in times)
        raise InputError(
            f"Time {wanted:.12g} was not saved. The saved times are {listed}. "
            "To save another, add it to solve.times."
        )
    return nearest
