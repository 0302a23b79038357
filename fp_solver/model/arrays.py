"""Array types, and the checks that turn users' numbers into them."""

from collections.abc import Sequence
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from fp_solver.errors import InputError

type Array = NDArray[Any]
# One array a variable. They broadcast together, so a tensor grid is never spelt out.
type Coordinates = Sequence[Array]


def open_grid(axes: Sequence[Array]) -> Coordinates:
    return np.ix_(*axes)


def as_points(coordinates: Coordinates) -> Array:
    """The same points, shaped (m, d)."""
    return np.stack(np.broadcast_arrays(*coordinates), axis=-1).reshape(-1, len(coordinates))


def shape_of(coordinates: Coordinates) -> tuple[int, ...]:
    return np.broadcast(*coordinates).shape


def number(value: Any, name: str, *, positive: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not abs(float(value)) < np.inf:
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if positive and not float(value) > 0:
        raise InputError(f"{name} must be above 0, not {value}.")
    return float(value)


def whole_number(value: Any, name: str, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
    return int(value)


def numbers(values: Any, name: str, *, finite: bool = True) -> Array:
    """A float64 copy of a number, or of lists of numbers with rows of equal length."""
    try:
        array = np.array(values)
    except ValueError:
        raise InputError(f"{name} must hold numbers, in rows of equal length.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers only, without quotes.")
    array = array.astype(float)
    bad = ~np.isfinite(array) if finite else np.isnan(array)
    if bad.any():
        row = f" in row {np.argwhere(bad)[0][0] + 1}" if array.ndim else ""
        kind = "NaN" if np.isnan(array[bad][0]) else "an infinite value"
        raise InputError(f"{name} has {kind}{row}. Remove it or give a finite number.")
    return array


def plain(values: Any) -> Any:
    """A number or lists of them for JSON, with None for what is not finite."""
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


@cache
def gauss_rule(count: int) -> tuple[Array, Array]:
    points, weights = legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


def as_typed(values: Array) -> Array:
    """Single precision as the decimals that it stands for: 0.1, and not 0.10000000149."""
    values = np.asarray(values)
    if values.dtype.kind != "f" or values.dtype.itemsize >= 8:
        return values
    distinct, places = np.unique(values, return_inverse=True)
    return np.asarray(distinct.astype(str).astype(float)[places]).reshape(values.shape)
