"""Opens users' files, with errors that say what is wrong."""

import os
import re
from pathlib import Path
from typing import Any

from fp_solver.errors import InputError


def named_path(value: Any, key: str, folder: Path) -> Path:
    """The file that a case's `key` names, with either kind of slash."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{key} must be the name of a file, in quotes.")
    name = str(os.fspath(value))
    if (path := folder / name).exists():
        return path
    if re.search(r"[\b\t\n\f\r]", name):
        raise InputError(
            f"{key} is {name!r}, where a backslash between double quotes made a control "
            "character. Write the path with /, or put it in single quotes."
        )
    if re.match(r"[A-Za-z]:[\\/]", name):
        raise InputError(
            f"{key} is {name}, on a Windows drive that is not here. Give the path from the "
            "case file's folder."
        )
    return folder / Path(name.replace("\\", "/")).expanduser()


def require_file(path: Path, most_bytes: float) -> None:
    if not path.is_file():
        problem = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Check the name. Paths in a case are relative to it.")
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is over the limit of {most_bytes / 1e6:,.0f} MB for its kind.")


def read_text(path: Path, most_bytes: float) -> str:
    require_file(path, most_bytes)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{path} is not UTF-8 text: it may be UTF-16 (which Windows calls Unicode), ANSI or "
            "a workbook. Save it again with the encoding UTF-8, in a spreadsheet as CSV UTF-8."
        )
    return text
