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
from fp_solver.io.document import PLAIN, STARTS, Document, case_from_document
from fp_solver.io.files import named_path, read_text
from fp_solver.io.mesh_file import read_mesh
from fp_solver.io.result_file import read_result
from fp_solver.model.case import Case

MOST_BYTES = 5e6
TABLES = {
    "network": ("neuron", "data", "target", "loss", "huber_delta"),
    "initial": tuple(key for kind, companions in STARTS.items() for key in (kind, *companions)),
    "domain": ("box", "periodic", "mesh", "absorbing"),
    "mesh": ("cells", "degree", "grading", "backend"),
    "solve": ("end_time", "times", "tolerance"),
    "particles": ("count", "step", "seed", "replicas", "batch_size", "scheme"),
}
OPEN_TABLES = ("parameters", "observables")  # their keys are the user's own names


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


def parse_setting(text: str) -> tuple[str, Any]:
    """key=value, where the value is TOML, a number, or else text such as a formula."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key or not value:
        raise InputError(f"--set needs key=value, as in solve.tolerance=1e-9, not '{text}'.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        pass
    try:
        return key, float(value)
    except ValueError:
        return key, value


def override(document: Document, key: str, value: Any) -> None:
    """None removes the key."""
    table_name, dot, name = key.partition(".")
    table = document.setdefault(table_name, {}) if dot else document
    if not isinstance(table, dict):
        raise InputError(f"'{key}' can't be set, because {table_name} is not a table.")
    if table_name == "initial" and name in STARTS and name not in table:
        for stale in set(table) - set(STARTS[name]):
            del table[stale]
    if key in ("initial.std", "initial.covariance"):
        table.pop("covariance" if name == "std" else "std", None)
    if (
        key == "solve.end_time"
        and isinstance(table.get("times"), list)
        and isinstance(value, int | float)
    ):
        table["times"] = [t for t in table["times"] if not isinstance(t, int | float) or t < value]
    if value is None:
        table.pop(name or key, None)
    else:
        table[name or key] = dict(value) if isinstance(value, Mapping) else value


def check_keys(document: Document) -> None:
    top = [*PLAIN, *OPEN_TABLES, *TABLES]
    dotted = {f"{table}.{key}": key for table, keys in TABLES.items() for key in keys}
    for name, value in document.items():
        if (name in TABLES or name in OPEN_TABLES) and not isinstance(value, dict):
            raise InputError(f"{name} must be a table: write [{name}], with its keys below it.")
        for key in [f"{name}.{key}" for key in value] if name in TABLES else [name]:
            if key in top or key in dotted:
                continue
            word = key.rpartition(".")[2]
            if word in top:
                hint = f"Move '{word}' to the top of the file, above the first [table]."
            elif homes := [full for full, short in dotted.items() if short == word]:
                hint = f"Did you mean '{homes[0]}'?"
            else:
                hint = suggest(word, TABLES.get(name, top))
            raise InputError(f"The case has the unknown key '{key}'. {hint}")
    # A key that is typed below a table's heading lands in that table.
    for table in OPEN_TABLES:
        if strays := {"potential", "interaction", "weight_decay"} & set(document.get(table, ())):
            raise InputError(
                f"'{strays.pop()}' is in [{table}], where it would not change the energy. Move it "
                "to the top of the file, above the first [table], or rename it."
            )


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
