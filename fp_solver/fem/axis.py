"""Finite elements on an interval: one factor of the space on a box.

Values are stored cell by cell, so a node that two cells share appears twice. That makes the nodes
the quadrature points, and lets a slope take two values at a kink.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fp_solver.fem.element import Element, composite_gauss, element, tabulate
from fp_solver.fem.matrices import DENSE_SIZE, Matrix, matrix
from fp_solver.model.arrays import Array


class Axis:
    """`limits` are the domain's. An end that falls short of its limit is open, and else a wall.

    `exits` gives each limit's place among the absorbing boundaries, or −1.
    """

    def __init__(
        self,
        edges: Any,
        degrees: Any,
        periodic: bool = False,
        limits: Any = None,
        exits: Any = (-1, -1),
    ) -> None:
        self.edges = np.asarray(edges, dtype=float)
        self.widths = self.edges[1:] - self.edges[:-1]
        self.degrees = np.zeros(len(self.widths), dtype=int) + degrees
        self.periodic, self.span = periodic, self.edges[[0, -1]]
        self.limits = self.span if limits is None else np.asarray(limits)
        self.open_ends = self.span != self.limits
        self.exits = np.asarray(exits)
        self.sunk = (self.exits >= 0) & ~self.open_ends  # whether each end absorbs
        self._elements = [element(degree) for degree in self.degrees.tolist()]
        self.starts = np.concatenate([[0], np.cumsum(self.degrees + 1)])
        self.size = int(self.starts[-1])
        self.cell_of_node = np.repeat(np.arange(len(self.widths)), self.degrees + 1)
        self.node_widths = self.widths[self.cell_of_node]
        local = np.concatenate([cell.nodes for cell in self._elements])
        self.nodes = self.edges[self.cell_of_node] + self.node_widths * local
        self.nodes[self.starts[1:] - 1] = self.edges[1:]
        self.weights = self.node_widths * np.concatenate([cell.weights for cell in self._elements])

    def with_cells(self, edges: Any, degrees: Any) -> "Axis":
        if np.array_equal(edges, self.edges) and np.all(degrees == self.degrees):
            return self
        return Axis(edges, degrees, self.periodic, self.limits, self.exits)

    @cached_property
    def enriched(self) -> "Axis":
        return self.with_cells(self.edges, self.degrees + 1)

    @property
    def conductances(self) -> Array:
        """At each node on an open end, the inward direction over the node's weight. Else 0."""
        conductances = np.zeros(self.size)
        conductances[[0, -1]] = self.open_ends * (1, -1) / self.weights[[0, -1]]
        return conductances

    def split_edges(self, pieces: Array) -> Array:
        """With each cell in so many equal pieces."""
        marks = np.append(0, np.cumsum(pieces))
        return np.interp(np.arange(marks[-1] + 1), marks, self.edges)

    def cell_slice(self, cell: int) -> slice:
        return slice(self.starts[cell], self.starts[cell + 1])

    @cached_property
    def inner_nodes(self) -> Array:
        """The nodes, with each cell's ends moved just inside it, to read both sides of a jump."""
        nodes, nudge = self.nodes.copy(), 4 * np.spacing(abs(self.edges).max())
        nodes[self.starts[:-1]] += nudge
        nodes[self.starts[1:] - 1] -= nudge
        return nodes

    @cached_property
    def dofs(self) -> Array:
        """The unknown that each stored node holds."""
        dofs = np.arange(self.size) - self.cell_of_node
        if self.periodic:
            dofs[-1] = 0
        return dofs

    @cached_property
    def firsts(self) -> Array:
        """The first stored node of each unknown."""
        return np.unique(self.dofs, return_index=True)[1]

    @cached_property
    def dof_weights(self) -> Array:
        """The diagonal of the mass matrix."""
        return np.bincount(self.dofs, self.weights)

    @cached_property
    def gather(self) -> Matrix:
        """Stored values to unknowns, averaging the two sides of a node so that mass is kept."""
        shares = self.weights / self.dof_weights[self.dofs]
        return matrix(shares, self.dofs, np.arange(self.size), (len(self.dof_weights), self.size))

    @cached_property
    def pattern(self) -> tuple[Array, Array]:
        """The row and column of each entry of the cells' blocks."""
        lengths = self.degrees[self.cell_of_node] + 1
        rows = np.repeat(np.arange(self.size), lengths)
        first_entries = np.cumsum(lengths) - lengths
        return rows, np.arange(len(rows)) + (self.starts[self.cell_of_node] - first_entries)[rows]

    def entries(self, block: Callable[[Element], Array], width_power: int) -> Array:
        flat = np.concatenate([block(cell).ravel() for cell in self._elements])
        return flat * (self.node_widths**width_power)[self.pattern[0]]

    def _blocks(self, block: Callable[[Element], Array], width_power: int) -> Matrix:
        return matrix(self.entries(block, width_power), *self.pattern, (self.size, self.size))

    @cached_property
    def derivative(self) -> Matrix:
        return self._blocks(lambda cell: cell.derivative, -1)

    @cached_property
    def divergence(self) -> Matrix:
        """The weak divergence on each cell alone, divided by the mass matrix."""
        return self._blocks(
            lambda cell: -cell.derivative.T * cell.weights / cell.weights[:, None], -1
        )

    @cached_property
    def seams(self) -> tuple[Array, Array, Array]:
        """The two stored nodes of each shared unknown, and the second one's share of its mass."""
        seconds = self.starts[(not self.periodic) : -1]
        firsts = (seconds - 1) % self.size
        return (
            firsts,
            seconds,
            self.weights[seconds] / (self.weights[firsts] + self.weights[seconds]),
        )

    def continuous(self, operator: Matrix) -> Matrix:
        """`operator`, followed by the average that joins the cells."""
        return (self.gather @ operator)[self.dofs]

    @cached_property
    def to_legendre(self) -> Matrix:
        """Values to the mass in each cell's Legendre modes."""
        return self._blocks(lambda cell: cell.to_legendre, 1)

    @cached_property
    def inverse_mass(self) -> Matrix:
        """Of the discontinuous space, with exact integrals."""
        return self._blocks(lambda cell: cell.inverse_mass, -1)

    def basis(self, points: Array, cells: Array | None = None) -> tuple[Array, Array]:
        """The stored nodes of each point's cell and their basis functions there: 0 off the axis.

        `cells` may say which side of an edge a point is on.
        """
        if cells is None:
            cells = np.searchsorted(self.edges[1:-1], points, side="right")
        local = (points - self.edges[cells]) / self.widths[cells]
        highest = int(self.degrees.max())
        values = tabulate(self.degrees[cells], local.clip(0, 1), highest)
        values[(points < self.edges[0]) | (points > self.edges[-1])] = 0
        return np.minimum(self.starts[cells, None] + np.arange(highest + 1), self.size - 1), values

    def interpolation(self, points: Array, cells: Array | None = None) -> Matrix:
        columns, values = self.basis(points, cells)
        shape, width = (len(points), self.size), columns.shape[1]
        if max(self.size, len(points) // 4) > DENSE_SIZE:
            firsts = np.arange(len(points) + 1) * width
            return sparse.csr_array((values.ravel(), columns.ravel(), firsts), shape=shape)
        rows = np.repeat(np.arange(len(points)), width)
        return matrix(values.ravel(), rows, columns.ravel(), shape, dense=True)

    def evaluate(self, table: Array, points: Array) -> Array:
        """Each column of `table` at very many points, all of them on the axis."""
        cells = np.searchsorted(self.edges[1:-1], points, side="right")
        values = np.empty((len(points), table.shape[1]))
        for cell, shape in enumerate(self._elements):
            inside = np.flatnonzero(cells == cell)
            gaps = (points[inside] - self.edges[cell]) / self.widths[cell] - shape.nodes[:, None]
            gaps += 1e-100
            terms = np.reciprocal(gaps, out=gaps).T
            sums = terms @ (shape.barycentric[:, None] * table[self.cell_slice(cell)])
            values[inside] = sums / (terms @ shape.barycentric)[:, None]
        return values

    def projection(self, source: "Axis") -> Matrix:
        """The L2 projection on each cell, which keeps the mass and moments on this axis."""
        count = int(self.degrees.max() + source.degrees.max()) // 2 + 1
        points, weights = composite_gauss(np.union1d(self.edges, source.edges), count)
        loads = self.interpolation(points.ravel()).T * weights.ravel()
        return self.inverse_mass @ (loads @ source.interpolation(points.ravel()))
