"""Solve a case."""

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
from fp_solver.io.folder import Folder, holding
from fp_solver.io.result_file import read_result
from fp_solver.model.case import Case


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
            return evolve_into(held, case, progress, None)
        except InputError:
            # Bad input that shows before the first checkpoint leaves nothing behind.
            if team.rank == 0 and read_result(held.path).checkpoint is None:
                held.take_back()
            raise


def evolve_into(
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
