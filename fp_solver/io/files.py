"""Opens users' files, with errors that say what is wrong."""

from pathlib import Path

from fp_solver.errors import InputError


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
        raise InputError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.")
    return text
