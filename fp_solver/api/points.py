"""One point of a sweep: its command, and what becomes of it."""

from collections.abc import Callable, Mapping
from inspect import signature
from math import isclose
from pathlib import Path
from typing import Any

from fp_solver.api.analysis import lsi, steady
from fp_solver.api.particles import simulate, validate
from fp_solver.api.run import solve
from fp_solver.errors import InputError, ToleranceError, suggest
from fp_solver.io.inputs import stamp
from fp_solver.io.result_file import read_result
from fp_solver.io.sweep_result import (
    CRASHED,
    DIED,
    INCONSISTENT,
    MISSED,
    OK,
    PENDING,
    REFUSED,
    SweepResult,
    main_columns,
    observations,
)
from fp_solver.io.variants import Maker

COMMANDS: dict[str, Callable[..., Any]] = {
    "run": solve,
    "steady": steady,
    "lsi": lsi,
    "particles": simulate,
    "validate": validate,
}
RESERVED = ("case", "progress", "folder", "comm", "workers")


def command_name(command: Any, options: Mapping[str, Any]) -> str:
    for name, function in COMMANDS.items():
        if command in (name, function, function.__name__):
            known = [key for key in signature(function).parameters if key not in RESERVED]
            if unknown := set(options) - set(known):
                hint = suggest(min(unknown), known) if known else "It has none."
                raise InputError(f"{name} has no option '{min(unknown)}'. {hint}")
            return name
    raise InputError(f"'{command}' can't be swept. {suggest(str(command), COMMANDS)}")


def outcome(
    command: str,
    make: Maker,
    options: Mapping[str, Any],
    stamps: Mapping[Path, Any],
    point: Mapping[str, Any],
) -> dict[str, Any]:
    """`stamps` are those of the files that it reads, from when the sweep began."""

    def put_off() -> dict[str, Any] | None:
        for path in (path for path, old in stamps.items() if stamp(path) != old):
            reason = f"{path} changed during the sweep. Restore it and resume, or sweep again."
            return {"status": PENDING, "failure": reason}
        return None

    found = put_off() or _attempt(command, make, point, options)
    return put_off() or found


def agrees(result: SweepResult, row: dict[str, Any], again: dict[str, Any]) -> bool:
    """Whether two rows of one point have the same main quantities, within the tolerance."""
    olds, news = observations(result, row), observations(result, again)
    tolerance = row.get("tolerance") or result.case.tolerance
    floor = 0 if result.command == "lsi" else tolerance  # its tolerance is relative

    def same(old: Any, new: Any) -> bool:
        if isinstance(old, float) and isinstance(new, float):
            return isclose(old, new, rel_tol=tolerance, abs_tol=floor)
        return bool(old == new)

    main, moments = ["status", *main_columns(result)], ("mean_", "covariance_", "observables_")
    return len(olds) == len(news) and all(
        same(old.get(name), new.get(name))
        for old, new in zip(olds, news, strict=True)
        for name in old | new
        if name in main or name.startswith(moments)
    )


def _attempt(
    command: str, make: Maker, point: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """The status, and the command's summary if it got that far."""
    options = dict(options)
    if command in ("particles", "validate"):
        options["workers"] = 1
    try:
        if isinstance(options.get("result"), str):
            options["result"] = read_result(options["result"])
        summary = COMMANDS[command](make(point), **options).summary()
    except ToleranceError as error:
        computed = {} if error.result is None else error.result.summary()
        return computed | {"status": MISSED, "failure": str(error)}
    except InputError as error:
        return {"status": REFUSED, "failure": str(error)}
    except MemoryError:
        return {"status": DIED, "failure": "It ran out of memory. Resume with fewer workers."}
    except Exception as error:  # the other points must not be lost to it
        return {"status": CRASHED, "failure": f"{type(error).__name__}: {error}"}
    return summary | {
        "status": OK if summary.get("consistent", True) else INCONSISTENT,
        "failure": None,
    }


def row_of(point: Mapping[str, Any], found: Mapping[str, Any]) -> dict[str, Any]:
    values = list(point.values())
    head = {**point, "value": values[0] if len(values) == 1 else values, "status": found["status"]}
    return head | {key: value for key, value in found.items() if key not in head}
