"""Nested summaries as records, with a number or a text under each name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

BY_VARIABLE = ("mean", "covariance", "mean_velocity")
LEFT_OUT = (
    *("case", "variables", "value", "at", "states", "times", "moments", "distances", "study"),
    *("decay", "not_applicable"),
)
type Record = dict[str, Any]


def column_names(records: list[Record], at_least: Sequence[str] = ()) -> list[str]:
    # The fullest record sets the order, since the first may be of a point that failed.
    fullest = max(records, key=len, default=at_least)
    return list(dict.fromkeys([*fullest, *(name for record in records for name in record)]))


def flattened(row: Mapping[str, Any], variables: Sequence[str]) -> Record:
    def cells(name: str, value: Any, labels: Sequence[str]) -> Iterator[tuple[str, Any]]:
        if isinstance(value, Mapping):
            for key, part in value.items():
                if key not in LEFT_OUT or name.endswith("observables"):
                    inner = variables if key in BY_VARIABLE else ()
                    yield from cells(f"{name}_{key}" if name else key, part, inner)
        elif name in ("notes", "branches"):
            yield name, " ".join(map(str, value))
        elif isinstance(value, list | tuple):
            for k, part in enumerate(value):
                yield from cells(f"{name}_{labels[k] if k < len(labels) else k + 1}", part, labels)
        else:
            yield name, value

    return dict(cells("", row, ()))
