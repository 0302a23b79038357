"""The ranks that mpiexec or srun started, if there are several."""

import os
from functools import cache
from typing import Any

LAUNCHED = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK")


@cache
def world() -> Any:
    """None in a lone process, which then need not load MPI."""
    if not any(name in os.environ for name in LAUNCHED):
        return None
    # Before NumPy loads: each library would else start a thread a core, in every rank.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # With more ranks than cores, MPICH's busy waiting starves the rank that is waited for.
    if int(os.environ.get("MPI_LOCALNRANKS", 1)) > (os.cpu_count() or 1):
        os.environ.setdefault("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1")
    from mpi4py import MPI

    return MPI.COMM_WORLD if MPI.COMM_WORLD.size > 1 else None


def is_first() -> bool:
    return world() is None or world().rank == 0
