"""The script that one would write first: degree 2, Crank–Nicolson, reassembled each iteration.

It solves the problem of `benchmarks.disk`, on the bundled disk split into quadratic triangles.
"""

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem import petsc
from mpi4py import MPI
from petsc4py import PETSc

from fp_solver.fem.splitting import split
from fp_solver.geometry.mesh import row_labels


def quadratic_mesh(curved, halvings):
    """As a mesher would give it, with the nodes of the rim on the circle."""
    for _ in range(halvings):
        curved = split(curved, np.ones(len(curved.cells), dtype=bool))[0]
    edges = row_labels(np.sort(curved.facet_vertices, axis=1)).reshape(-1, 3)
    cells = np.hstack([curved.vertices, curved.vertices.max() + 1 + edges])
    points = np.empty((cells.max() + 1, 2))
    points[cells] = curved.cells.points(curved.cells.shape.nodes(2, even=True))
    element = basix.ufl.element("P", "triangle", 2, shape=(2,))
    return mesh.create_mesh(MPI.COMM_SELF, cells, ufl.Mesh(element), points)


def solve(domain, temperature, tilt, attraction, start, end, steps, tolerance):
    """Under V = tilt x and W = attraction |θ|²/2: the nodes, and the last density there."""
    space = fem.functionspace(domain, ("P", 2))
    old, new = fem.Function(space), fem.Function(space)
    trial, test, x = (
        ufl.TrialFunction(space),
        ufl.TestFunction(space),
        ufl.SpatialCoordinate(domain),
    )
    old.interpolate(lambda points: start(points[:2].T))
    old.x.array[:] /= fem.assemble_scalar(fem.form(old * ufl.dx))
    new.x.array[:] = old.x.array
    mean, length = fem.Constant(domain, (0.0, 0.0)), fem.Constant(domain, end / steps)
    slope = ufl.as_vector([tilt, 0]) + attraction * (x - mean)

    def transport(q):
        return length / 2 * ufl.dot(temperature * ufl.grad(q) + q * slope, ufl.grad(test))

    left = fem.form((trial * test + transport(trial)) * ufl.dx)
    right = fem.form((old * test - transport(old)) * ufl.dx)
    moments = [fem.form(x[k] * (old + new) / 2 * ufl.dx) for k in range(2)]
    matrix, solver = petsc.create_matrix(left), PETSc.KSP().create(domain.comm)
    solver.setType("preonly")
    solver.getPC().setType("lu")
    for _ in range(steps):
        for _ in range(20):
            before = mean.value.copy()
            mean.value[:] = [fem.assemble_scalar(form) for form in moments]
            if _ and abs(mean.value - before).max() * end / steps < tolerance / steps:
                break
            matrix.zeroEntries()
            petsc.assemble_matrix(matrix, left).assemble()
            solver.setOperators(matrix)
            solver.solve(petsc.assemble_vector(right), new.x.petsc_vec)
        old.x.array[:] = new.x.array
    return new


def distance(function, truth):
    """In L1, to `truth(points)`."""
    domain = function.function_space.mesh
    local, weights = basix.make_quadrature(basix.CellType.triangle, 6)
    cells = np.arange(domain.topology.index_map(2).size_local, dtype=np.int32)
    parts = function, abs(ufl.JacobianDeterminant(domain)), ufl.SpatialCoordinate(domain)
    values, volumes, points = (fem.Expression(part, local).eval(domain, cells) for part in parts)
    gaps = values - truth(points.reshape(-1, 2)).reshape(values.shape)
    return float(np.sum(abs(gaps) * volumes * weights))
