"""Reverse-mode differentiation of a formula's program, element by element."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.formula import Instruction
from fp_solver.model.operations import Operation
from fp_solver.particles.rules import Rule, rule_of


class Tape:
    """`active` are the symbols to differentiate by. Those in `spare` may be written over."""

    def __init__(
        self, program: Sequence[Instruction], active: Collection[str], spare: Collection[str] = ()
    ) -> None:
        self._program = list(program)
        self._steps: list[tuple[int, Any, Rule, list[int], bool]] = []
        self._active = [isinstance(step, str) and step in active for step in program]
        uses = Counter(step for step in program if isinstance(step, str))
        alone = {name for name in spare if uses[name] == 1}
        stack: list[int] = []
        for index, step in enumerate(program):
            if isinstance(step, Operation):
                operands, rule = stack[-step.arity :], rule_of(step)
                del stack[-step.arity :]
                first = program[operands[0]]
                in_place = rule.by_value and isinstance(first, str) and first in alone
                pairs = zip(operands, rule.partials, strict=True)
                self._active[index] = any(self._active[k] and partial for k, partial in pairs)
                self._steps.append((index, rule.apply or step.apply, rule, operands, in_place))
            stack.append(index)

    def forward(self, symbols: Mapping[str, Array]) -> list[Any]:
        """Every value on the way. The last is the formula's."""
        values: list[Any] = [symbols[s] if isinstance(s, str) else s for s in self._program]
        for index, apply, _, operands, in_place in self._steps:
            first = values[operands[0]]
            values[index] = (
                apply(first, out=first) if in_place else apply(*[values[k] for k in operands])
            )
        return values

    def backward(self, values: list[Any], seed: Any = 1.0) -> dict[str, Any]:
        """`seed` times the derivative by each active symbol that it depends on."""
        pulls: dict[int, tuple[Any, bool]] = {len(values) - 1: (seed, False)}
        for index, _, rule, operands, _ in reversed(self._steps):
            if index not in pulls or not self._active[index]:
                continue
            pull, masked = pulls.pop(index)
            arguments = [values[k] for k in operands]
            for operand, partial in zip(operands, rule.partials, strict=True):
                if partial is not None and self._active[operand]:
                    product = _times(pull, partial(values[index], *arguments))
                    product = np.where(pull == 0, 0, product) if masked else product
                    pulls[operand] = product, masked or rule.selects
        slopes: dict[str, Any] = {}
        for index, (pull, _) in pulls.items():
            if isinstance(name := self._program[index], str) and self._active[index]:
                slopes[name] = slopes[name] + pull if name in slopes else pull
        return slopes


def _times(one: Any, other: Any) -> Any:
    if isinstance(one, float) and one == 1:
        return other
    return one if isinstance(other, float) and other == 1 else one * other
