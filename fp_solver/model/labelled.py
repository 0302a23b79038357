"""Results as pandas and xarray objects. Both libraries are optional, and load on first use."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from math import prod
from typing import Any

import numpy as np

from fp_solver.errors import InputError, suggest
from fp_solver.model.arrays import Array, numbers, whole_number
from fp_solver.model.case import Case
from fp_solver.model.records import Record, column_names

DEFAULT_COUNTS = {1: 401, 2: 161, 3: 61}
MOST_VALUES = 250_000_000


def data_frame(columns: Any) -> Any:
    return _optional("pandas").DataFrame(columns, copy=True)


def record_frame(records: list[Record]) -> Any:
    return data_frame(records)[column_names(records)]


def grid_lines(
    case: Case, view: Array, count: Any, by_name: Mapping[str, Any], layers: int = 1
) -> dict[str, Array]:
    """Each variable's coordinates: those given by name, or else a count of them across the view."""
    if unknown := set(by_name) - set(case.variables):
        name = min(unknown)
        raise InputError(f"to_xarray: '{name}' is no variable. {suggest(name, case.variables)}")
    default = DEFAULT_COUNTS[case.dimension]
    if count is not None:
        default = whole_number(count, "The count of points", 10**7)
    lines = {}
    for name, (low, high) in zip(case.variables, view, strict=True):
        wanted = by_name.get(name, default)
        if not np.iterable(wanted):
            label = f"{name}, unless it is a list of coordinates,"
            wanted = np.linspace(low, high, whole_number(wanted, label, 10**7))
        lines[name] = numbers(wanted, name)
        if lines[name].ndim != 1 or not lines[name].size:
            raise InputError(f"{name} must be a count, or a flat list of coordinates.")
    if (size := layers * prod(map(len, lines.values()))) > MOST_VALUES:
        raise InputError(
            f"That grid has {size:,} values, over the limit of {MOST_VALUES:,}. Give fewer points."
        )
    return lines


def density_array(
    readers: Sequence[Callable[..., Array]],
    lines: Mapping[str, Array],
    dimension: str,
    labels: Sequence[float],
) -> Any:
    """A layer for each reader, which takes a grid's coordinates, along the first dimension."""
    xarray = _optional("xarray")
    while dimension in lines:
        dimension += "_"
    coordinates = {dimension: np.array(labels), **lines}
    values = np.stack([read(*lines.values()) for read in readers])
    return xarray.DataArray(values, coordinates, list(coordinates), name="density")


def _optional(library: str) -> Any:
    try:
        return import_module(library)
    except ImportError as error:
        raise ImportError(
            f"This needs {library}, which fp-solver does not require. Install it with "
            f"`conda install -c conda-forge {library}` or `pip install {library}`."
        ) from error
