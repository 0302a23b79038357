"""Compiled searches among flat pieces of wall. Every point has three coordinates, padded with 0.

The pieces are the leaves of a binary tree of boxes, in which node k has the children 2k and 2k + 1.
"""

from typing import NamedTuple

import numba
import numpy as np

from fp_solver.geometry.outline import boxes_of
from fp_solver.model.arrays import Array

OVERLAP = 1e-9  # of a piece's size, so that no ray slips between two
CORNER, NORMAL, DUAL = 0, 3, 4  # the first of their rows in a piece

type Vector = tuple[float, float, float]

compiled = numba.njit(cache=True, error_model="numpy")
# These allocate nothing, and counting references to their arrays would take most of their time.
lean = numba.njit(cache=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
inlined = numba.njit(error_model="numpy", _nrt=False, forceinline=True)  # type: ignore[call-overload]


class Tree(NamedTuple):
    boxes: Array  # shaped (node, 3, 2)
    pieces: Array  # shaped (leaf, row, 3): three corners, the normal, and the two edges' duals
    exits: Array


def padded(points: Array) -> Array:
    return np.hstack([points, np.zeros((len(points), 3 - points.shape[1]))])


def make_tree(corners: Array, normals: Array, exits: Array) -> Tree:
    count, dimension = normals.shape
    leaves = 1 << max(count - 1, 1).bit_length()
    centres = np.full((leaves, dimension), np.nan)
    centres[:count] = corners.mean(axis=1)
    order = np.arange(leaves)[None]
    while order.shape[1] > 1:
        own = centres[order]
        longest = np.nan_to_num(np.fmax.reduce(own, 1) - np.fmin.reduce(own, 1)).argmax(axis=1)
        ranks = own[np.arange(len(own)), :, longest].argsort(axis=1)
        order = np.take_along_axis(order, ranks, 1).reshape(2 * len(order), -1)
    order = order.ravel()[:count]  # NaN sorts last, so the empty leaves come after all the others
    corners, pieces = corners[order], np.zeros((count, 6, 3))
    pieces[:, CORNER:NORMAL, :dimension] = corners[:, np.arange(3).clip(max=dimension - 1)]
    pieces[:, NORMAL, :dimension] = normals[order]
    edges = corners[:, 1:] - corners[:, :1]
    pieces[:, DUAL : DUAL + dimension - 1, :dimension] = np.linalg.solve(edges @ edges.mT, edges)
    boxes = np.tile([np.inf, -np.inf], (2 * leaves, 3, 1))
    boxes[leaves : leaves + count] = boxes_of(pieces[:, CORNER:NORMAL])
    boxes += (
        OVERLAP * np.ptp(corners, axis=(0, 1)).max() + 1e-14 * abs(corners).max() + 1e-150
    ) * np.array([-1, 1])
    for first in (leaves >> k for k in range(1, leaves.bit_length())):
        children = boxes[2 * first : 4 * first].reshape(first, 2, 3, 2)
        boxes[first : 2 * first, :, 0] = children[..., 0].min(axis=1)
        boxes[first : 2 * first, :, 1] = children[..., 1].max(axis=1)
    return Tree(boxes, pieces, exits[order])


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def along(a: Vector, share: float, b: Vector) -> Vector:
    return a[0] + share * b[0], a[1] + share * b[1], a[2] + share * b[2]


@inlined
def row(tree: Tree, piece: int, place: int) -> Vector:
    return tree.pieces[piece, place, 0], tree.pieces[piece, place, 1], tree.pieces[piece, place, 2]


@inlined
def depth(tree: Tree, piece: int, point: Vector) -> float:
    """How far the point is on the inner side of the piece's plane."""
    return dot(along(row(tree, piece, CORNER), -1.0, point), row(tree, piece, NORMAL))


@inlined
def _covers(tree: Tree, piece: int, point: Vector) -> bool:
    offset = along(point, -1.0, row(tree, piece, CORNER))
    u, v = dot(offset, row(tree, piece, DUAL)), dot(offset, row(tree, piece, DUAL + 1))
    return u >= -OVERLAP and v >= -OVERLAP and u + v <= 1 + OVERLAP


@inlined
def _after(node: int) -> int:
    """The next node that is not below this one, or 1 at the end."""
    node += 1
    while node & 1 == 0:
        node >>= 1
    return node


@inlined
def cast(tree: Tree, start: Vector, move: Vector) -> tuple[int, int]:
    """The first piece by which a segment leaves, or −1, and its exits less its entries."""
    end, leaves, boxes = along(start, 1.0, move), len(tree.boxes) // 2, tree.boxes
    paces = 1 / (move[0] + 1e-200), 1 / (move[1] + 1e-200), 1 / (move[2] + 1e-200)
    sides = int(paces[0] < 0), int(paces[1] < 0), int(paces[2] < 0)
    node, first, soonest, balance = 1, -1, np.inf, 0
    while True:
        enters, quits = 0.0, 1.0
        for k in range(3):
            enters = max(enters, (boxes[node, k, sides[k]] - start[k]) * paces[k])
            quits = min(quits, (boxes[node, k, 1 - sides[k]] - start[k]) * paces[k])
        meets = enters <= quits
        if meets and node < leaves:
            node *= 2
            continue
        if meets:
            before, after = depth(tree, node - leaves, start), depth(tree, node - leaves, end)
            share = before / (before - after)
            if (before < 0) != (after < 0) and _covers(
                tree, node - leaves, along(start, share, move)
            ):
                balance += 1 if after < 0 else -1
                if after < 0 and share < soonest:
                    first, soonest = node - leaves, share
        node = _after(node)
        if node == 1:
            return first, balance


@inlined
def _way_to(tree: Tree, piece: int, point: Vector) -> Vector:
    if _covers(tree, piece, point):
        return along((0.0, 0.0, 0.0), depth(tree, piece, point), row(tree, piece, NORMAL))
    best = along(row(tree, piece, CORNER), -1.0, point)
    for k in range(3):
        edge = along(row(tree, piece, (k + 1) % 3), -1.0, row(tree, piece, k))
        way = along(row(tree, piece, k), -1.0, point)
        way = along(way, min(max(-dot(way, edge) / (dot(edge, edge) + 1e-300), 0.0), 1.0), edge)
        if dot(way, way) < dot(best, best):
            best = way
    return best


@inlined
def _squared_gap(boxes: Array, node: int, point: Vector) -> float:
    total = 0.0
    for k in range(3):
        total += max(boxes[node, k, 0] - point[k], point[k] - boxes[node, k, 1], 0.0) ** 2
    return total


@lean
def nearest(tree: Tree, point: Vector, reach: float, facing: bool) -> tuple[int, Vector]:
    """The nearest piece within reach, or −1, and the way to it. It may have to face the point."""
    leaves, least, found, best = len(tree.boxes) // 2, reach**2, -1, (reach, 0.0, 0.0)
    # A bit of `turn` counts the children seen at each level, since the nearer is taken first.
    node, turn = 1, 1
    while True:
        if _squared_gap(tree.boxes, node, point) < least:
            if node < leaves:
                node, turn = 2 * node, 2 * turn
                left = _squared_gap(tree.boxes, node, point)
                node += _squared_gap(tree.boxes, node + 1, point) < left
                continue
            if not facing or depth(tree, node - leaves, point) >= 0:
                way = _way_to(tree, node - leaves, point)
                if dot(way, way) < least:
                    least, found, best = dot(way, way), node - leaves, way
        while turn & 1:
            node, turn = node >> 1, turn >> 1
        if turn == 0:
            return found, best
        node, turn = node ^ 1, turn + 1


@compiled
def holds(tree: Tree, points: Array) -> Array:
    """Whether each row is inside, by the walls that lie to its right."""
    inside, span = np.empty(len(points), np.bool_), tree.boxes[1, 0, 1] - tree.boxes[1, 0, 0]
    for k, (x, y, z) in enumerate(points):
        inside[k] = cast(tree, (x, y, z), (abs(tree.boxes[1, 0, 1] - x) + span, 0.0, 0.0))[1] > 0
    return inside


@compiled
def ways(tree: Tree, points: Array, reaches: Array) -> Array:
    """From each row to the nearest piece, or infinite if that is beyond its reach."""
    found = np.full(points.shape, np.inf)
    for k, (x, y, z) in enumerate(points):
        piece, way = nearest(tree, (x, y, z), reaches[k], False)
        if piece >= 0:
            found[k, 0], found[k, 1], found[k, 2] = way
    return found
