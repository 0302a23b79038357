"""A run's part of result.h5: its history, its densities and its checkpoint."""

import json
from dataclasses import asdict
from typing import Any

import h5py
import numpy as np

from fp_solver.evolution.checkpoint import Checkpoint
from fp_solver.evolution.result import Result
from fp_solver.evolution.stepper import Absorption
from fp_solver.evolution.track import Ledger
from fp_solver.io.snapshot_file import SnapshotReader, SnapshotWriter

NUMBERS = ("time", "length", "accuracy", "attempt", "memory")


def write_run(result: Result, file: h5py.File, writer: SnapshotWriter) -> None:
    file.create_group("history", track_order=True).update(result.history)
    if result.predictions is not None:
        file["predictions"] = result.predictions
    for name, snapshots in (("states", result.states), ("gibbs", result.gibbs_pictures)):
        groups = writer.write_all(file, name, snapshots.values())
        for time, group in zip(snapshots, groups, strict=True):
            group.attrs["time"] = time
            if name == "states" and time in result.currents:
                writer.write_all(group, "current", result.currents[time])
    if (checkpoint := result.checkpoint) is not None:
        group = file.create_group("checkpoint")
        numbers = {name: getattr(checkpoint, name) for name in NUMBERS}
        numbers["ledgers"] = [asdict(ledger) for ledger in checkpoint.ledgers]
        group["numbers"] = json.dumps(numbers, default=lambda array: array.tolist())
        writer.write_all(group, "tracks", checkpoint.snapshots)


def read_run(file: h5py.File, summary: dict[str, Any], reader: SnapshotReader) -> Result:
    states, pictures = (
        {float(group.attrs["time"]): reader.read(group) for group in file[name].values()}
        for name in ("states", "gibbs")
    )
    flowing = (group for group in file["states"].values() if "current" in group)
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
        {float(group.attrs["time"]): reader.read_all(group["current"]) for group in flowing},
        _read_checkpoint(file["checkpoint"], reader) if "checkpoint" in file else None,
    )


def _read_checkpoint(group: h5py.Group, reader: SnapshotReader) -> Checkpoint:
    def ledger(outflow: float, survival: float, absorbed: dict[str, Any] | None) -> Ledger:
        if absorbed is None:
            return Ledger(outflow, survival)
        exits, rates = np.array(absorbed["exits"]), np.array(absorbed["rates"])
        return Ledger(outflow, survival, Absorption(exits, rates, absorbed["lived"]))

    numbers = json.loads(group["numbers"][()])
    scout, rich = reader.read_all(group["tracks"])
    first, second = (ledger(**each) for each in numbers.pop("ledgers"))
    return Checkpoint(**numbers, snapshots=(scout, rich), ledgers=(first, second))
