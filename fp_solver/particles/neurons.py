"""The sums over particles and data rows that a neuron's drift needs, a block at a time.

Positions are shaped (variable, replica, particle).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, Protocol

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.particles.kernels import Loops, compiled, trace
from fp_solver.particles.separation import ONE, Program, Separation, Term
from fp_solver.particles.tape import Tape

BLOCK = 48_000  # entries, so that a block's few matrices stay in the second-level cache
MOST_KEPT = 2_000_000  # entries, beyond which the second pass works the neuron out again

# From each row's weight, shaped (replica, row), to the gradient of the weighted sum of neurons.
type Pullback = Callable[[Array], Array]
type Block = tuple[slice, slice]


class Neuron(Protocol):
    def means(self, positions: Array, alive: Array | None = None) -> tuple[Array, Pullback]:
        """Over each replica's particles, shaped (replica, row). Those not `alive` count as 0."""
        ...

    def gradient(self, positions: Array, weights: Array) -> Array: ...

    def field(self, positions: Array, weights: Array) -> Array:
        """The weighted sum itself, at each position."""
        ...

    def on(self, inputs: Array) -> "Neuron":
        """With other rows."""
        ...


def blocks_of(rows: int, replicas: int, count: int) -> Iterator[Block]:
    length = max(BLOCK // rows, 16)
    length = -(-count // max(round(count / length), 1)) if count > length else length
    for first in range(0, replicas, group := max(length // count, 1)):
        for start in range(0, count, length):
            yield slice(first, first + group), slice(start, start + length)


@dataclass(frozen=True, eq=False)
class _Plan:
    """A separated formula. Each term, of a leaf and then of the sum, has its place in a list."""

    variables: Sequence[str]
    columns: Sequence[str]
    particle_tapes: list[Tape]
    row_tapes: list[Tape]
    leaves: dict[str, slice]
    cores: list[tuple[int, Tape | None]]
    loops: Loops | None  # the fused ones, if they are to be used
    keeping: Loops | None  # the same, for pairs that are few enough to keep


class FormulaNeuron:
    def __init__(self, plan: _Plan, inputs: Array) -> None:
        self._plan, symbols = plan, dict(zip(plan.columns, inputs.T, strict=True))
        self._rows = np.empty((len(plan.row_tapes), len(inputs)))
        for row, tape in zip(self._rows, plan.row_tapes, strict=True):
            row[:] = tape.forward(symbols)[-1]

    @classmethod
    def of(
        cls,
        program: Sequence[Any],
        variables: Sequence[str],
        columns: Sequence[str],
        inputs: Array,
        fused: bool,
    ) -> "FormulaNeuron":
        parts = Separation(program, variables)
        terms: list[Term] = []
        leaves = {}
        for name, own in parts.leaves.items():
            leaves[name] = slice(len(terms), len(terms) + len(own))
            terms += own
        moving = [name for name, own in parts.leaves.items() if any(t.particle for t in own)]
        spare = leaves if sum(bool(term.core) for term in parts.terms) == 1 else ()
        cores = [
            (len(terms) + k, Tape(t.core, moving, spare) if t.core else None)
            for k, t in enumerate(parts.terms)
        ]
        terms += parts.terms

        def tapes(programs: Iterator[Program]) -> list[Tape]:
            return [Tape(program or ONE, variables) for program in programs]

        varying = [bool(term.particle) for term in terms]
        plan = _Plan(
            variables,
            columns,
            tapes(t.particle for t in terms),
            tapes(t.row for t in terms),
            leaves,
            cores,
            trace(leaves, cores, varying, keep=False) if fused else None,
            trace(leaves, cores, varying, keep=True) if fused else None,
        )
        return cls(plan, inputs)

    def on(self, inputs: Array) -> "FormulaNeuron":
        return FormulaNeuron(self._plan, inputs)

    def means(self, positions: Array, alive: Array | None = None) -> tuple[Array, Pullback]:
        records, factors = self._factors(positions)
        for place, _ in self._plan.cores if alive is not None else ():
            factors[:, place] *= alive
        (_, replicas, count), rows = positions.shape, self._rows.shape[1]
        sums, loops = np.zeros((replicas, rows)), self._plan.keeping
        if loops and prod(loops.store_shape(rows, replicas, count)) > MOST_KEPT:
            loops = self._plan.loops
        if loops:
            store = np.empty(loops.store_shape(rows, replicas, count))
            compiled(loops.sums)(factors, self._rows, sums, sums, store)
            seeds = partial(self._fused_seeds, loops, store, factors)
        else:
            kept = []
            for block in blocks_of(rows, replicas, count):
                cores = self._cores(factors[block[0], :, block[1]])
                for (place, _), values in zip(self._plan.cores, cores, strict=True):
                    factor = factors[block[0], place, block[1], None]
                    total = factor.sum(axis=1) if values is None else (values[-1] @ factor)[..., 0]
                    sums[block[0]] += total * self._rows[place]
                if rows * replicas * count <= MOST_KEPT:
                    kept.append(cores)
            seeds = partial(self._seeds, kept, factors)
        return sums / count, lambda weights: self._pull(records, seeds(weights))

    def gradient(self, positions: Array, weights: Array) -> Array:
        records, factors = self._factors(positions)
        if loops := self._plan.loops:
            nothing = np.empty((0, 0, 0, 0))
            return self._pull(records, self._fused_seeds(loops, nothing, factors, weights))
        return self._pull(records, self._seeds([], factors, weights))

    def field(self, positions: Array, weights: Array) -> Array:
        factors, total = self._factors(positions)[1], np.zeros(positions.shape[1:])
        for block in blocks_of(weights.shape[1], *positions.shape[1:]):
            local = factors[block[0], :, block[1]]
            for (place, _), values in zip(self._plan.cores, self._cores(local), strict=True):
                total[block] += local[:, place] * _over_rows(
                    weights[block[0]] * self._rows[place], values
                )
        return total

    def _factors(self, positions: Array) -> tuple[list[list[Any]], Array]:
        """The particles' side of each term, shaped (replica, term, particle)."""
        symbols = dict(zip(self._plan.variables, positions, strict=True))
        records = [tape.forward(symbols) for tape in self._plan.particle_tapes]
        factors = np.empty((positions.shape[1], len(records), positions.shape[2]))
        for k, values in enumerate(records):
            factors[:, k] = values[-1]
        return records, factors

    def _cores(self, factors: Array) -> list[list[Any] | None]:
        leaves = {
            name: _leaf(self._rows[own], factors[:, own]) for name, own in self._plan.leaves.items()
        }
        return [tape.forward(leaves) if tape else None for _, tape in self._plan.cores]

    def _fused_seeds(self, loops: Loops, store: Array, factors: Array, weights: Array) -> Array:
        seeds = np.empty(factors.shape)
        compiled(loops.pull)(factors, self._rows, np.ascontiguousarray(weights), seeds, store)
        return seeds

    def _seeds(self, kept: list, factors: Array, weights: Array) -> Array:
        """The weighted sum's derivative by each factor."""
        plan, seeds = self._plan, np.zeros(factors.shape)
        for k, (group, run) in enumerate(
            blocks_of(weights.shape[1], len(factors), factors.shape[2])
        ):
            local, into = factors[group, :, run], seeds[group, :, run]
            for (place, tape), values in zip(
                plan.cores, kept[k] if kept else self._cores(local), strict=True
            ):
                scaled = weights[group] * self._rows[place]
                into[:, place] = _over_rows(scaled, values)
                if tape is None or values is None:
                    continue
                for name, slope in tape.backward(values).items():
                    own = plan.leaves[name]
                    slope = slope if np.ndim(slope) else np.full(values[-1].shape, slope)
                    into[:, own] += (
                        (scaled[:, None] * self._rows[own]) @ slope * local[:, place, None]
                    )
        return seeds

    def _pull(self, records: list[list[Any]], seeds: Array) -> Array:
        plan = self._plan
        gradient = np.zeros((len(plan.variables), *seeds.shape[::2]))
        for k, (tape, values) in enumerate(zip(plan.particle_tapes, records, strict=True)):
            for name, slope in tape.backward(values, seeds[:, k]).items():
                gradient[plan.variables.index(name)] += slope
        return gradient


def _leaf(rows: Array, factors: Array) -> Array:
    # NumPy hands a product to BLAS only if it has two terms or more.
    if len(rows) == 1:
        rows, factors = np.concatenate([rows, 0 * rows]), np.concatenate([factors, factors], axis=1)
    return rows.T @ factors


def _over_rows(weights: Array, values: list[Any] | None) -> Array:
    return (
        weights.sum(axis=1, keepdims=True)
        if values is None
        else (weights[:, None] @ values[-1])[:, 0]
    )
