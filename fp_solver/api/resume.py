"""Go on with a run or a sweep."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fp_solver.api.outputs import PathLike
from fp_solver.api.run import evolve_into
from fp_solver.api.sweep import resume_sweep
from fp_solver.errors import InputError
from fp_solver.evolution.passes import Progress
from fp_solver.evolution.result import Result
from fp_solver.fem.team import Team
from fp_solver.io.document import differing_key
from fp_solver.io.folder import holding
from fp_solver.io.result_file import FILE_NAME, read_result
from fp_solver.io.sweep_result import SweepResult
from fp_solver.model.arrays import number, numbers
from fp_solver.model.case import Case

RESUME_KEYS = ("solve.end_time", "solve.times", "solve.tolerance")


def resume(
    folder: PathLike,
    overrides: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    *,
    case: Any = None,
    workers: int | None = None,
    comm: Any = None,
) -> Any:
    """Finishes the run or the sweep in `folder`, on any number of ranks, and writes it there.

    `overrides` may set "solve.end_time" to extend it, "solve.times" to save more times, and
    "solve.tolerance". A `case` that holds Python code must be given again: no file holds code.
    A sweep takes no overrides, and its `progress` and `workers` are as for `sweep`.
    """
    path, team = Path(folder), Team(comm)
    path = path.parent if path.name == FILE_NAME else path
    if not (path / FILE_NAME).is_file():
        raise InputError(f"{path} holds no run to resume. Start one with fp-solver run.")
    with holding(path, team) as held:
        with team.jointly():
            earlier = read_result(path)
        if isinstance(earlier, SweepResult):
            if overrides:
                raise InputError("A sweep resumes as it began. For other settings, sweep again.")
            return resume_sweep(earlier, held, case, workers, progress)
        if not isinstance(earlier, Result):
            raise InputError(
                f"{path} is not the result of a run, and only a run or a sweep can be resumed."
            )
        if case is not None and (key := differing_key(case, earlier.case)):
            raise InputError(f"The run in {path} is of another problem: its {key} differs.")
        case = _extended(case or earlier.case, earlier, overrides or {})
        reached = earlier.history["time"].max(initial=0)
        held.supersedes_from = max(earlier.times, default=0)
        # An earlier time to save, or a tighter tolerance, calls for a run from the start.
        usable = [time for time in case.saved_times if time <= reached] == earlier.times
        usable &= earlier.checkpoint is not None and case.tolerance >= earlier.tolerance
        return evolve_into(held, case, progress, earlier if usable else None)


def _extended(case: Case, earlier: Result, overrides: Mapping[str, Any]) -> Case:
    if unknown := set(overrides) - set(RESUME_KEYS):
        raise InputError(
            f"resume can set only {', '.join(RESUME_KEYS)}, and not '{min(unknown)}'. To go on "
            "with another problem, give its case [initial] result."
        )
    more = numbers(overrides.get("solve.times", ()), "solve.times").ravel().tolist()
    times = [*earlier.case.saved_times, *case.saved_times, *more]
    end = number(overrides.get("solve.end_time", max(times)), "solve.end_time", positive=True)
    if end < (reached := earlier.history["time"].max(initial=0)):
        raise InputError(
            f"The run has already reached t = {reached:g}. Give a later solve.end_time."
        )
    times = [time for time in times if time <= end or time in more]
    return replace(
        case, times=times, end_time=end, tolerance=overrides.get("solve.tolerance", case.tolerance)
    )
