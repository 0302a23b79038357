"""Chooses how a mesh's space is made finer: by a higher degree, or by splitting cells."""

import numpy as np

from fp_solver.fem.mesh import MeshSpace
from fp_solver.fem.splitting import can_split, split, triangulated
from fp_solver.fem.team import Team
from fp_solver.model.arrays import Array
from fp_solver.model.limits import affordable_numbers

HIGHEST_DEGREE = {
    "interval": 24,
    "triangle": 15,
    "quadrilateral": 13,
    "tetrahedron": 9,
    "hexahedron": 10,
}
NUMBERS_PER_NODE = {1: 500, 2: 900, 3: 2500}  # in both tracks, with the factors
MOST_NODES = {1: 100_000, 2: 1_500_000, 3: 400_000}  # a rank
WORTH_JUDGING = {1: 5000, 2: 30_000, 3: 60_000}  # nodes
SINGULAR = 0.55  # a slower decay than this, at a boundary vertex, marks a corner
CORNER_GAIN, MOST_LEVELS = 2.8, 6  # what each halving there gains, and how many are made at once
FINEST = 1e-9  # of the domain's size


def first_degree(kind: str, dimension: int, accuracy: float) -> int:
    digits = -np.log10(accuracy)
    return int(
        min(
            max(round((2 + digits) * {1: 1.3, 2: 1.0, 3: 0.7}[dimension]), 4),
            HIGHEST_DEGREE[kind] - 2,
        )
    )


def most_nodes(dimension: int, team: Team) -> int:
    memory = team.min(affordable_numbers()) * team.machines()
    return int(min(MOST_NODES[dimension] * team.size, memory // NUMBERS_PER_NODE[dimension]))


class Refiner:
    """Gives up early if the error falls so slowly that no space in reach could meet the target."""

    def __init__(self) -> None:
        self._tried: list[tuple[float, float]] = []  # the logarithms of each size and error

    def forget(self) -> None:
        """The fields have changed."""
        self._tried.clear()

    def finer(
        self, space: MeshSpace, fields: Array, error: float, target: float, pollution: float = 1.0
    ) -> MeshSpace:
        """`space` itself, if nothing finer is worth having."""
        size = space.team.sum(space.size)
        self._tried.append((np.log(size), np.log(error)))
        if size > WORTH_JUDGING[space.dimension] and len(self._tried) > 3 and error < 0.3:
            growth, change = np.subtract(self._tried[-1], self._tried[-4])
            reach = np.log(most_nodes(space.dimension, space.team) / size)
            if np.log(error / target) > 1.5 * reach * -change / growth + np.log(10):
                return space
        return _improved(space, fields, target, pollution)


def _improved(space: MeshSpace, fields: Array, target: float, pollution: float) -> MeshSpace:
    """The cheapest space that should hold the fields to `target`, or a step towards one.

    It is `space` itself, if nothing finer can be had.
    """
    layout, team, shape = space.layout, space.team, space.cells.shape
    decay, errors = map(layout.joined, space.indicators(fields, pollution))
    room, plans = most_nodes(space.dimension, team), []
    for degree in range(space.degree, min(space.degree + 4, HIGHEST_DEGREE[shape.kind]) + 1):
        left = errors * decay ** (degree - space.degree)
        ranked = np.sort(left)
        share = ranked[min(np.searchsorted(np.cumsum(ranked), target / 2), len(ranked) - 1)]
        marked = (left >= share) & (left.sum() > target) & can_split(layout.whole)
        nodes = shape.node_count(degree)
        size = nodes * (len(left) + 1.5 * 2**space.dimension * marked.sum())
        # Work grows with the nodes of a cell too.
        cost = size * (1 + nodes / 60) * (1 if marked.any() else max(left.sum() / target, 1) ** 2)
        if size <= room and (marked.any() or degree > space.degree):
            plans.append((cost, degree, marked, left / share))
    if shape.kind == "quadrilateral" and not (plans and left.sum() < 3 * target):
        return MeshSpace(layout.refined(*triangulated(layout.whole)), space.degree + 2)
    if not plans:
        return space
    _, degree, marked, excess = min(plans, key=lambda plan: plan[0])
    sizes = np.ptp(layout.whole.cells.corners, axis=1).max(axis=1)
    marked &= sizes > FINEST * np.ptp(space.bounds, axis=1).max()
    if not marked.any():
        return MeshSpace(layout, degree) if degree > space.degree else space
    levels = (np.log(excess.clip(1)) / np.log(CORNER_GAIN)).clip(0, MOST_LEVELS) * (
        marked & (decay > SINGULAR)
    )
    corners = layout.joined(_roughest_corners(space, fields))
    return MeshSpace(layout.refined(*split(layout.whole, marked, corners, levels)), degree)


def _roughest_corners(space: MeshSpace, fields: Array) -> Array:
    """Of each cell, the one at which the highest degree is largest."""
    tables, shape = space.tables, space.cells.shape
    top = tables.orders.max(axis=0) == space.degree
    at_corners = np.linalg.pinv(tables.basis @ tables.to_modes)[top][:, : len(shape.vertices)]
    parts = space.by_cell(
        space.through(tables.to_modes[:, top] @ at_corners, np.atleast_2d(fields))
    )
    return abs(parts).max(axis=0).argmax(axis=1)
