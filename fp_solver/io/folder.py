"""A run's folder. Nothing in it is ever overwritten by another run."""

import csv
import json
import os
from itertools import count
from pathlib import Path

import numpy as np

from fp_solver.errors import InputError
from fp_solver.evolution.result import Result
from fp_solver.io.result_file import FILE_NAME, AnyResult, write_result
from fp_solver.particles.result import ParticleResult

FIGURES = (
    "density",
    "density_pairs",
    "gap",
    "predictor",
    "theorems",
    "states",
    "measure",
    "rates",
    "along_run",
    "moments",
    "histograms",
    "distances",
    "marginals",
    "study",
)
OWN_FILES = (
    FILE_NAME,
    "summary.json",
    "history.csv",
    "density.gif",
    *(f"{name}.{suffix}" for name in FIGURES for suffix in ("png", "pdf")),
)


def require_writable(folder: Path) -> None:
    """Checked before a run, so that its work is not lost after it."""
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{folder} is not a folder that can be written to. Choose another.")


def write_folder(result: AnyResult, folder: Path) -> Path | None:
    """Gives the sibling that an earlier result was moved to, if there was one."""
    require_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    # Written under another name first, so that a full disk leaves the earlier result in place.
    partial = folder / f".{FILE_NAME}.{os.getpid()}"
    try:
        write_result(result, partial)
        sibling = _set_aside(folder)
        partial.rename(folder / FILE_NAME)
    finally:
        partial.unlink(missing_ok=True)
    summary = json.dumps(result.summary(), indent=1, allow_nan=False)
    (folder / "summary.json").write_text(summary + "\n", encoding="utf-8")
    if isinstance(result, Result | ParticleResult):
        with (folder / "history.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(result.history)
            writer.writerows(zip(*(map(_cell, x) for x in result.history.values()), strict=True))
    return sibling


def _cell(value: float) -> str:
    return "" if np.isnan(value) else repr(float(value)).removesuffix(".0")


def _set_aside(folder: Path) -> Path | None:
    """Only a result's own files move, since the folder may hold the user's too."""
    earlier = [folder / name for name in OWN_FILES if (folder / name).exists()]
    if not earlier:
        return None
    base = folder if folder.name not in ("", "..") else folder.resolve()
    siblings = (base.with_name(f"{base.name}.{number}") for number in count(1))
    sibling = next(path for path in siblings if not path.exists())
    sibling.mkdir()
    for path in earlier:
        path.rename(sibling / path.name)
    return sibling
