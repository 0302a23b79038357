"""Measured extremes of a function over a measure's whole domain, near and far."""

from functools import partial

import numpy as np

from fp_solver.analysis.terrain import Terrain
from fp_solver.model.arrays import Array
from fp_solver.model.descent import Landscape, descend, differences

SAMPLES = {1: 6000, 2: 12_000, 3: 20_000}
WORK = 2e7  # neuron values that one look at all the samples may take
NEAR, FAR = 1e2, 1e3  # in widths of the measure
STARTS = 6


class Extremes:
    def __init__(self, terrain: Terrain) -> None:
        self._terrain, box, bounds = terrain, terrain.box, terrain.space.bounds
        self._centre, self._lengths = bounds.mean(axis=1), np.ptp(bounds, axis=1)
        network, random = terrain.measure.case.network, np.random.default_rng(0)
        count = int(
            np.clip(WORK / (len(network.targets) if network else 1), 500, SAMPLES[box.dimension])
        )
        shape = count, box.dimension
        # Each variable is near or far by itself, since an extreme may lie far along just one.
        far = random.choice([-1, 1], shape) * 10 ** random.uniform(-0.3, np.log10(FAR), shape)
        offsets = np.where(random.random(shape) < 0.7, random.uniform(-0.5, 0.5, shape), far)
        marked = np.tile(
            terrain.wells.points[0], (1 + sum(map(len, terrain.measure.lookout.landmarks)), 1)
        )
        places = [
            (k, x) for k, marks in enumerate(terrain.measure.lookout.landmarks) for x in marks
        ]
        for row, (k, x) in zip(marked, places, strict=False):
            row[k] = x
        self.points = box.confine(
            np.concatenate([terrain.wells.points, marked, self._centre + self._lengths * offsets])
        )

    def _confine(self, points: Array, reach: float) -> Array:
        limits = self._centre + reach * np.outer([-1, 1], self._lengths)
        return self._terrain.box.confine(points).clip(*limits)

    def _least(
        self, function: Landscape, reach: float, flat: float, values: Array | None = None
    ) -> tuple[Array, float]:
        """Where it is least within `reach`, and its value. `values` are its own at the samples."""
        finite, points = partial(_finite, function), self._confine(self.points, reach)
        if values is None:
            values = finite(points)
        starts = points[np.argsort(values)[:STARTS]]
        steps = (self._lengths + abs(starts - self._centre)) / 100
        minima, lowest = descend(
            finite, starts, steps, lambda x, _: self._confine(x, reach), flat, 25
        )
        return minima[lowest.argmin()], float(lowest.min())

    def span(self, function: Landscape) -> tuple[float, float] | None:
        """Its least and greatest values, or None if it is still growing far away."""
        with np.errstate(all="ignore"):
            values = function(self.points)
        near = (abs(self.points - self._centre) < NEAR / 3 * self._lengths).all(axis=1)
        if not np.isfinite(values).all() or np.ptp(values) > 3 * np.ptp(values[near]) + 1e-3:
            return None
        flat = 1e-7 * np.ptp(values)
        nearer, within = self._confine(self.points, NEAR), values.copy()
        if (moved := (nearer != self.points).any(axis=1)).any():
            within[moved] = _finite(function, nearer[moved])
        inner, outer = (
            np.array(
                [
                    self._least(function, reach, flat, known)[1],
                    -self._least(lambda x: -function(x), reach, flat, -known)[1],
                ]
            )
            for reach, known in ((NEAR, within), (FAR, values))
        )
        growth = abs(outer - inner)
        if growth.sum() > 1e-3 * (np.ptp(inner) + 1):
            return None
        return float(min(inner[0], outer[0]) - growth[0]), float(
            max(inner[1], outer[1]) + growth[1]
        )

    def least_curvature(self, function: Landscape) -> float:
        """Of the Hessian's eigenvalues, less an allowance for the error of its differences."""
        terrain, fine = self._terrain, self._terrain.wells.widths.min() / 200

        def curvature(points: Array, scale: float = 1.0) -> Array:
            flat = points.reshape(-1, points.shape[-1])
            distance = abs((flat - self._centre) / self._lengths).max(axis=1, keepdims=True)
            steps = scale * fine * (1 + distance)
            flat = flat.clip(terrain.box.lower + steps, terrain.box.upper - steps)
            values = np.linalg.eigvalsh(differences(function, flat, steps)[1])
            # Where one direction is far stiffer, or the function overflows, the rest is noise.
            sound = (abs(values[:, 0]) > 1e-7 * values[:, -1]) | (distance[:, 0] < 1)
            sound &= (
                np.isfinite(function(flat))
                & (values[:, -1] < 1e100)
                & ~terrain.at_seam(flat, steps)
            )
            return np.where(sound, values[:, 0], np.inf).reshape(points.shape[:-1])

        with np.errstate(all="ignore"):
            if (first := curvature(self.points[:300]).min()) <= 0:
                return float(first)
        flat = 1e-9 * first
        place, least = self._least(curvature, NEAR, flat)
        scales = [2.0]
        if not terrain.measure.settler.pins.smooth:  # wide steps leave no gap for a kink to hide in
            spacing = self._lengths.max() / len(self.points) ** (1 / len(self._lengths))
            scales.append(3 * spacing / fine)
        elif np.isfinite(wider := float(_finite(partial(curvature, scale=2.0), place[None])[0])):
            return min(least, wider) - abs(least - wider)
        found = [self._least(partial(curvature, scale=x), NEAR, flat)[1] for x in scales]
        return min(least, *found) - abs(least - found[0])


def _finite(function: Landscape, points: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.nan_to_num(function(points), nan=np.inf, posinf=np.inf)
