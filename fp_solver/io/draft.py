"""A file that HDF5 can always close, even on a full disk."""

import io
from typing import Any


class Draft(io.FileIO):
    """HDF5 can't close a file after a failed write, so the failure waits until it has."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return memoryview(data).nbytes

    def truncate(self, size: int | None = None) -> int:
        return 0 if self.failure else super().truncate(size)
