"""The finite-element space on a box: a tensor product of axes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, reduce
from math import prod
from operator import iadd
from typing import Any

import numpy as np

from fp_solver.fem import indicators
from fp_solver.fem.axis import Axis
from fp_solver.fem.direct_inverse import BandedInverse, SparseInverse
from fp_solver.fem.element import composite_gauss
from fp_solver.fem.flux import outflow_rates
from fp_solver.fem.grid import Grid
from fp_solver.fem.matrices import InAnyPrecision, Matrix
from fp_solver.fem.refinement import HIGHEST_DEGREE, LOWEST_DEGREE
from fp_solver.fem.separable_inverse import SeparableInverse
from fp_solver.fem.space import Frozen, Inverse, Sinks
from fp_solver.model.arrays import Array

MOST_FACTORED = 150_000  # nodes in 2D, beyond which sparse factors are too slow and too large


@lru_cache(maxsize=3)  # a state and its trend move one after the other
def _carrier(axis: Axis, source: Axis) -> Matrix:
    return axis.continuous(axis.projection(source))


class BoxSpace(Grid):
    """Gauss–Lobatto quadrature makes the mass matrix diagonal, and a state its own field."""

    degree_range = LOWEST_DEGREE, HIGHEST_DEGREE  # that its cells may be given

    @property
    def precision(self) -> type:
        """Single precision is quicker on large grids, if their scales are well within its range."""
        widths = np.concatenate([axis.widths for axis in self.axes])
        moderate = widths.min() > max(1e-8, 1e-3 * widths.max()) and widths.max() < 1e8
        return np.float32 if self.dimension > 1 and moderate else float

    @property
    def unknowns(self) -> int:
        return prod(self.unknowns_shape)

    @property
    def node_volumes(self) -> Array:
        return self.weights

    @property
    def row_weights(self) -> Array:
        return self.weights

    def values(self, state: Array) -> Array:
        return state

    def mass(self, state: Array) -> Array:
        return state

    def continuous(self, field: Array) -> Array:
        return field

    def gradient(self, field: Array) -> Iterator[Array]:
        """One direction at a time, so that each is used while it is in the cache."""
        for k, (derivative, _) in enumerate(self._operators):
            yield self.apply(k, derivative[field.dtype], field)

    def divergence(self, fluxes: Iterable[Array]) -> Array:
        parts = (self.apply(k, self._operators[k][1][x.dtype], x) for k, x in enumerate(fluxes))
        return reduce(iadd, parts)

    @cached_property
    def sinks(self) -> Sinks | None:
        count = 1 + max(int(axis.exits.max()) for axis in self.axes)
        if not count:
            return None
        marks = np.zeros((*self.shape, count), dtype=bool)
        for k, axis in enumerate(self.axes):
            for end in filter(axis.sunk.__getitem__, (0, -1)):
                np.moveaxis(marks, k, 0)[end, ..., axis.exits[end]] = True
        nodes = np.flatnonzero(marks.any(axis=-1))
        on = marks.reshape(-1, count)[nodes]
        return Sinks(nodes, on * (self.weights[nodes] / on.sum(axis=1))[:, None])

    @cached_property
    def _operators(self) -> list[list[dict[np.dtype, Matrix]]]:
        return [
            [
                InAnyPrecision(self.in_blocks(a, operator))
                for operator in (a.derivative, a.divergence)
            ]
            for a in self.axes
        ]

    def outflow(self, slopes: Sequence[Array]) -> tuple[Array, Array] | None:
        # A wall here would pile the outflow into a layer too thin for the mesh, which is unstable.
        return outflow_rates(slopes, *self._open_nodes)

    @cached_property
    def _open_nodes(self) -> tuple[Array, Array]:
        """Those on truncated sides, and for each direction the side's area over their weight."""
        conductances = np.zeros((self.dimension, *self.shape))
        for k, axis in enumerate(self.axes):
            np.moveaxis(conductances[k], k, -1)[:] = axis.conductances
        flat = conductances.reshape(self.dimension, -1)
        nodes = np.flatnonzero(flat.any(axis=0))
        return nodes, flat[:, nodes]

    def inverse(self, frozen: Frozen, earlier: Inverse | None, exact: bool) -> Inverse:
        if self.dimension == 1:
            return BandedInverse(self, frozen.temperature, frozen.slopes[0])
        if exact and self.dimension == 2 and self.size <= MOST_FACTORED:
            return SparseInverse(self, frozen.temperature, frozen.slopes)
        return SeparableInverse.choose(self, frozen, earlier)

    def with_axes(self, axes: Sequence[Axis]) -> "BoxSpace":
        return self if tuple(axes) == self.axes else BoxSpace(axes)

    def enriched(self) -> "BoxSpace":
        return BoxSpace([axis.enriched for axis in self.axes])

    def transfer(self, source: Grid) -> Callable[[Array], Array]:
        operators = [
            None if axis is old else _carrier(axis, old)
            for axis, old in zip(self.axes, source.axes, strict=True)
        ]
        return lambda state: source.apply_each(operators, state)

    def take_up(self, snapshot: Any) -> Array:
        return self.transfer(snapshot.space)(snapshot.values)

    def sampler(self, source: Grid) -> Callable[[Array], Array]:
        def reader(new: Axis, old: Axis) -> Matrix:
            if np.array_equal(new.edges, old.edges) and not np.ptp(new.degrees - old.degrees):
                return source.in_blocks(old, old.interpolation(new.nodes, new.cell_of_node))
            return old.interpolation(new.nodes)

        operators = list(map(reader, self.axes, source.axes))
        return lambda state: source.apply_each(operators, state)

    def distance(self, state: Array, other: Grid, other_state: Array) -> float:
        # Gauss points, because the difference is least at the nodes.
        rules = [composite_gauss(a.edges, int(a.degrees.max()) + 2) for a in self.axes]
        points, weights = ([part.ravel() for part in parts] for parts in zip(*rules, strict=True))
        gap = abs(self.resample(state, points) - other.resample(other_state, points))
        return float(reduce(np.matmul, reversed(weights), gap))

    def reconcile(self, states: Array) -> Array:
        copies, originals = self._copies
        states[:, copies] = states.take(originals, axis=1)
        return states

    @cached_property
    def _copies(self) -> tuple[Array, Array]:
        originals = self.node_of_unknown[self.unknown_of_node]
        copies = np.flatnonzero(originals != np.arange(self.size))
        return copies, originals[copies]

    def truncate(self, state: Array) -> Array:
        if not any(axis.open_ends.any() for axis in self.axes):
            return state
        return state * reduce(np.multiply.outer, indicators.tapers(self, state)).ravel()

    def unresolved(self, state: Array) -> tuple[float, float]:
        return indicators.unresolved(self, state)
