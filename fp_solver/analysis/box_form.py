"""The Dirichlet form on a box, which is applied an axis at a time."""

from functools import cached_property, reduce

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import exprel

from fp_solver.analysis.form import Form, Operator
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.matrices import Matrix, along, dense, matrix
from fp_solver.model.arrays import Array

# In stiffnesses: where the potential exceeds the separable one by this, the inverse is halved.
DAMPING = 4.0
TINY = 0.01  # a cell, beside its axis
MILD = 6.0  # a range of heights in one cell, over which p keeps its relative accuracy


class BoxForm(Form):
    def __init__(self, space: BoxSpace, heights: Array) -> None:
        self.space, self.dimension, self.shape = space, space.dimension, space.unknowns_shape
        self._lines = [_line_operators(axis) for axis in space.axes]
        self._firsts = [axis.firsts for axis in space.axes]
        scales = np.sqrt(reduce(np.multiply.outer, (a.dof_weights for a in space.axes))).ravel()
        heights = heights - heights.min()
        # Each slope keeps both sides of a cell's edge, along its own direction.
        self._drifts = [
            _drift(space.axes[k], self.on_lines(heights, k), k - self.dimension)
            for k in range(self.dimension)
        ]
        log_masses = 2 * np.log(scales) - self.at_unknowns(heights)
        total = np.logaddexp.reduce(log_masses[log_masses > log_masses.max() - 45])
        super().__init__(space, scales, log_masses - total)

    def fluxes(self, vectors: Array) -> list[Array]:
        tensor, parts = vectors.reshape(*vectors.shape[:-1], *self.shape), []
        for k, ((values, slopes), drift) in enumerate(zip(self._lines, self._drifts, strict=True)):
            flux = along(values, tensor, k - self.dimension)
            flux *= drift
            flux += along(slopes, tensor, k - self.dimension)
            parts.append(flux)
        return parts

    def gather(self, fluxes: list[Array]) -> Array:
        total = np.zeros((*fluxes[0].shape[: -self.dimension], *self.shape))
        for k, ((values, slopes), drift) in enumerate(zip(self._lines, self._drifts, strict=True)):
            total += along(slopes.T, fluxes[k], k - self.dimension)
            total += along(values.T, fluxes[k] * drift, k - self.dimension)
        return total.reshape(*total.shape[: -self.dimension], self.size)

    def on_lines(self, field: Array, direction: int) -> Array:
        """A field at the places where that direction's flux is held."""
        tensor = self.space.tensor(field)
        for k, firsts in enumerate(self._firsts):
            tensor = tensor if k == direction else tensor.take(firsts, axis=k)
        return tensor

    def line_scales(self, direction: int) -> Array:
        """The square roots of the weights at those places."""
        axes = enumerate(self.space.axes)
        return np.sqrt(
            reduce(
                np.multiply.outer, (a.weights if k == direction else a.dof_weights for k, a in axes)
            )
        )

    def field(self, vectors: Array) -> Array:
        return (vectors / self._scales).take(self.space.unknown_of_node, axis=-1)

    def continuous(self, vectors: Array) -> Array:
        return vectors

    def _carried(self, vectors: Array, source: Form) -> Array:
        nodes = [axis.nodes[axis.firsts] for axis in self.space.axes]
        values = source.space.resample(source.field(vectors), nodes)
        return values.reshape(*vectors.shape[:-1], self.size) * self._scales

    def _mean_squared_drift(self) -> float:
        root = self.field(self.root)
        drifts = (
            self.on_lines(root, k) * self.line_scales(k) * b for k, b in enumerate(self._drifts)
        )
        return sum(float(np.vdot(part, part)) for part in drifts)

    def factorised_inverse(self, shift: float | Array) -> Operator:
        """Exact on a line. In 2D it is that of the differences between neighbouring nodes."""
        total = sparse.diags_array(np.broadcast_to(shift, self.size)).tocsc()
        if self.dimension == 1:
            values, slopes = map(sparse.csr_array, self._lines[0])
            fluxes = [slopes + sparse.diags_array(self._drifts[0]) @ values]
        else:
            fluxes = [self._differences(k) for k in range(self.dimension)]
        for flux in fluxes:
            total += flux.T @ flux
        factors = splu(total, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return lambda vectors: factors.solve(vectors.T).T

    def separable_inverse(self, shift: float) -> Operator:
        """Near to the exact one, if p is near to the product of its marginals."""
        rates, frames, excess = self._separated
        gains = (1 / (rates + shift)).astype(np.float32)
        damping = (1 + excess / (DAMPING * (self.stiffness + shift))) ** -0.5
        frames = [frame.astype(np.float32) for frame in frames]

        def solve(vectors: Array) -> Array:
            sizes = abs(vectors).max(axis=-1, keepdims=True) + 1e-300
            tensor = (
                (vectors * damping / sizes)
                .astype(np.float32)
                .reshape(*vectors.shape[:-1], *self.shape)
            )
            tensor += 1e-20  # against denormal numbers, which are slow
            for k, frame in enumerate(frames):
                tensor = along(frame.T, tensor, k - self.dimension)
            tensor *= gains * shift
            for k, frame in enumerate(frames):
                tensor = along(frame, tensor, k - self.dimension)
            return tensor.reshape(vectors.shape) * damping * (sizes / shift)

        return solve

    def product_modes(self, count: int) -> Array:
        """The lowest modes of the product of p's marginals, which are p's own in one dimension."""
        rates, frames, _ = self._separated
        lowest = np.argsort(rates.ravel(), kind="stable")[:count]
        places = zip(*np.unravel_index(lowest, self.shape), strict=True)
        factors = ([f[:, i] for f, i in zip(frames, place, strict=True)] for place in places)
        return np.array([reduce(np.multiply.outer, each).ravel() for each in factors])

    @cached_property
    def _separated(self) -> tuple[Array, list[Array], Array]:
        """The product's rates and 1D modes, and how far its potential falls short of p's."""
        rates, frames, excess = [], [], np.zeros(self.shape)
        log_masses = self.log_masses.reshape(self.shape)
        for k, ((values, slopes), drift) in enumerate(zip(self._lines, self._drifts, strict=True)):
            axis, others = self.space.axes[k], tuple(j for j in range(self.dimension) if j != k)
            shares = np.exp((log_masses - log_masses.max(others, keepdims=True)).clip(-50)).take(
                axis.dofs, k
            )
            mean = (shares * drift).sum(others, keepdims=True) / shares.sum(others, keepdims=True)
            flux = dense(slopes) + mean.reshape(-1, 1) * dense(values)
            spectrum, frame = np.linalg.eigh(flux.T @ flux)
            rates.append(spectrum.clip(0))
            frames.append(np.where(abs(frame) < 1e-18, 0, frame))
            excess += (drift**2 - mean**2).take(axis.firsts, k)
        return reduce(np.add.outer, rates), frames, excess.ravel().clip(0)

    def _differences(self, direction: int) -> Matrix:
        """The flux from node to node, which is fitted so that √p has none."""
        axis = self.space.axes[direction]
        gaps = np.flatnonzero(np.diff(axis.cell_of_node) == 0)
        places = np.moveaxis(np.arange(self.size).reshape(self.shape), direction, -1)
        left, right = axis.dofs[gaps], axis.dofs[gaps + 1]
        log_roots = self.log_masses / 2 - np.log(self._scales)
        rise = log_roots[places[..., right]] - log_roots[places[..., left]]
        lengths, rows = np.diff(axis.nodes)[gaps], np.arange(rise.size)

        def side(dofs: Array, growth: Array) -> Matrix:
            entries = 1 / (exprel(growth) * np.sqrt(lengths * axis.dof_weights[dofs]))
            where = rows, places[..., dofs].ravel()
            return sparse.csr_array((entries.ravel(), where), (rise.size, self.size))

        return side(right, rise) - side(left, -rise)

    def at_unknowns(self, fields: Array) -> Array:
        return fields.take(self.space.node_of_unknown, axis=-1)


def _drift(axis: Axis, heights: Array, place: int) -> Array:
    """∇h/2 along one axis of a tensor.

    In tiny cells by a wall it is taken as −∇√p/√p, which gives √p itself no energy at all. Where p
    vanishes at the wall, the least error in that energy would outweigh all else.
    """
    drift = along(axis.derivative, heights, place) / 2
    tiny = axis.node_widths < TINY * np.ptp(axis.span)
    walls = axis.limits[np.isfinite(axis.limits) & (not axis.periodic)]
    tiny &= (abs(np.subtract.outer(walls, axis.nodes)) < 2 * axis.node_widths).any(axis=0)
    if tiny.any():
        low, high = (
            extreme.reduceat(heights, axis.starts[:-1], place).take(axis.cell_of_node, place)
            for extreme in (np.minimum, np.maximum)
        )
        root = np.exp((low - heights).clip(-MILD) / 2)
        mild = (high - low < MILD) & tiny.reshape(-1, *[1] * (-1 - place))
        drift[mild] = -(along(axis.derivative, root, place) / root)[mild]
    return drift


def _line_operators(axis: Axis) -> tuple[Matrix, Matrix]:
    """From an axis's unknowns to the values and the slopes at its nodes, all weighted."""
    shape, (rows, columns) = (axis.size, len(axis.dof_weights)), axis.pattern
    roots, scales = np.sqrt(axis.weights), np.sqrt(axis.dof_weights)[axis.dofs]
    slopes = axis.entries(lambda cell: cell.derivative, -1) * roots[rows] / scales[columns]
    return (
        matrix(roots / scales, np.arange(axis.size), axis.dofs, shape),
        matrix(slopes, rows, axis.dofs[columns], shape),
    )
