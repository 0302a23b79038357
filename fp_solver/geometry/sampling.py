"""Exact samples of a density on cells."""

from collections.abc import Callable

import numpy as np

from fp_solver.geometry.cells import Cells
from fp_solver.model.arrays import Array
from fp_solver.model.rejection import RejectionSampler


class CellSampler:
    """By rejection in the reference cells, which are laid in a row along their first direction.

    `density` takes cells and reference points in them. `peaks` are about its greatest value in each
    cell, times the Jacobian there.
    """

    def __init__(
        self, cells: Cells, peaks: Array, density: Callable[[Array, Array], Array]
    ) -> None:
        self._cells, self._density, self._order = cells, density, np.argsort(peaks)
        others = cells.dimension - 1
        heights = np.multiply.outer(np.append(0, peaks[self._order]), np.ones((2,) * others))
        axes = [np.arange(len(cells) + 1.0), *[np.arange(2.0)] * others]
        self._row = RejectionSampler(self._weighted, axes, heights)

    def __call__(self, count: int, random: np.random.Generator) -> Array:
        homes, local = self._places(self._row.draw(count, random))
        return self._cells[homes].points(local[:, None])[:, 0]

    def _weighted(self, along_row: Array) -> Array:
        homes, local = self._places(along_row)
        volumes = abs(np.linalg.det(self._cells[homes].jacobians(local[:, None])[:, 0]))
        return volumes * self._density(homes, local)

    def _places(self, along_row: Array) -> tuple[Array, Array]:
        ranks = along_row[:, 0].astype(int).clip(max=len(self._cells) - 1)
        local = np.column_stack([along_row[:, 0] - ranks, along_row[:, 1:]])
        if self._cells.shape.is_simplex:  # the gaps between sorted uniform numbers fill it evenly
            local = np.diff(np.sort(local, axis=1), axis=1, prepend=0)
        return self._order[ranks], local
