"""result.h5, whose layout docs/results.md gives."""

import json
import os
from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import h5py
import numpy as np

from fp_solver.analysis.diagram import BranchesResult
from fp_solver.analysis.shapes import Shapes
from fp_solver.analysis.sobolev import LsiResult
from fp_solver.analysis.states import StationaryState, SteadyResult
from fp_solver.errors import InputError
from fp_solver.evolution.result import Result
from fp_solver.fem.snapshot import Snapshot
from fp_solver.io.document import case_from_document, document_from_case
from fp_solver.io.files import require_file
from fp_solver.io.run_file import read_run, write_run
from fp_solver.io.snapshot_file import SnapshotReader, SnapshotWriter
from fp_solver.io.sweep_result import SweepResult
from fp_solver.particles.result import ParticleResult
from fp_solver.validation.verdict import Verdict

FILE_NAME = "result.h5"
FORMATS = {
    Result: "fp-solver run",
    SteadyResult: "fp-solver steady",
    LsiResult: "fp-solver lsi",
    ParticleResult: "fp-solver particles",
    Verdict: "fp-solver validate",
    SweepResult: "fp-solver sweep",
    BranchesResult: "fp-solver branches",
}
FORMAT_VERSION = 2
EXIT_ARRAYS = ("exit_times", "exit_boundaries")  # of particles, where a wall absorbs

type AnyResult = (
    Result | SteadyResult | LsiResult | ParticleResult | Verdict | SweepResult | BranchesResult
)


class Unstored:
    """Takes the place of a Python callable, loss or energy term, since a file holds no code."""

    def __init__(self, name: str, least: float | None = None) -> None:
        """`least` is that of a temperature."""
        self.name, self.least = name, least

    def __call__(self, *arguments: Any) -> NoReturn:
        raise InputError(
            f"'{self.name}' was Python code, which a result file does not hold. Build the case "
            "again to use it."
        )

    value = derivative = energy = variation = __call__


def write_result(result: AnyResult, target: Any) -> None:
    """`target` is a path, or a binary file."""
    writer = SnapshotWriter()
    with h5py.File(target, "w") as file:
        file.attrs.update(format=FORMATS[type(result)], format_version=FORMAT_VERSION)
        file["summary"] = json.dumps(result.summary())
        case = file.create_group("case")
        document, store = document_from_case(result.case), partial(_store, case, writer)
        if callable(schedule := document["temperature"]):
            document["temperature"] = store(schedule) | {"least": float(result.case.temperature)}
        case["document"] = json.dumps(document, default=store)
        if isinstance(result, Result):
            write_run(result, file, writer)
        elif isinstance(result, SteadyResult):
            groups = writer.write_all(file, "states", [state.snapshot for state in result.states])
            for state, group in zip(result.states, groups, strict=True):
                writer.write_all(group, "current", state.currents)
        elif isinstance(result, ParticleResult):
            file.create_group("history", track_order=True).update(result.history)
            file.update(times=result.times, positions=result.positions)
            file.update({k: x for k in EXIT_ARRAYS if (x := getattr(result, k)) is not None})
        elif isinstance(result, Verdict):
            file["pictures"] = json.dumps(result.pictures)
        elif isinstance(result, BranchesResult):
            writer.write_all(file, "states", result.snapshots)
        elif isinstance(result, LsiResult):
            shapes = result.shapes
            file["frame"] = shapes.frame
            writer.write(file, "log_density", shapes.log_density)
            writer.write_all(file, "modes", shapes.modes)
            if shapes.root_of_extremiser is not None:
                writer.write(file, "root_of_extremiser", shapes.root_of_extremiser)


def result_path(path: str | os.PathLike[str]) -> Path:
    """A folder stands for the result in it."""
    return Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)


def read_result(path: str | os.PathLike[str]) -> Any:
    """Opens the result that a command or `save` wrote: the folder, or its result.h5."""
    if not isinstance(path, str | os.PathLike):
        raise InputError("load takes the name of a folder, or of its result.h5.")
    path = result_path(path)
    require_file(path, np.inf)
    try:
        with h5py.File(path, "r") as file:
            return _read(file, path)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError):
        raise InputError(
            f"{path} is damaged, or is not a result of fp-solver. Run the case again."
        ) from None


def _read(file: h5py.File, path: Path) -> AnyResult:
    kind = {name: kind for kind, name in FORMATS.items()}[file.attrs["format"]]
    if file.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer fp-solver. Upgrade to open it.")
    summary, case = json.loads(file["summary"][()]), file["case"]
    reader = SnapshotReader()
    document = json.loads(case["document"][()], object_hook=partial(_fetch, case, reader))
    if summary.get("error_estimate", 0) is None:
        summary["error_estimate"] = np.inf
    summary |= {"case": case_from_document(document), "notes": tuple(summary["notes"])}
    if kind is Result:
        return read_run(file, summary, reader)
    if kind is SteadyResult:
        pairs = zip(summary["states"], file["states"].values(), strict=True)
        summary["states"] = [
            StationaryState(
                **row, snapshot=reader.read(g), currents=reader.read_all(g.get("current", {}))
            )
            for row, g in pairs
        ]
    elif kind is ParticleResult:
        summary |= {"times": file["times"][()].tolist(), "positions": file["positions"][()]}
        summary |= {name: file[name][()] if name in file else None for name in EXIT_ARRAYS}
        summary["history"] = {name: column[()] for name, column in file["history"].items()}
    elif kind is Verdict:
        summary["pictures"] = json.loads(file["pictures"][()])
    elif kind is BranchesResult:
        summary["snapshots"] = reader.read_all(file["states"])
    elif kind is LsiResult:
        summary["shapes"] = Shapes(
            file["frame"][()],
            reader.read(file["log_density"]),
            reader.read_all(file["modes"]),
            reader.read(file["root_of_extremiser"]) if "root_of_extremiser" in file else None,
        )
    return kind(**{field.name: summary[field.name] for field in fields(kind)})


def _store(group: h5py.Group, writer: SnapshotWriter, part: Any) -> Any:
    """Puts what JSON can't hold beside the document, and gives a reference to it."""
    if isinstance(part, np.generic):
        return part.item()
    if isinstance(part, Mapping):
        return dict(part)
    if isinstance(part, np.ndarray):
        group[name := f"array_{len(group)}"] = part
        return {"$array": name}
    if isinstance(part, Snapshot):
        writer.write(group, "start", part)
        return {"$state": "start"}
    return {"$python": str(getattr(part, "name", getattr(part, "__name__", type(part).__name__)))}


def _fetch(group: h5py.Group, reader: SnapshotReader, table: dict[str, Any]) -> Any:
    match table:
        case {"$array": str(name)}:
            return group[name][()]
        case {"$state": str(name)}:
            return reader.read(group[name])
        case {"$python": str(name)}:
            return Unstored(name, table.get("least"))
    return table
