"""Local minima of a function that is known only by its values, from many points at once."""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np

from fp_solver.model.arrays import Array

type Landscape = Callable[[Array], Array]  # of points shaped (..., d), and inf where undefined
NEWTON_SHARES = np.array([0.1, 0.4, 1.0, 2.0, 3.0])


@cache
def _stencil(dimension: int) -> tuple[Array, Array, Array]:
    """Its points with the centre first, and their weights in the gradient and the Hessian."""
    offsets = np.array(
        [x for x in product((0, 1, -1), repeat=dimension) if np.count_nonzero(x) < 3]
    )
    used = np.count_nonzero(offsets, axis=1)
    outer = offsets[:, :, None] * offsets[:, None]
    unit = np.eye(dimension)
    by_count = [-2 * unit, outer, outer * (1 - unit) / 4]
    hessian = np.select([(used == count)[:, None, None] for count in range(3)], by_count)
    return offsets.astype(float), offsets * (used == 1)[:, None] / 2, hessian


def differences(
    landscape: Landscape, points: Array, steps: Array, hessian: bool = True
) -> tuple[Array, Array]:
    """The gradient and the Hessian at points (m, d), with `steps` that broadcast to that shape.

    Without `hessian`, only that one's diagonal is right.
    """
    steps, offsets = np.broadcast_to(steps, points.shape), _stencil(points.shape[1])[0]
    used = np.count_nonzero(offsets, axis=1) <= 1 + hessian
    values = np.zeros((len(points), len(offsets)))
    values[:, used] = landscape(points[:, None] + steps[:, None] * offsets[used])
    slopes, curvatures = _in_steps(values, points.shape[1])
    return slopes / steps, curvatures / (steps[:, :, None] * steps[:, None])


def _in_steps(values: Array, dimension: int) -> tuple[Array, Array]:
    _, gradient, hessian = _stencil(dimension)
    with np.errstate(invalid="ignore", over="ignore"):
        rises = np.nan_to_num(values - values[:, :1]).clip(-1e150, 1e150)
    return rises @ gradient, np.tensordot(rises, hessian, 1)


def descend(
    landscape: Landscape,
    points: Array,
    steps: Array,
    confine: Callable[[Array, Array], Array],
    flat: float | Array,
    most_steps: int = 80,
    enough: Callable[[Array], Array] | None = None,
) -> tuple[Array, Array]:
    """The minima and their values. Each search ends when its neighbours are within `flat` of it.

    It takes the best of a Newton step and of those neighbours, so kinks and walls don't stop it.
    `confine` takes points shaped (search, trial, d), and the searches' indices. A search also ends
    at a point that is far `enough`.
    """
    points, dimension = points.copy(), points.shape[1]
    steps = np.array(np.broadcast_to(steps, points.shape))
    offsets, flat = _stencil(dimension)[0], np.broadcast_to(flat, len(points))
    lowest, active = np.empty(len(points)), np.arange(len(points))
    for _ in range(most_steps):
        if not len(active):
            break
        here, step = points[active, None], steps[active, None]
        near = confine(here + step * offsets, active)
        around = landscape(near)
        gradient, hessian = _in_steps(around, dimension)
        curvatures, frames = np.linalg.eigh(hessian)
        slopes = (gradient[:, None] @ frames)[:, 0]
        shifts = -slopes / (abs(curvatures) + abs(slopes) / 30 + 1e-300)
        moves = NEWTON_SHARES[:, None] * (frames @ shifts[..., None]).mT
        far = confine(here + step * moves, active)
        values = np.hstack([around, landscape(far)])
        best, each = values.argmin(axis=1), np.arange(len(active))
        points[active] = np.concatenate([near, far], axis=1)[each, best]
        lowest[active] = values[each, best]
        gone = abs(moves).max(axis=2)[each, np.maximum(best - len(offsets), 0)]
        growth = np.where(best < len(offsets), np.where(best, 1.5, 0.2), (gone / 3).clip(0.1, 3))
        steps[active] *= growth[:, None]
        with np.errstate(invalid="ignore"):
            active = active[around.max(axis=1) - lowest[active] > flat[active]]
        active = active[~enough(points[active])] if enough else active
    return points, lowest


def dips_along(heights: Array, margin: float = 0.0) -> Array:
    """Whether each entry is a local minimum along the first axis."""
    dips = np.zeros(heights.shape, dtype=bool)
    dips[1:-1] = (heights[1:-1] < heights[:-2] - margin) & (heights[1:-1] <= heights[2:])
    return dips
