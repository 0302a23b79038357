"""Shares numbered jobs among processes, or among MPI ranks.

Each yields (number, answer) as jobs end, and None at least every TICK seconds.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

TICK = 0.1

type Job = Callable[[int], Any]
type Answers = Generator[tuple[int, Any] | None]

_rank_jobs: list[Job] = []  # each rank has its own copy, so that no case need be pickled


@dataclass(frozen=True)
class Death:
    """The answer to a job whose process ended."""

    status: int


def core_count() -> int:
    from joblib import cpu_count  # slow to load, but it knows containers' quotas

    return cpu_count()


def on_processes(job: Job, numbers: Sequence[int], workers: int) -> Answers:
    """They are forked, so they start at once and inherit callables that can't be pickled."""
    if multiprocessing.current_process().daemon:  # which may have no children
        yield from ((number, job(number)) for number in numbers)
        return
    context, waiting = multiprocessing.get_context("fork"), deque(numbers)
    processes: dict[Any, Any] = {}
    busy: dict[Any, int] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                if (pipe := next((x for x in processes if x not in busy), None)) is None:
                    pipe, theirs = context.Pipe()
                    process = context.Process(target=_serve, args=(job, theirs), daemon=True)
                    process.start()
                    theirs.close()
                    processes[pipe] = process
                busy[pipe] = waiting.popleft()
                with suppress(OSError):  # it has died, which reading from it will show
                    pipe.send(busy[pipe])
            ready: list[Any] = wait(list(busy), TICK)
            for pipe in ready:
                try:
                    answer = pipe.recv()
                except (EOFError, OSError):
                    answer = Death(_end(processes.pop(pipe), pipe))
                yield busy.pop(pipe), answer
            if not ready:
                yield None
    finally:
        for pipe, process in processes.items():
            _end(process, pipe)


@contextmanager
def rank_pool(job: Job, comm: Any) -> Iterator[Any]:
    """An executor on the first rank. The others serve it, and then get None."""
    from mpi4py.futures import MPICommExecutor  # slow to load

    _rank_jobs.append(job)
    try:
        with MPICommExecutor(comm, root=0) as pool:
            yield pool
    finally:
        _rank_jobs.pop()


def on_ranks(pool: Any, numbers: Sequence[int], ranks: int) -> Answers:
    """The first rank computes too, in a thread, while it hands out the rest."""
    waiting, own = deque(numbers), futures.ThreadPoolExecutor(1)
    idle = [own, *[pool] * (ranks - 1)]
    busy: dict[futures.Future, tuple[Any, int]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                executor, number = idle.pop(), waiting.popleft()
                busy[executor.submit(_rank_job, number)] = executor, number
            done, _ = futures.wait(busy, TICK, futures.FIRST_COMPLETED)
            for future in done:
                executor, number = busy.pop(future)
                idle.append(executor)
                yield number, future.result()
            if not done:
                yield None
    finally:
        own.shutdown(wait=False)


def _rank_job(number: int) -> Any:
    return _rank_jobs[-1](number)


def _serve(job: Job, pipe: Connection) -> None:
    def end_with_the_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_the_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(job(pipe.recv()))


def _end(process: Any, pipe: Connection) -> int:
    process.kill()
    process.join()
    pipe.close()
    return process.exitcode
