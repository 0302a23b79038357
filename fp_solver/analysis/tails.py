"""What the far tails of a measure on an unbounded domain allow its constants to be.

Let m(R) be the least height at the distance R. Mass that is moved out there shows that
α ≤ lim m''(R), and that ρ ≤ lim m'(R)²/4, where the generator's continuous spectrum begins.
"""

from dataclasses import dataclass, replace

import numpy as np

from fp_solver.fem.lookout import Lookout, directions
from fp_solver.model.arrays import Array
from fp_solver.model.descent import descend

DECADES = 10.0 ** np.arange(1, 12)
NEAR = {
    1: np.geomspace(0.02, 3e3, 1500),
    2: np.geomspace(0.3, 300, 36),
    3: np.geomspace(0.3, 100, 20),
}


@dataclass(frozen=True, eq=False)
class Tails:
    curvature: float  # the most that α can be
    edge: float  # the most that ρ can be
    doubt: float  # their relative error
    paths: Array  # that run outwards along valleys, shaped (path, radius, d)
    heavy: Array  # whether a tail heavier than a Gaussian's lies below, and above, each variable
    unknown: bool = False  # they are taken to be light, since they can't be evaluated
    irregular: bool = False  # the gradient far out is not that of the trend


def no_tails(dimension: int) -> Tails:
    return Tails(np.inf, np.inf, 0.0, np.empty((0, 0, dimension)), np.zeros((dimension, 2), bool))


@np.errstate(over="ignore", invalid="ignore")
def survey_tails(lookout: Lookout, bounds: Array, thorough: bool) -> Tails:
    """Unless it is `thorough`, it looks along rays only, and may miss a narrow oblique valley."""
    box, dimension = lookout.box, len(bounds)
    light = no_tails(dimension)
    if np.isfinite(box.bounds).all():
        return light
    spheres = Spheres(lookout, bounds, thorough and dimension > 1)
    if thorough or dimension == 1:
        paths = spheres.floors(spheres.length * NEAR[dimension], 1e-7).swapaxes(0, 1)
        light = replace(light, paths=paths)
    horizon = spheres.horizon()
    # A function that gives out early, as the log of an underflow does, is read just short of that.
    short = horizon < 3 * DECADES[3] * spheres.length
    radii = np.outer(
        horizon * np.geomspace(0.2, 0.3, 4) if short else spheres.length * DECADES, [1, 2, 3]
    )
    points = spheres.floors(radii.ravel(), 1e-13)
    heights = lookout.height(points)
    lowest = points[np.arange(len(points)), heights.argmin(axis=1)]
    floors = heights.min(axis=1).reshape(radii.shape)
    if not np.isfinite(floors[:4]).all():
        return light
    floors -= floors[0].min()
    if not short:
        outward = (lowest[3:9] - spheres.centre) / radii[1:3].reshape(-1, 1) * spheres.open
        spans = np.array([1e-4 * spheres.length * np.ones(6), 1e-2 * radii[1:3].ravel()])[..., None]
        ends = lookout.height(lowest[3:9] + np.array([spans, -spans]) * outward)
        local, trend = (ends[0] - ends[1]) / spans[..., 0]
        light = replace(light, irregular=bool(np.median(abs(local / (trend + 1e-300) - 1)) > 0.05))
    # Far out, a formula may overflow, or lose all its digits to cancellation.
    jitter = 1 + 1e-14 * np.random.default_rng(0).standard_normal((4, *lowest.shape))
    noise = np.ptp(lookout.height(box.confine(lowest * jitter)), axis=0).reshape(radii.shape)
    sound = (noise < 1e-8 * floors).all(axis=1)
    count = max(4, 3 + int(np.argmin(np.append(sound[3:], False))))
    floors, radius = floors[:count], radii[:count, 0]
    curvature, doubt = _limit(np.diff(floors, 2)[:, 0] / radius**2, floors[:, 0] / radius**2)
    if short and not 0 < curvature < np.inf:
        return replace(light, unknown=bool(floors.max() < 1e12))
    if curvature:
        return replace(light, curvature=curvature, doubt=doubt)
    slope, doubt = _limit(np.diff(floors)[:, 0] / radius, floors[:, 0] / radius)
    last = 3 * count - 1
    gentle = points[last, heights[last] - heights[last].min() < floors[-1, -1]] / radii.flat[last]
    sides = np.column_stack([gentle.min(axis=0) < -0.02, gentle.max(axis=0) > 0.02])
    heavy = sides & np.isinf(box.bounds)
    return replace(light, curvature=0.0, edge=slope**2 / 4, doubt=2 * doubt, heavy=heavy)


class Spheres:
    """Around the measure, in its unbounded variables. The others move freely."""

    def __init__(self, lookout: Lookout, bounds: Array, search: bool) -> None:
        self._lookout, self._search, box = lookout, search, lookout.box
        endless = np.isinf(box.bounds)
        self.open = endless.any(axis=1)
        walls = np.where(endless[:, 0], box.upper, box.lower)
        self.centre = np.where(endless[:, 0] != endless[:, 1], walls, bounds.mean(axis=1))
        self._reach = abs(bounds - self.centre[:, None]).max(axis=1)
        self.length = float(self._reach[self.open].max())
        ahead = directions(len(bounds))
        blocked = ((ahead > 0) & ~endless[:, 1] | (ahead < 0) & ~endless[:, 0]) & self.open
        self._ahead = ahead[~blocked.any(axis=1) & ahead[:, self.open].any(axis=1)]

    def horizon(self) -> float:
        """The radius beyond which the height is nowhere finite."""
        radii = self.length * np.geomspace(1, 1e5, 120)
        ahead = self._ahead * self.open / np.linalg.norm(self._ahead * self.open, axis=1)[:, None]
        seen = np.isfinite(self._lookout.height(self.centre + radii[:, None, None] * ahead)).any(
            axis=1
        )
        return float(radii[max(int(seen.argmin()) - 1, 0)]) if not seen.all() else np.inf

    def floors(self, radii: Array, flat: float) -> Array:
        """The lowest point near each direction, shaped (radius, direction, d)."""
        each = np.repeat(radii, len(self._ahead))
        scales = np.where(self.open, each[:, None], self._reach)

        def project(points: Array, which: Array) -> Array:
            points = self._lookout.box.confine(points)
            offsets = (points - self.centre) * self.open
            offsets[~offsets.any(axis=-1)] = self._ahead[0] * self.open  # pushed into a corner
            lengths = np.linalg.norm(offsets, axis=-1, keepdims=True) + 1e-300
            return np.where(
                self.open, self.centre + offsets / lengths * each[which, None, None], points
            )

        starts = self.centre + scales * np.tile(self._ahead, (len(radii), 1))
        points = project(starts[:, None], np.arange(len(each)))[:, 0]
        height = self._lookout.height
        for _ in range(2 * self._search):  # the second knows how low the floor is
            level = np.nan_to_num(abs(height(points)), posinf=0)
            points, _ = descend(height, points, scales / 20, project, flat * level)
        return points.reshape(len(radii), len(self._ahead), -1)


def _limit(values: Array, growth: Array) -> tuple[float, float]:
    """Of a sequence, and its relative error. If it has none, `growth` tells 0 from inf."""
    with np.errstate(all="ignore"):
        steps = np.diff(values)
        ratios = steps[1:] / steps[:-1]
        # Aitken's extrapolation removes one power of the radius.
        rest = np.where((ratios > 0) & (ratios < 0.8), steps[1:] * ratios / (1 - ratios), 0)
        estimates = values[2:] + rest
        doubt = abs(estimates[-1] / estimates[-2] - 1)
    if doubt < 1e-3 and 0.5 < growth[-1] / growth[-2] < 2 and estimates[-1] > 0.1 * growth[-1] > 0:
        return float(estimates[-1]), float(doubt)
    return (np.inf if growth[-1] > growth[-2] else 0.0), 0.0
