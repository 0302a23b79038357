"""The links between basins. A link's conductance is a guess until it is seen to matter."""

import numpy as np

from fp_solver.analysis.basins import Basins
from fp_solver.analysis.capacity import Conductance, along_line, find_saddles, through_saddle
from fp_solver.analysis.spots import distinct
from fp_solver.analysis.terrain import Terrain

GUESS_ERROR = 300.0
CANDIDATES = 40  # on each border
HIGHEST = 60.0  # above a border's lowest point, no saddle matters


class Links:
    def __init__(self, terrain: Terrain, basins: Basins, tolerance: float) -> None:
        self._terrain, self._basins, self._tolerance = terrain, basins, tolerance
        self.pairs: list[tuple[int, int]] = []
        tops = []
        for pair, nodes in basins.borders.items():
            low = nodes[terrain.scan.flat[nodes] < terrain.scan.flat[nodes[0]] + HIGHEST]
            tops.append(terrain.grid_points(low[:: 1 + len(low) // CANDIDATES]))
            self.pairs += [pair] * len(tops[-1])
        self._tops = np.concatenate([np.empty((0, terrain.box.dimension)), *tops])
        self._found = np.ones(len(self._tops), dtype=bool)
        if terrain.box.dimension > 1 and self.pairs:
            self._move_to_saddles()
        widths = terrain.widths(self._tops)
        volumes = np.log(widths).sum(axis=1) - 2 * np.log(widths.min(axis=1))
        self.conductances = [
            Conductance(logarithm, GUESS_ERROR, guessed=found)
            for logarithm, found in zip(
                volumes - terrain.height(self._tops), self._found, strict=True
            )
        ]

    def work_out(self, index: int) -> None:
        terrain, wells = self._terrain, self._basins.wells[np.array(self.pairs[index])]
        if terrain.box.dimension == 1:
            top, ends = self._tops[index, 0], wells.points[:, 0]
            self.conductances[index] = along_line(terrain, top, ends, self._tolerance)
            return
        floor = float(wells.heights.max())
        for other, found in through_saddle(
            terrain, self._tops, index, floor, self._tolerance
        ).items():
            if self.conductances[other].guessed:
                self.conductances[other] = found

    def _move_to_saddles(self) -> None:
        """Each saddle links the basins that its two sides fall into, wherever it was found from."""
        terrain = self._terrain
        saddles, ways = find_saddles(terrain, self._tops)
        failed = np.isnan(saddles[:, 0])
        spots, groups = distinct(terrain.describe(saddles[~failed]), terrain.box)
        steps = ways[~failed][np.unique(groups, return_index=True)[1]] * spots.widths.min(
            axis=1, keepdims=True
        )
        sides = [
            terrain.bottoms(terrain.box.confine(spots.points + x), abs(x) / 2 + spots.widths / 10)
            for x in (steps, -steps)
        ]
        ends = np.sort([self._basins.label_at(points) for points in sides], axis=0).T
        linking = ends[:, 0] != ends[:, 1]
        # Where Newton's method failed on the lowest part of a border, the guess has to stand.
        firsts = np.unique(self.pairs, axis=0, return_index=True)[1]
        lost = firsts[failed[firsts]]
        self.pairs = [*map(tuple, ends[linking].tolist()), *(self.pairs[k] for k in lost)]
        self._tops = np.concatenate([spots.points[linking], self._tops[lost]])
        self._found = np.arange(len(self._tops)) < np.count_nonzero(linking)
