"""Splits a neuron's formula so that little of it is evaluated for each particle and row at once.

    h(θ, x) = Σ c(θ) d(x) core(z₁, z₂, ...),   with each leaf z = Σ P(θ) X(x)

The leaves are then matrix products, and so are the sums over the particles and over the rows.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from fp_solver.model.formula import Instruction
from fp_solver.model.operations import Operation

type Program = tuple[Instruction, ...]  # an empty one stands for 1

ADD, MULTIPLY, DIVIDE = (Operation(f, 2) for f in (np.add, np.multiply, np.divide))
ONE: Program = (np.float64(1),)
MOST_TERMS = 64


@dataclass(frozen=True)
class Term:
    particle: Program = ()
    row: Program = ()
    core: Program = ()  # in the names of leaves


class Separation:
    def __init__(self, program: Sequence[Instruction], variables: Collection[str]) -> None:
        self._variables = variables
        self.leaves: dict[str, list[Term]] = {}
        stack: list[list[Term]] = []
        for step in program:
            if isinstance(step, Operation):
                stack[-step.arity :] = [self._apply(step, stack[-step.arity :])]
            else:
                stack.append([Term(particle=(step,)) if step in variables else Term(row=(step,))])
        self.terms = stack[0]

    def _apply(self, step: Operation, operands: list[list[Term]]) -> list[Term]:
        singles = [terms[0] for terms in operands if len(terms) == 1 and not terms[0].core]
        if len(singles) == len(operands):
            if not any(term.particle for term in singles):
                return [Term(row=(*(x for term in singles for x in term.row or ONE), step))]
            if all(_is_constant(term.row) for term in singles):
                parts = (_product(term.particle, term.row) or ONE for term in singles)
                return [Term(particle=(*(x for part in parts for x in part), step))]
        first, last, minus = operands[0], operands[-1], Term(row=(np.float64(-1),))
        if step.apply is np.negative:
            return _scaled(first, minus)
        if step.apply in (np.add, np.subtract) and len(first) + len(last) <= MOST_TERMS:
            return first + (last if step.apply is np.add else _scaled(last, minus))
        if step.apply is np.multiply and len(first) == 1 and (len(last) == 1 or not first[0].core):
            return _scaled(last, first[0])
        if step.apply is np.multiply and len(last) == 1 and not last[0].core:
            return _scaled(first, last[0])
        if step.apply is np.divide and len(last) == 1 and not last[0].core:
            inverses = (
                (*ONE, *part, DIVIDE) if part else () for part in (last[0].particle, last[0].row)
            )
            return _scaled(first, Term(*inverses))
        return [Term(core=(*(x for terms in operands for x in self._as_core(terms)), step))]

    def _as_core(self, terms: list[Term]) -> Program:
        plain = [term for term in terms if not term.core]
        parts = [self._leaf(plain)] if plain else []
        for term in terms:
            if term.core:
                scale = (
                    self._leaf([Term(term.particle, term.row)]) if term.particle or term.row else ()
                )
                parts.append(_product(scale, term.core))
        return (*parts[0], *(x for part in parts[1:] for x in (*part, ADD)))

    def _leaf(self, terms: list[Term]) -> Program:
        if len(terms) == 1 and not terms[0].particle and _is_constant(terms[0].row):
            return terms[0].row or ONE
        name = next((name for name, known in self.leaves.items() if known == terms), None)
        name = name or f"leaf {len(self.leaves)}"
        self.leaves[name] = terms
        return (name,)


def _is_constant(program: Program) -> bool:
    return not any(isinstance(step, str) for step in program)


def _product(one: Program, other: Program) -> Program:
    return (*one, *other, MULTIPLY) if one and other else one or other


def _scaled(terms: list[Term], by: Term) -> list[Term]:
    return [
        Term(_product(t.particle, by.particle), _product(t.row, by.row), _product(t.core, by.core))
        for t in terms
    ]
