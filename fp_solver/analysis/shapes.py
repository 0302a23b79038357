"""A measure, its eigenfunctions and its extremiser, which can be read at any point."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.fem.snapshot import Snapshot
from fp_solver.model.arrays import Array

FAINT = 1e-3  # where √p and f √p are both below this share of their peaks, f is lost in the error


@dataclass(frozen=True, eq=False)
class Shapes:
    """The meshes lie along the columns of `frame`."""

    frame: Array
    log_density: Snapshot
    modes: list[Snapshot]  # each eigenfunction times √p
    root_of_extremiser: Snapshot | None

    def density(self, points: Any) -> Array:
        points = self._turned(points)
        ones = Snapshot(self.log_density.space, np.ones(len(self.log_density.values)))
        return np.exp(self._read(self.log_density, points)) * (self._read(ones, points) > 0.5)

    def mode(self, index: int) -> Snapshot:
        if index not in range(len(self.modes)):
            raise InputError(f"There are {len(self.modes)} eigenfunctions, numbered from 0.")
        return self.modes[index]

    def eigenfunction(self, points: Any, index: int) -> Array:
        mode, root = self.mode(index), np.sqrt(self.density(points))
        values = self._read(mode, self._turned(points))
        known = root > FAINT * np.exp(self.log_density.values.max() / 2)
        known |= (abs(values) > FAINT * abs(mode.values).max()) & (root > 0)
        return np.where(known, values, np.nan) / np.where(known, root, 1)

    def extremiser(self, points: Any) -> Array:
        if self.root_of_extremiser is None:
            raise InputError("There is no extremiser, because the infimum is not attained.")
        return self._read(self.root_of_extremiser, self._turned(points)) ** 2

    def _turned(self, points: Any) -> Array:
        return self.log_density.checked(points) @ self.frame

    @staticmethod
    def _read(function: Snapshot, points: Array) -> Array:
        return function.space.evaluate(function.values, points)
