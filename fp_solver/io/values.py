"""Reads what a sweep is over."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.io.keys import parse_setting
from fp_solver.model.ranges import MOST_POINTS, parse_range

WHOLE_KEYS = (
    *(f"particles.{name}" for name in ("count", "replicas", "seed", "batch_size")),
    *("mesh.cells", "mesh.degree"),
)
RANGE = re.compile(r"\s*(lin|log)\s*:.*|[^:,]*(:[-+.\deE\s]*)+")


def parse_over(texts: Sequence[str]) -> dict[str, str]:
    over: dict[str, str] = {}
    for text in texts:
        key, _, values = (part.strip() for part in text.partition("="))
        if not key or not values:
            raise InputError(
                f"--over needs key=values, as in temperature=lin:0.1:1:10, not '{text}'."
            )
        if key in over:
            raise InputError(f"--over names {key} twice. Give all its values at once.")
        over[key] = values
    return over


def read_over(over: Any) -> tuple[dict[str, list[Any]], dict[str, str]]:
    """Each key's values, and its scale."""
    if not (
        isinstance(over, Mapping) and 1 <= len(over) <= 2 and all(isinstance(k, str) for k in over)
    ):
        raise InputError("A sweep is over one key or two, each with its values. Fix the others.")
    values = {key: _values(key, given) for key, given in over.items()}
    if (count := prod(map(len, values.values()))) > MOST_POINTS:
        raise InputError(
            f"The sweep has {count:,} points, over the limit of {MOST_POINTS:,}. Split it."
        )
    return values, {key: _scale(over[key], values[key]) for key in over}


def as_json(value: Any, name: str) -> Any:
    def convert(part: Any) -> Any:
        return part.tolist() if isinstance(part, np.ndarray | np.generic) else part.__fspath__()

    try:
        return json.loads(json.dumps(value, default=convert, allow_nan=False))
    except (AttributeError, ValueError, TypeError):
        raise InputError(
            f"{name} must be finite numbers, texts or lists of them. To vary a Python object, give "
            "sweep a function that makes the case from a number."
        ) from None


def _values(key: str, given: Any) -> list[Any]:
    if isinstance(given, str) and RANGE.fullmatch(given):
        if (span := parse_range(given)).count is None:
            raise InputError(f"'{given}' needs a number of points, as in lin:0.1:1:10.")
        values = span.values()
        return list(dict.fromkeys(map(round, values))) if key in WHOLE_KEYS else values
    if isinstance(given, str):
        words = list(_split(given))
        if not all(words):
            raise InputError(f"The values of {key} have an empty one. Write them as a,b,c.")
        given = [parse_setting(f"value={word}")[1] for word in words]
    if not isinstance(given, Sequence | np.ndarray) or getattr(given, "ndim", 1) == 0:
        raise InputError(f"The values of {key} must be a list, or a text such as lin:0.1:1:10.")
    if not 1 <= len(given[: MOST_POINTS + 1]) <= MOST_POINTS:
        raise InputError(f"{key} must have from 1 to {MOST_POINTS:,} values.")
    whole = key in WHOLE_KEYS
    return [
        int(x) if whole and isinstance(x, float) and x.is_integer() else x
        for x in as_json(list(given), f"The values of {key}")
    ]


def _split(text: str) -> Iterator[str]:
    """At the commas that are in no brackets or quotes, as max(x, 0) and [1, 2] are one value."""
    depth = start = 0
    for mark in re.finditer(r"\"[^\"]*\"|'[^']*'|[][(),]", text):
        depth += (mark[0] in "[(") - (mark[0] in "])")
        if mark[0] == "," and not depth:
            yield text[start : mark.start()].strip()
            start = mark.end()
    yield text[start:].strip()


def _scale(given: Any, values: list[Any]) -> str:
    """A list counts as a log range if it spans decades."""
    if isinstance(given, str) and RANGE.fullmatch(given):
        return "log" if parse_range(given).log else "lin"
    positive = all(isinstance(x, int | float) and x > 0 for x in values)
    return "log" if positive and max(values) >= 100 * min(values) else "lin"
