"""Reads a case file, with the data files that it names."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fp_solver.analysis.states import SteadyResult
from fp_solver.errors import InputError, suggest
from fp_solver.evolution.result import Result
from fp_solver.io.data import read_network_data, read_samples
from fp_solver.io.document import Document, case_from_document
from fp_solver.io.files import named_path, read_text
from fp_solver.io.keys import check_keys, override
from fp_solver.io.mesh_file import read_mesh
from fp_solver.io.result_file import read_result
from fp_solver.model.case import Case

MOST_BYTES = 5e6


def load_case(path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Case:
    """Reads a TOML case file. `overrides` replace its values, as in {"solve.tolerance": 1e-9}."""
    path = Path(path)
    try:
        document = tomllib.loads(read_text(path, MOST_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        remedy = (
            "Between double quotes, a backslash begins an escape: write paths with /, or put "
            "them in single quotes."
            if re.search(r"Unescaped|hex value|Escaped", str(error))
            else "Put formulas and file names in straight quotes, write paths with /, and write "
            "numbers as 0.5 or 1e-6."
        )
        raise InputError(f"{path} is not valid TOML: {error}. {remedy}") from None
    check_keys(document)
    declared = set(document.get("parameters", ()))
    for key, value in (overrides or {}).items():
        override(document, key, value)
    check_keys(document)
    _refuse_idle_parameters(document, declared)
    _require(document, "", "variables", "temperature")
    # The names and numbers are checked first, since the data files are read by those names.
    bare = Case(
        **{k: document[k] for k in ("variables", "temperature", "parameters") if k in document}
    )
    if "network" in document:
        document["network"] = _with_data(document["network"], bare, path.parent)
    if "mesh" in (domain := document.get("domain", {})):
        mesh = named_path(domain["mesh"], "domain.mesh", path.parent)
        absorbing = domain.get("absorbing", ())
        domain["mesh"], domain["absorbing"] = read_mesh(mesh, absorbing, bare.variables)
    initial = document.get("initial", {})
    if "samples" in initial:
        samples = named_path(initial["samples"], "initial.samples", path.parent)
        initial["samples"] = read_samples(samples, bare.variables)
    if "result" in initial:
        earlier = read_result(named_path(initial["result"], "initial.result", path.parent))
        if tuple(earlier.case.variables) != tuple(bare.variables) and {*earlier.case.variables} & {
            *bare.variables
        }:
            raise InputError(
                f"initial.result has the variables {', '.join(earlier.case.variables)}. "
                "List them in that order in this case too."
            )
        if not isinstance(earlier, Result if "time" in initial else Result | SteadyResult):
            raise InputError("initial.result must be that of run, or of steady with no time.")
        initial["result"] = (
            earlier.state(initial.pop("time")) if "time" in initial else earlier.state()
        )
    return case_from_document(document | {"name": path.stem})


def _refuse_idle_parameters(document: Document, declared: set[str]) -> None:
    """An override that adds a parameter which no formula uses is a slip."""
    words = re.findall(r"\w+", repr(document | {"parameters": None}))
    if idle := set(document.get("parameters", ())) - declared - set(words):
        name = idle.pop()
        hint = suggest(name, declared) if declared else "The case has no [parameters]."
        raise InputError(f"'{name}' is not a parameter of the case. {hint}")


def _require(table: Document, prefix: str, *keys: str) -> None:
    if missing := [key for key in keys if key not in table]:
        raise InputError(f"The case is missing {prefix}{missing[0]}. Add it.")


def _with_data(network: Document, bare: Case, folder: Path) -> Document:
    _require(network, "network.", "neuron", "data", "target")
    path, target = named_path(network.pop("data"), "network.data", folder), network.pop("target")
    if not isinstance(target, str) or not isinstance(network["neuron"], str):
        raise InputError("network.neuron and network.target must be text, in quotes.")
    inputs, targets = read_network_data(
        path, network["neuron"], target, bare.variables, bare.parameters
    )
    return network | {"inputs": inputs, "targets": targets}
