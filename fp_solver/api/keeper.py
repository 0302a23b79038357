"""Keeps a run's folder up to date while it is solved, so that it can be stopped at any moment."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from fp_solver.io.folder import Folder
from fp_solver.io.result_file import AnyResult

LEAST_INTERVAL = 0.5  # seconds between checkpoints
TIME_SHARE = 0.04  # of the run, at most, goes to writing them
SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def checkpoints(folder: Folder) -> Iterator[Callable[[Callable[[], AnyResult]], None]]:
    """A first signal ends the run after its step, with a checkpoint. A second acts at once."""
    due, caught = perf_counter() + LEAST_INTERVAL, 0
    in_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in SIGNALS if in_main}
    handlers = {n: x for n, x in handlers.items() if x not in (signal.SIG_IGN, None)}

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def catch(number: int, _: Any) -> None:
        nonlocal caught
        caught = number
        restore()

    def keep(so_far: Callable[[], AnyResult]) -> None:
        nonlocal due, caught
        number, is_due = folder.team.max([caught, (began := perf_counter()) > due])
        if number or is_due:
            folder.write(so_far())
            due = perf_counter() + max(LEAST_INTERVAL, (perf_counter() - began) / TIME_SHARE)
        if number:
            restore()
            caught = 0
            signal.raise_signal(number)

    for number in handlers:
        signal.signal(number, catch)
    try:
        yield keep
    finally:
        restore()
