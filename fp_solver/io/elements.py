"""What a mesh file holds, whatever its format."""

from dataclasses import dataclass, field

import numpy as np

from fp_solver.model.arrays import Array

MOST_BYTES = 5e8  # of a mesh file, and of an array in the HDF5 file beside it
# Each kind's dimension and number of corners.
SHAPES = {
    "point": (0, 1),
    "interval": (1, 2),
    "triangle": (2, 3),
    "quadrilateral": (2, 4),
    "tetrahedron": (3, 4),
    "pyramid": (3, 5),
    "prism": (3, 6),
    "hexahedron": (3, 8),
}


@dataclass(frozen=True, eq=False)
class Block:
    """Elements of one kind and order. An element may come again, for another of its groups."""

    kind: str
    rows: Array  # of each one's points, counted from 0, with the corners first
    groups: dict[str, Array | slice] = field(default_factory=dict)  # the rows, by its number

    @property
    def dimension(self) -> int:
        return SHAPES[self.kind][0]

    @property
    def corners(self) -> Array:
        return self.rows[:, : SHAPES[self.kind][1]]


@dataclass(frozen=True, eq=False)
class Elements:
    points: Array
    blocks: list[Block]
    names: dict[tuple[int, str], str]  # of groups, by their dimension and number
    ordering: str


def groups_of(tags: Array, prefix: str = "") -> dict[str, Array | slice]:
    """From one number an element."""
    order = np.argsort(tags, kind="stable")
    numbers, starts = np.unique(tags[order], return_index=True)
    return {
        f"{prefix}{x}": run for x, run in zip(numbers, np.split(order, starts)[1:], strict=True)
    }
