"""Reads a tabulated log-density, from CSV or NPZ."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fp_solver.errors import InputError, suggest
from fp_solver.io.data import ARRAY_SUFFIXES, match_column, read_arrays
from fp_solver.io.delimited import INDEX, DelimitedTable, as_name
from fp_solver.model.arrays import Array, as_typed, numbers
from fp_solver.model.case import Case
from fp_solver.model.table import tabulated

VALUES = "log_density"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", *ARRAY_SUFFIXES)
SETTINGS = {"solve.tolerance": "tolerance", "domain.periodic": "periodic", "variables": "variables"}


def load_table(path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Case:
    """The case whose stationary state has the file's `log_density`.

    The other columns are its variables, unless `overrides` lists those as "variables". They may
    also set "solve.tolerance" and "domain.periodic".
    """
    path, overrides = Path(path), overrides or {}
    if unknown := set(overrides) - set(SETTINGS):
        raise InputError(
            f"A table has no '{min(unknown)}' to set. {suggest(min(unknown), SETTINGS)}"
        )
    options = {SETTINGS[key]: value for key, value in overrides.items()}
    table: Mapping[str, Array]
    table = (
        read_arrays(path)
        if path.suffix.lower() in ARRAY_SUFFIXES
        else DelimitedTable(path, [VALUES])
    )
    column = match_column(VALUES, table, path)
    names = options.pop(
        "variables",
        [as_name(name) for name in table if name != column and _is_coordinate(table, name)],
    )
    found = (
        [match_column(str(name), table, path) for name in names]
        if isinstance(names, list | tuple)
        else []
    )
    if column is None or not 1 <= len(found) <= 3 or None in found:
        raise InputError(
            f"{path} must have a column {VALUES}, and 1 to 3 columns of coordinates. It has: "
            f"{', '.join(table) or 'no header'}. To leave columns out, list the others, as in "
            """--set 'variables=["x"]'."""
        )
    values = numbers(table[column], f"{path}: '{column}'")
    coordinates = [numbers(as_typed(table[name]), f"{path}: '{name}'") for name in found if name]
    if all(x.shape == values.shape for x in coordinates):
        coordinates, values = _gridded(path, [x.ravel() for x in coordinates], values.ravel())
    return replace(tabulated(coordinates, values, names, **options), name=path.stem)


def _is_coordinate(table: Mapping[str, Array], name: str) -> bool:
    if INDEX.fullmatch(name):
        return False
    return not isinstance(table, DelimitedTable) or table.has_numbers(name)


def _gridded(path: Path, columns: list[Array], values: Array) -> tuple[list[Array], Array]:
    """From a row a point, in any order."""
    axes, places = zip(*(np.unique(x, return_inverse=True) for x in columns), strict=True)
    shape = [len(x) for x in axes]
    if np.prod(shape) != len(values) or len(np.unique(np.ravel_multi_index(places, shape))) != len(
        values
    ):
        raise InputError(
            f"{path} has {len(values):,} rows, but its coordinates take "
            f"{' by '.join(map(str, shape))} values. It needs one row for each point of that "
            "grid. If a column is no coordinate, "
            """list those that are, as in --set 'variables=["x"]'."""
        )
    grid = np.empty(shape)
    grid[places] = values
    return list(axes), grid
