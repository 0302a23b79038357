"""The functions and constants that a formula may use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from fp_solver.model.arrays import Array


@dataclass(frozen=True)
class Operation:
    apply: Callable[..., Array]
    arity: int = 1
    smooth: bool = True
    name: str = ""  # by which its derivative is known


def condition(test: Callable[..., Array], arity: int = 2) -> Operation:
    """True is 1.0, so that conditions add and multiply as numbers do."""
    return Operation(lambda *operands: test(*operands) * 1.0, arity, False, "condition")


def _sigmoid(x: Any) -> Any:
    """NumPy's exp is vectorised, unlike SciPy's expit, but slow where it underflows."""
    return 1 / (1 + np.exp(-np.minimum(x, 40)))


CONSTANTS = {"pi": np.pi, "e": np.e}

_UNNAMED = {
    **{
        name: Operation(getattr(np, name))
        for name in (
            *("exp", "expm1", "log", "log1p", "log2", "log10", "square"),
            *("sin", "cos", "tan", "sinh", "cosh", "tanh"),
            *("asin", "acos", "atan", "asinh", "acosh", "atanh"),
            *("arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"),
        )
    },
    **{
        name: Operation(getattr(np, name), smooth=False)
        for name in ("sqrt", "cbrt", "abs", "sign", "floor", "ceil")
    },
    **{
        name: Operation(getattr(np, name), 2, smooth=False)
        for name in ("minimum", "maximum", "hypot", "atan2", "arctan2", "mod", "pow")
    },
    "min": Operation(np.minimum, 2, smooth=False),
    "max": Operation(np.maximum, 2, smooth=False),
    "clip": Operation(np.clip, 3, smooth=False),
    "where": Operation(np.where, 3, smooth=False),
    "heaviside": Operation(lambda x: np.heaviside(x, 0.5), smooth=False),
    "logaddexp": Operation(np.logaddexp, 2),
    "sech": Operation(lambda x: 1 / np.cosh(x)),
    "erf": Operation(special.erf),
    "erfc": Operation(special.erfc),
    "sigmoid": Operation(_sigmoid),
    "softplus": Operation(lambda x: np.logaddexp(0, x)),
    "gelu": Operation(lambda x: x * special.ndtr(x)),
    "silu": Operation(lambda x: x * _sigmoid(x)),
    "swish": Operation(lambda x: x * _sigmoid(x)),
    "relu": Operation(lambda x: np.maximum(x, 0), smooth=False),
    "leaky_relu": Operation(lambda x: np.maximum(x, 0.01 * x), smooth=False),
    "elu": Operation(lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)), smooth=False),
    "softsign": Operation(lambda x: x / (1 + np.abs(x)), smooth=False),
}
FUNCTIONS = {name: replace(operation, name=name) for name, operation in _UNNAMED.items()}
