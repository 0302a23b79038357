"""A network's data and a start's samples, from CSV, NPZ or NPY files."""

import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from fp_solver.errors import InputError
from fp_solver.io.delimited import DelimitedTable, folded
from fp_solver.io.files import require_file
from fp_solver.model.arrays import Array, as_typed, numbers
from fp_solver.model.formula import Formula

MOST_BYTES = 1e9
ARRAY_SUFFIXES = (".npz", ".npy")


def read_network_data(
    path: Path, neuron: str, target: str, variables: Sequence[str], parameters: Mapping[str, float]
) -> tuple[dict[str, Array], Array]:
    """The columns that the neuron uses, under the names that it gives them, and the targets."""
    words = list(dict.fromkeys(re.findall(r"(?<![\w.])[^\W\d]\w*", neuron)))
    own = {*variables, *parameters}
    table: Mapping[str, Array]
    if path.suffix.lower() in ARRAY_SUFFIXES:
        table = _as_columns(read_arrays(path))
    else:
        table = DelimitedTable(path, [target, *(word for word in words if word not in own)])
    listing = f"The columns of {path} are: {', '.join(table) or 'unnamed, so add a header row'}."
    target_column = match_column(target, table, path)
    if target_column is None:
        raise InputError(
            f"The column '{target}', which network.target names, is missing. {listing}"
        )
    # A variable may differ from a column by its letter case. With the same spelling, it clashes.
    found = {
        w: w if w in table else None if w in {*own, "e", "pi"} else match_column(w, table, path)
        for w in words
    }
    sources = {word: column for word, column in found.items() if column is not None}
    try:
        used = Formula(neuron, [*variables, *sources], parameters, "network.neuron").symbols
    except InputError as error:
        raise InputError(f"{error} {listing}") from None
    inputs = {word: table[column] for word, column in sources.items() if word in used}
    return inputs, table[target_column]


def read_samples(path: Path, variables: Sequence[str]) -> Array:
    """Shaped (m, d): by the variables' names, or else in the file's order."""
    table: Mapping[str, Array]
    is_arrays = path.suffix.lower() in ARRAY_SUFFIXES
    table = read_arrays(path) if is_arrays else DelimitedTable(path, variables)
    names = [match_column(variable, table, path) for variable in variables]
    if all(names):
        columns = [_within_ends(table[name], f"{path}: '{name}'") for name in names if name]
        if all(
            column.size == len(column) == len(columns[0]) for column in map(np.atleast_1d, columns)
        ):
            return np.column_stack(columns)
    if isinstance(table, DelimitedTable):
        if not any(names) and (points := table.in_order(len(variables))) is not None:
            return points
    elif len(table) == 1:
        points = _within_ends(next(iter(table.values())), str(path))
        if points.shape[1:] == (len(variables),) or points.ndim == len(variables) == 1:
            return points
    raise InputError(
        f"{path} must hold a row a point, and a column for each of {', '.join(variables)}. "
        f"It has: {', '.join(table) or 'another number of columns, and no header'}."
    )


def _within_ends(values: Array, label: str) -> Array:
    """In single precision, a point on a wall at 0.1 would lie just beyond it."""
    wide = numbers(values, label)
    if not wide.ndim or not wide.size:
        return wide
    return wide.clip(as_typed(values.min(axis=0)), as_typed(values.max(axis=0)))


def match_column(name: str, table: Mapping[str, Array], path: Path) -> str | None:
    if name in table:
        return name
    alike = {column for column in table if folded(column) == folded(name)}
    if len(alike) > 1:
        raise InputError(f"{path} has columns {' and '.join(sorted(alike))}: which is '{name}'?")
    return alike.pop() if alike else None


def read_arrays(path: Path) -> dict[str, Array]:
    require_file(path, MOST_BYTES)
    try:
        loaded = np.load(path, mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            return _by_field({path.stem: loaded})
        with loaded:
            if sum(member.file_size for member in loaded.zip.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to over {MOST_BYTES / 1e6:,.0f} MB")
            return _by_field({name: np.asarray(loaded[name]) for name in loaded})
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        reason = "it is not an archive of plain numbers" if "pickle" in str(error) else error
        raise InputError(f"{path} can't be read: {reason}. Write it with numpy.savez.") from None


def _by_field(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """An array of records gives an array a field."""
    return {
        field or name: array[field] if field else array
        for name, array in arrays.items()
        for field in array.dtype.names or [""]
    }


def _as_columns(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """A matrix X gives the columns X1, X2, ..., or X if it has only one."""
    columns: dict[str, Array] = {}
    for name, array in arrays.items():
        if array.ndim == 2 and array.shape[1] > 1:
            columns = {f"{name}{k + 1}": column for k, column in enumerate(array.T)} | columns
        else:
            columns[name] = array[:, 0] if array.shape[1:] == (1,) else array
    return columns
