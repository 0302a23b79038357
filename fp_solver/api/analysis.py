"""Stationary states, and the constants of a measure."""

from dataclasses import replace
from typing import Any

from fp_solver.analysis.along_run import sampling_times
from fp_solver.analysis.sobolev import LsiResult
from fp_solver.analysis.states import SteadyResult
from fp_solver.analysis.stationary import find_steady
from fp_solver.analysis.study import study
from fp_solver.api.checks import require_case, vouched
from fp_solver.api.run import solve
from fp_solver.api.threads import one_thread
from fp_solver.errors import InputError, ToleranceError
from fp_solver.evolution.result import Result
from fp_solver.fem.team import Team
from fp_solver.io.document import differing_key
from fp_solver.model.arrays import whole_number
from fp_solver.model.case import Case

MOST_EIGENVALUES = 50


def steady(case: Case, rates: bool = True, *, comm: Any = None) -> SteadyResult:
    """Finds the stationary states, to the case's tolerance in L1. It needs no start or end time.

    With `rates=False`, the states are labelled stable or not, but have no decay or growth rates.
    `comm` is as for `solve`.
    """
    require_case(case, "steady")
    with one_thread(), (team := Team(comm)).jointly():
        return vouched(find_steady(case, rates, team))


def lsi(
    case: Case,
    result: Result | None = None,
    time: float | None = None,
    *,
    along_run: bool = False,
    eigenvalues: int = 4,
    comm: Any = None,
) -> LsiResult:
    """The Poincaré and log-Sobolev constants of the lowest stationary state, with bounds and rates.

    The case's tolerance is their relative error. With the `result` of a run and one of its saved
    times, they are those of p_q then. With a `result` alone, the constants at all its saved times
    are added. `along_run` makes that run here, with enough saved times. `comm` is as for `solve`.
    """
    require_case(case, "lsi")
    count = whole_number(eigenvalues, "eigenvalues", MOST_EIGENVALUES)
    if along_run and (result is not None or time is not None):
        raise InputError("along_run makes its own run, so it takes no result and no time.")
    if along_run:
        try:
            result = solve(replace(case, times=sampling_times(case)), comm=comm)
        except ToleranceError as error:
            raise ToleranceError(f"The run that along_run needs fell short. {error}") from None
    elif result is None and time is not None:
        raise InputError("A time needs the result of a run beside it.")
    elif not isinstance(result, Result | None):
        raise InputError("result must be that of a run. To read one from a folder, call load.")
    elif result is not None and (key := differing_key(case, result.case)):
        raise InputError(
            f"The result is of another problem: its {key} differs from the case's. Give the case, "
            "and any --set, that the run had."
        )
    with one_thread(), (team := Team(comm)).jointly():
        return vouched(study(case, result, time, count, team))
