"""A box's separable inverse on the mesh path, for three dimensions, where factors cost too much.

Each rank takes a share of one axis's modes, with all of the other axes.
"""

from typing import Any

import numpy as np

from fp_solver.fem.matrices import along
from fp_solver.fem.separable_inverse import Modes, SeparableInverse
from fp_solver.model.arrays import Array


class SharedSeparableInverse(SeparableInverse):
    def _held(self, modes: list[Modes]) -> list[Modes]:
        space: Any = self._grid
        team, tiling = space.team, space.tiling
        starts = (cells.min() * (space.degree + 1) for cells in tiling.cells)
        own = [slice(start, start + n) for start, n in zip(starts, tiling.part.shape, strict=True)]
        # Along the axis that the ranks cut least, so that none holds much more than its share.
        self._axis = k = int(team.min(np.divide(tiling.part.shape, space.shape)).argmax())
        self._windows = [(..., *x[:k], slice(None), *x[k + 1 :]) for x in team.gather(own)]
        whole, lone = modes[k], len(modes[k].rates) - 2 * modes[k].pairs
        singles, pairs = (np.array_split(np.arange(n), team.size) for n in (lone, whole.pairs))
        shares = [
            np.concatenate([x, lone + y, lone + whole.pairs + y])
            for x, y in zip(singles, pairs, strict=True)
        ]
        order, self._cuts = np.concatenate(shares), np.cumsum([len(x) for x in shares])[:-1]
        self._forth, self._back = whole.to_modes[order, own[k]], whole.from_modes[own[k], order]
        mine = Modes(whole.rates[shares[team.rank]], self._forth, self._back, len(pairs[team.rank]))
        return [*modes[:k], mine, *modes[k + 1 :]]

    def _to_modes(self, residual: Array) -> Array:
        space: Any = self._grid
        k, tiling = self._axis, space.tiling
        tensor = tiling.part.tensor(tiling.to_grid(residual / space.weights.astype(residual.dtype)))
        parts = np.split(along(self._forth, tensor, k - space.dimension), self._cuts, k + 1)
        shape = [*space.shape[:k], len(self._modes[k].rates), *space.shape[k + 1 :]]
        tensor = np.zeros((len(residual), *shape), residual.dtype)
        for window, part in zip(self._windows, space.team.exchange(parts), strict=True):
            tensor[window] += part
        for j, modes in enumerate(self._modes):
            tensor = tensor if j == k else along(modes.to_modes, tensor, j - space.dimension)
        return tensor

    def _from_modes(self, tensor: Array) -> Array:
        space: Any = self._grid
        k = self._axis
        for j, modes in enumerate(self._modes):
            tensor = tensor if j == k else along(modes.from_modes, tensor, j - space.dimension)
        tensor = np.concatenate(space.team.exchange([tensor[x] for x in self._windows]), k + 1)
        tensor = along(self._back, tensor, k - space.dimension)
        return space.tiling.from_grid(tensor.reshape(len(tensor), -1))
