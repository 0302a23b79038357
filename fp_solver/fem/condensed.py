"""Solves a system that is given cell by cell. Only the unknowns that remain go to PETSc's LU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fp_solver.fem.seams import Rims, Seams
from fp_solver.model.arrays import Array
from fp_solver.model.terms import blocks

MOST_FOR_OWN_LU = 100_000  # entries, beyond which MUMPS factorises faster than PETSc's own code

type Matrices = Callable[[slice], Array]  # of a run of blocks


class Condensed:
    """The nodes that are `held` stay 0."""

    def __init__(
        self, seams: Seams, matrices: Matrices, nodes: int, held: Array | None = None
    ) -> None:
        self._held, (self._mergers, self._rims) = held, seams.dissection
        level, reduced = _eliminate(matrices, len(seams.places), nodes, seams.width)
        if held is not None:
            cells, places = np.nonzero(held)
            diagonal = abs(reduced[cells, places, places])
            reduced[cells, places] = reduced[cells, :, places] = 0
            reduced[cells, places, places] = diagonal
        self._levels = [level]
        for merger in self._mergers:
            level, reduced = _eliminate(
                partial(merger.matrices, reduced), *merger.shape, merger.width
            )
            self._levels.append(level)
        self._solve = _Factors(self._rims, reduced)

    def __call__(self, loads: Array) -> Array:
        """Both are shaped (cell, node, column). The loads need not be joined."""
        parts = []
        for (inward, lift), merger in zip(self._levels, [*self._mergers, None], strict=True):
            width = lift.shape[2]
            parts.append(values := inward @ loads[:, width:])
            rim = loads[:, :width] - values[:, :width]
            if self._held is not None and len(parts) == 1:
                rim[self._held] = 0
            loads = merger.gather(rim) if merger else rim
        rim = self._rims.spread(self._solve(self._rims.collect(loads)))
        for (_, lift), merger in zip(self._levels[::-1], [*self._mergers[::-1], None], strict=True):
            values, width = parts.pop(), lift.shape[2]
            values[:, :width] = rim
            values[:, width:] -= lift @ rim
            rim = merger.scatter(values) if merger else values
        return rim


def _eliminate(
    matrices: Matrices, count: int, size: int, width: int
) -> tuple[tuple[Array, Array], Array]:
    """Two matrices for each block's inner unknowns, and the one that is left for its rim.

    The first takes inner loads to their pull on the rim, and to the inner values. The second takes
    the rim's values to what the inner ones lose.
    """
    inward, lift = np.empty((count, size, size - width)), np.empty((count, size - width, width))
    reduced = np.empty((count, width, width))
    for run in blocks(count, 8 * size**2):
        block = matrices(run)
        inward[run, width:] = inverse = np.linalg.inv(block[:, width:, width:])
        inward[run, :width] = block[:, :width, width:] @ inverse
        lift[run] = inverse @ block[:, width:, :width]
        reduced[run] = block[:, :width, :width] - block[:, :width, width:] @ lift[run]
    return (inward, lift), reduced


class _Factors:
    def __init__(self, rims: Rims, matrices: Array) -> None:
        from petsc4py import PETSc

        self._team, self._rows = rims.team, (rims.owned, rims.map.size_global)
        numbers = rims.map.local_to_global(rims.places.clip(0).ravel()).reshape(rims.places.shape)
        numbers = np.where(rims.places < 0, -1, numbers).astype(PETSc.IntType)
        widths = np.broadcast_to((numbers >= 0).sum(axis=1)[:, None, None], (*numbers.shape, 1))
        lengths = rims.collect(widths * 1.0)[:, 0].astype(PETSc.IntType)
        # In parallel, factors that are no longer used stay until all the ranks agree on it.
        PETSc.garbage_cleanup(comm := self._team.ready())
        matrix: Any = PETSc.Mat().create(comm)
        matrix.setSizes((self._rows, self._rows))
        matrix.setType("aij")
        matrix.setPreallocationNNZ(
            (lengths.clip(max=rims.owned), lengths.clip(max=self._rows[1] - rims.owned))
        )
        matrix.setValuesRCV(numbers, numbers, matrices.reshape(len(numbers), -1), addv=True)
        matrix.assemble()
        self._solver = solver = PETSc.PC().create(matrix.comm)
        solver.setType("lu")
        solver.setOperators(matrix)
        if self._team.size > 1 or matrices.size > MOST_FOR_OWN_LU:
            solver.setFactorSolverType("mumps")
        solver.setUp()
        if solver.getFailedReason():
            raise MemoryError
        self._factors = solver.getFactorMatrix()
        self._work: dict[int, list[Any]] = {}

    def __call__(self, rights: Array) -> Array:
        from petsc4py import PETSc

        comm, columns = self._team.ready(), rights.shape[1]
        if columns not in self._work:
            sizes = self._rows, (PETSc.DECIDE, columns)
            self._work[columns] = [
                PETSc.Mat().createDense(sizes, comm=comm).setUp() for _ in range(2)
            ]
            for dense in self._work[columns]:
                dense.assemble()
        given, found = self._work[columns]
        given.getDenseArray()[:] = rights
        self._factors.matSolve(given, found)
        return np.ascontiguousarray(found.getDenseArray())
