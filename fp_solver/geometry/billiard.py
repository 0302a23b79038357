"""The compiled step among walls: mirrored as a billiard ball is, or absorbed as its bridge is."""

from typing import NamedTuple

import numpy as np

from fp_solver.geometry.clearance import Clearance, clear
from fp_solver.geometry.pieces import (
    NORMAL,
    Tree,
    Vector,
    along,
    cast,
    depth,
    dot,
    inlined,
    lean,
    nearest,
    row,
)
from fp_solver.model.arrays import Array
from fp_solver.model.geometry import RARE

MOST_BOUNCES = 10_000
CLEAR = 2.5  # spreads of a part of a step, which must fit between its start and a corner


class Table(NamedTuple):
    walls: Tree
    absorbers: Tree
    to_walls: Clearance
    to_absorbers: Clearance
    absorbs: bool
    standoff: float  # from a wall, at which a particle turns, so that round-off takes none through


@inlined
def _column(points: Array, k: int) -> Vector:
    count = len(points)
    return points[0, k], points[1, k] if count > 1 else 0.0, points[2, k] if count > 2 else 0.0


@inlined
def _is_free(table: Table, start: Vector, end: Vector) -> bool:
    """Whether the clearances of its ends cover the segment."""
    move = along(end, -1.0, start)
    return dot(move, move) < (clear(table.to_walls, start) + clear(table.to_walls, end)) ** 2


@inlined
def _roll(
    table: Table, point: Vector, move: Vector, absorb: bool
) -> tuple[Vector, int, float, float]:
    """The end, and any exit met, with how far inside it the move began and outside it ended."""
    walls, left = table.walls, 1.0
    for _ in range(MOST_BOUNCES):
        end, rest = along(point, left, move), along((0.0, 0.0, 0.0), left, move)
        piece = -1 if _is_free(table, point, end) else cast(walls, point, rest)[0]
        if piece < 0:
            return end, -1, 0.0, 0.0
        normal, gap = row(walls, piece, NORMAL), depth(walls, piece, point)
        speed = dot(move, normal)
        if absorb and walls.exits[piece] >= 0:
            return point, walls.exits[piece], gap + (1 - left) * speed, left * speed - gap
        share = max(gap - table.standoff, 0.0) / speed
        point, left, move = along(point, share, move), left - share, along(move, -2 * speed, normal)
    return point, -1, 0.0, 0.0


@lean
def _touch(table: Table, start: Vector, end: Vector, product: float) -> tuple[int, float, float]:
    """The exit, if the product of the ends' distances from it is below that one, and those."""
    absorbers, root = table.absorbers, np.sqrt(product)
    for near, far, forwards in ((start, end, True), (end, start, False)):
        piece, way = nearest(absorbers, near, root, True)
        if piece < 0:
            continue
        gap = np.sqrt(dot(way, way))
        other, onward = nearest(absorbers, far, product / (gap + 1e-100), True)
        if other < 0:
            break
        beyond = np.sqrt(dot(onward, onward))
        if beyond < gap:
            piece, near, way = other, far, onward
        screen = cast(table.walls, near, along(way, -1e-6, way))[0]
        if screen >= 0 and table.walls.exits[screen] < 0:
            break
        return absorbers.exits[piece], gap if forwards else beyond, beyond if forwards else gap
    return -1, 0.0, 0.0


@lean
def mirror(table: Table, starts: Array, ends: Array, chosen: Array) -> None:
    """Every wall reflects. A row is a variable."""
    for k in chosen:
        point = _column(starts, k)
        move = along(_column(ends, k), -1.0, point)
        point = _roll(table, point, move, False)[0] if dot(move, move) < np.inf else move
        for j in range(len(ends)):
            ends[j, k] = point[j]


@inlined
def _part(to_corners: Clearance, point: Vector, spread: float, least: float, most: float) -> float:
    return min(max((clear(to_corners, point) / (CLEAR * spread)) ** 2, least), most)


@lean
def travel(
    table: Table,
    to_corners: Clearance,
    starts: Array,
    ends: Array,
    chosen: Array,
    spread: float,
    parts: tuple[float, float],
    random: np.random.Generator,
    crossings: Array,
) -> int:
    """Fills a row of `crossings` for each that is absorbed, and gives their number.

    Near a corner no one plane stands for the wall, so the step's Brownian bridge is drawn, and
    followed in shorter parts. `parts` are the least and the most of a step that one may be.
    """
    dimension, count = len(starts), 0
    for k in chosen:
        point, left = _column(starts, k), 1.0
        rest = along(_column(ends, k), -1.0, point)
        if not dot(rest, rest) < np.inf:
            continue
        while left > 0:
            part, move = min(_part(to_corners, point, spread, *parts), left), rest
            if part < left:
                noise = (
                    random.standard_normal(),
                    random.standard_normal() if dimension > 1 else 0.0,
                    random.standard_normal() if dimension > 2 else 0.0,
                )
                move = along((0.0, 0.0, 0.0), part / left, rest)
                move = along(move, spread * np.sqrt(part * (1 - part / left)), noise)
            end, boundary, before, after = _roll(table, point, move, True)
            if table.absorbs and boundary < 0:
                gaps = clear(table.to_absorbers, point) * clear(table.to_absorbers, end)
                unit = part * spread**2 / 2
                product = unit * random.standard_exponential() if gaps < RARE * unit else 0.0
                if gaps < product:
                    boundary, before, after = _touch(table, point, end, product)
            if boundary >= 0:
                for j, x in enumerate((float(k), float(boundary), before, after, 1 - left, part)):
                    crossings[count, j] = x
                count += 1
                break
            point, rest, left = end, along(rest, -1.0, move), left - part
        for j in range(dimension):
            ends[j, k] = point[j]
    return count
