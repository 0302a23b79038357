"""What a panel is to show: the checks of the arguments that choose it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fp_solver.analysis.sobolev import LsiResult
from fp_solver.analysis.states import StationaryState, SteadyResult
from fp_solver.errors import InputError, suggest
from fp_solver.evolution.result import Result
from fp_solver.fem.snapshot import Snapshot

type Variables = str | Sequence[str] | None


def require_kind(source: Any, function: str, *kinds: type) -> None:
    if not isinstance(source, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise InputError(f"{function} takes a {wanted} first, not {type(source).__name__}.")


def require_choice(source: Any, time: float | None, index: int | None) -> None:
    if time is not None and not isinstance(source, Result):
        raise InputError(f"A {type(source).__name__} has no times. Leave out time.")
    if index is not None and not isinstance(source, SteadyResult):
        raise InputError("index chooses among the states of steady. Leave it out.")


def chosen_density(source: Any, time: float | None, index: int | None) -> Snapshot:
    if isinstance(source, Result):
        if not source.state(time).values.any():
            raise InputError("No mass is left at that time. Choose an earlier one.")
        return source.state(time)
    if isinstance(source, SteadyResult):
        return source.state(index or 0)
    return source.snapshot if isinstance(source, StationaryState) else source


def chosen_column(column: Any, default: str, records: Sequence[Mapping[str, Any]]) -> str:
    known = dict.fromkeys(
        k for row in records for k, x in row.items() if isinstance(x, int | float)
    )
    if column not in (None, default, *known):
        raise InputError(f"The result has no column '{column}'. {suggest(str(column), known)}")
    return column or default


def places_of(
    variables: Variables, names: Sequence[str], style: Mapping[str, Any] | None = None
) -> list[int]:
    """Of one variable for a curve, or two for a map: by default the first two."""
    chosen = names[:2] if variables is None else np.atleast_1d(variables).tolist()
    if unknown := [name for name in chosen if name not in names]:
        raise InputError(f"'{unknown[0]}' is no variable. {suggest(str(unknown[0]), names)}")
    places = [names.index(name) for name in chosen]
    if len(places) not in (1, 2) or places != sorted(set(places)):
        raise InputError(f"Give one or two variables, in the order {', '.join(names)}.")
    if len(places) == 2 and (strays := set(style or ()) - {"cmap"}):
        raise InputError(f"A map takes no {min(strays)}. For a curve, name one variable.")
    return places


def places_in_frame(result: LsiResult, variables: Variables, style: Mapping[str, Any]) -> list[int]:
    places, size = places_of(variables, result.case.variables, style), result.case.dimension
    along_variables = np.array_equal(result.shapes.frame[:, places], np.eye(size)[:, places])
    if variables is not None and len(places) < size and not along_variables:
        raise InputError(
            "This measure was solved along its principal axes, so it has no marginal by name. "
            "Leave out variables, or integrate result.to_xarray() over the others."
        )
    return places
