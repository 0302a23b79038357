"""A mesh's boundary as small flat pieces, which have no gaps and lie just inside it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import factorial

import numpy as np

from fp_solver.geometry.mesh import Mesh, equal_pairs, row_labels
from fp_solver.model.arrays import Array

SAG = {1: 1.0, 2: 1e-6, 3: 3e-5}  # of the mesh's size: how far a piece may be from a curved wall
LONGEST = 0.04  # of the mesh's size, so that a slanted piece has a small box
MOST_PIECES = 60_000
SHARP = 0.5  # radians, from which a bend is a corner and has no radius


@dataclass(frozen=True, eq=False)
class Outline:
    """Its pieces are points, segments or triangles."""

    corners: Array  # shaped (piece, corner, d)
    vertices: Array  # numbers the corners. The two sides of a slit have different ones
    normals: Array  # outwards
    exits: Array  # as the mesh's
    sag: float  # the most that a piece is from the wall

    @classmethod
    def of(cls, mesh: Mesh) -> "Outline":
        dimension, size = mesh.cells.dimension, np.ptp(mesh.cells.nodes, axis=(0, 1)).max()
        coarse, _ = _divided(mesh, 1)
        longest = np.ptp(coarse.corners, axis=1).max() / (LONGEST * size)
        wanted = np.ceil(max(np.sqrt(coarse.sag / (SAG[dimension] * size)), longest, 1))
        most = (MOST_PIECES / len(coarse.corners)) ** (1 / max(dimension - 1, 1))
        fine, excess = _divided(mesh, int(max(min(wanted, most), 1)))
        return fine._drawn_in(1.5 * excess) if fine.sag > 1e-13 * size else fine

    @property
    def boxes(self) -> Array:
        return boxes_of(self.corners)

    @cached_property
    def areas(self) -> Array:
        edges = self.corners[:, 1:] - self.corners[:, :1]
        return np.sqrt(np.linalg.det(edges @ edges.mT)) / factorial(edges.shape[1])

    @property
    def width(self) -> float:
        """The volume over the surface."""
        heights = np.vecdot(self.corners[:, 0] - self.corners[0, 0], self.normals)
        return float(heights @ self.areas / self.normals.shape[1] / self.areas.sum())

    @cached_property
    def bends(self) -> tuple[Array, Array]:
        """The boxes of the joints where the wall juts in or changes its kind, and their radii."""
        dimension = self.normals.shape[1]
        if dimension == 1:
            return np.empty((0, 1, 2)), np.empty(0)
        sides = np.array(list(combinations(range(dimension), dimension - 1)))
        labels = row_labels(np.sort(self.vertices[:, sides].reshape(-1, dimension - 1), axis=1))
        (one, other), (side, _) = np.divmod(equal_pairs(labels), dimension)
        joints = self.corners[one[:, None], sides[side]]
        across = self.corners[other].mean(axis=1) - self.corners[one].mean(axis=1)
        turns = self.normals[other] - self.normals[one]
        angles = np.linalg.norm(turns, axis=1)
        juts = (np.vecdot(across, turns) < 0) & (angles > 1e-6)
        folds = angles > 1.99  # the tip of a slit, which turns neither way
        changes = self.exits[one] != self.exits[other]
        radii = np.linalg.norm(across, axis=1) / (angles + 1e-12) * ((angles < SHARP) & ~changes)
        kept = juts | folds | changes
        return boxes_of(joints[kept]), radii[kept]

    def _drawn_in(self, depths: Array) -> "Outline":
        """With each piece moved inwards by at least its depth."""
        count, dimension = self.vertices.max() + 1, self.normals.shape[1]
        squares, sums = np.zeros((count, dimension, dimension)), np.zeros((count, dimension))
        deepest, normals = np.zeros(count), self.normals[:, None]
        np.add.at(
            squares, self.vertices, normals[..., None] * normals[:, None] + 1e-2 * np.eye(dimension)
        )
        np.add.at(sums, self.vertices, normals)
        np.maximum.at(deepest, self.vertices, depths[:, None])
        moves = deepest[:, None] * np.linalg.solve(squares, sums[..., None])[..., 0]
        corners = self.corners - moves[self.vertices]
        sag = self.sag + float(np.linalg.norm(moves, axis=1).max())
        return Outline(corners, self.vertices, _normals(corners, self.normals), self.exits, sag)


def boxes_of(corners: Array) -> Array:
    """Shaped (piece, d, 2)."""
    return np.stack([corners.min(axis=1), corners.max(axis=1)], axis=-1)


def _divided(mesh: Mesh, parts: int) -> tuple[Outline, Array]:
    """With each side of a facet in so many parts, and how far each piece lies outside the mesh."""
    facets, dimension = mesh.boundary, mesh.cells.dimension
    own = mesh.facet_vertices[facets]
    weights, pieces = _lattice(own.shape[1], parts)
    points = _frames(mesh, weights)[0].reshape(-1, dimension)
    # A point is known by the vertices that it lies among, and by its weights for them.
    counts = np.rint(weights * parts**2).astype(np.int64)
    names = np.where(counts > 0, own[:, None] * (parts**2 + 1) + counts, -1)
    labels = row_labels(np.sort(names.reshape(len(points), -1), axis=1))
    vertices = labels.reshape(len(facets), -1)[:, pieces].reshape(-1, dimension)
    corners = points[np.unique(labels, return_index=True)[1]][vertices]
    # The middle of each piece, and those of its sides.
    middles = np.vstack([np.ones(dimension), 1 - np.eye(dimension)[: 3 * (dimension == 3)]])
    middles /= middles.sum(axis=1, keepdims=True)
    probes = (middles @ weights[pieces]).reshape(-1, own.shape[1])
    wall, outwards = (x.reshape(len(corners), -1, dimension) for x in _frames(mesh, probes))
    normals = _normals(corners, outwards[:, 0])
    beyond = np.vecdot(corners[:, :1] - wall, normals[:, None])
    exits = np.repeat(mesh.exits.ravel()[facets], len(pieces))
    outline = Outline(corners, vertices, normals, exits, float(abs(beyond).max()))
    return outline, beyond.max(axis=1).clip(0)


def _frames(mesh: Mesh, weights: Array) -> Array:
    """As `Mesh.facet_frames` of the boundary, but with one table for all the cells' like sides."""
    shape = mesh.cells.shape
    homes, sides = np.divmod(mesh.boundary, len(shape.facets))
    frames = np.empty((2, len(homes), len(weights), shape.dimension))
    for side in np.unique(sides):
        own, local = sides == side, weights @ shape.vertices[shape.facets[side]]
        cells = mesh.cells[homes[own]]
        frames[:, own] = cells.points(local), cells.normals(sides[own], local)
    return frames


def _lattice(count: int, parts: int) -> tuple[Array, Array]:
    """Even points on a facet with `count` vertices, as weights for those, and their simplices."""
    steps = np.arange(parts + 1)
    if count == 1:
        return np.ones((1, 1)), np.zeros((1, 1), dtype=int)
    if count == 2:
        return np.column_stack([parts - steps, steps]) / parts, steps[:-1, None] + [0, 1]
    u, v = (x.ravel() / parts for x in np.meshgrid(steps, steps, indexing="ij"))
    firsts = (steps[:-1, None] * (parts + 1) + steps[:-1]).reshape(-1, 1)
    pieces = np.vstack(
        [firsts + np.array(x) for x in ([0, 1, parts + 1], [1, parts + 1, parts + 2])]
    )
    if count == 4:
        return np.column_stack([(1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v]), pieces
    used, pieces = np.unique(pieces[(u + v < 1 + 1e-9)[pieces].all(axis=1)], return_inverse=True)
    return np.column_stack([1 - u - v, u, v])[used], pieces


def _normals(corners: Array, outwards: Array) -> Array:
    edges = corners[:, 1:] - corners[:, :1]
    if corners.shape[2] == 1:
        return outwards
    normals = (
        np.cross(edges[:, 0], edges[:, 1]) if edges.shape[1] == 2 else edges[:, 0, ::-1] * [1, -1]
    )
    normals *= np.sign(np.vecdot(normals, outwards))[:, None]
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)
