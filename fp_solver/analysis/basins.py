"""Divides a terrain into the basins of its wells, and finds the passes between them."""

import numpy as np

from fp_solver.analysis.landscape import neighbours
from fp_solver.analysis.terrain import Terrain
from fp_solver.fem.box import BoxSpace
from fp_solver.model.arrays import Array

LEAST_BARRIER = 3.0  # a well that is shallower belongs to its neighbour
MOST_BASINS = 32


class Basins:
    def __init__(self, terrain: Terrain) -> None:
        self._terrain = terrain
        labels = self._drain()
        owners, self.merged_barrier = self._merge(labels)
        kept, owners = np.unique(owners, return_inverse=True)
        self.wells, self._labels = terrain.wells[kept], owners[labels]
        # For each pair that meet, the nodes where they do, lowest first.
        self.borders = self._borders(self._labels)

    def labels(self, space: BoxSpace) -> Array:
        """The basin of each node of another space."""
        lines = [axis.nodes[axis.firsts][axis.dofs] for axis in space.axes]
        return self._labels[np.ix_(*self._nearest(lines))].ravel()

    def label_at(self, points: Array) -> Array:
        return self._labels[self._nearest(list(points.T))]

    def _nearest(self, coordinates: list[Array]) -> tuple[Array, ...]:
        pairs = zip(self._terrain.axes, coordinates, strict=True)
        return tuple(np.searchsorted((nodes[1:] + nodes[:-1]) / 2, x) for nodes, x in pairs)

    def _drain(self) -> Array:
        """The well that each node's steepest path leads to."""
        terrain, scan = self._terrain, self._terrain.scan
        places = np.arange(scan.size).reshape(scan.shape)
        lowest, target = scan.copy(), places.copy()
        periodic = terrain.box.periodic
        for heights, others in zip(
            neighbours(scan, periodic, np.inf), neighbours(places, periodic, 0), strict=True
        ):
            lower = (heights < lowest) | ((heights == lowest) & (others < target))
            lowest[lower], target[lower] = heights[lower], others[lower]
        ends = target.ravel()
        while (ends != (further := ends[ends])).any():
            ends = further
        wells = np.zeros(scan.size, dtype=int)
        wells[terrain.dips[: len(terrain.well_of_dip)]] = terrain.well_of_dip
        return wells[ends].reshape(scan.shape)

    def _borders(self, labels: Array) -> dict[tuple[int, int], Array]:
        scan, rows = self._terrain.scan, []
        places = np.arange(scan.size).reshape(scan.shape)
        for k, periodic in enumerate(self._terrain.box.periodic):
            ahead = np.roll(places, -1, k) if periodic else np.delete(places, 0, k)
            here = places if periodic else np.delete(places, -1, k)
            pairs = np.column_stack([here.ravel(), ahead.ravel()])
            pairs = pairs[labels.flat[pairs[:, 0]] != labels.flat[pairs[:, 1]]]
            higher = np.where(scan.flat[pairs[:, 0]] > scan.flat[pairs[:, 1]], *pairs.T)
            rows.append(np.column_stack([np.sort(labels.ravel()[pairs], axis=1), higher]))
        table = np.concatenate(rows)
        table = table[np.argsort(scan.flat[table[:, 2]], kind="stable")]
        found: dict[tuple[int, int], list[int]] = {}
        for first, second, node in table.tolist():
            found.setdefault((first, second), []).append(node)
        return {pair: np.array(nodes) for pair, nodes in found.items()}

    def _merge(self, labels: Array) -> tuple[Array, float]:
        """Each well's owner once the shallow ones are flooded, and the deepest that was."""
        bottoms, scan = self._terrain.wells.heights, self._terrain.scan
        joined, spills = np.arange(len(bottoms)), []
        for (first, second), nodes in self._borders(labels).items():  # the lowest pass first
            if joined[first] != joined[second]:
                if bottoms[joined[first]] < bottoms[joined[second]]:
                    first, second = second, first
                spills.append((scan.flat[nodes[0]] - bottoms[joined[first]], joined[first], second))
                joined[joined == joined[first]] = joined[second]
        spills.sort()
        owners, deepest = np.arange(len(bottoms)), 0.0
        for count, (barrier, well, into) in enumerate(spills):
            if barrier < LEAST_BARRIER or len(spills) - count >= MOST_BASINS:
                owners[owners == owners[well]], deepest = owners[into], max(barrier, 0)
        return owners, deepest
