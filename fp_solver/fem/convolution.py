"""W∗q between grids, as a chain of one-dimensional convolutions.

The kernel is fitted by piecewise polynomials over the lags that occur, and split into a tensor
train. Each factor is integrated exactly against the density, so a kernel may have kinks or be
narrower than the cells.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from scipy.linalg import svd

from fp_solver.errors import InputError
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.element import composite_gauss, element, tabulate
from fp_solver.fem.fitting import fit, plain_space
from fp_solver.fem.grid import Grid
from fp_solver.fem.matrices import InAnyPrecision, along, dense
from fp_solver.fem.sharp import find_sharp_points
from fp_solver.model.arrays import Array
from fp_solver.model.domain import Box
from fp_solver.model.extents import padded
from fp_solver.model.functions import Function
from fp_solver.model.limits import require_memory
from fp_solver.model.terms import blocks

LONGEST_AXIS = 1200  # nodes; a longer one is convolved on a coarser copy, as W∗q is smooth
KEPT_LINKS = 6
PADDING = 0.2  # of the lags' range on each side, so that one fit serves many meshes


@dataclass(frozen=True, eq=False)
class Expansion:
    lags: Grid
    cores: list[Array]  # each shaped (rank before, lag node, rank after)
    pinned: list[bool]
    peak: float  # the greatest density that it is accurate for


class Convolver:
    """`allowed` is the error in W∗q that can be borne."""

    def __init__(self, kernel: Function, allowed: float) -> None:
        self._kernel, self._allowed = kernel, allowed
        self._expansion: Expansion | None = None
        self._rough_expansion: Expansion | None = None
        self._links = lru_cache(KEPT_LINKS)(_link)

    def between(
        self, source: Grid, target: Grid, peak: float, rough: bool
    ) -> Callable[[Array], Array]:
        expansion = self._expand(target.bounds - source.bounds[:, ::-1], peak, rough)
        inner_source, inner_target = _shortened(source), _shortened(target)
        pairs = enumerate(zip(inner_source.axes, inner_target.axes, strict=True))
        links = [self._links(expansion, k, *pair) for k, pair in pairs]
        down = [
            None if inner is outer else inner.projection(outer)
            for inner, outer in zip(inner_source.axes, source.axes, strict=True)
        ]
        up = [
            None if inner is outer else inner.interpolation(outer.nodes)
            for inner, outer in zip(inner_target.axes, target.axes, strict=True)
        ]
        ranks = [core.shape[2] for core in expansion.cores]

        def convolve(density: Array) -> Array:
            # Each link turns the axes (rank, source node) into (target node, next rank).
            chain = source.apply_each(down, density)
            rest = inner_source.size
            for versions, length in zip(links, inner_source.shape, strict=True):
                link = versions[chain.dtype]
                rest //= length
                chain = chain.reshape(-1, link.shape[1], rest)
                chain = along(link, chain, -2) if rest > 1 else along(link, chain[..., 0], -1)
            field = inner_target.apply_each(up, chain.reshape((*density.shape[:-1], -1)))
            return field.astype(density.dtype, copy=False)

        require_memory(20 * max(ranks) * target.size, "The interaction", "Loosen solve.tolerance")
        return convolve

    def carrier(self, bounds: Array, direction: int, degree: int, most: int) -> Axis | None:
        """Equal cells whose polynomials hold any shift of the kernel, if `most` nodes will do."""
        lengths, count = np.ptp(bounds, axis=1), 1
        across = np.array([0, 0.03, 0.2, 0.6])[:, None, None] * lengths[:, None, None, None]
        while count * (degree + 1) <= most:
            width = lengths[direction] / count
            # Cells at two offsets, as a kink may lie anywhere in one.
            lefts = (
                np.arange(-0.37, 2 * count - 1.37, 0.5).clip(max=2 * count - 1) * width
                - lengths[direction]
            )
            lags = list(across)
            lags[direction] = (
                lefts.clip(-lengths[direction])[:, None] + width * element(degree).nodes
            )
            values = self._kernel(lags).reshape(-1, degree + 1)
            modes = abs(values @ element(degree).to_legendre.T).max(axis=0)
            allowed = max(self._allowed, 1e-14 * float(abs(values).max()))
            if (rest := modes[-2:].sum()) < allowed:
                needed = np.flatnonzero(modes > allowed / 30).max(initial=0)
                return Axis(
                    np.linspace(bounds[direction, 0], bounds[direction, 1], count + 1),
                    int(np.clip(needed, 2, degree)),
                )
            count = int(count * np.clip((rest / allowed) ** (1 / degree), 1, 2)) + 1
        return None

    def _expand(self, lags: Array, peak: float, rough: bool) -> Expansion:
        known = self._rough_expansion if rough else self._expansion
        lengths = np.ptp(lags, axis=1)
        if known is not None:
            held = known.lags.bounds
            covered = (held[:, 0] <= lags[:, 0]).all() and (lags[:, 1] <= held[:, 1]).all()
            if covered and peak <= known.peak and (np.ptp(held, axis=1) < 8 * lengths).all():
                return known
        self._expansion, self._rough_expansion = self._fit(padded(lags, PADDING), 4 * peak)
        return self._rough_expansion if rough else self._expansion

    def _fit(self, bounds: Array, peak: float) -> tuple[Expansion, Expansion]:
        """The expansion, and one of lower degree and rank, whose difference shows the error."""
        kernel = self._kernel
        marks = [np.union1d(x, [0.0]) for x in kernel.landmarks]
        pins = find_sharp_points(kernel.raw, bounds, marks, kernel.smooth, self._allowed)

        def sample(space: Grid) -> Array:
            return kernel(space.inner_coordinates).ravel()

        first = plain_space(Box(bounds), bounds, [4] * len(bounds), 16)
        fitted = fit(sample, first, self._allowed / peak, np.inf, pins)
        if not abs(fitted.values).max() < 1e150:
            raise InputError("interaction overflows at the distances that occur. Rescale it.")
        finer: BoxSpace = fitted.space.enriched()
        pinned = [bool(x.size) and not kernel.smooth for x in pins]
        cutoff = self._allowed / np.sqrt(peak)
        return (
            Expansion(finer, _tensor_train(finer, sample(finer), cutoff / 4), pinned, peak),
            Expansion(
                fitted.space, _tensor_train(fitted.space, fitted.values, cutoff), pinned, peak
            ),
        )


def _tensor_train(grid: Grid, values: Array, cutoff: float) -> list[Array]:
    """Drops what is below `cutoff` in the L2 norm."""
    rest = (values * np.sqrt(grid.weights))[None]
    cores = []
    for axis in grid.axes[:-1]:
        left, sizes, right = svd(rest.reshape(len(rest) * axis.size, -1), full_matrices=False)
        rank = max(1, int((sizes > max(cutoff, 3e-15 * sizes[0])).sum()))
        cores.append(left[:, :rank].reshape(-1, axis.size, rank))
        rest = sizes[:rank, None] * right[:rank]
    cores.append(rest[:, :, None])
    return [core / np.sqrt(a.weights)[:, None] for core, a in zip(cores, grid.axes, strict=True)]


def _shortened(grid: Grid) -> Grid:
    def shorten(axis: Axis) -> Axis:
        if axis.size <= LONGEST_AXIS:
            return axis
        kept = np.unique(np.linspace(0, len(axis.widths), 60).round().astype(int))
        # The degree follows the axis's own, so that the error estimate sees this step too.
        return axis.with_cells(axis.edges[kept], 14 + int(axis.degrees.max()) % 3)

    return Grid([shorten(axis) for axis in grid.axes])


def _link(expansion: Expansion, direction: int, source: Axis, target: Axis) -> InAnyPrecision:
    """∫ core(x − y) φ(y) dy, for each target node x and each basis function φ of the source."""
    core, lags = expansion.cores[direction], expansion.lags.axes[direction]
    before, _, after = core.shape
    require_memory(2 * before * after * source.size * target.size, "The interaction", "Smooth it")
    kernel = partial(lags.evaluate, np.moveaxis(core, 1, 0).reshape(lags.size, -1))
    count = int(source.degrees.max() + lags.degrees.max()) // 2 + 1
    pieces = np.ceil(source.widths / lags.widths.min())
    own_pieces = len(source.widths) + len(lags.widths)
    link = np.empty((target.size, source.size, before * after))
    # One rule serves all targets if the kernel is smooth on the scale of the source's cells.
    if not expansion.pinned[direction] and pieces.sum() <= max(2, source.size / 16) * own_pieces:
        y, weights = (part.ravel() for part in composite_gauss(source.split_edges(pieces), count))
        loads = dense(source.interpolation(y)).T * weights
        for run in blocks(target.size, len(y) * lags.size // 8):
            gaps = target.nodes[run, None] - y
            link[run] = loads @ kernel(gaps.ravel()).reshape(*gaps.shape, -1)
    else:
        for run in blocks(target.size, 4 * count * own_pieces * (count + before * after)):
            link[run] = _piece_by_piece(kernel, lags.edges, source, target.nodes[run], count)
    link = link.reshape(target.size, source.size, before, after).transpose(0, 3, 2, 1)
    return InAnyPrecision(link.reshape(target.size * after, before * source.size))


def _piece_by_piece(
    kernel: Callable[[Array], Array], breaks: Array, source: Axis, x: Array, count: int
) -> Array:
    """For each target, the source's cells are cut where the kernel's own end."""
    own = np.broadcast_to(source.edges, (len(x), len(source.edges)))
    edges = np.sort(np.hstack([own, (x[:, None] - breaks).clip(*source.span)]))
    targets, places = np.nonzero(np.diff(edges))
    ends = edges[targets[:, None], places[:, None] + [0, 1]]
    cells = np.searchsorted(source.edges, ends[:, 0], "right") - 1
    y, weights = (part[:, 0] for part in composite_gauss(ends, count))
    local = (y - source.edges[cells, None]) / source.widths[cells, None]
    basis = tabulate(np.repeat(source.degrees[cells], count), local.ravel(), source.degrees.max())
    values = kernel((x[targets, None] - y).ravel()).reshape(*y.shape, -1) * weights[..., None]
    firsts = np.flatnonzero(np.diff(targets * len(source.widths) + cells, prepend=-1))
    sums = np.add.reduceat(basis.reshape(*y.shape, -1).mT @ values, firsts)
    within = np.arange(source.size) - source.starts[source.cell_of_node]
    return sums.reshape(len(x), len(source.widths), *sums.shape[1:])[:, source.cell_of_node, within]
