"""What a long run must know of g's barriers.

Over a long time, a density too thin to matter in L1 can carry all the mass across a barrier. So
the mesh must reach the wells beyond, and must resolve the barrier relative to that thin density.
"""

import numpy as np

from fp_solver.evolution.track import Track
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.lookout import Lookout
from fp_solver.fem.resolution import Demands
from fp_solver.fem.space import integral
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.extents import hull

# In relaxations: the times that the density takes to diffuse across its own peaks.
LONG_RUN = 60
SLOWEST_IN_ONE_WELL = 1000.0
LEVEL_SPACING = 3.0  # temperatures


class Barriers:
    def __init__(self, case: Case, accuracy: float) -> None:
        self._accuracy = accuracy
        self._wells = np.empty((0, case.dimension))
        self._present = False

    def slowness(self, track: Track, length: float) -> float:
        """The relaxations that the slowest mode may take, as far as they matter within a step."""
        count = length * track.case.temperature / track.width**2
        return count if self._present else min(count, SLOWEST_IN_ONE_WELL)

    def demands(self, track: Track, duration: float) -> Demands:
        """Of the mesh, by the barriers that mass could cross in that time."""
        space, case, density = track.space, track.case, track.density
        temperature, team = case.temperature, space.team
        tries = duration * temperature / track.width**2
        if tries < LONG_RUN or case.geometry:
            return Demands()
        visible = -np.log(self._accuracy)
        highest = visible + np.log(tries) + 4
        lookout = Lookout.of(case, track.variation, track.survival * density)
        mode, forces = team.at_peak(density, space.points), [each.function for each in case.forces]
        found = lookout.beyond_barriers(space.bounds, mode, visible / 2, highest, forces)
        self._wells = np.concatenate([self._wells, found])

        # Heights are measured from where the density is keenest to leave.
        heights, peak = (
            track.variation(track.survival * density) / temperature,
            team.max(density.max()),
        )
        occupied = density > max(100 * self._accuracy, 1e-9) ** 0.5 * peak / 2
        heights -= team.max(
            (heights[occupied] + np.log(density[occupied] / peak)).max(initial=-np.inf)
        )
        self._present = len(self._wells) > 0
        if isinstance(space, BoxSpace):
            self._present |= _has_barrier(space.tensor(heights), highest)
        if space.sinks is not None:  # an absorbing wall is as a well, behind what leads up to it
            rim = team.min(heights[space.sinks.nodes].min(initial=np.inf))
            self._present |= bool(LEVEL_SPACING < rim < highest)
        if not self._present:
            return Demands()
        # A mesh that follows this wave also follows exp(−height) to a relative accuracy.
        window = np.exp(-(np.minimum(abs(heights / highest / 1.2), 2) ** 8))
        wave = window * np.cos(1.2 * heights) / integral(space, window)
        bounds = hull(self._wells) if len(self._wells) else None
        return Demands(bounds, wave * 10 * self._accuracy**0.6)


def _has_barrier(heights: Array, highest: float) -> bool:
    """Whether some wells join up between the levels 0 and `highest`."""
    from scipy.ndimage import label  # slow to load, and seldom needed

    touching = np.ones((3,) * heights.ndim)
    levels = np.arange(LEVEL_SPACING, highest + LEVEL_SPACING, LEVEL_SPACING)
    parts = [label(heights < level, touching)[1] for level in levels]
    return bool((np.diff(parts) < 0).any())
