"""The derivative of each operation of a formula, and quicker forms of the slow ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from fp_solver.model.arrays import Array
from fp_solver.model.operations import Operation


@dataclass(frozen=True)
class Rule:
    """`partials` take the operation's value and then its operands. None stands for 0."""

    partials: tuple[Callable[..., Any] | None, ...]
    apply: Callable[..., Array] | None = None
    by_value: bool = False  # it needs no operand, so that `apply` may write over its one with `out`
    selects: bool = False  # an operand that is not chosen may be NaN


def _sigmoid(x: Array, out: Array | None = None) -> Array:
    """In place, and quick. A drift needs no relative accuracy in the tail, as a density does."""
    half = np.tanh(np.multiply(x, 0.5, out=out), out=out)
    half *= 0.5
    half += 0.5
    return half


def _softplus(x: Array, out: Array | None = None) -> Array:
    if np.max(x) > 700:
        return np.logaddexp(0, x)
    return np.log1p(np.exp(x, out=out), out=out)


def _one_less_square(y: Array, *_: Array) -> Array:
    slope = np.square(y)
    return np.subtract(1, slope, out=slope) if np.ndim(slope) else 1 - slope


def _power(x: Array, exponent: Array) -> Array:
    """NumPy's power is slow for the small whole exponents that are the common ones."""
    if np.ndim(exponent) or exponent not in range(1, 9):
        return np.power(x, exponent)
    if exponent == 1:
        return x
    square = np.square(_power(x, exponent // 2))
    return square * x if exponent % 2 else square


def _finite(slope: Array) -> Array:
    """A root has an infinite slope at 0, where |x| as sqrt(x**2) should have none."""
    return np.where(np.isinf(slope), 0, slope)


def _power_slope(_: Array, x: Array, exponent: Array) -> Array:
    slope = exponent * _power(x, exponent - 1)
    return slope if np.all(exponent >= 1) else _finite(slope)


def _gelu_slope(y: Array, x: Array) -> Array:
    scaled = x * -np.sqrt(0.5)  # as in ndtr, so that a compiled loop shares the exponential
    return special.ndtr(x) + x * np.exp(-scaled * scaled) * (2 * np.pi) ** -0.5


def _silu_slope(y: Array, x: Array) -> Array:
    return y + _sigmoid(x) * (1 - y)


def _one(*_: Array) -> float:
    return 1.0


def _minus_one(*_: Array) -> float:
    return -1.0


def _valued(apply: Callable[..., Array], slope: Callable[..., Any]) -> Rule:
    return Rule((slope,), apply, by_value=True)


def _careful(offset: float) -> Rule:
    def plain(_: Array, x: Array, __: Array) -> Array:
        return np.where(abs(x + offset) < 1e-290, 0, 1 / (x + offset))

    return Rule((plain, lambda *operands: 1.0 * (plain(*operands) == 0)), selects=True)


POWER = Rule((_power_slope, lambda y, x, _: y * np.log(x)), _power)
SILU = Rule((_silu_slope,), lambda x: x * _sigmoid(x))
RULES = {
    "add": Rule((_one, _one)),
    "subtract": Rule((_one, _minus_one)),
    "multiply": Rule((lambda _, a, b: b, lambda _, a, b: a)),
    "divide": Rule((lambda _, a, b: 1 / b, lambda y, a, b: -y / b)),
    "negative": _valued(np.negative, _minus_one),
    "positive": Rule((_one,)),
    "power": POWER,
    "pow": POWER,
    "square": Rule((lambda _, x: 2 * x,)),
    "sqrt": _valued(np.sqrt, lambda y, _: _finite(0.5 / y)),
    "cbrt": _valued(np.cbrt, lambda y, _: _finite(1 / (3 * y * y))),
    "exp": _valued(np.exp, lambda y, _: y),
    "log": Rule((lambda _, x: 1 / x,)),
    "log2": Rule((lambda _, x: 1 / (x * np.log(2)),)),
    "log10": Rule((lambda _, x: 1 / (x * np.log(10)),)),
    "log1p": Rule((lambda _, x: 1 / (1 + x),)),
    "careful_log": _careful(0),
    "careful_log1p": _careful(1),
    "logaddexp": Rule((lambda y, a, _: np.exp(a - y), lambda y, _, b: np.exp(b - y))),
    "sin": Rule((lambda _, x: np.cos(x),)),
    "cos": Rule((lambda _, x: -np.sin(x),)),
    "atan": Rule((lambda _, x: 1 / (1 + x * x),)),
    "tanh": _valued(np.tanh, _one_less_square),
    "sigmoid": _valued(_sigmoid, lambda y, _: y - y * y),
    "softplus": _valued(_softplus, lambda y, _: 1 - np.exp(-y)),
    "erf": Rule((lambda _, x: np.exp(-x * x) * (2 / np.sqrt(np.pi)),), special.erf),
    "gelu": Rule((_gelu_slope,)),
    "silu": SILU,
    "swish": SILU,
    "abs": Rule((lambda _, x: np.sign(x),)),
    "relu": _valued(lambda x, out=None: np.clip(x, 0, np.inf, out=out), lambda y, _: (y > 0) * 1.0),
    "leaky_relu": Rule((lambda _, x: 0.01 + 0.99 * (x > 0),)),
    "elu": Rule((lambda y, _: np.minimum(y, 0) + 1,)),
    "hypot": Rule(tuple(lambda y, *x, k=k: np.where(y > 0, x[k] / y, 0) for k in range(2))),
    "atan2": Rule((lambda _, a, b: b / (a * a + b * b), lambda _, a, b: -a / (a * a + b * b))),
    "mod": Rule((_one, lambda _, a, b: -np.floor(a / b))),
    "where": Rule(
        (None, lambda _, c, *x: 1.0 * (c != 0), lambda _, c, *x: 1.0 * (c == 0)), selects=True
    ),
}
RULES |= {"arctan": RULES["atan"], "arctan2": RULES["atan2"]}
FLAT = {"condition", "sign", "floor", "ceil", "heaviside"}
CHOICES = {"min", "max", "minimum", "maximum", "clip"}


def rule_of(operation: Operation) -> Rule:
    name, places = operation.name or operation.apply.__name__, range(operation.arity)
    if name in FLAT:
        return Rule((None,) * operation.arity)
    if name in CHOICES:
        return Rule(tuple(_chosen(k) for k in places), selects=True)
    return RULES.get(name) or Rule(tuple(_difference(operation, k) for k in places))


def _chosen(place: int) -> Callable[..., Array]:
    def partial(y: Array, *operands: Array) -> Array:
        first = operands[place] == y
        for earlier in operands[:place]:
            first = first & (earlier != y)
        return 1.0 * first

    return partial


def _difference(operation: Operation, place: int) -> Callable[..., Array]:
    """For the smooth functions that are seldom used."""

    def partial(_: Array, *operands: Array) -> Array:
        x, step = operands[place], 3e-6 * (1 + abs(operands[place]) / 100)
        up, down = (
            operation.apply(*operands[:place], x + s, *operands[place + 1 :]) for s in (step, -step)
        )
        return (up - down) / (2 * step)

    return partial
