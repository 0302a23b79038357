"""The values that a key of a case is to take: `a,b,c`, `lin:a:b:n`, `log:a:b:n` or `a:b`."""

import re
from dataclasses import dataclass

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.case import Case

MOST_POINTS = 10_000


@dataclass(frozen=True)
class Range:
    first: float
    last: float
    log: bool = False
    count: int | None = None

    def __post_init__(self) -> None:
        if not np.isfinite(self.last - self.first):
            raise InputError("A range needs finite ends.")
        if self.log and not min(self.first, self.last) > 0:
            raise InputError("A log range needs both ends above 0. Use lin:a:b:n to reach 0.")
        if self.count is not None and not 1 <= self.count <= MOST_POINTS:
            raise InputError(f"A range takes from 1 to {MOST_POINTS:,} points, not {self.count:,}.")

    def value(self, share: float) -> float:
        if self.log:
            return float(self.first ** (1 - share) * self.last**share)
        return float(self.first * (1 - share) + self.last * share)

    def values(self) -> list[float]:
        """Rounded, so that 0.3 and 0 are those very numbers."""
        assert self.count is not None
        noise = 0 if self.log else 1e-15 * max(abs(self.first), abs(self.last))
        values = map(self.value, np.linspace(0, 1, self.count))
        return [float(f"{x:.14g}") if abs(x) > noise else 0.0 for x in values]


def parse_range(text: str) -> Range:
    words = [word.strip() for word in text.split(":")]
    scale = words.pop(0) if words[0] in ("lin", "log") else None
    try:
        first, last, *count = words
        if len(count) > bool(scale):
            raise ValueError
        ends, points = (float(first), float(last)), int(count[0]) if count else None
    except ValueError:
        raise InputError(
            f"'{text}' is not a range. Write lin:a:b:n or log:a:b:n, for n points from a to b, as "
            "in log:0.01:1:20."
        ) from None
    return Range(*ends, scale == "log", points)


def mentions(formula: object, name: str) -> bool:
    return isinstance(formula, str) and name in re.findall(r"\w+", formula)


def coupling_mentions(case: Case, name: str) -> bool:
    """Whether the parameter is in a term that depends on q."""
    return mentions(case.interaction, name) or mentions(case.network and case.network.neuron, name)
