"""result.h5, whose layout docs/results.md gives."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

import h5py
import numpy as np

from fp_solver.analysis.shapes import Shapes
from fp_solver.analysis.sobolev import LsiResult
from fp_solver.analysis.states import StationaryState, SteadyResult
from fp_solver.errors import InputError
from fp_solver.evolution.result import Result
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.snapshot import Snapshot
from fp_solver.io.document import case_from_document, document_from_case
from fp_solver.io.files import require_file
from fp_solver.particles.result import ParticleResult
from fp_solver.validation.verdict import Verdict

FILE_NAME = "result.h5"
FORMATS = {
    Result: "fp-solver run",
    SteadyResult: "fp-solver steady",
    LsiResult: "fp-solver lsi",
    ParticleResult: "fp-solver particles",
    Verdict: "fp-solver validate",
}
FORMAT_VERSION = 1

type AnyResult = Result | SteadyResult | LsiResult | ParticleResult | Verdict


class Unstored:
    """Takes the place of a Python callable, loss or energy term, since a file holds no code."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *arguments: Any) -> NoReturn:
        raise InputError(
            f"'{self.name}' was Python code, which a result file does not hold. Build the case "
            "again to use it."
        )

    value = derivative = energy = variation = __call__


def write_result(result: AnyResult, path: Path) -> None:
    with h5py.File(path, "w") as file:
        file.attrs.update(format=FORMATS[type(result)], format_version=FORMAT_VERSION)
        file["summary"] = json.dumps(result.summary())
        case = file.create_group("case")
        document = document_from_case(result.case)
        case["document"] = json.dumps(document, default=lambda part: _store(case, part))
        if isinstance(result, Result):
            _write_run(result, file)
        elif isinstance(result, SteadyResult):
            _write_snapshots(file, "states", [state.snapshot for state in result.states])
        elif isinstance(result, ParticleResult):
            file.create_group("history", track_order=True).update(result.history)
            file.update(times=result.times, positions=result.positions)
        elif isinstance(result, Verdict):
            file["pictures"] = json.dumps(result.pictures)
        else:
            shapes = result.shapes
            file["frame"] = shapes.frame
            _write_snapshot(file, "log_density", shapes.log_density)
            _write_snapshots(file, "modes", shapes.modes)
            if shapes.root_of_extremiser is not None:
                _write_snapshot(file, "root_of_extremiser", shapes.root_of_extremiser)


def _write_run(result: Result, file: h5py.File) -> None:
    file.create_group("history", track_order=True).update(result.history)
    if result.predictions is not None:
        file["predictions"] = result.predictions
    for name, snapshots in (("states", result.states), ("gibbs", result.gibbs_pictures)):
        for time, group in zip(
            snapshots, _write_snapshots(file, name, snapshots.values()), strict=True
        ):
            group.attrs["time"] = time


def read_result(path: str | os.PathLike[str]) -> Any:
    """Opens the result that a command or `save` wrote: the folder, or its result.h5."""
    if not isinstance(path, str | os.PathLike):
        raise InputError("load takes the name of a folder, or of its result.h5.")
    path = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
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
    document = json.loads(case["document"][()], object_hook=lambda table: _fetch(case, table))
    if summary.get("error_estimate", 0) is None:
        summary["error_estimate"] = np.inf
    summary |= {"case": case_from_document(document), "notes": tuple(summary["notes"])}
    if kind is Result:
        return _read_run(file, summary)
    if kind is SteadyResult:
        pairs = zip(summary["states"], file["states"].values(), strict=True)
        summary["states"] = [StationaryState(**row, snapshot=_read_snapshot(g)) for row, g in pairs]
    elif kind is ParticleResult:
        summary |= {"times": file["times"][()].tolist(), "positions": file["positions"][()]}
        summary["history"] = {name: column[()] for name, column in file["history"].items()}
    elif kind is Verdict:
        summary["pictures"] = json.loads(file["pictures"][()])
    else:
        summary["shapes"] = Shapes(
            file["frame"][()],
            _read_snapshot(file["log_density"]),
            [_read_snapshot(group) for group in file["modes"].values()],
            _read_snapshot(file["root_of_extremiser"]) if "root_of_extremiser" in file else None,
        )
    return kind(**{field.name: summary[field.name] for field in fields(kind)})


def _read_run(file: h5py.File, summary: dict[str, Any]) -> Result:
    states, pictures = (
        {float(group.attrs["time"]): _read_snapshot(group) for group in file[name].values()}
        for name in ("states", "gibbs")
    )
    return Result(
        summary["case"],
        {name: column[()] for name, column in file["history"].items()},
        file["predictions"][()] if "predictions" in file else None,
        states,
        pictures,
        summary["error_estimate"],
        summary["seconds"],
        summary["notes"],
        summary["failure"],
        summary.get("theorems"),
    )


def _store(group: h5py.Group, part: Any) -> Any:
    """Puts what JSON can't hold beside the document, and gives a reference to it."""
    if isinstance(part, np.generic):
        return part.item()
    if isinstance(part, Mapping):
        return dict(part)
    if isinstance(part, np.ndarray):
        group[name := f"array_{len(group)}"] = part
        return {"$array": name}
    if isinstance(part, Snapshot):
        _write_snapshot(group, "start", part)
        return {"$state": "start"}
    return {"$python": str(getattr(part, "name", getattr(part, "__name__", type(part).__name__)))}


def _fetch(group: h5py.Group, table: dict[str, Any]) -> Any:
    match table:
        case {"$array": str(name)}:
            return group[name][()]
        case {"$state": str(name)}:
            return _read_snapshot(group[name])
        case {"$python": str(name)}:
            return Unstored(name)
    return table


def _write_snapshots(file: h5py.File, name: str, snapshots: Iterable[Snapshot]) -> list[h5py.Group]:
    group = file.create_group(name, track_order=True)
    return [_write_snapshot(group, str(index), each) for index, each in enumerate(snapshots)]


def _write_snapshot(parent: h5py.Group, name: str, snapshot: Snapshot) -> h5py.Group:
    group = parent.create_group(name)
    group["values"] = snapshot.space.tensor(snapshot.values)
    for k, axis in enumerate(snapshot.space.axes):
        stored = group.create_group(f"axis_{k}")
        stored.update(
            edges=axis.edges, degrees=axis.degrees, nodes=axis.nodes, weights=axis.weights
        )
        stored.attrs.update(periodic=bool(axis.periodic), limits=axis.limits)
    return group


def _read_snapshot(group: h5py.Group) -> Snapshot:
    values = group["values"][()]
    stored = (group[f"axis_{k}"] for k in range(values.ndim))
    space = BoxSpace(
        [
            Axis(a["edges"][()], a["degrees"][()], bool(a.attrs["periodic"]), a.attrs["limits"])
            for a in stored
        ]
    )
    return Snapshot(space, values.reshape(space.size))
