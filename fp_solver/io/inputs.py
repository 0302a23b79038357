"""The files that a sweep reads, which must stay as they were for its rows to be of one problem."""

import hashlib
import os
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fp_solver.errors import InputError
from fp_solver.io.case_file import MOST_BYTES
from fp_solver.io.files import named_path, read_text
from fp_solver.io.keys import NAMING_KEYS
from fp_solver.io.result_file import result_path
from fp_solver.io.table_file import TABLE_SUFFIXES

FILE_OPTIONS = ("result", "particles")


def case_files(source: Any, settings: Mapping[str, list[Any]]) -> list[Path]:
    """The case file, and those that it or any of the `settings` name. Loading reports mistakes."""
    if not isinstance(source, str | os.PathLike):
        return []
    paths, document = [path := Path(source)], {}
    if path.suffix.lower() not in TABLE_SUFFIXES:
        with suppress(InputError, tomllib.TOMLDecodeError, RecursionError):
            document = tomllib.loads(read_text(path, MOST_BYTES))
    for key in NAMING_KEYS:
        table, _, name = key.partition(".")
        tables = settings.get(table, [document.get(table)])
        for value in settings.get(key, [x.get(name) for x in tables if isinstance(x, Mapping)]):
            with suppress(InputError):
                paths.append(named_path(value, key, path.parent))
    return _holding_data(paths)


def option_files(options: Mapping[str, Any]) -> list[Path]:
    return _holding_data(Path(x) for k in FILE_OPTIONS if isinstance(x := options.get(k), str))


def checksums(paths: Iterable[Path]) -> dict[str, str]:
    def checksum(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return {str(path): checksum(path) for path in paths}


def require_unchanged(earlier: Mapping[str, str], needed: Iterable[Path]) -> None:
    """A file may be gone, unless it is `needed`, since the result holds its case."""
    for path in needed:
        if not path.is_file():
            raise InputError(f"The sweep reads {path}, which is gone. Put it back to resume.")
    for name, now in checksums(filter(Path.is_file, map(Path, earlier))).items():
        if now != earlier[name]:
            raise InputError(
                f"{name} has changed since the sweep began. Restore it, or sweep again."
            )


def stamp(path: Path) -> tuple[int, int] | None:
    """It changes when the file is written to, and is cheap enough to take at every point."""
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None


def _holding_data(paths: Iterable[Path]) -> list[Path]:
    found = []
    for path in paths:
        found.append(result_path(path))
        if path.suffix.lower() == ".xdmf":
            found.append(path.with_suffix(".h5"))
    return [path.absolute() for path in dict.fromkeys(found) if path.is_file()]
