"""A rank's cells of a conforming mesh, and their places in a box that they may tile."""

from functools import cached_property
from itertools import product

import numpy as np

from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.grid import Grid
from fp_solver.fem.patches import Patches
from fp_solver.fem.team import ALONE, Team
from fp_solver.geometry.cells import Cells
from fp_solver.geometry.mesh import WALL, Mesh
from fp_solver.geometry.reference import KINDS, reference
from fp_solver.model.arrays import Array


class Tiles(Patches):
    """`mesh` has this rank's rows. `grid` is the same space as a product of axes, if it is one."""

    def __init__(
        self, mesh: Mesh, degree: int, team: Team = ALONE, grid: BoxSpace | None = None
    ) -> None:
        super().__init__(mesh.cells, degree, team)
        self.mesh, self.grid = mesh, grid

    def whole(self) -> "Tiles":
        if self.team.size == 1:
            return self
        vertices, exits = map(self.team.joined, (self.mesh.vertices, self.mesh.exits))
        return Tiles(Mesh(self._all_cells(), vertices, exits), self.degree, ALONE, self.grid)


class Tiling:
    """Between fields on some of a grid's cells, and on the least box of its cells around them."""

    def __init__(self, grid: Grid, patches: Patches) -> None:
        self._grid, self._width = grid, patches.degree + 1
        centres = patches.cells.corners.mean(axis=1).T
        self.cells = [
            np.searchsorted(a.edges, x) - 1 for a, x in zip(grid.axes, centres, strict=True)
        ]
        self.local = patches.tables.lines

    def nodes(self, direction: int) -> Array:
        """For each entry of a field, its node of that axis."""
        return np.add.outer(self.cells[direction] * self._width, self.local[direction]).ravel()

    @cached_property
    def part(self) -> Grid:
        pairs = zip(self._grid.axes, self.cells, strict=True)
        return Grid([Axis(a.edges[x.min() : x.max() + 2], self._width - 1) for a, x in pairs])

    def to_grid(self, fields: Array) -> Array:
        """On `part`, with 0 in the other cells."""
        spread = np.zeros((*fields.shape[:-1], self.part.size), fields.dtype)
        spread[..., self._places] = fields
        return spread

    def from_grid(self, fields: Array) -> Array:
        """From `part`."""
        return fields.take(self._places, axis=-1)

    def from_whole(self, fields: Array) -> Array:
        nodes = [self.nodes(k) for k in range(self._grid.dimension)]
        return fields.take(np.ravel_multi_index(nodes, self._grid.shape), axis=-1)

    @cached_property
    def _places(self) -> Array:
        nodes = [self.nodes(k) - x.min() * self._width for k, x in enumerate(self.cells)]
        return np.ravel_multi_index(nodes, self.part.shape)


def mesh_of(grid: Grid) -> Mesh:
    """Its cells in C order. A periodic axis needs three, for each to have vertices of its own."""
    shape, axes = reference(KINDS[grid.dimension][-1]), grid.axes
    counts = np.array([len(axis.widths) for axis in axes])
    corners = np.indices(counts.tolist()).reshape(len(axes), -1, 1) + shape.vertices.T[
        :, None
    ].astype(int)
    nodes = np.stack([axis.edges[x] for axis, x in zip(axes, corners, strict=True)], axis=-1)
    lengths = counts + [not axis.periodic for axis in axes]
    vertices = np.ravel_multi_index(tuple(corners), lengths, mode="wrap")
    exits = np.full((len(nodes), len(shape.facets)), WALL)
    for (k, axis), end in product(enumerate(axes), (0, 1)):
        if axis.sunk[end]:
            on = (corners[k][:, shape.facets] == end * counts[k]).all(axis=2)
            exits[on] = axis.exits[end]
    return Mesh(Cells(shape, 1, nodes), vertices, exits)
