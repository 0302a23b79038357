"""Short reprs, and the tables that a notebook shows for results."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

MOST_ITEMS, MOST_LETTERS, MOST_ROWS = 6, 160, 12


def brief(value: Any) -> str:
    """A repr on one line, with no long array and no address."""
    if isinstance(value, np.ndarray | np.generic):
        if value.ndim > 1 and value.size > 9:
            return f"<array shaped {value.shape}>"
        value = value.tolist()
    if type(value) is float:
        return repr(float(f"{value:.6g}"))
    if isinstance(value, Mapping):
        return "{" + _listed([f"{key!r}: {brief(item)}" for key, item in value.items()]) + "}"
    if isinstance(value, list | tuple):
        return f"[{_listed([brief(item) for item in value])}]"
    if callable(value) and hasattr(value, "__name__"):
        return f"<function {value.__name__.strip('<>')}>"
    text = " ".join(repr(value).split())
    if " at 0x" in text:
        return f"<{type(value).__name__}>"
    return text if len(text) <= MOST_LETTERS else f"{text[: MOST_LETTERS - 4]}...{text[-1]}"


def call_repr(instance: object, /, **arguments: Any) -> str:
    listed = ", ".join(f"{name}={brief(value)}" for name, value in arguments.items())
    return f"{type(instance).__name__}({listed})"


def html_table(result: Any, rows: Sequence[Mapping[str, Any]], keys: Iterable[str]) -> str:
    """The repr, the columns that hold anything, and then any failure and notes."""
    keys = [key for key in keys if any(row.get(key) is not None for row in rows)]
    lines = [_html_row("td", [_cell(row.get(key)) for key in keys]) for row in rows]
    if len(lines) > MOST_ROWS:
        lines[MOST_ROWS // 2 : -MOST_ROWS // 2] = [_html_row("td", ["⋮"] * len(keys))]
    failure = getattr(result, "failure", None)
    remarks = [f"Failed: {failure}"] * bool(failure) + list(result.notes)
    # The classes keep a notebook from reading a $ in a name as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(repr(result)[1:-1])}</b></p>'
        f"<table><thead>{_html_row('th', keys)}</thead><tbody>{''.join(lines)}</tbody></table>"
        f"{''.join(f'<p>{escape(remark)}</p>' for remark in remarks)}</div>"
    )


def _listed(items: list[str]) -> str:
    return ", ".join(items if len(items) <= MOST_ITEMS else [*items[:3], "...", items[-1]])


def _cell(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else brief(value)


def _html_row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
