"""Compiles a separated neuron into two fused loops over the rows and the particles.

The source is traced from the tapes' own NumPy calls. It holds numbers and made-up names only, and
so nothing of the user's text.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fp_solver.particles.tape import Tape

LANE = 256  # particles in the innermost loop
INFIX = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "bitwise_and": "&"},
    **{"greater": ">", "less": "<", "greater_equal": ">=", "less_equal": "<="},
    **{"equal": "==", "not_equal": "!="},
}
SPELLINGS = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in INFIX.items()},
    **{name: f"lanes.{name}({{0}})" for name in ("exp", "expm1", "tanh", "log", "sin", "erfc")},
    **{name: f"np.{name}({{0}})" for name in ("sqrt", "absolute", "floor", "ceil", "arctan")},
    "negative": "-{0}",
    "positive": "{0}",
    "square": "{0} * {0}",
    "cos": "lanes.sin({0} + np.pi / 2)",
    "cosh": "(lanes.exp({0}) + lanes.exp(-{0})) / 2",
    "log1p": "lanes.log(1 + {0})",
    "logaddexp": "lanes.logaddexp({0}, {1})",
    "erf": "1 - lanes.erfc({0})",
    "ndtr": "lanes.erfc({0} * -0.7071067811865476) / 2",
    "maximum": "{0} if {0} > {1} else {1}",
    "minimum": "{0} if {0} < {1} else {1}",
    "clip": "{1} if {0} < {1} else ({2} if {0} > {2} else {0})",
    "where": "{1} if {0} != 0 else {2}",
    "sign": "1.0 if {0} > 0 else (-1.0 if {0} < 0 else 0.0)",
    "isinf": "abs({0}) == np.inf",
}
TEMPLATE = """
def kernel(factors, rows, weights, out, kept):
    work = np.empty({size})
    for r in range(factors.shape[0]):
        for start in range(0, factors.shape[2], {lane}):
            count = min({lane}, factors.shape[2] - start)
            work[:] = 0
            for k in range({terms}):
                for j in range(count):
                    work[k * {lane} + j] = factors[r, k, start + j]
            for i in range(rows.shape[1]):
                {row}
                total = 0.0
                {recall}
                for j in range(np.uint64(count)):
                    {body}
                {after_row}
            {after_lane}
"""

type Kernel = Callable[..., None]


class Untraceable(Exception):
    """The formula has an operation that no vectorised form is known for."""


class Traced(NDArrayOperatorsMixin):
    """`lines` name each expression so far, so that none is worked out twice."""

    def __init__(self, lines: dict[str, str], expression: str) -> None:
        self._lines, self.name = lines, lines.setdefault(expression, f"v{len(lines)}")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> "Traced":
        return self._emit(ufunc.__name__, operands)

    def __array_function__(self, function: Any, _: Any, operands: tuple, __: Any) -> Any:
        # To the rules, it is an array of any size.
        answers = {"ndim": 1, "max": np.inf}
        return answers.get(function.__name__) or self._emit(function.__name__, operands)

    def _emit(self, name: str, operands: Sequence[Any]) -> "Traced":
        if name not in SPELLINGS:
            raise Untraceable
        return Traced(self._lines, SPELLINGS[name].format(*map(_spelt, operands)))


def _spelt(value: Any) -> str:
    if isinstance(value, Traced):
        return value.name
    return f"({float(value)!r})".replace("inf", "np.inf").replace("nan", "np.nan")


@dataclass(frozen=True)
class Loops:
    """The sources of the sum over particles and of its pullback.

    The first leaves `slots` costly values of each pair of row and particle for the second.
    """

    sums: str
    pull: str
    slots: int

    def store_shape(self, rows: int, replicas: int, count: int) -> tuple[int, ...]:
        return replicas, -(-count // LANE), rows, self.slots * LANE


def trace(
    leaves: Mapping[str, slice],
    cores: Sequence[tuple[int, Tape | None]],
    moving: Sequence[bool],
    keep: bool,
) -> Loops | None:
    """`moving` terms depend on θ."""
    try:
        (sums, slots), (pull, _) = (_source(leaves, cores, moving, keep, p) for p in (False, True))
    except Untraceable:
        return None
    return Loops(sums, pull, slots)


def _source(
    leaves: Mapping[str, slice],
    cores: Sequence[tuple[int, Tape | None]],
    moving: Sequence[bool],
    keep: bool,
    pull: bool,
) -> tuple[str, int]:
    lines: dict[str, str] = {}
    terms = range(len(moving))
    factors = [Traced(lines, f"work[j + np.uint64({k * LANE})]") for k in terms]
    rows = [Traced(lines, f"row{k}") for k in terms]
    symbols = {
        name: sum(
            (rows[k] * factors[k] for k in terms[own][1:]), rows[own.start] * factors[own.start]
        )
        for name, own in leaves.items()
    }
    records = [tape.forward(symbols) if tape else [1.0] for _, tape in cores]
    costly = [name for expression, name in lines.items() if keep and "lanes." in expression]
    slots = {name: f"mine[j + np.uint64({k * LANE})]" for k, name in enumerate(costly)}
    seeds: dict[int, Any] = {}
    ends = [] if pull else [f"{slot} = {name}" for name, slot in slots.items()]
    for (place, tape), values in zip(cores, records, strict=True):
        if not pull:
            ends.append(f"total += {(rows[place] * factors[place] * values[-1]).name}")
            continue
        weight = Traced(lines, "weight") * rows[place]
        seeds[place] = weight * values[-1]
        for name, slope in (tape.backward(values, weight * factors[place]) if tape else {}).items():
            for k in terms[leaves[name]]:
                seeds[k] = seeds[k] + slope * rows[k] if k in seeds else slope * rows[k]
    ends += [
        f"work[j + np.uint64({(len(terms) + k) * LANE})] += {seed.name}"
        for k, seed in seeds.items()
        if moving[k]
    ]
    known = slots if pull else {}
    body = [f"{name} = {known.get(name, expression)}" for expression, name in lines.items()]
    store = f"out[r, :, start : start + count] = work.reshape(-1, {LANE})[{len(terms)} :, :count]"
    source = TEMPLATE.format(
        size=2 * len(terms) * LANE,
        lane=LANE,
        terms=len(terms),
        row="; ".join([*(f"row{k} = rows[{k}, i]" for k in terms), "weight = weights[r, i]"]),
        recall=f"mine = kept[r, start // {LANE}, i]" if slots else "",
        body=f"\n{'':20}".join(body + ends),
        after_row="" if pull else "out[r, i] += total",
        after_lane=store if pull else "",
    )
    return source, len(slots)


@cache
def compiled(source: str) -> Kernel:
    import numba  # slow to load, and not needed for little work

    from fp_solver.particles import lanes

    names: dict[str, Any] = {"np": np, "lanes": lanes}
    exec(source, names)
    return numba.njit(names["kernel"], fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")
