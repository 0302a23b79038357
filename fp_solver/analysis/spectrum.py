"""The slowest modes of the generator for a frozen g, or of the whole linearised equation.

Values are in units of the temperature, so that the generator's first is the Poincaré constant.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fp_solver.analysis.box_form import BoxForm
from fp_solver.analysis.chain import Chain, Hopping
from fp_solver.analysis.form import Form
from fp_solver.analysis.mesh_terrain import MeshTerrain
from fp_solver.analysis.modes import (
    ModeFinder,
    Spectrum,
)
from fp_solver.analysis.pencil import Pencil, PencilMaker, generator_pencil
from fp_solver.analysis.resolving import (
    SCOUTING,
    adapt,
    allowance,
    holding,
)
from fp_solver.analysis.shelves import find_shelves
from fp_solver.analysis.terrain import Terrain
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import pinned, plain_space
from fp_solver.fem.meshed import first_space
from fp_solver.fem.policy import takes_mesh_path
from fp_solver.model.arrays import Array
from fp_solver.model.options import MeshOptions

SLOW = 1e-4  # a value below this share of the stiffness comes from hops between wells
# How far the mesh follows an exponential tail, in units of its length.
EDGE_REACH = {1: 3e5, 2: 300, 3: 30}


class BoxModeFinder(ModeFinder):
    def __init__(self, terrain: Terrain, count: int, tolerance: float, pencil: PencilMaker) -> None:
        super().__init__(terrain, count, tolerance, pencil)
        self._spots = terrain.wells[terrain.wells.heights > terrain.wells.heights.min() + 5]

    def find(self) -> Spectrum:
        """A first pass finds where the modes lie, and a second resolves them."""
        terrain, shelves = self._terrain, find_shelves(self._terrain)
        settler = self._measure.settler
        shared = takes_mesh_path(settler.case, settler.team)
        if terrain.box.dimension > 2 - terrain.thorough or shared:
            self._tolerance = max(self._final, SCOUTING)
        space, kept = self._first_space()
        unseen = shelves.spots
        while self._tolerance > self._final or len(unseen):
            space = holding(space, self._spots)
            answer, fitted = adapt(
                self._measure, self._solve, space, allowance(self._tolerance), kept
            )
            space = fitted.space
            highest = answer.values[-1] if len(answer.values) == self._count else self._edge
            flat = unseen.steepness / 4 < min(1.5 * highest, 0.9 * self._edge)
            if not flat.any():
                self._scouting = terrain.box.dimension == 1
                break
            self._spots, unseen = self._spots + unseen[flat], unseen[~flat]
        self._tolerance = self._final
        # The chain of wells needs a box, so a mode as slow as a hop stays on one.
        slow = self._last is not None and self._is_slow(self._last[0], self._last[1].values)
        first = space if slow else settler.spread(space, np.sqrt(self._final))
        return self._resolved(first, kept, space, shelves)

    def _is_slow(self, form: Form, values: Array) -> bool:
        return bool(
            len(values) and abs(values[0]) < SLOW * form.stiffness and len(self._terrain.wells) > 1
        )

    def _hops(self, form: Form, pencil: Pencil, values: Array) -> Hopping | None:
        if isinstance(form, BoxForm) and self._is_slow(form, values):
            return self._chain.hopping(form, pencil.compliance, len(values))
        return None

    def _bumps(self, space: Any, unseen: bool = False) -> Iterable[Array]:
        return (self._spots if unseen else self._terrain.wells + self._spots).bumps(space)

    @cached_property
    def _chain(self) -> Chain:
        return Chain(self._terrain, self._final)

    def _first_space(self) -> tuple[BoxSpace, list[Array]]:
        terrain, box = self._terrain, self._terrain.box
        dimension, bounds = box.dimension, self._measure.bounds
        degree = int(np.clip(7 - 1.2 * np.log10(self._tolerance), 8, 22))
        space = pinned(
            plain_space(box, bounds, [{1: 6, 2: 3, 3: 2}[dimension]] * dimension, degree),
            list(bounds),
        )
        space = holding(space, terrain.wells)
        if np.isinf(self._edge):
            return space, []
        # A mode just below the edge reaches far beyond the mass.
        reach = EDGE_REACH[dimension] / np.sqrt(self._edge)
        kept = []
        for span, heavy in zip(space.bounds, terrain.tails.heavy, strict=True):
            powers = np.arange(np.log(max(reach / np.ptp(span), 1)) / np.log(4) + 1)
            steps = np.ptp(span) * 4.0**powers
            kept.append(np.concatenate([span[0] - steps * heavy[0], span[1] + steps * heavy[1]]))
        wide = plain_space(
            box, np.array([(x.min(), x.max()) for x in kept]), [1] * dimension, degree
        )
        edges = [np.append(x, axis.edges) for x, axis in zip(kept, space.axes, strict=True)]
        return pinned(wide, edges), kept


class MeshModeFinder(ModeFinder):
    def find(self) -> Spectrum:
        case, team = self._measure.case, self._measure.settler.team
        first = first_space(replace(case, mesh=MeshOptions()), self._final**0.6, team)
        return self._resolved(first, [], None, None)

    def _bumps(self, space: Any, unseen: bool = False) -> Iterable[Array]:
        return self._terrain.bumps(space)


def find_spectrum(
    terrain: Any, count: int, tolerance: float, pencil: PencilMaker = generator_pencil
) -> Spectrum:
    finder = MeshModeFinder if isinstance(terrain, MeshTerrain) else BoxModeFinder
    return finder(terrain, count, tolerance, pencil).find()
