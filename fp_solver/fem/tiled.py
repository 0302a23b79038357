"""A box, solved as a general mesh. It answers a box's questions, so the same policies serve."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from fp_solver.fem import indicators
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.element import element
from fp_solver.fem.flux import outflow_rates
from fp_solver.fem.layout import Layout
from fp_solver.fem.mesh import MeshSpace
from fp_solver.fem.patches import Patches
from fp_solver.fem.refinement import subdivided
from fp_solver.fem.shared_inverse import SharedSeparableInverse
from fp_solver.fem.space import Frozen, Inverse
from fp_solver.fem.team import Team
from fp_solver.fem.tiles import Tiling, mesh_of
from fp_solver.model.arrays import Array


class TiledSpace(MeshSpace):
    grid: BoxSpace

    def __init__(self, grid: BoxSpace, layout: Layout) -> None:
        super().__init__(layout, int(grid.axes[0].degrees[0]), grid)
        self.axes, self.shape, self.tiling = grid.axes, grid.shape, Tiling(grid, self)
        self.bounds, self.degree_range = grid.bounds, (self.degree, self.degree)

    @classmethod
    def of(cls, axes: Sequence[Axis], degree: int, team: Team) -> "TiledSpace":
        """At least as accurate as those axes, with cells enough for the periods and the ranks."""
        axes = [subdivided(axis, degree) for axis in axes]
        axes = [axis.with_cells(axis.edges, degree) for axis in axes]
        while True:
            counts = [len(axis.widths) for axis in axes]
            few = [k for k, axis in enumerate(axes) if axis.periodic and counts[k] < 3]
            if not few and prod(counts) >= team.size:
                return cls(grid := BoxSpace(axes), Layout(mesh_of(grid), team))
            axis = axes[k := few[0] if few else counts.index(min(counts))]
            middle = axis.edges[(widest := axis.widths.argmax()) : widest + 2].mean()
            axes[k] = axis.with_cells(np.union1d(axis.edges, middle), degree)

    def with_axes(self, axes: Sequence[Axis]) -> "TiledSpace":
        return self if tuple(axes) == self.axes else TiledSpace.of(axes, self.degree, self.team)

    def enriched(self) -> "TiledSpace":
        return TiledSpace(self.grid.enriched(), self.layout)

    def marginal(self, direction: int, field: Array) -> Array:
        axis, nodes = self.axes[direction], self._nodes_along[direction]
        sums = [np.bincount(nodes, row, axis.size) for row in np.atleast_2d(field * self.weights)]
        return (self.team.sum(np.array(sums)) / axis.weights).reshape(*field.shape[:-1], -1)

    def modes(self, direction: int, field: Array) -> Array:
        local, others = self.tiling.local, np.arange(self.dimension) != direction
        same_line = (local[others, :, None] == local[others, None]).all(axis=0)
        table = element(self.degree).to_legendre.T[np.ix_(local[direction], local[direction])]
        widths = self.axes[direction].node_widths[self._nodes_along[direction]]
        return self.through(table * same_line, field) * widths

    def inverse(self, frozen: Frozen, earlier: Inverse | None, exact: bool) -> Inverse:
        # Every rank needs some modes of its own.
        if self.dimension == 3 and min(self.shape) > 3 * self.team.size:
            return SharedSeparableInverse.choose(self, frozen, earlier)
        return super().inverse(frozen, earlier, exact)

    def outflow(self, slopes: Sequence[Array]) -> tuple[Array, Array] | None:
        return outflow_rates(slopes, *self._open_nodes)

    def truncate(self, state: Array) -> Array:
        if not any(axis.open_ends.any() for axis in self.axes):
            return state
        pairs = zip(indicators.tapers(self, state), self._nodes_along, strict=True)
        return state * np.prod([taper[nodes] for taper, nodes in pairs], axis=0)

    def unresolved(self, state: Array) -> tuple[float, float]:
        return indicators.unresolved(self, state)

    def transfer(self, source: Any) -> Callable[[Array], Array]:
        """Each rank fetches the cells that lie under its own."""
        if source.layout is self.layout:
            return self.sampler(source)
        target, ranges = self.tiling.part, []
        for axis, (low, high) in zip(source.axes, target.bounds, strict=True):
            inner = axis.edges[1:-1]
            ranges.append(
                np.arange(np.searchsorted(inner, low, "right"), np.searchsorted(inner, high) + 1)
            )
        wanted = np.ravel_multi_index(np.ix_(*ranges), [len(a.widths) for a in source.axes]).ravel()
        under = Tiling(source.grid, Patches(source.layout.whole.cells[wanted], source.degree))

        def carry(states: Array) -> Array:
            rows = self.team.fetch(
                source.layout.labels, np.moveaxis(source.by_cell(states), -2, 0), wanted
            )
            fields = under.to_grid(np.moveaxis(rows, 0, -2).reshape(*states.shape[:-1], -1))
            return self.projection(under.part, fields)

        return carry

    def take_up(self, snapshot: Any) -> Array:
        return self.projection(snapshot.space, snapshot.values)

    def projection(self, source: Any, fields: Array) -> Array:
        """Of fields on a grid that holds all of them that lies under this rank's cells."""
        pairs = zip(self.tiling.part.axes, source.axes, strict=True)
        fields = source.apply_each([new.projection(old) for new, old in pairs], fields)
        return self.from_loads(self.loads(self.tiling.from_grid(fields)))

    @cached_property
    def _nodes_along(self) -> list[Array]:
        return [self.tiling.nodes(k) for k in range(self.dimension)]

    @cached_property
    def _open_nodes(self) -> tuple[Array, Array]:
        pairs = zip(self.axes, self._nodes_along, strict=True)
        conductances = np.array([axis.conductances[nodes] for axis, nodes in pairs]) * self.weights
        nodes = np.flatnonzero(conductances.any(axis=0))
        return nodes, conductances[:, nodes]
