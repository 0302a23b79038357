"""Starts PETSc, ahead of dolfinx, which would else start it with its own signal handlers."""

from functools import cache


@cache
def start_petsc() -> None:
    """Its handlers abort at SIGTERM, where a run should write its checkpoint first."""
    import petsc4py  # with dolfinx, it takes longer to load than most runs on a box

    petsc4py.init(["fp-solver", "-no_signal_handler"])
