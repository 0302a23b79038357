"""The MPI ranks that share a space, and the sums over them."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from fp_solver.model.arrays import Array


@dataclass(frozen=True)
class _Failure:
    error: BaseException


class Team:
    """Every exchange is of one kind, so a rank that has failed can answer whichever comes next.

    Sums run in the order of the ranks, so that all get the same bits and take the same branches.
    """

    def __init__(self, comm: Any = None) -> None:
        self.comm = comm if comm is not None and comm.size > 1 else None
        self.rank: int = comm.rank if self.comm else 0
        self.size: int = comm.size if self.comm else 1
        self._shared: BaseException | None = None

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, on every rank."""
        if self.comm is None:
            return [value]
        values = self.comm.allgather(value)
        for rank, each in enumerate(values):
            if isinstance(each, _Failure):
                self._shared = value.error if rank == self.rank else each.error
                raise self._shared
        return values

    def sum(self, value: Any) -> Any:
        return value if self.comm is None else reduce(np.add, self.gather(value))

    def max(self, value: Any) -> Any:
        return value if self.comm is None else reduce(np.maximum, self.gather(value))

    def min(self, value: Any) -> Any:
        return value if self.comm is None else reduce(np.minimum, self.gather(value))

    def norm(self, vectors: Array) -> Any:
        """Along the last axis."""
        return np.sqrt(self.sum(np.vecdot(vectors, vectors)))

    def at_peak(self, keys: Array, values: Array) -> Any:
        """The row of `values` where `keys` is greatest."""
        place = keys.argmax()
        return max(self.gather((keys[place], values[place])), key=lambda pair: pair[0])[1]

    def joined(self, rows: Array) -> Array:
        """Every rank's rows, in the order of the ranks."""
        return rows if self.comm is None else np.concatenate(self.gather(rows))

    def machines(self) -> int:
        return len(set(self.gather(platform.node())))

    def share(self, count: int) -> slice:
        """This rank's run of so many rows."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def exchange(self, parcels: list[Any]) -> list[Any]:
        """From one for each rank, to one from each."""
        return parcels if self.comm is None else self.ready().alltoall(parcels)

    def fetch(self, labels: Array, rows: Array, wanted: Array) -> Array:
        """The rows with the `wanted` labels, from whichever ranks hold them."""
        if self.comm is not None:
            parts = [np.isin(labels, asked) for asked in self.gather(wanted)]
            parcels = self.exchange([(labels[part], rows[part]) for part in parts])
            labels, rows = map(np.concatenate, zip(*parcels, strict=True))
        order = np.argsort(labels)
        return rows[order[np.searchsorted(labels, wanted, sorter=order)]]

    def in_turn(self, value: Any) -> Iterator[Any]:
        """On the first rank, each rank's value, one at a time. On the others, nothing."""
        for rank in range(self.size):
            if self.comm is None:
                yield value
                continue
            comm = self.ready()
            if self.rank == 0:
                yield comm.recv(source=rank) if rank else value
            elif self.rank == rank:
                comm.send(value, 0)

    def ready(self) -> Any:
        """The communicator, for a library to use, once it is clear that no rank has failed."""
        from mpi4py import MPI  # slow to load

        self.gather(None)
        return self.comm or MPI.COMM_SELF

    @contextmanager
    def jointly(self) -> Iterator[None]:
        """An error on any rank is raised on all of them."""
        try:
            yield
            self.gather(None)
        except BaseException as error:
            if self.comm is not None and error is not self._shared:
                self.gather(_Failure(error))
            raise


ALONE = Team()
