"""Makes the case of each point of a sweep: from a case, its file, or a function."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fp_solver.errors import InputError, suggest
from fp_solver.io.case_file import load_case
from fp_solver.io.document import case_from_document, differing_key, document_from_case
from fp_solver.io.keys import NAMING_KEYS, check_keys, override
from fp_solver.io.table_file import TABLE_SUFFIXES, load_table
from fp_solver.io.values import as_json
from fp_solver.model.case import DEFAULT_TOLERANCE, Case, Unstated
from fp_solver.model.ranges import mentions

# These name files, or choose what is read from them.
FILE_KEYS = (*NAMING_KEYS, "network.target")
READ_KEYS = (
    *FILE_KEYS,
    *("network.neuron", "network.loss", "domain.absorbing", "initial.time", "variables"),
)

type Maker = Callable[[Mapping[str, Any]], Case]
type Origin = dict[str, Any]


def maker_of(source: Any, keys: list[str], overrides: Mapping[str, Any]) -> tuple[Maker, Origin]:
    """With it comes what `maker_from` needs to make it again."""
    if both := set(keys) & set(overrides):
        raise InputError(f"{both.pop()} is both set and swept. Give it once.")
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        try:
            if path.suffix.lower() in TABLE_SUFFIXES or set(keys) & set(READ_KEYS):
                return _from_file(path, overrides)
            source, overrides = load_case(path, overrides), {}
        except InputError:  # the swept key may be what it lacks
            return _from_file(path, overrides)
    if isinstance(source, Case):
        if files := set(FILE_KEYS) & {*keys, *overrides}:
            raise InputError(f"{files.pop()} names a file, so give sweep the case file's path.")
        case = varied(source, overrides) if overrides else source
        stated = {"end_time": case.end_time, "times": case.times, "tolerance": case.tolerance}
        stated["tolerance"] = None if isinstance(case.tolerance, Unstated) else case.tolerance
        return partial(varied, case), {
            "solve": as_json(stated, "[solve]"),
            "python": _has_code(case),
        }
    if not callable(source) or overrides:
        raise InputError("sweep takes a Case, a file's path, or with no overrides a function.")

    def make(point: Mapping[str, Any]) -> Case:
        if not isinstance(case := source(*point.values()), Case):
            raise InputError(f"The function must return a Case, not {type(case).__name__}.")
        return case

    return make, {"python": True}


def maker_from(
    origin: Mapping[str, Any], stored: Case, given: Any, first: Mapping[str, Any]
) -> Maker:
    """`stored` is the case of the point `first`, which differs from the rest only in its keys."""
    if given is not None:
        make, now = maker_of(given, list(first), {})
        same = now.get("solve") == origin.get("solve") or "solve" not in origin
    elif origin.get("python"):
        raise InputError(
            "The sweep's case held Python code. Give it again: fp.resume(folder, case=...)."
        )
    elif "file" in origin:
        return _from_file(Path(origin["file"]), origin["overrides"])[0]
    else:
        solve = origin["solve"] | {"tolerance": origin["solve"]["tolerance"] or DEFAULT_TOLERANCE}
        return partial(varied, replace(stored, **solve))
    if not same or differing_key(make(first), stored):
        raise InputError("The case has changed since the sweep began. Restore it, or sweep again.")
    return make


def varied(case: Case, overrides: Mapping[str, Any]) -> Case:
    """As `load_case` would have overridden it."""
    document = document_from_case(case)
    terms, name = document.pop("terms"), document.pop("name")
    times = None if case.times is None else as_json(case.times, "solve.times")
    document["solve"] |= {"end_time": case.end_time, "times": times}
    document |= {table: dict(document[table]) for table in ("parameters", "observables")}
    asked: dict[str, Any] = {}
    for key, value in overrides.items():
        override(asked, key, value)
        check_keys(asked)
        if key.startswith("network.") and case.network is None:
            raise InputError(f"{key} can't be set, as the case has no [network].")
        override(document, key, value)
    formulas = repr(document | {"parameters": None})
    for unused in (x for x in asked.get("parameters", ()) if not mentions(formulas, x)):
        others = set(case.parameters) - {unused}
        hint = suggest(unused, others) if others else "Vary another key."
        raise InputError(f"No formula of the case uses the parameter '{unused}'. {hint}")
    return case_from_document(document | {"terms": terms, "name": name})


def load_measure(path: Path, overrides: Mapping[str, Any]) -> Case:
    """From a case file, or from a table of a log-density."""
    return (load_table if path.suffix.lower() in TABLE_SUFFIXES else load_case)(path, overrides)


def _from_file(path: Path, overrides: Mapping[str, Any]) -> tuple[Maker, Origin]:
    # A link is not followed, since the data files are named from its own folder.
    origin = {"file": str(path.absolute()), "overrides": as_json(dict(overrides), "--set")}
    return lambda point: load_measure(path, {**overrides, **point}), origin


def _has_code(case: Case) -> bool:
    def holds(part: Any) -> bool:
        if isinstance(part, Mapping | list | tuple):
            return any(map(holds, part.values() if isinstance(part, Mapping) else part))
        return callable(part) or hasattr(part, "derivative")

    return bool(case.terms) or holds(document_from_case(case))
