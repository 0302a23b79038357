"""What the public functions check on the way in and out."""

from fp_solver.analysis.diagram import BranchesResult
from fp_solver.analysis.sobolev import LsiResult
from fp_solver.analysis.states import SteadyResult
from fp_solver.errors import InputError, ToleranceError
from fp_solver.evolution.result import Result
from fp_solver.io.sweep_result import SweepResult
from fp_solver.model.arrays import whole_number
from fp_solver.model.case import Case

MOST_WORKERS = 4096


def require_case(case: Case, function: str) -> None:
    if not isinstance(case, Case):
        raise InputError(f"{function} takes a Case. To read one from a file, call load_case first.")


def require_workers(workers: int | None) -> None:
    if workers is not None:
        whole_number(workers, "workers", MOST_WORKERS)


def vouched[R: Result | SteadyResult | LsiResult | BranchesResult | SweepResult](result: R) -> R:
    if result.failure is not None:
        raise ToleranceError(result.failure, result)
    return result
