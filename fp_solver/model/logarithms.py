"""Logarithms of sums of exponentials, such as a mixture's, far beyond where those underflow."""

import ast
from collections.abc import Callable

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.operations import FUNCTIONS, Operation

# The functions that overflow or underflow, each with its logarithm.
STEEP: dict[str, Callable[[Array], Array]] = {
    "exp": np.positive,
    "cosh": lambda x: np.logaddexp(x, -x) - np.log(2),
    "sech": lambda x: np.log(2) - np.logaddexp(x, -x),
    "sigmoid": lambda x: -np.logaddexp(0, -x),
}


class LogOf(ast.expr):
    """The logarithm of `inner`, taken part by part. It is NaN if some part is negative."""

    def __init__(self, inner: ast.expr) -> None:
        self.inner = inner


def needs_care(argument: ast.expr) -> bool:
    calls = [node.func for node in ast.walk(argument) if isinstance(node, ast.Call)]
    names = {call.id for call in calls if isinstance(call, ast.Name)}
    # An argument is evaluated twice, so that nested logarithms would double at each level.
    return bool(names & set(STEEP)) and not names & {"log", "log1p"}


def careful_log(name: str, argument: ast.expr) -> tuple[Operation, list[ast.expr]]:
    """The plain `log` or `log1p`, except where its argument has left the range of floats."""

    def apply(value: Array, by_parts: Array) -> Array:
        lost = ~np.isfinite(value) | ((abs(value) < 1e-290) & (name == "log"))
        return np.where(lost & ~np.isnan(by_parts), by_parts, FUNCTIONS[name].apply(value))

    whole = argument if name == "log" else ast.BinOp(ast.Constant(1), ast.Add(), argument)
    return Operation(apply, 2, name=f"careful_{name}"), [argument, LogOf(whole)]


def translate_log(node: ast.expr) -> tuple[Operation, list[ast.expr]]:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return FUNCTIONS["logaddexp"], [LogOf(left), LogOf(right)]
        case ast.BinOp(left, ast.Mult(), right):
            return Operation(np.add, 2), [LogOf(left), LogOf(right)]
        case ast.BinOp(left, ast.Div(), right):
            return Operation(np.subtract, 2), [LogOf(left), LogOf(right)]
        case ast.BinOp(left, ast.Pow(), right) if needs_care(left):
            return Operation(np.multiply, 2), [LogOf(left), right]
        case ast.Call(ast.Name(id=name), [argument], []) if name in STEEP:
            return Operation(STEEP[name]), [argument]
    return FUNCTIONS["log"], [node]
