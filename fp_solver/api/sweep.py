"""Runs a command for each value of one key or two, and goes on with a sweep that was stopped."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import Any

from fp_solver.api.checks import require_workers, vouched
from fp_solver.api.keeper import checkpoints
from fp_solver.api.outputs import PathLike
from fp_solver.api.points import agrees, command_name, outcome, row_of
from fp_solver.api.threads import one_thread
from fp_solver.api.workers import Answers, Death, core_count, on_processes, on_ranks, rank_pool
from fp_solver.errors import InputError
from fp_solver.fem.team import ALONE, Team
from fp_solver.io.folder import Folder, holding
from fp_solver.io.inputs import (
    FILE_OPTIONS,
    case_files,
    checksums,
    option_files,
    require_unchanged,
    stamp,
)
from fp_solver.io.sweep_result import DIED, PENDING, REFUSED, SweepResult
from fp_solver.io.values import as_json, read_over
from fp_solver.io.variants import Maker, maker_from, maker_of
from fp_solver.model.case import Case

SAME_REFUSALS = 200  # points in a row whose cases have one mistake, which then holds for all
NOT_YET = {"status": PENDING, "failure": "It has not been computed. fp-solver resume goes on."}

type Progress = Callable[[int, int], None]
type Point = Callable[[Mapping[str, Any]], dict[str, Any]]  # from its values to its outcome


def sweep(
    command: Any,
    case: Case | PathLike | Callable[..., Case],
    over: Mapping[str, Any],
    *,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    folder: PathLike | None = None,
    progress: Progress | None = None,
    comm: Any = None,
    **options: Any,
) -> SweepResult:
    """Runs "run", "steady", "lsi", "particles" or "validate", with its `options`, at each point.

    `over` is as {"temperature": [0.1, 0.2]} or {"parameters.K": "log:0.1:10:20"}. `case` may be a
    case file, or a function that makes a Case from a point's values. With a `folder`, the rows are
    kept there as they come, for `resume`. `progress` gets the points done, and their number.
    If a point fails, the ToleranceError's `result` holds all the rows.
    """
    team = Team(comm)
    with team.jointly():
        require_workers(workers)
        name, (values, scales) = command_name(command, options), read_over(over)
        options |= {
            key: str(Path(x).resolve())
            for key in FILE_OPTIONS
            if isinstance(x := options.get(key), str | os.PathLike)
        }
        settings = {key: [x] for key, x in (overrides or {}).items()} | values
        files = [*case_files(case, settings), *option_files(options)]
        stamps, sums = {path: stamp(path) for path in files}, checksums(files)
        make, origin = maker_of(case, list(values), overrides or {})
        reread = files if "file" in origin else option_files(options)
        origin |= {"sha256": sums, "reread": list(map(str, reread))}
        points = _points(values)
        first, sample = _first_case(make, points)
        try:
            stored = as_json(options, "options")
        except InputError:
            if folder is not None:
                raise InputError(
                    "With a folder, an option must be a number, a text or a file."
                ) from None
            stored = {}
    planned = SweepResult(
        case=sample,
        command=name,
        over=values,
        scales=scales,
        options=stored,
        origin=origin | {"point": first},
        rows=[row_of(point, NOT_YET) for point in points],
        seconds=0.0,
    )
    with ExitStack() as stack:
        held = None if folder is None else stack.enter_context(holding(Path(folder), team))
        if held:
            held.write(planned)
        point = partial(outcome, name, make, options | stored, {x: stamps[x] for x in reread})
        result = _fill(planned, point, held, workers, progress, team)
        if all(row["status"] == REFUSED for row in result.rows):
            if held:
                held.take_back()
            raise InputError(result.rows[0]["failure"])
    return vouched(result)


def resume_sweep(
    earlier: SweepResult, held: Folder, case: Any, workers: int | None, progress: Any
) -> SweepResult:
    with held.team.jointly():
        require_workers(workers)
        origin = earlier.origin
        stamps = {path: stamp(path) for path in map(Path, origin["reread"])}
        require_unchanged(origin["sha256"], stamps)
        make = maker_from(origin, earlier.case, case, origin["point"])
        point = partial(outcome, earlier.command, make, earlier.options, stamps)
        if case is not None:
            _require_same_numbers(earlier, point)
    held.supersedes_from = 0
    return vouched(_fill(earlier, point, held, workers, progress, held.team))


def _require_same_numbers(earlier: SweepResult, point: Point) -> None:
    """Python code can't be compared, but what it gives can."""
    finished = [row for row in earlier.rows if "case" in row]  # those with a summary
    for row in finished[:1] + finished[1:][-1:]:
        values = {key: row[key] for key in earlier.over}
        with one_thread():
            again = row_of(values, point(values))
        if not agrees(earlier, row, again):
            raise InputError(
                f"The case has changed since the sweep began: at {earlier.label(row)} it gives "
                "other numbers. Restore it, or sweep again."
            )


def _points(over: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(over, values, strict=True)) for values in product(*over.values())]


def _first_case(make: Maker, points: list[dict[str, Any]]) -> tuple[dict[str, Any], Case]:
    """The first point that has a case. If none has, the mistake is the sweep's."""
    refusals: list[str] = []
    # A stride through the points comes first, so that a long sweep is refused quickly.
    for point in [*points[:: 1 + len(points) // (SAME_REFUSALS - 1)], points[-1], *points]:
        try:
            return point, make(point)
        except InputError as error:
            refusals.append(str(error))
        if len(refusals) == SAME_REFUSALS and len(set(refusals)) == 1:
            break
    raise InputError(refusals[0])


def _fill(
    result: SweepResult,
    point: Point,
    held: Folder | None,
    workers: int | None,
    progress: Progress | None,
    team: Team,
) -> SweepResult:
    points = _points(result.over)
    missing = [k for k, row in enumerate(result.rows) if row["status"] in (PENDING, DIED)]

    def job(number: int) -> dict[str, Any]:
        return point(points[number])

    collect = partial(_collect, result, len(missing), held, progress)
    with one_thread(), team.jointly():
        if team.comm is None:
            return collect(on_processes(job, missing, workers or core_count()))
        with rank_pool(job, team.comm) as pool:
            filled = collect(on_ranks(pool, missing, team.size)) if pool else None
    rows, seconds = team.gather(filled and (filled.rows, filled.seconds))[0]
    return replace(result, rows=rows, seconds=seconds)


def _collect(
    earlier: SweepResult,
    left: int,
    held: Folder | None,
    progress: Progress | None,
    answers: Answers,
) -> SweepResult:
    began, rows, latest = perf_counter(), list(earlier.rows), earlier
    with ExitStack() as stack:
        stack.enter_context(closing(answers))
        if held:  # only this rank writes
            stack.callback(setattr, held, "team", held.team)
            held.team = ALONE
            keep = stack.enter_context(checkpoints(held))
        for answer in answers:
            if answer is not None:
                number, found = answer
                if isinstance(found, Death):
                    reason = (
                        f"Its process died, with status {found.status}. Memory may have run out."
                    )
                    found = {"status": DIED, "failure": f"{reason} Resume with fewer workers."}
                rows[number] = row_of({key: rows[number][key] for key in earlier.over}, found)
                seconds, left = earlier.seconds + perf_counter() - began, left - 1
                latest = replace(earlier, rows=list(rows), seconds=seconds)
            if held:
                keep(lambda latest=latest: latest)  # type: ignore[misc]
            if progress:
                progress(len(rows) - left, len(rows))
        if held:
            held.write(latest)
    return latest
