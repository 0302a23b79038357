"""Solves a system that is given cell by cell. Only the shared unknowns go to PETSc's LU."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fp_solver.fem.seams import Seams
from fp_solver.model.arrays import Array
from fp_solver.model.terms import blocks

MOST_FOR_OWN_LU = 150_000  # entries, beyond which MUMPS factorises faster than PETSc's own code


class Condensed:
    """`matrices` gives those of a run of cells. The nodes that are `held` stay 0."""

    def __init__(
        self,
        seams: Seams,
        matrices: Callable[[slice], Array],
        nodes: int,
        held: Array | None = None,
    ) -> None:
        self._seams, self._held = seams, held
        count, width = seams.places.shape
        # Each cell's inner values are `inward` times its inner loads, less `lift` times its rim's.
        self._inward = np.empty((count, nodes, nodes - width))
        self._lift = np.empty((count, nodes - width, width))
        reduced = np.empty((count, width, width))
        for run in blocks(count, 8 * nodes**2):
            block = matrices(run)
            inverse = np.linalg.inv(block[:, width:, width:])
            self._lift[run] = inverse @ block[:, width:, :width]
            self._inward[run, width:] = inverse
            self._inward[run, :width] = block[:, :width, width:] @ inverse
            reduced[run] = block[:, :width, :width] - block[:, :width, width:] @ self._lift[run]
        if held is not None:
            cells, places = np.nonzero(held)
            diagonal = abs(reduced[cells, places, places])
            reduced[cells, places] = reduced[cells, :, places] = 0
            reduced[cells, places, places] = diagonal
        self._solve = _Factors(seams, reduced)

    def __call__(self, loads: Array) -> Array:
        """Both are shaped (cell, node, column). The loads need not be joined."""
        seams, width = self._seams, self._seams.width
        values = self._inward @ loads[:, width:]
        rim = loads[:, :width] - values[:, :width]
        if self._held is not None:
            rim[self._held] = 0
        values[:, :width] = rim = seams.spread(self._solve(seams.collect(rim)))
        values[:, width:] -= self._lift @ rim
        return values


class _Factors:
    def __init__(self, seams: Seams, blocks: Array) -> None:
        from petsc4py import PETSc  # slow to load

        self._team, self._rows = seams.team, (seams.owned, seams.map.size_global)
        numbers = seams.map.local_to_global(seams.places.ravel()).astype(PETSc.IntType)
        rows = np.broadcast_to(numbers.reshape(-1, seams.width, 1), blocks.shape)
        matrix: Any = PETSc.Mat().create(self._team.ready())
        matrix.setSizes((self._rows, self._rows))
        matrix.setType("aij")
        matrix.setPreallocationCOO(rows.flatten(), rows.mT.flatten())
        matrix.setValuesCOO(blocks.ravel())
        solver = PETSc.PC().create(matrix.comm)
        solver.setType("lu")
        solver.setOperators(matrix)
        if self._team.size > 1 or blocks.size > MOST_FOR_OWN_LU:
            solver.setFactorSolverType("mumps")
        solver.setUp()
        if solver.getFailedReason():
            raise MemoryError
        self._factors = solver.getFactorMatrix()
        self._work: dict[int, list[Any]] = {}
        self._matrix, self._solver = matrix, solver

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
