"""Functions of θ, from a formula or a NumPy callable, behind one interface."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, Coordinates, as_points, shape_of
from fp_solver.model.formula import Formula
from fp_solver.model.landmarks import find_landmarks

type FunctionLike = str | float | Callable[[Array], Array] | Function


@dataclass(frozen=True, eq=False)
class Function:
    """`raw` may give NaN or inf, as it will far from the mass. A call insists on finite values."""

    label: str
    evaluate: Callable[[Coordinates], Array]
    smooth: bool  # False where kinks or jumps can't be ruled out
    landmarks: Sequence[Array]
    source: Any = None  # the Formula or the callable, for those who differentiate it

    def raw(self, coordinates: Coordinates) -> Array:
        return np.broadcast_to(self.evaluate(coordinates), shape_of(coordinates))

    def __call__(self, coordinates: Coordinates) -> Array:
        return require_finite(self.raw(coordinates), coordinates, self.label)


def make_function(
    source: FunctionLike, variables: Sequence[str], parameters: Mapping[str, float], label: str
) -> Function:
    if isinstance(source, Function):
        return source
    if callable(source):

        def call(coordinates: Coordinates) -> Array:
            points = as_points(coordinates)
            return call_user(source, (len(points),), label, points).reshape(shape_of(coordinates))

        return Function(label, call, False, [np.empty(0)] * len(variables), source)
    if isinstance(source, bool) or not isinstance(source, str | int | float):
        raise InputError(f"{label} must be a formula in quotes, or a callable, not {source!r}.")
    formula = Formula(str(source), variables, parameters, label)
    return Function(
        label,
        lambda coordinates: formula(dict(zip(variables, coordinates, strict=True))),
        formula.smooth,
        find_landmarks(formula, variables),
        formula,
    )


def call_user(
    function: Callable[..., Array], shape: tuple[int, ...], label: str, *arguments: Array
) -> Array:
    with np.errstate(all="ignore"):
        values = np.asarray(function(*arguments))
    if values.shape != shape or values.dtype.kind not in "biuf":
        given = " and ".join(str(np.shape(argument)) for argument in arguments)
        raise InputError(
            f"{label} returned {values.dtype} values of shape {values.shape} for arguments of "
            f"shape {given}. It must return real numbers of shape {shape}."
        )
    return values.astype(float, copy=False)


def require_finite(values: Array, coordinates: Coordinates, label: str) -> Array:
    """`values` ends in the axes of the points, and may have others before them."""
    finite = np.isfinite(values)
    if not finite.all():
        points = as_points(coordinates)
        first = int(np.argmin(finite))
        raise InputError(
            f"{label} is {values.flat[first]} at {describe_point(points[first % len(points)])}. "
            "It must be finite wherever the density can go: change it, or restrict [domain] box."
        )
    return values


def describe_point(point: Array) -> str:
    return "(" + ", ".join(f"{x:.6g}" for x in point) + ")"
