"""The names of the history's columns."""

from itertools import combinations_with_replacement

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.case import Case

STEP_COLUMNS = ("time", "step", "iterations", "residual", "unknowns", "error_estimate", "outflow")
ENTROPY_COLUMNS = ("entropy", "kl", "kl_error", "duality_gap", "fisher", "lsi_ratio")
THEOREM_COLUMNS = (
    "dual_objective",
    "suboptimality",
    "suboptimality_error",
    "sandwich_lower",
    "instantaneous_rate",
)


def mean_columns(case: Case) -> list[str]:
    return [f"mean_{name}" for name in case.variables]


def covariance_column(case: Case, first: int, second: int) -> str:
    return "_".join(["covariance", *(case.variables[k] for k in sorted((first, second)))])


def law_columns(case: Case) -> list[str]:
    """Those that are of the density over its mass."""
    covariances = [covariance_column(case, *pair) for pair in np.ndindex((case.dimension,) * 2)]
    velocities = [f"velocity_{name}" for name in case.variables]
    return [*mean_columns(case), *covariances, *velocities, *case.observables]


def history_columns(case: Case) -> list[str]:
    pairs = combinations_with_replacement(range(case.dimension), 2)
    columns = [
        *STEP_COLUMNS,
        "mass",
        *mean_columns(case),
        *(covariance_column(case, *pair) for pair in pairs),
        "free_energy",
        *(term.name for term in case.energy_terms),
        *ENTROPY_COLUMNS,
        *THEOREM_COLUMNS,
        *flow_columns(case),
        *case.observables,
    ]
    if repeated := [name for name in columns if columns.count(name) > 1]:
        raise InputError(
            f"'{repeated[0]}' would name two columns of the history. Rename the observable, "
            "energy term or variable."
        )
    return columns


def flow_columns(case: Case) -> list[str]:
    columns = [*(f"velocity_{x}" for x in case.variables), "entropy_production"] * bool(case.forces)
    columns += [f"{kind}_{name}" for kind in ("exit", "flux") for name in case.exits]
    return columns + ["time_inside"] * bool(case.exits)
