"""The keys that a case may have, and how a setting replaces one."""

import tomllib
from collections.abc import Mapping
from typing import Any

from fp_solver.errors import InputError, suggest
from fp_solver.io.document import PLAIN, STARTS, Document

TABLES = {
    "network": ("neuron", "data", "target", "loss", "huber_delta"),
    "initial": tuple(key for kind, companions in STARTS.items() for key in (kind, *companions)),
    "domain": ("box", "periodic", "mesh", "absorbing"),
    "mesh": ("cells", "degree", "grading", "backend"),
    "solve": ("end_time", "times", "tolerance"),
    "particles": ("count", "step", "seed", "replicas", "batch_size", "scheme"),
}
OPEN_TABLES = ("parameters", "observables")  # their keys are the user's own names
# These name files.
NAMING_KEYS = ("network.data", "domain.mesh", "initial.samples", "initial.result")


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
