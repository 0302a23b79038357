"""The two-sided bracket on α in one dimension, by Hardy's inequality. docs/constants.md derives it.

With m the median, T(x) the mass beyond x, and R(x) the integral of 1/p from m to x:

    1 / (2 sup T R log(1 + e²/T))  ≤  α  ≤  2 / sup T R log(1 + 1/(2T))
"""

import numpy as np

from fp_solver.analysis.terrain import Terrain
from fp_solver.model.arrays import Array

INNER_POINTS, OUTER_POINTS = 20_000, 5000
MARGIN = 1e-3  # for the error of the sums, which is far less


def hardy_bracket(terrain: Terrain) -> tuple[float, float | None]:
    """A circle is cut open, which lowers α, so that only the lower end holds for it."""
    if terrain.tails.curvature == 0:
        return 0.0, 0.0
    x = _points(terrain)
    heights = terrain.confined_height(x[:, None])
    x, heights = (part[heights < heights.min() + 1e9] for part in (x, heights - heights.min()))
    masses, resistances = (_log_integrals(x, sign * heights) for sign in (-1, 1))
    total = np.logaddexp.reduce(masses)
    median = int(np.searchsorted(np.logaddexp.accumulate(masses), total - np.log(2)))
    most = least = -np.inf
    for side in (slice(median, None), slice(median - 1, None, -1) if median else slice(0)):
        tails = np.logaddexp.accumulate(masses[side][::-1])[::-1] - total
        products = tails[1:] + np.logaddexp.accumulate(resistances[side])[:-1] + total
        if len(products):
            rest = np.log1p(-np.exp(min(tails[0], -1e-9)))
            most = max(most, (products + np.log(np.logaddexp(0, 2 - tails[1:]))).max())
            least = max(least, (products + np.log(np.logaddexp(0, rest - tails[1:]))).max())
    # Far out in a Gaussian tail, both products tend to 1 / (2 curvature).
    lower = min(np.exp(-most) / 2, terrain.tails.curvature) * (1 - MARGIN)
    upper = min(2 * np.exp(-least), 4 * terrain.tails.curvature) * (1 + MARGIN)
    return float(lower), None if terrain.box.periodic[0] else float(upper)


def _points(terrain: Terrain) -> Array:
    (low, high), limits = terrain.space.bounds[0], terrain.box.bounds[0]
    nodes = terrain.axes[0]
    if terrain.box.periodic[0]:  # cut where there is least mass
        low = nodes[terrain.scan.argmax()]
        return np.linspace(low, low + np.ptp(limits), INNER_POINTS)
    nodes = np.append(nodes, high)
    inner = np.interp(np.linspace(0, len(nodes) - 1, INNER_POINTS), np.arange(len(nodes)), nodes)
    beyond = (high - low) * (np.geomspace(1, 1e5, OUTER_POINTS) - 1) / 10
    return np.unique(np.concatenate([low - beyond, inner, nodes, high + beyond]).clip(*limits))


def _log_integrals(x: Array, exponents: Array) -> Array:
    """Of exp over each gap, with the exponent linear there."""
    rises = abs(np.diff(exponents)) + 1e-300
    return np.maximum(exponents[1:], exponents[:-1]) + np.log(
        np.diff(x) * (-np.expm1(-rises) / rises)
    )
