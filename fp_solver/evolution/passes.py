"""Runs the problem again, more finely, until the error estimate meets the tolerance."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter

import numpy as np

from fp_solver.errors import ToleranceError
from fp_solver.evolution.march import March
from fp_solver.evolution.recorder import Observer, Recorder
from fp_solver.evolution.result import Result
from fp_solver.fem.policy import choose_resolution, require_solvable
from fp_solver.fem.resolution import Resolution
from fp_solver.fem.start import Start, prepare_start
from fp_solver.model.case import Case
from fp_solver.model.derivatives import check_derivatives
from fp_solver.model.symmetry import check_symmetries

MOST_PASSES = 6
# Of the tolerance. In one dimension, extra accuracy costs far less than a second pass.
FIRST_SHARE = {1: 0.2, 2: 1.0, 3: 1.0}
FINEST = 3e-14  # local accuracy: below this, round-off drowns the indicators

# Called after each step with the time reached, and the number of the pass, from 1.
type Progress = Callable[[float, int], None]


def evolve(
    case: Case, progress: Progress | None = None, observer: Observer | None = None
) -> Result:
    """The best result, whose `failure` says why if it misses the tolerance."""
    began = perf_counter()
    require_solvable(case)
    case.run_times()
    accuracy = max(min(case.tolerance, 1e-2) * FIRST_SHARE[case.dimension], FINEST)
    best, last, stalls, hopeless = None, (0, np.inf), 0, False
    for attempt in range(MOST_PASSES):
        start = prepare_start(case, accuracy)
        if not attempt:
            check_symmetries(case, start.bounds)
            check_derivatives(case, *start.representatives)
        resolution = choose_resolution(case, start, accuracy, attempt)
        final = hopeless or attempt == MOST_PASSES - 1 or accuracy <= FINEST
        report = (lambda time, n=attempt + 1: progress(time, n)) if progress else None
        result = _one_pass(case, start, resolution, accuracy, final, report, observer)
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
    return replace(best, seconds=perf_counter() - began, failure=failure)


def _one_pass(
    case: Case,
    start: Start,
    resolution: Resolution,
    accuracy: float,
    final: bool,
    report: Callable[[float], None] | None,
    observer: Observer | None,
) -> Result:
    """Unless it is `final`, it stops at the first saved time that misses the tolerance."""
    recorder = Recorder(case, start, resolution, accuracy, observer)
    try:
        for moment in March(case, start, resolution, accuracy):
            recorder.add(moment)
            if report:
                report(moment.time)
            if recorder.error_estimate > case.tolerance and not (final or resolution.shortfall):
                break
    except ToleranceError as error:
        return replace(recorder.result(), failure=str(error))
    return recorder.result()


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
