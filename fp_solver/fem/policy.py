"""Which policy chooses a case's spaces."""

from fp_solver.errors import InputError
from fp_solver.fem.automatic import AutomaticResolution
from fp_solver.fem.manual import ManualResolution, require_room
from fp_solver.fem.resolution import Resolution
from fp_solver.fem.start import Start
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


def choose_resolution(case: Case, start: Start, accuracy: float, attempt: int) -> Resolution:
    options = case.mesh
    if options.backend == "petsc":
        # Imported here, since loading dolfinx and PETSc takes longer than most runs on a box.
        from fp_solver.fem.meshed import meshed_box

        return meshed_box(case, start, options.degree or MESH_DEGREES[attempt])
    if options.cells is not None:
        return ManualResolution(
            case, start, accuracy, options.degree or DEGREES[attempt], options.cells
        )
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
        )
    return AutomaticResolution(case, start, accuracy)
