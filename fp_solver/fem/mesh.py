"""The finite-element space on any dolfinx mesh of straight cells, in one process."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import basix
import basix.ufl
import numpy as np
import ufl
from dolfinx import fem
from dolfinx.fem import petsc
from petsc4py import PETSc
from scipy import sparse

from fp_solver.fem.petsc_inverse import PetscInverse, factorise, to_scipy
from fp_solver.fem.space import Frozen, Inverse
from fp_solver.model.arrays import Array, Coordinates


class MeshSpace:
    """Continuous Lagrange elements. A state is dolfinx's vector, and a field is stored by cell.

    Boxes of any dimension take Gauss–Lobatto quadrature, which makes the mass matrix diagonal.
    """

    precision = float

    def __init__(self, mesh: Any, degree: int) -> None:
        self.mesh, self.degree, self.dimension = mesh, degree, mesh.topology.dim
        cell = mesh.basix_cell()
        element = basix.ufl.element("P", cell, degree, basix.LagrangeVariant.gll_warped)
        self.functions = fem.functionspace(mesh, element)
        self.size = self.unknowns = self.functions.dofmap.index_map.size_local
        simplex = cell in (basix.CellType.triangle, basix.CellType.tetrahedron)
        kind = basix.QuadratureType.gauss_jacobi if simplex else basix.QuadratureType.gll
        local, weights = map(
            np.asarray, basix.make_quadrature(cell, 2 * degree - 1 + 2 * simplex, kind)
        )
        self._local, self._local_weights = local, weights
        self._dofs = self.functions.dofmap.list
        table = np.asarray(element.tabulate(1, local))
        self._basis, self._local_slopes = table[0], table[1:]
        # Values at the quadrature points to the nearest polynomial's coefficients, cell by cell.
        root = np.sqrt(weights)
        self._fit = np.linalg.pinv(self._basis * root[:, None]) * root
        self._place_points()
        self._values = self._assembled(self._basis)
        self._mass = to_scipy(self._assemble(lambda u, v: u * v))
        self.node_volumes = self._mass.diagonal()
        self.row_weights = np.ones(self.size)

    @property
    def coordinates(self) -> Coordinates:
        return list(self.points.T)

    def values(self, state: Array) -> Array:
        return (self._values @ state.T).T

    def mass(self, state: Array) -> Array:
        return (self._mass @ state.T).T

    def derivative(self, direction: int, field: Array) -> Array:
        coefficients = self._by_cell(field) @ self._fit.T
        slopes = sum(
            coefficients @ table.T * self._inverse_jacobian[..., j, direction]
            for j, table in enumerate(self._local_slopes)
        )
        return np.reshape(slopes, field.shape)

    def divergence(self, direction: int, flux: Array) -> Array:
        weighted = self._by_cell(-self.weights * flux)
        loads = sum(
            (weighted * self._inverse_jacobian[..., j, direction]) @ table
            for j, table in enumerate(self._local_slopes)
        )
        return (self._scatter @ np.reshape(loads, (*flux.shape[:-1], -1)).T).T

    def join(self, rate: Array) -> Array:
        return rate

    def outflow(self, slopes: Sequence[Array]) -> None:
        """None, since every boundary of a mesh is a wall."""

    def inverse(self, frozen: Frozen, earlier: Inverse | None, exact: bool) -> Inverse:
        slopes = np.column_stack(frozen.slopes)
        if isinstance(earlier, PetscInverse):
            moved = abs(slopes - earlier.slopes).max()
            if moved**2 * frozen.step < 0.05 * frozen.temperature:
                return earlier
        form, temperature, drift = self._transport
        temperature.value = frozen.temperature
        at_points = drift.x.array.reshape(-1, self.dimension)
        at_points[drift.function_space.dofmap.list.ravel()] = slopes
        return PetscInverse(self._mass, to_scipy(petsc.assemble_matrix(form)), slopes)

    def enriched(self) -> "MeshSpace":
        return MeshSpace(self.mesh, self.degree + 1)

    def project(self, field: Array) -> Array:
        """The nearest state in L2."""
        return self._solve_mass(self._values.T @ (self.weights * field))

    def transfer(self, source: "MeshSpace") -> Callable[[Array], Array]:
        read = source.reader(self._local)
        return lambda state: np.apply_along_axis(lambda row: self.project(read @ row), -1, state)

    def sampler(self, source: "MeshSpace") -> Callable[[Array], Array]:
        read = source.reader(np.asarray(self.functions.element.basix_element.points))
        picked = read[np.unique(self._dofs.ravel(), return_index=True)[1]]
        return lambda state: (picked @ state.T).T

    def reader(self, local: Array) -> Any:
        """The matrix from a state to its values at those reference points of each cell."""
        return self._assembled(self.functions.ufl_element().tabulate(0, local)[0])

    def distance(self, state: Array, other: "MeshSpace", other_state: Array) -> float:
        gap = self.values(state) - other.reader(self._local) @ other_state
        return float(abs(gap) @ self.weights)

    def reconcile(self, states: Array) -> Array:
        return states

    def truncate(self, state: Array) -> Array:
        return state

    def unresolved(self, state: Array) -> tuple[float, float]:
        """Half of what the highest degree holds, as if each further degree held a third as much."""
        root = np.sqrt(self._local_weights)
        lower = basix.tabulate_polynomials(
            basix.PolynomialType.legendre, self.mesh.basix_cell(), self.degree - 1, self._local
        )
        basis = np.linalg.qr((np.asarray(lower) * root).T)[0]
        scaled = self._by_cell(self.values(state)) * root
        top = (scaled - scaled @ basis @ basis.T) / root
        return float(abs(top).ravel() @ self.weights) / 2, 0.0

    def _place_points(self) -> None:
        mesh, cells = self.mesh, np.arange(len(self._dofs), dtype=np.int32)
        corners = mesh.geometry.x[mesh.geometry.dofmaps[0][cells], : self.dimension]
        table = mesh.ufl_domain().ufl_coordinate_element().sub_elements[0].tabulate(1, self._local)
        self.points = (table[0] @ corners).reshape(-1, self.dimension)
        jacobian = np.einsum("jqv,cvi->cqij", table[1:], corners)
        self._inverse_jacobian = np.linalg.inv(jacobian)
        self.weights = (abs(np.linalg.det(jacobian)) * self._local_weights).ravel()

    def _by_cell(self, field: Array) -> Array:
        return field.reshape(*field.shape[:-1], len(self._dofs), -1)

    @cached_property
    def _scatter(self) -> Any:
        count = self._dofs.size
        return sparse.csr_array((np.ones(count), (self._dofs.ravel(), np.arange(count))))

    def _assembled(self, table: Array) -> Any:
        table = np.where(abs(table) < 1e-13, 0, table)
        by_cell = sparse.kron(sparse.eye_array(len(self._dofs)), sparse.csr_array(table), "csr")
        return sparse.csr_array(by_cell @ self._scatter.T)

    @cached_property
    def _solve_mass(self) -> Callable[[Array], Array]:
        return factorise(self._mass)

    def _form(self, integrand: Callable[[Any, Any], Any]) -> Any:
        rule = {"quadrature_points": self._local, "quadrature_weights": self._local_weights}
        measure = ufl.Measure("dx", self.mesh, metadata={"quadrature_rule": "custom", **rule})
        trial, test = ufl.TrialFunction(self.functions), ufl.TestFunction(self.functions)
        return fem.form(integrand(trial, test) * measure)

    def _assemble(self, integrand: Callable[[Any, Any], Any]) -> PETSc.Mat:
        return petsc.assemble_matrix(self._form(integrand))

    @cached_property
    def _transport(self) -> tuple[Any, Any, Any]:
        """The form of −J, and its temperature and ∇g, which change without recompiling it."""
        at_points = basix.ufl.quadrature_element(
            self.mesh.basix_cell(),
            (self.dimension,),
            points=self._local,
            weights=self._local_weights,
        )
        drift = fem.Function(fem.functionspace(self.mesh, at_points))
        temperature = fem.Constant(self.mesh, 1.0)
        form = self._form(lambda u, v: ufl.dot(temperature * ufl.grad(u) + u * drift, ufl.grad(v)))
        return form, temperature, drift
