"""Follows one branch by pseudo-arclength steps, each of which passes one critical point at most."""

from collections.abc import Iterator

import numpy as np

from fp_solver.analysis.arc import Arc
from fp_solver.analysis.bordered import Direction, advance, along_the_range, correct, tangent
from fp_solver.analysis.critical import LEEWAY, Critical, locate, size_of
from fp_solver.analysis.family import Family, Point
from fp_solver.analysis.settling import Lost
from fp_solver.errors import InputError

FIRST, LONGEST, SHORTEST = 0.06, 0.3, 1e-5  # in the norm of δq/q under q, with δshare beside it
CREEP = 0.02  # the step that nearing a bifurcation may shorten it to
MOST_BEND = 0.35  # radians in a step
MOST_DRIFT = 0.25  # of a curvature in a step, relative to it if it is above 1
MOST_MISSES = 4  # steps in a row that are tried again because they miss the tolerance
WATCHED = 50  # curvatures
NEAR_ZERO = 0.1  # a curvature below this may cross zero and come back within a step
# A state this much wider than the first, with the key all but still, is on its way out.
RUNAWAY = 16
DEFAULT_COUNT = {1: 31, 2: 13, 3: 7}


class Stalled(Exception):
    """No step leads on from the last point."""


def trace(family: Family, point: Point, way: Direction) -> Iterator[Point | Critical]:
    """What follows `point`, up to an end of the range or the tip of a pitchfork."""
    count = family.span.count or DEFAULT_COUNT[point.trial.space.dimension]
    stride, length, misses = 1 / max(count - 1, 4), FIRST, 0
    widest, steepest = RUNAWAY * np.ptp(point.trial.space.bounds, axis=1), 0.0
    while remaining := abs(point.share - float(way.slope > 0)):
        wide = (np.ptp(point.trial.space.bounds, axis=1) > widest).any()
        steepest = max(steepest, abs(way.slope))
        if wide and abs(way.slope) < min(remaining / 100, steepest / 10):
            raise Stalled
        length = min(length, LONGEST, stride / (abs(way.slope) + 1e-300))
        try:
            after, onward, bend = _step(family, point, way, length)
            turns, found = way.slope * onward.slope < 0, None
            missed = after.error > max(
                family.tolerance, 2 * point.error * (point.error > family.tolerance)
            )
            if turns or family.unstable_modes(after) != family.unstable_modes(point):
                found = locate(Arc(family, point, after), turns)
                share = found.point.share
                if not -1e-9 < share < 1 + 1e-9:
                    raise Lost
                vague = found.error / size_of(family, share)
                # A step that jumps a gap between two branches looks like a vague branch point.
                if vague > max(LEEWAY * family.tolerance, 1e-7):
                    raise Lost
                missed = (missed and not found.is_tip) or vague > LEEWAY * family.tolerance
            elif dip := _dip(Arc(family, point, after)):
                length *= dip
                continue
            if missed and (misses := misses + 1) <= MOST_MISSES:
                raise Lost
        except (Lost, InputError):
            if (length := 0.55 * length) < SHORTEST:
                raise Stalled from None
            continue
        if found:
            yield found
            if found.is_tip:
                return
        yield after
        growth = min(1.7, 0.6 * MOST_BEND / (bend + 1e-9))
        # A curvature may dip below zero and back, so a step goes little beyond its likely zero.
        if not found and after.margin < point.margin:
            ahead = 1.4 * after.margin / (point.margin - after.margin)
            growth = min(growth, max(ahead, CREEP / length))
        point, way, length, misses = after, onward, length * growth, 0


def _dip(arc: Arc) -> float | None:
    """The place at which a curvature comes far nearer to zero than at either end, or crosses it."""
    if min(arc.start.margin, arc.end.margin) > NEAR_ZERO:
        return None
    first, middle, last = (x.curvatures(WATCHED) for x in (arc.start, arc.solved_at(0.5), arc.end))
    places = np.linspace(0, 1, 41)[1:-1, None]
    bulges = 4 * places * (1 - places) * (middle - (first + last) / 2)
    least = np.minimum(abs(first), abs(last)).clip(arc.family.flat)
    shares = np.sign(first) * (first + places * (last - first) + bulges) / least
    shares[:, least <= 10 * arc.family.flat] = 1
    return float(places[shares.min(axis=1).argmin(), 0]) if shares.min() < 0.5 else None


def arrive(family: Family, rough: Point, origin: Point, length: float) -> tuple[Point, Direction]:
    """Settles a point that is `length` from `origin`, and finds the way on."""
    point = family.settle(rough)
    space = point.trial.space
    if point.trial.distance(family.carry(rough, space).trial) > 0.1 * length + family.tolerance:
        raise Lost
    return point, tangent(family, point, -point.chord(family.carry(origin, space)))


def _step(
    family: Family, point: Point, way: Direction, length: float
) -> tuple[Point, Direction, float]:
    """The next point, the way on from it, and about the angle between the two ways."""
    end = float(way.slope > 0)
    lands = abs(end - point.share) < 1.2 * length * abs(way.slope)
    if lands:
        length = (end - point.share) / way.slope
        guess = family.place(point, point.trial.field + length * way.field, end)
        rough = family.place(guess, correct(family, guess, along_the_range(guess)).trial.field, end)
    else:
        guess = advance(family, point, way, length)
        rough = correct(family, guess, way.vector)
    bend = 2 * float(np.linalg.norm(rough.chord(guess))) / length
    if bend > MOST_BEND or not 0 <= rough.share <= 1:
        raise Lost
    after, onward = arrive(family, rough, point, length)
    chord = -after.chord(family.carry(point, after.trial.space))
    if onward.vector @ chord < np.cos(MOST_BEND) * np.linalg.norm(chord):
        raise Lost
    before, now = point.curvatures(WATCHED), after.curvatures(WATCHED)
    if (abs(now - before) > MOST_DRIFT * np.maximum(abs(before), 1)).any():
        raise Lost
    return after, onward, bend
