"""A run's folder. Another run never overwrites it, and a kill never leaves half a file in it."""

import io
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from threading import get_ident

import numpy as np

from fp_solver.evolution.result import Result
from fp_solver.fem.team import ALONE, Team
from fp_solver.io.draft import Draft
from fp_solver.io.lock import locked
from fp_solver.io.result_file import FILE_NAME, AnyResult, write_result
from fp_solver.io.tidy import tidy_tables

FIGURES = (
    "density",
    "density_pairs",
    "gap",
    "predictor",
    "theorems",
    "states",
    "measure",
    "rates",
    "along_run",
    "moments",
    "histograms",
    "distances",
    "marginals",
    "survival",
    "study",
    "exits",
    "current",
    "sweep",
    "branches",
)
TABLES = (FILE_NAME, "summary.json")
TIDY_TABLES = ("history.csv", "sweep.csv", "branches.csv", "critical.csv")
PICTURES = ("density.gif", *(f"{name}.{suffix}" for name in FIGURES for suffix in ("png", "pdf")))

_held: dict[tuple[Path, int], "Folder"] = {}


@contextmanager
def holding(path: Path, team: Team = ALONE) -> Iterator["Folder"]:
    """Locks the folder against other processes. The lock ends with this one, however it ends."""
    if (key := (path.resolve(), get_ident())) in _held:
        yield _held[key]
        return
    with ExitStack() as stack:
        with team.jointly():
            if team.rank == 0:
                stack.enter_context(locked(path))
        _held[key] = Folder(path, team)
        stack.callback(_held.pop, key)
        yield _held[key]


class Folder:
    """Every rank makes the same calls, and the first touches the files."""

    def __init__(self, path: Path, team: Team) -> None:
        self.path, self.team = path, team
        self.sibling: Path | None = None  # where an earlier result was moved to
        # A result that reaches this time takes the place of what is there. Any other moves it.
        self.supersedes_from = np.inf
        self.written: AnyResult | None = None

    def write(self, result: AnyResult) -> None:
        """Whole files take the old ones' places, so that a full disk leaves those as they were."""
        if result is self.written:
            return
        if self.team.rank:
            with self.team.jointly():
                return write_result(result, io.BytesIO())
        texts = tidy_tables(result)
        drafts = {self.path / f".{name}.partial": self.path / name for name in (*texts, *TABLES)}
        try:
            with self.team.jointly():
                for draft, text in zip(drafts, texts.values(), strict=False):
                    draft.write_text(text, "utf-8", newline="")
                _write_drafts(result, *list(drafts)[len(texts) :])
                reach = result.history["time"].max(initial=0) if isinstance(result, Result) else 0
                if reach < self.supersedes_from:
                    self.sibling = _set_aside(self.path)
                self._remove(PICTURES)
                for draft, final in drafts.items():
                    draft.replace(final)
                self.supersedes_from = 0
            self.written = result if self.team.comm is None else None
        except OSError as error:
            raise OSError(
                f"{self.path} can't be written to: {error.strerror or error}. What it held is "
                "unharmed. Make room, and run the command again, or for a run or a sweep "
                "fp-solver resume."
            ) from None
        finally:
            self._remove([draft.name for draft in drafts])

    def take_back(self) -> None:
        """Leaves it as it was before the first `write`."""
        if self.team.rank == 0 and self.supersedes_from == 0:
            self._remove([*TABLES, *TIDY_TABLES])
            if self.sibling is not None:
                for path in list(self.sibling.iterdir()):
                    path.rename(self.path / path.name)
                self.sibling.rmdir()
                self.sibling = None

    def _remove(self, names: Sequence[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)


def _write_drafts(result: AnyResult, whole: Path, summary: Path) -> None:
    with Draft(whole, "w+") as draft:
        try:
            write_result(result, draft)
        finally:
            if draft.failure:
                raise draft.failure
        os.fsync(draft.fileno())
    summary.write_text(json.dumps(result.summary(), indent=1, allow_nan=False) + "\n", "utf-8")


def _set_aside(folder: Path) -> Path | None:
    """Only a result's own files move, since the folder may hold the user's too."""
    names = (*PICTURES, *TIDY_TABLES, *TABLES[::-1])
    earlier = [folder / name for name in names if (folder / name).exists()]
    if not earlier:
        return None
    base = folder if folder.name not in ("", "..") else folder.resolve()
    siblings = (base.with_name(f"{base.name}.{number}") for number in count(1))
    sibling = next(path for path in siblings if not path.exists())
    sibling.mkdir()
    for path in earlier:
        path.rename(sibling / path.name)
    return sibling
