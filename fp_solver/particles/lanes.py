"""Elementary functions without branches or calls, so that a compiled loop over them is vectorised.

Each is accurate to about 1e-15 of its own size, or of 1.
"""

from collections.abc import Callable
from math import factorial
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from scipy import special

inlined = numba.njit(forceinline=True, fastmath={"contract"}, error_model="numpy")
SHIFT = 2.0**52  # added to a small whole number, it leaves that in the lowest bits


def _reinterpreter(source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda typing, value: (target(source), emit))


_bits, _float = (
    _reinterpreter(numba.float64, numba.int64),
    _reinterpreter(numba.int64, numba.float64),
)


def _polynomial(coefficients: Any) -> Callable[[float], float]:
    """By Estrin's scheme, whose short chains keep the processor busy. The constant comes first."""
    terms, power = [repr(float(coefficient)) for coefficient in coefficients], "x"
    while len(terms) > 1:
        pairs = (terms[k : k + 2] for k in range(0, len(terms), 2))
        terms, power = (
            [f"({f' + {power} * '.join(pair)})" for pair in pairs],
            f"({power} * {power})",
        )
    return inlined(eval(f"lambda x: {terms[0]}"))


_expm1_over_x = _polynomial([1 / factorial(k + 1) for k in range(12)])
_atanh_over_x = _polynomial([1 / (2 * k + 1) for k in range(10)])
_sin_over_x = _polynomial([(-1) ** k / factorial(2 * k + 1) for k in range(11)])
# In t = (2x − 3) / (x + 3), which takes [0, 6] to [−1, 1].
_erfcx = _polynomial(
    np.polynomial.Chebyshev.interpolate(lambda t: special.erfcx(3 * (1 + t) / (2 - t)), 18)
    .convert(kind=np.polynomial.Polynomial)
    .coef
)


@inlined
def _split_exp(x: float) -> tuple[float, float]:
    """s and e, with exp(x) = s (1 + e)."""
    x = -708.0 if x < -708.0 else (709.0 if x > 709.0 else x)
    k = np.rint(x * 1.4426950408889634)
    rest = x - k * 0.6931471805599453
    return _float(_bits(k + (SHIFT + 1023)) << 52), rest * _expm1_over_x(rest)


@inlined
def exp(x: float) -> float:
    scale, excess = _split_exp(x)
    return 0.0 if x < -700.0 else scale + scale * excess


@inlined
def expm1(x: float) -> float:
    scale, excess = _split_exp(x)
    return scale * excess + (scale - 1)


@inlined
def tanh(x: float) -> float:
    excess = expm1(2 * x)
    return excess / (excess + 2)


@inlined
def log(x: float) -> float:
    biased = (_bits(x * 1.4142135623730951) >> 52) & 2047
    mantissa = _float(_bits(x) - ((biased - 1023) << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    power = _float(_bits(SHIFT) + biased) - (SHIFT + 1023)
    value = power * 0.6931471805599453 + 2 * ratio * _atanh_over_x(ratio * ratio)
    return value if x > 0 else (-np.inf if x == 0 else np.nan)


@inlined
def logaddexp(x: float, y: float) -> float:
    small = exp(-abs(x - y))
    ratio = (small - 0.41421356237309515) / (small + 2.414213562373095)  # about √2, for 1 + small
    return (x if x > y else y) + 0.3465735902799727 + 2 * ratio * _atanh_over_x(ratio * ratio)


@inlined
def sin(x: float) -> float:
    k = np.rint(x * 0.3183098861837907)
    rest = (x - k * np.pi) - k * 1.2246467991473532e-16
    rest = _float(_bits(rest) ^ (_bits(k + 1.5 * SHIFT) << 63))
    return rest * _sin_over_x(rest * rest)


@inlined
def erfc(x: float) -> float:
    size = abs(x) if abs(x) < 6.0 else 6.0
    tail = exp(-x * x) * _erfcx((2 * size - 3) / (size + 3))
    return tail if x > 0 else 2 - tail
