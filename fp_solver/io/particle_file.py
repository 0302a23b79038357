"""Reads a user's particles, from NPZ, HDF5 or CSV."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fp_solver.errors import InputError
from fp_solver.io.data import ARRAY_SUFFIXES, MOST_BYTES, match_column, read_arrays
from fp_solver.io.delimited import DelimitedTable
from fp_solver.io.files import require_file
from fp_solver.io.result_file import read_result, result_path
from fp_solver.model.arrays import Array, as_typed
from fp_solver.particles.result import ParticleResult

KEYS = ("times", "positions", "step")


def read_particles(
    path: str | os.PathLike[str], variables: Sequence[str], absorbs: bool = False
) -> dict[str, Any] | ParticleResult:
    """What `particles` wrote, or else the file's `times`, `positions` and any `step`."""
    path = result_path(path)
    require_file(path, np.inf)
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return _picked(read_arrays(path), path)
    if not h5py.is_hdf5(path):
        table = DelimitedTable(path, ["time", "replica", *variables])
        return _from_rows(table, variables, path, absorbs)
    try:
        with h5py.File(path, "r") as file:
            if not str(file.attrs.get("format")).startswith("fp-solver"):
                sets = {name: x for name, x in file.items() if isinstance(x, h5py.Dataset)}
                if any(x.nbytes > 8 * MOST_BYTES for x in sets.values()):
                    raise InputError(f"{path} is over the limit of 8 GB. Save fewer times.")
                return _picked({**file.attrs, **sets}, path)
    except OSError:
        raise InputError(f"{path} is damaged. Write it again.") from None
    if not isinstance(result := read_result(path), ParticleResult):
        raise InputError(f"{path} holds no particles. Give the folder that `particles` wrote.")
    return result


def _picked(arrays: Mapping[str, Any], path: Path) -> dict[str, Any]:
    found = {
        key: np.asarray(arrays[name]) for key in KEYS if (name := match_column(key, arrays, path))
    }
    if not {"times", "positions"} <= set(found):
        raise InputError(
            f"{path} must hold the arrays times and positions. It has: {', '.join(arrays)}."
        )
    if "step" in found and found["step"].size != 1:
        del found["step"]  # a count for each time, and not a length
    found |= {key: as_typed(found[key]) for key in found.keys() - {"positions"}}
    return found | {key: found[key].item() for key in found.keys() & {"step"}}


def _from_rows(
    table: DelimitedTable, variables: Sequence[str], path: Path, absorbs: bool
) -> dict[str, Any]:
    def column(*names: str) -> Array | None:
        found = (match_column(name, table, path) for name in names)
        return next((table[name] for name in found if name), None)

    time, replica = column("time", "times", *{"t"} - set(variables)), column("replica")
    names = [x for name in variables if (x := match_column(name, table, path))]
    if time is None or len(names) < len(variables):
        raise InputError(
            f"{path} must have the columns time, {', '.join(variables)} and optionally replica, "
            "with "
            f"a row for each particle at each time. It has: {', '.join(table) or 'no header'}."
        )
    points = np.column_stack([table.column(table.place(name), absorbs) for name in names])
    times, when = np.unique(time, return_inverse=True)
    labels, which = np.unique(0 * time if replica is None else replica, return_inverse=True)
    counts = np.bincount(groups := which * len(times) + when, minlength=len(labels) * len(times))
    if absorbs and times[0] > 0 and not np.isnan(points).any():
        raise InputError(
            f"{path} does not show how many particles there were before any was absorbed. Add "
            "the rows of time 0, or a row of NaN for each absorbed particle."
        )
    # Only the absorbed may lack rows, and the first time has a row for all.
    whole = counts.reshape(len(labels), -1)[:, : 1 if absorbs else None]
    if whole.min() != counts.max():
        raise InputError(
            f"The times in {path} don't fit together: t = "
            f"{times[whole.argmin() % whole.shape[1]]:g} has "
            f"{whole.min()} particles in a replica, where another has {counts.max()}. Give each "
            "the same."
        )
    positions = np.full((len(counts), counts.max(), len(variables)), np.nan)
    positions[np.arange(counts.max()) < counts[:, None]] = points[np.argsort(groups, kind="stable")]
    return {
        "times": times,
        "positions": positions.reshape(len(labels), len(times), -1, len(variables)),
    }
