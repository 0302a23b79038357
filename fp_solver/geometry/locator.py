"""Finds the cell that holds a point, and the point's reference coordinates there."""

from functools import cached_property
from typing import Any

import numpy as np

from fp_solver.geometry.reference import Reference
from fp_solver.model.arrays import Array
from fp_solver.model.terms import blocks

ON_WALL = 1e-9  # a point this far outside a cell, in its own coordinates, is still inside
ROUNDING = 16 * np.finfo(float).eps  # of a coordinate, which counts for more in a thin cell
NEWTON_STEPS = 30
SETTLED = 1e-8  # a step of Newton's that leaves an error of about its square
TRUSTED = 0.3  # a longer step is damped
ASTRAY = 0.5  # how far outside a cell the search goes, where its map may fold


class Locator:
    """A cell lies in the hull of its control points, so only Newton's method can miss a point."""

    def __init__(self, shape: Reference, order: int, nodes: Array) -> None:
        self.shape, self.order, self.origins = shape, order, nodes[:, 0]
        self.nodes = nodes - nodes[:, :1]  # so that a distant origin costs no digits
        controls = shape.to_control_points(order) @ self.nodes
        # The affine map that touches each cell's at its centre.
        tangents = shape.tabulate(order, shape.centre, slopes=True, even=True) @ self.nodes
        self.inverses = _inverted(tangents[:, 1:])
        self.shifts = shape.centre - tangents[:, :1] @ self.inverses
        blur = ROUNDING * abs(nodes).max(axis=(1, 2))
        self.slack = ON_WALL + blur * abs(self.inverses).sum(axis=1).max(axis=1)
        # How far that map can put a point of the cell beyond each facet.
        self.bulges = shape.beyond(controls @ self.inverses + self.shifts).max(axis=1)
        low, high = controls.min(axis=1), controls.max(axis=1)
        margins = (high - low) * self.slack[:, None]
        self.boxes = self.origins[..., None] + np.stack([low - margins, high + margins], axis=-1)

    def locate(self, points: Array) -> tuple[Array, Array]:
        homes, local = np.full(len(points), -1), np.zeros(points.shape)
        for run in blocks(len(points), 100):
            which, cells = self._candidates(points[run])
            for thorough in (False, True):
                left = homes[run][which] < 0
                which, cells = which[left], cells[left]
                found = self.invert(cells, points[run][which], thorough)
                depths = self.shape.beyond(found).max(axis=1)
                # Where a point is in several, the last to be written is the one it is deepest in.
                order = np.argsort(-depths)
                order = order[np.isfinite(depths[order])]
                homes[run][which[order]], local[run][which[order]] = cells[order], found[order]
        return homes, local

    def invert(self, cells: Array, points: Array, thorough: bool = False) -> Array:
        """Each point's coordinates in the cell that is given for it, or NaN if it is outside.

        To be `thorough`, the search starts from the nearest of many points of the cell.
        """
        shape, targets, slack = self.shape, points - self.origins[cells], self.slack[cells, None]
        local = (targets[:, None] @ self.inverses[cells] + self.shifts[cells])[:, 0]
        near = np.flatnonzero((shape.beyond(local) <= self.bulges[cells] + 2 * slack).all(axis=1))
        if self.order > 1 or not shape.is_simplex:
            guesses, local = local, np.full(local.shape, np.nan)
            samples = shape.lattice(self.order + 4)
            table = shape.tabulate(self.order, samples, even=True) if thorough else samples
            for run in blocks(len(near), shape.dimension * len(samples)):
                some = near[run]
                nodes, starts = self.nodes[cells[some]], shape.confine(guesses[some])
                if thorough:
                    gaps = table @ nodes - targets[some, None]
                    starts = samples[np.vecdot(gaps, gaps).argmin(axis=1)]
                local[some] = self._newton(nodes, targets[some], starts, slack[some, 0])
        inside = (shape.beyond(local) <= slack).all(axis=1, keepdims=True)
        return np.where(inside, local, np.nan)

    def _newton(self, nodes: Array, targets: Array, at: Array, slack: Array) -> Array:
        """NaN where it does not settle."""
        local, active = np.full(at.shape, np.nan), np.arange(len(at))
        for _ in range(NEWTON_STEPS):
            table = self.shape.tabulate(self.order, at, slopes=True, even=True)
            found = table.swapaxes(0, 1) @ nodes[active]
            gaps, slopes = targets[active, None] - found[:, :1], found[:, 1:]
            moves = (gaps @ _inverted(slopes))[:, 0]
            sizes = abs(moves).max(axis=1)
            settled, far = sizes <= SETTLED + 2 * slack[active], sizes > TRUSTED
            local[active[settled]] = (at + moves)[settled]
            # Levenberg's damping, so that a step along a thin, bent cell is not lost across it.
            gaps, slopes = gaps[far], slopes[far]
            damped = slopes @ slopes.mT + gaps @ gaps.mT * np.eye(at.shape[1])
            moves[far] = (gaps @ slopes.mT @ _inverted(damped))[:, 0]
            later = at + moves
            going = ~settled & (self.shape.beyond(later).max(axis=1) < ASTRAY)
            active, at = active[going], later[going]
            if not len(active):
                break
        return local

    def _candidates(self, points: Array) -> tuple[Array, Array]:
        """The pairs of a point and a cell whose box holds it."""
        from scipy.spatial import KDTree  # slow to load

        pairs = []
        for members, centres, reach in self._size_classes:
            with np.errstate(over="ignore"):
                scaled = points / reach
            within = (scaled >= centres.mins - 1) & (scaled <= centres.maxes + 1)
            within = np.flatnonzero(within.all(axis=1))
            tree = KDTree(scaled[within], balanced_tree=False, compact_nodes=False)
            near = tree.sparse_distance_matrix(centres, 1, np.inf, output_type="ndarray")
            which, cells = within[near["i"]], members[near["j"]]
            boxes, at = self.boxes[cells], points[which]
            inside = ((at >= boxes[..., 0]) & (at <= boxes[..., 1])).all(axis=1)
            pairs.append((which[inside], cells[inside]))
        which, cells = map(np.concatenate, zip(*pairs, strict=True))
        return which, cells

    @cached_property
    def _size_classes(self) -> list[tuple[Array, Any, Array]]:
        """Cells of about one size and shape, a tree of their centres in units of their reach."""
        from scipy.spatial import KDTree

        reaches = np.ptp(self.boxes, axis=2) * 0.501 + np.finfo(float).tiny
        longest = reaches.max(axis=1, keepdims=True)
        keys = np.floor(np.hstack([np.log2(longest), np.log2(longest / reaches) / 3]))
        _, labels = np.unique(keys @ 1024.0 ** np.arange(keys.shape[1])[::-1], return_inverse=True)
        classes = []
        for members in (np.flatnonzero(labels == label) for label in range(labels.max() + 1)):
            reach = reaches[members].max(axis=0)
            classes.append((members, KDTree(self.boxes[members].mean(axis=2) / reach), reach))
        return classes


def _inverted(matrices: Array) -> Array:
    """A singular one gives the identity, whose step leads away from the singular point."""
    singular = np.linalg.det(matrices)[:, None, None] == 0
    return np.linalg.inv(np.where(singular, np.eye(matrices.shape[-1]), matrices))
