"""The places where a measure holds mass back: its wells, however high they lie.

They decide the constants even when they carry no mass at all, so a mesh must be told of them.
"""

from functools import cached_property

import numpy as np

from fp_solver.analysis.bearings import potentials_lookout
from fp_solver.analysis.landscape import local_minima
from fp_solver.analysis.measure import Measure
from fp_solver.analysis.spots import Spots, distinct
from fp_solver.analysis.tails import survey_tails
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import pinned, plain_space
from fp_solver.fem.gibbs import gibbs_density
from fp_solver.model.arrays import Array
from fp_solver.model.descent import descend, differences
from fp_solver.model.extents import hull, outside
from fp_solver.model.terms import Interaction

SCAN = {1: (100, 10), 2: (8, 8), 3: (5, 7)}  # cells an axis, and their degree
MOST_WELLS = 400


class Terrain:
    def __init__(self, measure: Measure, thorough: bool) -> None:
        self.measure, self.box = measure, measure.case.box
        self.thorough = thorough
        self.tails = survey_tails(measure.lookout, measure.bounds, thorough)
        self._interpolated = False
        self._steps = np.ptp(measure.bounds, axis=1) / 100
        self.space = self._scan_space(self._with_far_wells(measure.bounds))
        self._heights = measure.heights(self.space)
        case = measure.case
        self._potentials = potentials_lookout(case, case.temperature).height
        # A sketch of a convolution is too rough to find wells in.
        self._interpolated = bool(case.terms) or any(
            isinstance(t, Interaction) for t in case.energy_terms
        )
        nodes = np.ix_(*(axis.firsts for axis in self.space.axes))
        self.axes = [axis.nodes[axis.firsts] for axis in self.space.axes]
        self.scan = self.space.tensor(self._heights)[nodes]
        self.dips = local_minima(self.scan, self.box.periodic)
        found = self.bottoms(self.grid_points(self.dips[:MOST_WELLS]), self._steps)
        self.wells, self.well_of_dip = distinct(self.describe(found), self.box)

    def height(self, points: Array) -> Array:
        """g/λ at points shaped (..., d)."""
        if not self._interpolated:
            return self.measure.lookout.height(points)
        return self._potentials(points) + self.induced(points)

    def induced(self, points: Array) -> Array:
        """The part that depends on q: from the scan's mesh, and continued beyond it by a sketch."""
        flat = self.box.wrap(points.reshape(-1, points.shape[-1]))
        inside = flat.clip(*self.space.bounds.T)
        heights = self.space.evaluate(self._induced, inside)
        if (beyond := (flat != inside).any(axis=1)).any():
            sketch = self.measure.induced_sketch.height
            heights[beyond] += sketch(flat[beyond]) - sketch(inside[beyond])
        return heights.reshape(points.shape[:-1])

    def at_seam(self, points: Array, steps: Array) -> Array:
        """Whether points are within `steps` of where the sketch takes over."""
        cuts = np.array([np.where(axis.open_ends, axis.span, np.inf) for axis in self.space.axes])
        return (abs(points[..., None] - cuts) <= steps[..., None]).any(
            axis=(1, 2)
        ) & self._interpolated

    @cached_property
    def _induced(self) -> Array:
        return self._heights - self._potentials(self.space.points)

    def grid_points(self, indices: Array) -> Array:
        places = np.unravel_index(indices, self.scan.shape)
        return np.column_stack([x[i] for x, i in zip(self.axes, places, strict=True)])

    def confined_height(self, points: Array) -> Array:
        return self.height(self.box.confine(points))

    @np.errstate(over="ignore", invalid="ignore")
    def widths(self, points: Array) -> Array:
        """Along each variable, about how far one goes before the height bends by 1."""
        reaches = np.geomspace(1e-6, 30, 26)[:, None] * self._steps
        offsets = reaches[..., None] * np.eye(points.shape[1])
        here = self.height(points)[:, None, None]
        ahead, behind = (
            self.confined_height(points[:, None, None] + x) for x in (offsets, -offsets)
        )
        bent = ~(abs(ahead + behind - 2 * here) < 1)
        bent[:, -1] = True
        return np.take_along_axis(reaches, bent.argmax(axis=1), 0) / 1.5

    @np.errstate(over="ignore")
    def describe(self, points: Array) -> Spots:
        widths = self.widths(points)
        _, hessians = differences(self.confined_height, points, widths)
        gradients, _ = differences(self.confined_height, points, widths / 100)
        scales = widths[:, :, None] * widths[:, None]
        values, frames = np.linalg.eigh(hessians * scales)
        curvatures = frames * abs(values).clip(1e-6, 1e3)[:, None] @ frames.mT / scales
        curvatures += np.diag((50 * self._steps) ** -2.0)
        return Spots(points, self.height(points), (gradients**2).sum(axis=1), curvatures)

    def is_sound(self, points: Array) -> Array:
        """Whether they are clear of where a function underflows, and turns to steps."""
        centre = self.measure.bounds.mean(axis=1)
        return np.isfinite(
            self.measure.lookout.height(self.box.confine(centre + 1.1 * (points - centre)))
        )

    def bottoms(self, points: Array, steps: Array) -> Array:
        return descend(self.height, points, steps, lambda x, _: self.box.confine(x), 0.05)[0]

    @cached_property
    def log_normaliser(self) -> float:
        """Roughly."""
        return float(gibbs_density(self._heights, self.space)[1])

    def _with_far_wells(self, bounds: Array) -> Array:
        lookout, paths = self.measure.lookout, self.tails.paths
        if not np.isinf(self.box.bounds).any():
            return self.box.bounds
        heights = lookout.height(paths)
        dips = (heights[:, 1:-1] < heights[:, :-2]) & (heights[:, 1:-1] < heights[:, 2:])
        starts = np.concatenate(
            [lookout.wells(bounds, bounds.mean(axis=1), np.inf), paths[:, 1:-1][dips][:MOST_WELLS]]
        )
        wells = self.bottoms(starts, self._steps)
        wells = wells[outside(wells, bounds)]
        wells = wells[self.is_sound(wells)]
        if not len(wells):
            return bounds
        reach = 8 * self.widths(wells)
        return hull(bounds.T, wells - reach, wells + reach)

    def _scan_space(self, bounds: Array) -> BoxSpace:
        cells, degree = SCAN[len(bounds)]
        space = plain_space(self.box, bounds, [cells] * len(bounds), degree)
        own = self.measure.bounds
        # The deepest well keeps cells of its own, however much else there is to see.
        narrow = np.ptp(own, axis=1) < np.ptp(space.bounds, axis=1) / 2
        inner = np.linspace(own[:, 0], own[:, 1], cells // 2).T
        space = pinned(
            space, [x if small else x[:0] for x, small in zip(inner, narrow, strict=True)]
        )
        space = pinned(space, [x[:8] for x in self.measure.lookout.landmarks])
        return pinned(space, self.measure.settler.pins.inside(space.bounds))
