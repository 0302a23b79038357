"""The cases that come with the package."""

import tomllib
from importlib.resources import files
from pathlib import Path

from fp_solver.errors import InputError, suggest
from fp_solver.io.keys import NAMING_KEYS

BUNDLE = files("fp_solver.cases")


def list_examples() -> dict[str, str]:
    """Each one's name, and the comment that opens it."""
    cases = sorted((f for f in BUNDLE.iterdir() if f.name.endswith(".toml")), key=lambda f: f.name)
    return {
        case.name.removesuffix(".toml"): case.read_text("utf-8").splitlines()[0].lstrip("# ")
        for case in cases
    }


def copy_example(name: str, folder: Path) -> list[Path]:
    """Writes the case and its data into `folder`, and gives their paths with the case's first."""
    name = name.removesuffix(".toml")
    if name not in list_examples():
        raise InputError(f"There is no example '{name}'. {suggest(name, list_examples())}")
    text = (BUNDLE / f"{name}.toml").read_text("utf-8")
    document, data = tomllib.loads(text), {}
    for table, key in (key.split(".") for key in NAMING_KEYS):
        if file := document.get(table, {}).get(key):
            # The copy lies beside the case, wherever the original is.
            text = text.replace(f'"{file}"', f'"{Path(file).name}"')
            data[folder / Path(file).name] = (BUNDLE / file).read_bytes()
    contents = {folder / f"{name}.toml": text.encode()} | data
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists and has been changed. Move it, or use --out.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        path.write_bytes(content)
    return list(contents)
