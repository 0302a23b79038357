"""The unknowns that cells share, as dolfinx numbers them across the ranks."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fp_solver.fem.dissection import Merger, dissect
from fp_solver.fem.layout import Layout
from fp_solver.fem.tables import Tables
from fp_solver.fem.team import Team
from fp_solver.model.arrays import Array


class Rims:
    """The unknowns around each of some blocks. Arrays here have a column a vector.

    `unknowns` has a row a block, in the numbering of dolfinx's `index_map`, padded with −1.
    """

    def __init__(self, index_map: Any, unknowns: Array, team: Team) -> None:
        from dolfinx.cpp.common import create_sub_index_map

        self.team, self.width, real = team, unknowns.shape[1], unknowns >= 0
        team.ready()
        self.map, chosen = create_sub_index_map(index_map, np.unique(unknowns[real]), False)
        numbers = np.full(unknowns.max() + 2, -1, dtype=np.int32)
        numbers[chosen] = np.arange(len(chosen))
        self.places, self.owned = numbers[unknowns], int(self.map.size_local)
        entries = np.ones(real.sum()), (self.places[real], np.flatnonzero(real))
        self._sum = sparse.csr_array(entries, (len(chosen), unknowns.size))
        self._vectors: dict[int, Any] = {}

    def collect(self, copies: Array) -> Array:
        """From (block, place, column) to the sum for each unknown that this rank owns."""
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


class Seams(Rims):
    """Those of the cells. A cell's first `width` nodes lie on its boundary."""

    def __init__(self, layout: Layout, tables: Tables) -> None:
        mesh, order = layout.topology
        import basix.ufl
        from dolfinx import fem

        layout.team.ready()
        variant = basix.LagrangeVariant.gll_warped
        element = basix.ufl.element("P", tables.shape.cell, tables.degree, variant)
        dofmap = fem.functionspace(mesh, element).dofmap
        width = int(tables.on_facets.any(axis=0).sum())
        super().__init__(dofmap.index_map, dofmap.list[order, :width], layout.team)
        self.unknowns = int(dofmap.index_map.size_global)
        self.copies = self.summed(np.ones((*self.places.shape, 1)))
        self._centres = layout.own.cells.corners.mean(axis=1)

    @cached_property
    def dissection(self) -> tuple[list[Merger], Rims]:
        """Ever larger blocks of this rank's cells, and the rims of the last."""
        copies = np.zeros(self.places.max() + 1, dtype=int)
        copies[self.places] = self.copies[..., 0]
        mergers, rims = dissect(self._centres, self.places, copies)
        return mergers, Rims(self.map, rims, self.team)
