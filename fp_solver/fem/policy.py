"""Which policy chooses a case's spaces."""

from fp_solver.errors import InputError
from fp_solver.fem.automatic import AutomaticResolution
from fp_solver.fem.manual import ManualResolution, require_room
from fp_solver.fem.mesh_refinement import first_degree, most_nodes
from fp_solver.fem.meshed import MeshResolution, TiledResolution
from fp_solver.fem.resolution import Resolution
from fp_solver.fem.start import Start
from fp_solver.fem.team import ALONE, Team
from fp_solver.geometry.reference import KINDS
from fp_solver.model.case import Case

# With the cells given but not the degree, each pass takes the next of these.
DEGREES = (8, 12, 16, 21, 26, 32)
LEAST_ADAPTIVE_DEGREE = 6
MOST_CELLS = {1: 100_000, 2: 800, 3: 80}  # times the degree
MESH_DEGREES = (4, 6, 8, 10, 12, 14)


def require_few_variables(case: Case) -> None:
    if case.dimension > 3:
        raise InputError(
            f"The case has {case.dimension} variables, and the density can be solved for in 1 to 3."
        )


def require_solvable(case: Case) -> None:
    require_few_variables(case)
    if case.mesh.cells is not None:
        require_room(case, case.mesh.cells, case.mesh.degree or MESH_DEGREES[0])


def takes_mesh_path(case: Case, team: Team) -> bool:
    return bool(case.geometry) or case.mesh.backend == "petsc" or team.size > 1


def tile_degree(dimension: int, accuracy: float) -> int:
    """Of a box's cells on the mesh path, where all have the same."""
    return max(first_degree(KINDS[dimension][-1], dimension, accuracy), LEAST_ADAPTIVE_DEGREE)


def choose_resolution(
    case: Case, start: Start, accuracy: float, attempt: int, team: Team = ALONE
) -> Resolution:
    if case.geometry:
        return MeshResolution(case, start, accuracy, team)
    if not takes_mesh_path(case, team):
        return _on_box(case, start, accuracy, attempt, None, team)
    degree = tile_degree(case.dimension, accuracy)
    policy = _on_box(case, start, accuracy, attempt, degree, team)
    automatic = isinstance(policy, AutomaticResolution)
    return TiledResolution(policy, (case.mesh.degree or degree) if automatic else None, team)


def _on_box(
    case: Case, start: Start, accuracy: float, attempt: int, degree: int | None, team: Team
) -> Resolution:
    """`degree` is that of every cell, on the mesh path."""
    options = case.mesh
    if options.cells is not None:
        chosen = options.degree or (MESH_DEGREES if degree else DEGREES)[attempt]
        return ManualResolution(case, start, accuracy, chosen, options.cells, bool(degree))
    if options.degree is not None and options.degree < LEAST_ADAPTIVE_DEGREE:
        # Such cells have too few modes to show their own error, so the passes refine them all.
        cells = int(
            2
            + 10 * (accuracy / options.degree**2) ** (-1 / (options.degree + 1)) / options.degree**2
        )
        return ManualResolution(
            case,
            start,
            accuracy,
            options.degree,
            min(cells, MOST_CELLS[case.dimension] // options.degree),
            bool(degree),
        )
    room = most_nodes(case.dimension, team) if degree else None
    return AutomaticResolution(case, start, accuracy, degree, room)
