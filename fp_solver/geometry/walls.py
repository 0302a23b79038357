"""The walls of a meshed domain, as particles meet them."""

from functools import cached_property
from typing import Any

import numpy as np

from fp_solver.geometry import billiard, pieces
from fp_solver.geometry.clearance import Clearance, clearances, make_clearance
from fp_solver.geometry.mesh import WALL, Mesh
from fp_solver.geometry.outline import Outline
from fp_solver.model.arrays import Array
from fp_solver.model.geometry import RARE, Crossings

LEAST_PART = 1 / 64  # of a step, at a corner
BLUNT = 2.0  # spreads of a step: a bend of a larger radius is as good as flat


class MeshWalls:
    """Implements `Walls`, on the mesh's outline."""

    def __init__(self, mesh: Mesh) -> None:
        self._cells, self._outline = mesh.cells, Outline.of(mesh)
        outline, absorbs = self._outline, self._outline.exits != WALL
        self.width, self._absorbs = outline.width, bool(absorbs.any())
        self._low, self._lengths = (
            outline.corners.min(axis=(0, 1)),
            np.ptp(outline.corners, axis=(0, 1)),
        )
        walls = self._tree(np.full(len(absorbs), True))
        self._table = billiard.Table(
            walls,
            self._tree(absorbs) if self._absorbs else walls,
            self._clearance(outline.boxes),
            self._clearance(outline.boxes[absorbs]),
            self._absorbs,
            float(1e-10 * self._lengths.max() + 1e-14 * abs(outline.corners).max()),
        )
        self._corners: dict[float, tuple[Clearance, float]] = {}

    def holds(self, points: Array) -> Array:
        return pieces.holds(self._table.walls, pieces.padded(points))

    def distances(self, points: Array, reach: Any) -> Array:
        return np.linalg.norm(_ways(self._table.walls, points, reach), axis=1)

    def to_mirrors(self, points: Array, reach: Any) -> Array:
        if self._mirrors is None:
            return np.full(points.shape, np.inf)
        return _ways(self._mirrors, points, reach)

    def admit(self, points: Array) -> Array:
        points, skin = points.copy(), 1.5 * self._outline.sag + 10 * self._table.standoff
        near = np.flatnonzero(self.distances(points, skin) < skin)
        homes, local = self._cells.locate(points[near])
        for share in np.geomspace(1e-10, 1, 34):
            if not len(near):
                break
            inner = local + share * (self._cells.shape.centre - local)
            points[near] = self._cells[homes].points(inner[:, None])[:, 0]
            still = self.distances(points[near], skin) < skin
            near, homes, local = near[still], homes[still], local[still]
        return points

    def mirror(self, starts: Array, ends: Array) -> None:
        billiard.mirror(self._table, starts, ends, np.flatnonzero(self._may_hit(starts, ends)))

    def travel(
        self, starts: Array, ends: Array, alive: Array, spread: float, random: np.random.Generator
    ) -> Crossings:
        to_corners, radius = self._sharp_bends(spread)
        # The bridge is tested against the nearest exit alone, so it must not reach two.
        most = min((self.width / (2 * spread)) ** 2, 1.0) if self._absorbs else 1.0
        parts = max((radius / (BLUNT * spread)) ** 2, LEAST_PART), max(most, LEAST_PART**2)
        busy = self._may_hit(starts, ends) | (most < 1)
        if radius < np.inf:
            busy |= clearances(to_corners, starts) < billiard.CLEAR * spread
        if self._absorbs:
            before, after = (clearances(self._table.to_absorbers, x) for x in (starts, ends))
            busy |= before * after < RARE * spread**2 / 2
        chosen = np.flatnonzero(busy & alive)
        rows = np.empty((len(chosen), len(Crossings._fields)))
        step = starts, ends, chosen, spread, parts, random
        rows = rows[: billiard.travel(self._table, to_corners, *step, rows)]
        particles, boundaries = rows[:, :2].T.astype(int)
        return Crossings(particles, boundaries, *rows[:, 2:].T)

    def _may_hit(self, starts: Array, ends: Array) -> Array:
        moves, grid = ends - starts, self._table.to_walls
        room = clearances(grid, starts) + clearances(grid, ends)
        return np.einsum("dn,dn->n", moves, moves) >= room * room

    @cached_property
    def _mirrors(self) -> pieces.Tree | None:
        reflects = self._outline.exits == WALL
        if reflects.all():
            return self._table.walls
        return self._tree(reflects) if reflects.any() else None

    def _sharp_bends(self, spread: float) -> tuple[Clearance, float]:
        """Their clearance and their least radius."""
        limit = BLUNT * 2.0 ** round(float(np.log2(spread)))
        if limit not in self._corners:
            boxes, radii = self._outline.bends
            sharp = radii < limit
            self._corners[limit] = self._clearance(boxes[sharp]), radii[sharp].min(initial=np.inf)
        return self._corners[limit]

    def _tree(self, chosen: Array) -> pieces.Tree:
        outline = self._outline
        return pieces.make_tree(
            outline.corners[chosen], outline.normals[chosen], outline.exits[chosen]
        )

    def _clearance(self, boxes: Array) -> Clearance:
        return make_clearance(boxes, self._low, self._lengths)


def _ways(tree: pieces.Tree, points: Array, reach: Any) -> Array:
    return pieces.ways(tree, pieces.padded(points), np.zeros(len(points)) + reach)[
        :, : points.shape[1]
    ]
