"""What a mesh file holds, whatever its format."""

from dataclasses import dataclass, field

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
    groups: dict[int, Array | slice] = field(default_factory=dict)  # each number's rows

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
    names: dict[tuple[int, int], str]  # of groups, by their dimension and number
    ordering: str


def groups_of(tags: Array) -> dict[int, Array | slice]:
    """From one number an element."""
    return {tag: tags == tag for tag in sorted(set(tags.tolist()))}
