"""The neuron on one space, for the few inputs whose span holds all the others."""

from collections.abc import Callable
from functools import cached_property, partial
from math import prod

import numpy as np

from fp_solver.fem.compression import Compressor
from fp_solver.fem.grid import Grid
from fp_solver.fem.matrices import DOUBLE, InAnyPrecision
from fp_solver.fem.space import Space
from fp_solver.model.arrays import Array, Coordinates, open_grid, shape_of
from fp_solver.model.functions import require_finite
from fp_solver.model.limits import require_memory
from fp_solver.model.network import Risk
from fp_solver.model.terms import blocks

PROBES = 20_000
STRIDE = 3  # between the lines on which a factor is tested: an automatic cell has 7 nodes or more


class Features:
    """A neuron such as a·σ(b·x) is one function of a times one of the rest, and is held so."""

    def __init__(self, risk: Risk, compressor: Compressor, space: Space, rough: bool) -> None:
        self.skeleton = compressor.skeleton(_probes(space), rough)
        read = partial(_read, risk, risk.network.inputs[self.skeleton.rows])
        # A field is shaped (before, along, after), around the variable that factors out.
        self._space, coordinates = space, list(space.coordinates)
        self._direction, self._shape, pivot, factor = _factor(space, read)
        if len(factor) > 1:
            coordinates[self._direction] = coordinates[self._direction].take(
                [pivot], self._direction
            )
        rest = space.continuous(read(coordinates))  # once, and not for each slope
        weights = space.weights.reshape(self._shape)
        self._rest = InAnyPrecision(rest)
        self._weighted_rest = InAnyPrecision((rest * weights[:, pivot].ravel()).T)
        self._factor = InAnyPrecision(factor[:, None])
        self._weighted_factor = InAnyPrecision(factor * weights[0, :, 0] / weights[0, pivot, 0])

    def predictions(self, density: Array) -> Array:
        batch, kind = density.shape[:-1], density.dtype
        if self._shape[1] > 1:
            lines, factor = density.reshape(-1, *self._shape[1:]), self._weighted_factor[kind]
            density = factor @ lines if self._shape[2] > 1 else lines[..., 0] @ factor
        sums = self._space.team.sum(density.reshape(*batch, -1) @ self._weighted_rest[kind])
        return self.skeleton.expand(sums)

    def field(self, residuals: Array, kind: np.dtype) -> Array:
        """The sum of the neuron at each input, with those weights."""
        coefficients = self.skeleton.contract(residuals).astype(kind)
        return self._spread(coefficients, self._rest, self._factor)

    def slopes(self, residuals: Array, kind: np.dtype) -> list[Array]:
        """Of that field."""
        if self._shape[1] == 1:
            return list(self._space.gradient(self.field(residuals, kind)))
        coefficients = self.skeleton.contract(residuals).astype(kind)
        return [self._spread(coefficients, *pair) for pair in self._factored_slopes]

    def _spread(self, coefficients: Array, rest: InAnyPrecision, factor: InAnyPrecision) -> Array:
        field = coefficients @ rest[coefficients.dtype]
        if self._shape[1] > 1:
            field = field.reshape(-1, 1, self._shape[2]) * factor[field.dtype]
        return field.reshape(*coefficients.shape[:-1], -1)

    @cached_property
    def _factored_slopes(self) -> list[tuple[InAnyPrecision, InAnyPrecision]]:
        """Each direction's slope is a product too, with one of the two parts differentiated."""
        assert isinstance(self._space, Grid)
        axes, rest, factor = self._space.axes, self._rest[DOUBLE], self._factor[DOUBLE]
        others = Grid([axis for k, axis in enumerate(axes) if k != self._direction])
        pairs = [
            (InAnyPrecision(others.apply(k, axis.derivative, rest)), self._factor)
            for k, axis in enumerate(others.axes)
        ]
        own = self._rest, InAnyPrecision(axes[self._direction].derivative @ factor)
        pairs.insert(self._direction, own)
        return pairs


def _probes(space: Space) -> Array:
    """Points that are the same on every rank."""
    points, team = space.points, space.team
    if team.size == 1:
        return points
    return team.joined(np.random.default_rng(0).permutation(points)[: 1 + PROBES // team.size])


def _read(risk: Risk, inputs: Array, coordinates: Coordinates) -> Array:
    size = prod(shape_of(coordinates))
    require_memory(3 * len(inputs) * size, "The network", "Loosen solve.tolerance")
    values = np.empty((len(inputs), size))
    for run in blocks(len(inputs), size):
        values[run] = require_finite(
            risk.features(coordinates, inputs[run]), coordinates, risk.label
        )
    return values


def _factor(
    space: Space, read: Callable[[Coordinates], Array]
) -> tuple[int, tuple[int, int, int], int, Array]:
    """A variable that factors out, the shape around it, a node of it, and the factor: 1 there."""
    axes = space.axes if isinstance(space, Grid) and space.dimension > 1 else ()
    lengths = [axis.size for axis in axes]
    for k, length in enumerate(lengths):
        nodes = [axis.nodes[:: 1 if j == k else STRIDE] for j, axis in enumerate(axes)]
        values = read(open_grid(nodes))
        # Two random mixtures of the rows share a factor only if all the rows do.
        mixtures = np.random.default_rng(0).standard_normal((2, len(values))) @ values
        lines = mixtures.reshape(-1, length, prod(map(len, nodes[k + 1 :])))
        before, pivot, after = np.unravel_index(abs(lines).argmax(), lines.shape)
        if peak := lines[before, pivot, after]:
            factor = lines[before, :, after] / peak
            if abs(lines - lines[:, pivot, None] * factor[:, None]).max() < 1e-14 * abs(peak):
                return k, (prod(lengths[:k]), length, prod(lengths[k + 1 :])), int(pivot), factor
    return 0, (1, 1, len(space.weights)), 0, np.ones(1)
