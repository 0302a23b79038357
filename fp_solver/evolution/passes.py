"""Runs the problem again, more finely, until the error estimate meets the tolerance."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter

import numpy as np

from fp_solver.errors import ToleranceError
from fp_solver.evolution.columns import history_columns
from fp_solver.evolution.march import March
from fp_solver.evolution.recorder import Observer, Recorder
from fp_solver.evolution.result import Result
from fp_solver.fem.mesh_start import mesh_start
from fp_solver.fem.policy import choose_resolution, require_solvable
from fp_solver.fem.start import ResumedStart, Start, prepare_start
from fp_solver.fem.team import ALONE, Team
from fp_solver.model.case import Case
from fp_solver.model.derivatives import check_derivatives
from fp_solver.model.symmetry import check_symmetries

MOST_PASSES = 6
# Of the tolerance. In one dimension, extra accuracy costs far less than a second pass.
FIRST_SHARE = {1: 0.2, 2: 1.0, 3: 1.0}
STOPPED = "The run was stopped"
FINEST = 3e-14  # local accuracy: below this, round-off drowns the indicators

# Called after each step with the time reached, and the number of the pass, from 1.
type Progress = Callable[[float, int], None]


# Called after each step, with a function that gives the result so far.
type Keeper = Callable[[Callable[[], Result]], None]


def evolve(
    case: Case,
    progress: Progress | None = None,
    observer: Observer | None = None,
    team: Team = ALONE,
    keeper: Keeper | None = None,
    earlier: Result | None = None,
) -> Result:
    """The best result, whose `failure` says why if it misses the tolerance.

    With an `earlier` one, the first pass goes on from its checkpoint.
    """
    began = perf_counter() - (earlier.seconds if earlier else 0)
    require_runnable(case)
    accuracy, first = max(min(case.tolerance, 1e-2) * FIRST_SHARE[case.dimension], FINEST), 0
    if earlier is not None and earlier.checkpoint is not None:
        accuracy, first = min(accuracy, earlier.checkpoint.accuracy), earlier.checkpoint.attempt

    def on_step(time: float, so_far: Callable[[], Result]) -> None:
        if progress:
            progress(time, attempt + 1)
        if keeper:
            keeper(lambda: _stopped(replace(so_far(), seconds=perf_counter() - began)))

    best, last, stalls, hopeless = None, (0, np.inf), 0, False
    for attempt in range(first, MOST_PASSES):
        resumed = earlier if attempt == first and earlier and earlier.checkpoint else None
        checkpoint = resumed.checkpoint if resumed else None
        start = (
            ResumedStart(checkpoint.snapshots[1]) if checkpoint else start_of(case, accuracy, team)
        )
        if attempt == first:
            check_symmetries(case, start.bounds)
            check_derivatives(case, *start.representatives)
        resolution = choose_resolution(case, start, accuracy, attempt, team)
        final = hopeless or attempt == MOST_PASSES - 1 or accuracy <= FINEST
        recorder = Recorder(case, start, resolution, (accuracy, attempt), observer, resumed)
        try:
            ended = checkpoint and checkpoint.time >= case.saved_times[-1]
            for moment in () if ended else March(case, start, resolution, accuracy, checkpoint):
                recorder.add(moment)
                on_step(moment.time, recorder.result)
                # Unless it is final, a pass stops at the first saved time that misses.
                if recorder.error_estimate > case.tolerance and not (final or resolution.shortfall):
                    break
            result = recorder.result()
        except ToleranceError as error:
            result = replace(recorder.result(), failure=str(error))
        best = min(result, best or result, key=_shortcoming)
        cut_short = result.failure is None and len(result.times) < len(case.saved_times)
        if not cut_short and (result.error_estimate <= case.tolerance or result.failure or final):
            break
        reached = len(result.times)
        stalls += reached <= last[0] and result.error_estimate > 0.7 * last[1]
        hopeless, last = stalls > (accuracy > 1e-11), (reached, result.error_estimate)
        if not cut_short and (hopeless or resolution.shortfall):
            break
        gain = max(0.5 * case.tolerance / result.error_estimate / (1 + attempt), 1e-3)
        accuracy = max(accuracy * gain, FINEST)
    assert best is not None
    failure = _explain(best, resolution.shortfall)
    return replace(best.whole(), seconds=perf_counter() - began, failure=failure)


def require_runnable(case: Case) -> None:
    require_solvable(case)
    case.run_times()


def unstarted(case: Case) -> Result:
    """A run that has taken no step yet."""
    history = {name: np.empty(0) for name in history_columns(case)}
    return _stopped(Result(case, history, None, {}, {}, np.inf, 0.0))


def _stopped(result: Result) -> Result:
    reached = result.history["time"].max(initial=0)
    return replace(result, failure=f"{STOPPED} at t = {reached:.6g}. fp-solver resume finishes it.")


def start_of(case: Case, accuracy: float, team: Team) -> Start:
    return mesh_start(case, accuracy, team) if case.geometry else prepare_start(case, accuracy)


def _shortcoming(result: Result) -> tuple[int, float]:
    return -len(result.times), result.error_estimate


def _explain(result: Result, shortfall: str | None) -> str | None:
    case = result.case
    if len(result.times) < len(case.saved_times):
        reached = result.history["time"].max(initial=0)
        return (
            f"The run stopped at t = {reached:.6g}, because {shortfall or result.failure}. "
            "Check the model there, shorten solve.end_time, or loosen solve.tolerance."
        )
    if result.error_estimate <= case.tolerance:
        return None
    reason = shortfall or "finer runs gained no more: round-off, or the problem amplifies errors"
    return (
        f"The error estimate {result.error_estimate:.1e} is above the tolerance "
        f"{case.tolerance:g}, and {reason}. A looser solve.tolerance can be met."
    )
