"""The exact inverse on a general mesh, by PETSc's LU factorisation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from petsc4py import PETSc
from scipy import sparse

from fp_solver.model.arrays import Array


def to_scipy(operator: PETSc.Mat) -> Any:
    """Finishes the assembly, and frees the PETSc matrix."""
    operator.assemble()
    copy = sparse.csr_array(operator.getValuesCSR()[::-1], shape=operator.getSize())
    operator.destroy()
    # Gauss–Lobatto quadrature leaves most of a cell's entries at round-off, and they cause fill-in.
    scales = np.repeat(abs(copy).max(axis=1).toarray().ravel(), np.diff(copy.indptr))
    copy.data[abs(copy.data) < 1e-14 * scales] = 0
    copy.eliminate_zeros()
    return copy


def factorise(operator: Any) -> Callable[[Array], Array]:
    rows = sparse.csr_array(operator).sorted_indices()
    arrays = rows.indptr.astype(PETSc.IntType), rows.indices.astype(PETSc.IntType), rows.data
    assembled = PETSc.Mat().createAIJ(rows.shape, csr=arrays, comm=PETSc.COMM_SELF)
    factors = PETSc.PC().create(PETSc.COMM_SELF)
    factors.setType("lu")
    factors.setFactorOrdering("qmd")
    factors.setOperators(assembled)
    factors.setUp()
    solution, right = assembled.createVecRight(), assembled.createVecLeft()

    def solve(vector: Array) -> Array:
        right.array[:] = vector
        factors.apply(right, solution)
        return solution.array.copy()

    return solve


class PetscInverse:
    """`transport` is −J. This PETSc is real, so each complex unknown is held as two."""

    exact = True

    def __init__(self, mass: Any, transport: Any, slopes: Array) -> None:
        self._mass, self._transport, self.slopes = mass, transport, slopes
        self._shift = 0j
        self._solvers: list[Callable[[Array], Array]] = []

    def stage_solver(self, shifts: Array, forward: Array, back: Array) -> Callable[[Array], Array]:
        # Factors for a slightly different step still steer the iteration well.
        if len(shifts) != len(self._solvers) or abs(self._shift / shifts[0] - 1) > 0.1:
            doubled = sparse.kron(self._transport, np.eye(2), "csr")
            blocks = (np.array([[z.real, -z.imag], [z.imag, z.real]]) for z in shifts)
            self._solvers = [factorise(sparse.kron(self._mass, b, "csr") + doubled) for b in blocks]
            self._shift = shifts[0]
        solvers = self._solvers

        def solve(residual: Array) -> Array:
            rights = np.ascontiguousarray(forward @ residual).view(float)
            solutions = np.array([lu(right) for lu, right in zip(solvers, rights, strict=True)])
            return (back @ solutions.view(complex)).real

        return solve
