"""Newton's method for a state and its share of the range together, which folds don't upset.

A step (u, δshare), with u as `Feedback` holds it, solves (1 + feedback) u + push δshare = load.
One more equation fixes its part along a `normal`.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fp_solver.analysis.family import Family, Point
from fp_solver.analysis.newton import MARGINAL, MOST_VECTORS
from fp_solver.analysis.settling import Lost
from fp_solver.fem.krylov import orthonormal
from fp_solver.model.arrays import Array

NUDGE = 1e-6  # of the share, for a difference quotient
MOST_STEPS, LONGEST_STEP = 14, 0.5
SOLVED = 1e-7  # the residual of a linear system, relatively


@dataclass(frozen=True, eq=False)
class Direction:
    vector: Array  # of unit length: u, and then δshare
    field: Array  # the change of the field that goes with it

    @property
    def slope(self) -> float:
        return float(self.vector[-1])

    def __neg__(self) -> "Direction":
        return Direction(-self.vector, -self.field)


def advance(family: Family, point: Point, direction: Direction, length: float) -> Point:
    field = point.trial.field + length * direction.field
    return family.place(point, field, point.share + length * direction.slope)


def direction_of(family: Family, point: Point, vector: Array) -> Direction:
    vector = vector / np.linalg.norm(vector)
    induced, _ = _sensitivity(family, point)
    return Direction(vector, point.feedback.field(vector[:-1]) + vector[-1] * induced)


def tangent(family: Family, point: Point, heading: Array) -> Direction:
    """Along the branch, on the side of `heading`."""
    _, total = _sensitivity(family, point)
    vector = _solve(point, total, np.zeros(len(total)), heading / np.linalg.norm(heading), 1.0)
    return direction_of(family, point, vector)


def along_the_range(point: Point) -> Array:
    return np.append(np.zeros(point.trial.space.size), 1.0)


@np.errstate(over="ignore", invalid="ignore")
def correct(family: Family, point: Point, normal: Array, held: Array | None = None) -> Point:
    """The state that steps at right angles to `normal` lead to, on the same mesh.

    Along the orthonormal rows of `held` it takes no step, and leaves the equation unsolved.
    """
    normal, size = normal / np.linalg.norm(normal), np.inf
    for _ in range(MOST_STEPS):
        if size > 1e-4:
            induced, total = _sensitivity(family, point)
        residual, feedback, last = point.trial.residual, point.feedback, size
        step = _solve(point, total, -feedback.weigh(residual), normal, 0.0, held)
        change = residual + feedback.field(step[:-1]) + step[-1] * induced
        size = float(np.linalg.norm(step))
        if not size < 4 * LONGEST_STEP:
            break
        damping = LONGEST_STEP / max(size, LONGEST_STEP)
        field, share = point.trial.field + damping * change, point.share + damping * step[-1]
        point = family.place(point, field, float(share))
        if size < family.tolerance / 10 or 0.5 * last < size < 10 * family.flat:
            return point
    raise Lost


@lru_cache(1)
def _sensitivity(family: Family, point: Point) -> tuple[Array, Array]:
    """How the share changes the field that a fixed q induces, and with it all of g/λ, times λ."""
    trial, nudge = point.trial, NUDGE if point.share < 0.5 else -NUDGE
    nudged = family.place(point, trial.field, point.share + nudge).trial
    induced = (nudged.variation.induced(trial.density) - trial.residual - trial.field) / nudge
    return induced, induced + trial.temperature * (nudged.heights - trial.heights) / nudge


def _solve(
    point: Point, total: Array, load: Array, normal: Array, along: float, held: Array | None = None
) -> Array:
    """By Galerkin's method, in a Krylov space that grows by the residual."""
    feedback = point.feedback
    push, across = feedback.weigh(total), feedback.project(normal[:-1])
    if not np.isfinite(np.linalg.norm(push) + np.linalg.norm(load)):
        raise Lost
    held = np.empty((0, len(push))) if held is None else held
    starts = [x / size for x in (push, across, load) if (size := np.linalg.norm(x)) > 1e-100]
    basis = images = np.empty((0, len(push)))
    block = np.reshape(starts, (-1, len(push)))
    while True:
        block = orthonormal(feedback.project(block), np.vstack([held, basis]), 1e-7, feedback.team)
        if len(block):
            basis, images = np.vstack([basis, block]), np.vstack([images, block + feedback(block)])
        matrix = np.block(
            [[basis @ images.T, (basis @ push)[:, None]], [basis @ across, normal[-1]]]
        )
        left, sizes, right = np.linalg.svd(matrix)
        inverses = (sizes > MARGINAL) / np.maximum(sizes, MARGINAL)
        answer = right.T @ (inverses * (left.T @ np.append(basis @ load, along)))
        residual = load - answer[:-1] @ images - answer[-1] * push
        residual -= held @ residual @ held
        size = np.linalg.norm(residual)
        if size <= SOLVED * np.linalg.norm(answer) or not len(block) or len(basis) > MOST_VECTORS:
            return np.append(answer[:-1] @ basis, answer[-1])
        block = residual[None] / size
