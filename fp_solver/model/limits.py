"""How large a problem this machine can take."""

from functools import cache

import psutil

from fp_solver.errors import InputError

# Float64 arrays a node that a step holds at its peak: stages, Anderson's history and work space.
ARRAYS_PER_NODE = 420


@cache
def affordable_numbers() -> int:
    """How many float64 values fit in the share of memory that a run may use."""
    return int(0.8 * psutil.virtual_memory().available) // 8


def require_memory(numbers: float, what: str, remedy: str) -> None:
    if numbers > affordable_numbers():
        raise InputError(
            f"The problem is too large for memory. {what} needs about {numbers * 8e-9:,.3g} GB, "
            f"and {affordable_numbers() * 8e-9:.3g} GB is free to use. {remedy}."
        )
