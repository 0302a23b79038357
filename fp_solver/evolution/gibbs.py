"""The proximal Gibbs distribution p_q ∝ exp(−g_q/λ), normalised over the whole domain.

It may lie far from q, or be far narrower, and then it gets a mesh of its own.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.evolution.track import Track
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.coupling import Coupling
from fp_solver.fem.fitting import plain_space, quadrature_allowance
from fp_solver.fem.gibbs import Gibbs, GibbsFitter, gibbs_density, normalised
from fp_solver.fem.lookout import Lookout
from fp_solver.fem.patches import Patches
from fp_solver.fem.pins import Pins
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.start import Start
from fp_solver.fem.subdivision import subdivide
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

NOT_CONFINED = "p_q does not exist, because exp(-g_q / temperature) has no finite integral"
NOT_RESOLVED = "p_q is too wide or too fine to integrate to the tolerance, if it exists at all"
LEAST_ROOM = {1: 4000, 2: 60_000, 3: 300_000}  # nodes that p_q may take, whatever q has


class GibbsFinder:
    """Follows p_q along a run."""

    def __init__(self, case: Case, start: Start, accuracy: float) -> None:
        self._case, self._away = case, _Away(Coupling(case, accuracy))
        pins = Pins(case, accuracy, *start.representatives)
        cell_error = max(quadrature_allowance(accuracy, pins.smooth), 10 * accuracy)
        self._fitter = GibbsFitter(pins, cell_error, max(accuracy / 4, 1e-15), 0)
        self._was_home = False
        self._last: Gibbs | str | None = None

    def find(self, track: Track, snapshot: Snapshot, g: Array, saved: bool) -> Gibbs | str:
        """p_q, or the reason that there is none. `g` is on the track's space.

        At a `saved` time, it may take a larger mesh.
        """
        variation, last, heights = track.variation, self._last, g / track.case.temperature
        on_box = isinstance(snapshot.space, BoxSpace)
        near = on_box and self._is_near(snapshot, heights)
        at_home = self._at_home(snapshot.space, heights) if near else None
        self._was_home = at_home is not None
        if last is not None and not (variation.parts or self._case.energy_moves):
            # Sharing q's mesh lets the errors of q and p_q cancel in their divergence.
            agrees = at_home and isinstance(last, Gibbs) and self._agree(at_home, last)
            return at_home if at_home and agrees else last
        lookout = cache(partial(Lookout.of, track.case, variation, track.density))
        if np.isinf(self._case.box.bounds).any() and not lookout().confines(snapshot.space.bounds):
            self._last = NOT_CONFINED
            return self._last
        first = last.snapshot.space if isinstance(last, Gibbs) else snapshot.space
        if (self._case.mesh.degree or not on_box) and not isinstance(last, Gibbs):
            first = plain_space(self._case.box, first.bounds, [4] * first.dimension, 16)
        room = max(LEAST_ROOM[snapshot.dimension], 3 * track.space.size * on_box)
        fitter = replace(self._fitter, room=room * (5 if saved or not variation.parts else 1))
        try:
            self._last = self._search(track, lookout, fitter, at_home or first) or NOT_RESOLVED
        except InputError:  # a formula need only be finite where q goes
            self._last = NOT_RESOLVED
        return self._last

    def _is_near(self, snapshot: Snapshot, heights: Array) -> bool:
        """Whether q's mesh has a chance of holding p_q: a quick look at q's peak."""
        if not isinstance(self._last, Gibbs):
            return True
        peak = snapshot.values.argmax()
        log_gibbs = -heights[peak] - self._last.log_normaliser
        return bool(abs(log_gibbs - np.log(snapshot.values[peak])) < 1.5) or self._was_home

    def _agree(self, one: Gibbs, other: Gibbs) -> bool:
        return abs(one.log_normaliser - other.log_normaliser) < 4 * self._fitter.end_error

    def _at_home(self, space: BoxSpace, heights: Array) -> Gibbs | None:
        gibbs = normalised(space, heights)
        return gibbs if self._fitter.holds(gibbs) else None

    def _search(
        self,
        track: Track,
        lookout: Callable[[], Lookout],
        fitter: GibbsFitter,
        first: Gibbs | BoxSpace,
    ) -> Gibbs | None:
        @lru_cache(maxsize=1)
        def heights(target: BoxSpace) -> Array:
            return self._away.on(track, target)(track.density) / track.case.temperature

        if isinstance(first, BoxSpace):
            mode, ends = normalised(first, heights(first)).mode, first.bounds
            if (np.array([axis.open_ends for axis in first.axes]) & (ends == mode[:, None])).any():
                bounds = lookout().basin(mode, ends, fitter.depth)
                first = plain_space(self._case.box, bounds, [2] * len(bounds), 20)
            first, held = fitter.fit(heights, first)
            if not held:
                return None
        gibbs, held = fitter.complete(heights, lookout, first)
        return gibbs if held else None


class MeshGibbsFinder:
    """The same on a meshed domain, where p_q takes q's cells, and halves them as it needs."""

    def __init__(self, case: Case, accuracy: float) -> None:
        self._case, self._away = case, _Away(Coupling(case, accuracy))
        self._allowed = max(accuracy**0.75, 10 * accuracy)
        self._last: Gibbs | str | None = None

    def find(self, track: Track, snapshot: Snapshot, g: Array, saved: bool) -> Gibbs | str:
        home, temperature = snapshot.space, track.case.temperature
        changes = track.variation.parts or self._case.energy_moves
        tried: list[Gibbs] = []

        def sample(patches: Patches, _: Array) -> Array:
            field = g if patches is home else self._away.on(track, patches)(track.density)
            values, logarithm = gibbs_density(field / temperature, patches)
            tried[:] = [Gibbs(float(logarithm), Snapshot(patches, values))]
            return values

        if self._last is None or changes:
            held = subdivide(home, sample, self._allowed).converged
            self._last = tried[0] if held else NOT_RESOLVED
        return self._last


class _Away:
    """A track's variation on other spaces. It keeps the last."""

    def __init__(self, coupling: Coupling) -> None:
        self._coupling = coupling
        self._last: tuple[Variation, Variation] | None = None

    def on(self, track: Track, target: Any) -> Variation:
        home = track.stepper.variation
        if self._last is None or self._last[0] is not home or self._last[1].space is not target:
            self._last = home, self._coupling.away(track.variation, track.density, target)
        return self._last[1].at(track.time)
