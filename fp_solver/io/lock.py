"""Keeps other processes from writing to a folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fp_solver.errors import InputError

_locks: set[int] = set()


def _drop_inherited_locks() -> None:
    """A forked worker would else keep the folder locked after its parent was killed."""
    while _locks:
        os.close(_locks.pop())


os.register_at_fork(after_in_child=_drop_inherited_locks)


def _require_writable(folder: Path) -> None:
    """Checked before a run, so that its work is not lost after it."""
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{folder} is not a folder that can be written to. Choose another.")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    _require_writable(path)
    created = [each for each in (path, *path.parents) if not each.exists()]
    path.mkdir(parents=True, exist_ok=True)
    _locks.add(descriptor := os.open(path, os.O_RDONLY))
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            created = []
            raise InputError(
                f"Another run is writing to {path}. Wait for it to end, or choose another folder "
                "with --out."
            ) from None
        yield
    finally:
        with suppress(OSError):  # it has been written to
            for each in created:
                each.rmdir()
        _locks.discard(descriptor)
        os.close(descriptor)
