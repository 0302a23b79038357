"""The unknowns that cells share, as dolfinx numbers them across the ranks."""

from typing import Any

import numpy as np
from scipy import sparse

from fp_solver.fem.layout import Layout
from fp_solver.fem.tables import Tables
from fp_solver.model.arrays import Array


class Seams:
    """A cell's first `width` nodes lie on its boundary. Arrays here have a column a vector."""

    def __init__(self, layout: Layout, tables: Tables) -> None:
        (mesh, order), self.team = layout.topology, layout.team
        import basix.ufl
        from dolfinx import fem
        from dolfinx.cpp.common import create_sub_index_map

        self.team.ready()
        variant = basix.LagrangeVariant.gll_warped
        element = basix.ufl.element("P", tables.shape.cell, tables.degree, variant)
        dofmap = fem.functionspace(mesh, element).dofmap
        self.unknowns = int(dofmap.index_map.size_global)
        self.width = int(tables.on_facets.any(axis=0).sum())
        dofs = dofmap.list[order, : self.width]
        self.map, chosen = create_sub_index_map(dofmap.index_map, np.unique(dofs), False)
        numbers = np.zeros(dofs.max() + 1, dtype=np.int32)
        numbers[chosen] = np.arange(len(chosen))
        self.places = numbers[dofs]
        self.owned = int(self.map.size_local)
        self._sum = sparse.csr_array(
            (np.ones(dofs.size), (self.places.ravel(), np.arange(dofs.size)))
        )
        self._vectors: dict[int, Any] = {}

    def collect(self, copies: Array) -> Array:
        """From (cell, node, column) to the sum for each unknown that this rank owns."""
        sums = self._sum @ copies.reshape(-1, copies.shape[-1])
        if self.team.size == 1:
            return sums
        from dolfinx.la import InsertMode

        vector = self._vector(sums.shape[1])
        vector.array[:] = sums.ravel()
        vector.scatter_reverse(InsertMode.add)
        return vector.array.reshape(sums.shape)[: self.owned]

    def spread(self, owned: Array) -> Array:
        """From those unknowns to all their copies."""
        if self.team.size > 1:
            vector = self._vector(owned.shape[1])
            vector.array[: owned.size] = owned.ravel()
            vector.scatter_forward()
            owned = vector.array.reshape(-1, owned.shape[1])
        return owned.take(self.places, axis=0)

    def summed(self, copies: Array) -> Array:
        return self.spread(self.collect(copies))

    def _vector(self, columns: int) -> Any:
        from dolfinx import la

        self.team.ready()
        if columns not in self._vectors:
            self._vectors[columns] = la.vector(self.map, columns)
        return self._vectors[columns]
