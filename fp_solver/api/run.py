"""Solve a case, or go on with a run."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fp_solver.analysis.theorems import TheoremObserver
from fp_solver.api.checks import require_case, vouched
from fp_solver.api.keeper import checkpoints
from fp_solver.api.outputs import PathLike
from fp_solver.api.threads import one_thread
from fp_solver.errors import InputError
from fp_solver.evolution.passes import Keeper, Progress, evolve, require_runnable, unstarted
from fp_solver.evolution.result import Result
from fp_solver.fem.team import Team
from fp_solver.io.document import differing_key
from fp_solver.io.folder import Folder, holding
from fp_solver.io.result_file import FILE_NAME, read_result
from fp_solver.io.sweep_result import SweepResult
from fp_solver.model.arrays import number, numbers
from fp_solver.model.case import Case

RESUME_KEYS = ("solve.end_time", "solve.times", "solve.tolerance")


def solve(
    case: Case,
    progress: Progress | None = None,
    *,
    folder: PathLike | None = None,
    comm: Any = None,
) -> Result:
    """Evolves the density to the case's tolerance.

    `progress` is called after each step, with the time reached and the number of the pass.
    It writes files only if given a `folder`: checkpoints for `resume`, and then the result.
    With an mpi4py `comm`, whose ranks must all make the call, the mesh is shared out among them.
    A ToleranceError holds what was computed, as its `result`.
    """
    require_case(case, "solve")
    team = Team(comm)
    if folder is None:
        return vouched(_evolve(case, progress, team))
    require_runnable(case)
    with holding(Path(folder), team) as held:
        held.write(unstarted(case))
        try:
            return _evolve_into(held, case, progress, None)
        except InputError:
            # Bad input that shows before the first checkpoint leaves nothing behind.
            if team.rank == 0 and read_result(held.path).checkpoint is None:
                held.take_back()
            raise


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
            from fp_solver.api.sweep import resume_sweep  # which imports this module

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
        return _evolve_into(held, case, progress, earlier if usable else None)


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


def _evolve_into(
    folder: Folder, case: Case, progress: Progress | None, earlier: Result | None
) -> Result:
    with checkpoints(folder) as keeper:
        result = _evolve(case, progress, folder.team, keeper, earlier)
        folder.write(result)
    return vouched(result)


def _evolve(
    case: Case,
    progress: Progress | None,
    team: Team,
    keeper: Keeper | None = None,
    earlier: Result | None = None,
) -> Result:
    with one_thread(), team.jointly():
        observer = TheoremObserver(case, team)
        return observer.conclude(evolve(case, progress, observer, team, keeper, earlier))
