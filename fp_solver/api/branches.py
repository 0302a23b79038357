"""Branches of stationary states."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fp_solver.analysis.diagram import BranchesResult
from fp_solver.analysis.stationary import MOVING
from fp_solver.api.checks import require_case, vouched
from fp_solver.api.threads import one_thread
from fp_solver.errors import InputError, suggest
from fp_solver.model.arrays import numbers
from fp_solver.model.case import Case
from fp_solver.model.ranges import Range, coupling_mentions, mentions, parse_range

MOST_POINTS = 1000
NARROWEST = 1e-6  # of a range, relative to its ends


def branches(case: Case, over: Mapping[str, Any]) -> BranchesResult:
    """Follows the stationary states over a range of one key, and locates the critical values.

    `over` is as {"temperature": (0.2, 0.6)} or {"parameters.K": "log:0.1:10:50"}.
    """
    # Imported here, so that other commands need not load them.
    from fp_solver.analysis.continuation import find_branches
    from fp_solver.analysis.family import Family

    require_case(case, "branches")
    if not isinstance(over, Mapping) or len(over) != 1:
        raise InputError("branches takes one key with its range, as in temperature=0.2:0.6.")
    ((key, ends),) = over.items()
    _require_key(case, key)
    span = _span(ends)
    # The key may itself be what moved in time, so the checks are of the cases at the ends.
    for end in map(Family(case, key, span).case, (0.0, 1.0)):
        if end.depends_on_time:
            raise InputError(MOVING)
        if not end.is_gradient_flow:
            cause = "domain.absorbing" if case.exits else "force"
            raise InputError(
                f"With {cause}, the states do not solve q = p_q, which branches follows. Remove "
                f"{cause}, or use fp-solver sweep steady."
            )
    with one_thread():
        return vouched(find_branches(case, key, span))


def _require_key(case: Case, key: str) -> None:
    known = ["temperature", "weight_decay", *(f"parameters.{name}" for name in case.parameters)]
    if key not in known:
        hint = suggest(f"parameters.{key}" if key in case.parameters else str(key), known)
        raise InputError(
            f"branches varies temperature, weight_decay or a parameter, not '{key}'. {hint}"
        )
    name = key.partition(".")[2]
    if name and not (mentions(case.potential, name) or coupling_mentions(case, name)):
        raise InputError(
            f"'{name}' is in no formula of the potential, the interaction or the neuron, so it "
            "changes no state. Vary another key."
        )


def _span(ends: Any) -> Range:
    if isinstance(ends, str) and ":" in ends:
        span = parse_range(ends)
    elif not isinstance(ends, str) and (pair := numbers(ends, "A range")).shape == (2,):
        span = Range(*pair.tolist())
    else:
        raise InputError("branches takes a range by its two ends: a:b, lin:a:b:n or log:a:b:n.")
    low, high = sorted((span.first, span.last))
    if high - low <= NARROWEST * max(abs(low), abs(high)):
        raise InputError(f"The ends of the range must differ by over {NARROWEST:g}, relatively.")
    if (span.count or 0) > MOST_POINTS:
        raise InputError(
            f"branches takes up to {MOST_POINTS:,} points across a range. Ask for fewer."
        )
    return replace(span, first=low, last=high)
