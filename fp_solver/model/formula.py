"""Formulas: mathematics parsed into a list of NumPy operations, and never run as code."""

import ast
import warnings
from collections.abc import Mapping, Sequence
from functools import reduce
from unicodedata import normalize

import numpy as np

from fp_solver.errors import InputError, suggest
from fp_solver.model.arrays import Array
from fp_solver.model.logarithms import LogOf, careful_log, needs_care, translate_log
from fp_solver.model.operations import CONSTANTS, FUNCTIONS, Operation, condition

MAX_LENGTH = 50_000

# In postfix order: a number, the name of a symbol, or an operation on the values before it.
type Instruction = np.float64 | str | Operation

OPERATORS: dict[type, Operation] = {
    ast.Add: Operation(np.add, 2),
    ast.Sub: Operation(np.subtract, 2),
    ast.Mult: Operation(np.multiply, 2),
    ast.Div: Operation(np.divide, 2),
    ast.Pow: FUNCTIONS["pow"],
    ast.Mod: FUNCTIONS["mod"],
    ast.USub: Operation(np.negative),
    ast.UAdd: Operation(np.positive),
    ast.Not: condition(np.logical_not, 1),
    ast.And: condition(np.logical_and),
    ast.Or: condition(np.logical_or),
    ast.Lt: condition(np.less),
    ast.LtE: condition(np.less_equal),
    ast.Gt: condition(np.greater),
    ast.GtE: condition(np.greater_equal),
    ast.Eq: condition(np.equal),
    ast.NotEq: condition(np.not_equal),
}
WHOLE_POWER = Operation(np.power, 2)


class Formula:
    """`text` as a function of `symbols`. `label` names it in messages."""

    def __init__(
        self, text: str, symbols: Sequence[str], parameters: Mapping[str, float], label: str
    ) -> None:
        self.label = label
        # Python's parser folds look-alike letters, such as the two forms of φ.
        self._symbols = {normalize("NFKC", name): name for name in symbols}
        self._numbers = CONSTANTS | {normalize("NFKC", k): v for k, v in parameters.items()}
        # Each operation follows its operands, from the left.
        self.program: list[Instruction] = []
        pending = [self._parse(text)]
        while pending:
            instruction, operands = self._translate(pending.pop())
            self.program.append(instruction)
            pending.extend(operands)
        self.program.reverse()
        self.symbols = {step for step in self.program if isinstance(step, str)}
        self.smooth = all(step.smooth for step in self.program if isinstance(step, Operation))

    def __call__(self, values: Mapping[str, Array]) -> Array:
        stack: list = []
        with np.errstate(all="ignore"):
            for step in self.program:
                if isinstance(step, Operation):
                    stack[-step.arity :] = [step.apply(*stack[-step.arity :])]
                else:
                    stack.append(values[step] if isinstance(step, str) else step)
        return stack[0]

    def _parse(self, text: str) -> ast.expr:
        if len(text) > MAX_LENGTH:
            raise InputError(f"{self.label} is over {MAX_LENGTH:,} characters. Use a callable.")
        # Respelt before parsing, because Python gives ^, & and | the wrong precedence.
        spelling = {
            "^": "**",
            "&": " and ",
            "|": " or ",
            "−": "-",
            "–": "-",
            "·": "*",
            "×": "*",
            "#": "?",
        }
        source = " ".join(text.translate({ord(k): v for k, v in spelling.items()}).split())
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError) as error:
            raise InputError(
                f"{self.label} is not a formula: {getattr(error, 'msg', error)} in {text[:80]!r}. "
                "Write mathematics, not code, with * for every product and abs(x) for |x|."
            ) from None
        except (RecursionError, MemoryError):
            raise InputError(f"{self.label} is nested too deeply. Use a callable.") from None

    def _translate(self, node: ast.expr) -> tuple[Instruction, list[ast.expr]]:
        match node:
            case ast.Constant(value=int() | float() as value):
                return np.float64(value if value < 1e308 else np.inf), []
            case ast.Name(id=name):
                return self._look_up(name), []
            case ast.BinOp(left, ast.Pow(), ast.Constant(int() | float() as power) as right) if (
                power % 1 == 0
            ):
                return WHOLE_POWER, [left, right]
            case ast.BinOp(left, op, right) if type(op) in OPERATORS:
                return OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return OPERATORS[type(op)], [operand]
            case ast.BoolOp(op, operands):
                return _folded(OPERATORS[type(op)], len(operands)), operands
            case ast.Compare(left, ops, others) if all(type(op) in OPERATORS for op in ops):
                return _chained([OPERATORS[type(op)] for op in ops]), [left, *others]
            case ast.Call(ast.Name(id="log" | "log1p" as name), [inner], []) if needs_care(inner):
                return careful_log(name, inner)
            case LogOf():
                return translate_log(node.inner)
            case ast.Call(ast.Name(id=name), operands, []):
                return self._function(name, len(operands)), operands
        raise InputError(
            f"{self.label} holds code, which a formula can't run ({type(node).__name__}). Use "
            "numbers, symbols, + - * / **, comparisons and plain functions such as exp(x)."
        )

    def _look_up(self, name: str) -> Instruction:
        if name in self._symbols:
            return self._symbols[name]
        if name in self._numbers:
            return np.float64(self._numbers[name])
        if name == "t":
            hint = "Only temperature, potential and force may depend on the time."
        else:
            hint = suggest(name, [*self._symbols, *self._numbers])
        raise InputError(
            f"{self.label} has the unknown symbol '{name}'. {hint} A symbol is a variable, "
            "a number from [parameters] or, in a neuron, a column of the data."
        )

    def _function(self, name: str, count: int) -> Operation:
        if name not in FUNCTIONS:
            raise InputError(
                f"{self.label} calls the unknown function '{name}', and a formula can't run code. "
                + suggest(name, FUNCTIONS)
            )
        operation = FUNCTIONS[name]
        if name in ("min", "max") and count > 2:
            return _folded(operation, count)
        if count != operation.arity:
            raise InputError(
                f"{self.label}: {name} takes {operation.arity} argument(s), not {count}."
            )
        return operation


def _folded(pairwise: Operation, count: int) -> Operation:
    return Operation(
        lambda *operands: reduce(pairwise.apply, operands), count, False, pairwise.name
    )


def _chained(tests: list[Operation]) -> Operation:
    """a < b < c, as mathematics reads it."""

    def apply(*operands: Array) -> Array:
        links = (test.apply(*operands[i : i + 2]) for i, test in enumerate(tests))
        return reduce(np.multiply, links)

    return Operation(apply, len(tests) + 1, False, "condition")
