"""Takes a candidate to a stationary state on a mesh that holds it, and estimates the error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fp_solver.analysis.bearings import (
    clear_of_singular_walls,
    locate,
    potentials_lookout,
    unit_bounds,
)
from fp_solver.analysis.newton import Solution, newton
from fp_solver.analysis.trial import Trial
from fp_solver.errors import InputError
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.coupling import Coupling
from fp_solver.fem.fitting import MOST_NODES, pinned, plain_space, quadrature_allowance
from fp_solver.fem.gibbs import GibbsFitter
from fp_solver.fem.lookout import Lookout, landmarks_of
from fp_solver.fem.pins import Pins
from fp_solver.fem.policy import require_few_variables, takes_mesh_path, tile_degree
from fp_solver.fem.snapshot import Snapshot, snapshot_of
from fp_solver.fem.space import integral
from fp_solver.fem.team import ALONE, Team
from fp_solver.fem.tiled import TiledSpace
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.derivatives import check_derivatives
from fp_solver.model.motions import no_motions
from fp_solver.model.symmetry import check_symmetries

ROUGH = 2e-3  # the accuracy of the warmer states that lead to a cold one
WARM_DEPTH = 25.0  # the deepest well, over the temperature, that the first step may open
COOLING = 3.0
MOST_ESCAPES = 8  # meshes in a row, each wider, beyond which g_q still does not confine
MOST_PASSES = 5
SAFETY, ROUND_OFF = 1.25, 1e-13
NO_STATE = (
    "No stationary state exists, because the energy does not confine: exp(-g_q / temperature) has "
    "no finite integral, so the mass spreads or drifts away for ever. Add weight_decay, a "
    "potential that grows in every direction, or walls with [domain] box."
)

type Carrier = Callable[[Any], Trial]  # one given state, on any space


class NoState(InputError):
    """The problem has no stationary state."""


class Lost(Exception):
    """The candidate led to no state."""


@dataclass(frozen=True, eq=False)
class Settled:
    trial: Trial
    error: float  # in L1
    flat: float  # a curvature of L, over the entropy's, whose sign its errors could change

    @property
    def snapshot(self) -> Snapshot:
        return snapshot_of(self.trial.space, self.trial.density)


class Settler:
    """With `integrals_only`, a mesh need only integrate a state, which takes far fewer nodes."""

    MARGIN = 2  # the tolerance over the accuracy that is aimed at

    def __init__(
        self, case: Case, tolerance: float, integrals_only: bool = False, team: Team = ALONE
    ) -> None:
        require_few_variables(case)
        self.case, self.team = case, team
        self.tolerance, self._integrals_only = tolerance, integrals_only
        # In one dimension, extra accuracy costs next to nothing.
        self.accuracy = max(tolerance / (10 if case.dimension == 1 else self.MARGIN), 1e-14)
        self.motions = no_motions(case.dimension)
        self._survey()
        self.coupling = Coupling(self.case, self.accuracy)

    def _survey(self) -> None:
        """Checks the case, and finds where to begin."""
        self.case, edges = clear_of_singular_walls(self.case)
        case, accuracy = self.case, self.accuracy
        unit, lookout = unit_bounds(case), potentials_lookout(case, case.temperature)
        self.confined = lookout.confines(unit)
        if not (self.confined or case.interacts):
            raise NoState(NO_STATE)
        self.bounds = self._first_bounds(case.temperature, 2 - np.log(accuracy))
        cloud = np.random.default_rng(0).uniform(
            self.bounds[:, 0], self.bounds[:, 1], (64, case.dimension)
        )
        masses = np.full(len(cloud), 1 / len(cloud))
        check_symmetries(case, self.bounds)
        check_derivatives(case, cloud, masses)
        self.pins = Pins(case, accuracy, cloud, masses)
        self.pins.found = edges

    @property
    def smooth(self) -> bool:
        return self.pins.smooth

    def spread(self, space: BoxSpace, accuracy: float) -> Any:
        """On the mesh path, a box's space as a mesh that the ranks share."""
        if not takes_mesh_path(self.case, self.team):
            return space
        return TiledSpace.of(space.axes, tile_degree(space.dimension, accuracy) + 2, self.team)

    def first(self) -> Trial:
        """A minimum of L, from no guess. A cold one is reached by cooling a warm one."""
        temperature = self.case.temperature
        trial = self._blank(self.bounds, temperature, self.accuracy)
        if trial.variation.parts and self.confined:
            depth = self._first_depth(trial)
            if depth > 2 * WARM_DEPTH:
                warm = temperature * depth / WARM_DEPTH
                trial = self._blank(self._first_bounds(warm, 2 - np.log(ROUGH)), warm, ROUGH)
        return self.cool(trial, descend=True)

    def cool(self, trial: Trial, descend: bool) -> Trial:
        """Down to the case's temperature, where it is still to be settled."""
        coldest = self.case.temperature
        count = int(np.ceil(np.log(trial.temperature / coldest) / np.log(COOLING)))
        for temperature in np.geomspace(trial.temperature, coldest, count + 1)[1:]:
            warm, _ = self.adapt(trial, ROUGH, descend)
            trial = Trial(warm.variation, temperature, warm.field, self.motions)
        return trial

    def settle(self, trial: Trial, descend: bool) -> Settled:
        """The answer is on a space one degree above the fitted one, and is held against it."""
        accuracy, best, stalls, trial = self.accuracy, None, 0, self._shared(trial, descend)
        for _ in range(MOST_PASSES):
            trial, held = self.adapt(trial, accuracy, descend)
            poor = newton(trial, accuracy / 3, descend).trial
            moved = self.move(poor, trial.space.enriched())
            rich = self._solve(moved, accuracy / 3, descend)
            space, density = rich.trial.space, rich.trial.density
            # The steps leave out motion along a symmetry, so the residual is read in full.
            residual = rich.trial.residual - integral(space, density * rich.trial.residual)
            detail, tails = space.unresolved(density)
            if self._integrals_only:
                detail = abs(moved.log_normaliser - poor.log_normaliser) + moved.distance(
                    rich.trial
                )
            else:
                detail += space.distance(density, poor.space, poor.density)
            parts = [
                detail,
                tails,
                rich.error**2 if rich.converged and rich.error > 1e-9 else rich.error,
                float(integral(space, density * abs(residual))) / trial.temperature,
            ]
            error = SAFETY * sum(parts) + ROUND_OFF
            settled = Settled(rich.trial, error, max(1e-8, 3 * error, self.tolerance / 10))
            stalls += best is not None and settled.error > 0.6 * best.error
            best = settled if best is None or settled.error < best.error else best
            if best.error <= self.tolerance or stalls > 1 or not held:
                break
            trial = rich.trial
            accuracy *= max(0.3 * self.tolerance / settled.error, 1e-3)
        assert best is not None
        if not self.lookout(best.trial).confines(best.snapshot.space.bounds):
            raise Lost
        return best

    def adapt(
        self, trial: Trial, accuracy: float, descend: bool, carry: Carrier | None = None
    ) -> tuple[Trial, bool]:
        """Solves on each mesh in turn, until one holds its own solution, or what `carry` gives."""
        escapes = drift = meshes = 0

        def heights(space: BoxSpace) -> Array:
            nonlocal trial, escapes, drift, meshes
            if carry:
                return (trial := carry(space)).heights
            moved = trial if space is trial.space else self.move(trial, space, rough=True)
            trial = self._solve(moved, max(np.sqrt(accuracy) / 30, accuracy), descend).trial
            meshes += 1
            # A repulsion can outgrow a potential that confines.
            if not self.confined or not descend or meshes > MOST_ESCAPES:
                leaking = space.unresolved(trial.density)[1] > 1e-3
                drift += leaking
                escapes = 0 if self.lookout(trial).confines(space.bounds) else escapes + 1
                if escapes > MOST_ESCAPES or drift > 3 * MOST_ESCAPES:
                    raise Lost
            return trial.heights

        cell_error, room = accuracy, MOST_NODES[self.case.dimension]
        if self._integrals_only:
            cell_error, room = quadrature_allowance(accuracy, self.pins.smooth), room // 4
        fitter = GibbsFitter(self.pins, cell_error, accuracy / 8, room)
        gibbs, held = fitter.fit(heights, trial.space)
        if held:
            _, held = fitter.complete(heights, lambda: self.lookout(trial), gibbs)
        return trial, held

    def move(self, trial: Trial, space: Any, rough: bool = False) -> Trial:
        """With the field that its density induces on `space`: its own, once it is solved."""
        variation = self.coupling.on(space, trial.density, rough)
        field = self.coupling.away(trial.variation, trial.density, space).induced(trial.density)
        return Trial(variation, trial.temperature, field, self.motions)

    def lookout(self, trial: Trial) -> Lookout:
        return Lookout.of(self.case, trial.variation, trial.density, trial.temperature)

    def _shared(self, trial: Trial, descend: bool) -> Trial:
        """Each rank finds the state roughly, on a box of its own, before they share a mesh."""
        if not takes_mesh_path(self.case, self.team):
            return trial
        trial, _ = self.adapt(trial, max(ROUGH / 10, self.accuracy), descend)
        return self.move(trial, self.spread(trial.space, self.accuracy), rough=True)

    def _solve(self, trial: Trial, accuracy: float, descend: bool) -> Solution:
        solution = newton(trial, accuracy, descend)
        if not (solution.converged or descend):
            raise Lost
        return solution

    def _first_bounds(self, temperature: float, depth: float) -> Array:
        case, unit = self.case, unit_bounds(self.case)
        if self.confined:
            return locate(potentials_lookout(case, temperature), unit, depth)
        points = np.random.default_rng(0).uniform(unit[:, 0], unit[:, 1], (32, case.dimension))
        points = case.box.confine(np.concatenate([points, 2 * unit.mean(axis=1) - points]))
        masses = np.full(len(points), 1 / len(points))
        terms = [lambda at: case.variation(points, masses, at)]
        lookout = Lookout(case.box, temperature, terms, landmarks_of(case))
        return locate(lookout, unit, depth) if lookout.confines(unit) else unit

    def _first_space(self, bounds: Array, accuracy: float) -> Any:
        dimension = self.case.dimension
        degree = int(np.clip(6 - 1.7 * np.log10(accuracy), 8, 26))
        space = plain_space(
            self.case.box, bounds, [{1: 6, 2: 4, 3: 2}[dimension]] * dimension, degree
        )
        return pinned(pinned(space, list(bounds)), self.pins.inside(space.bounds))

    def _blank(self, bounds: Array, temperature: float, accuracy: float) -> Trial:
        space = self._first_space(bounds, accuracy)
        peak = 1 / space.team.sum(space.weights.sum())
        variation = self.coupling.on(space, np.array([peak]), rough=True)
        return Trial(variation, temperature, np.zeros(space.size), self.motions)

    def _first_depth(self, blank: Trial) -> float:
        lookout = self.lookout(blank)
        points = lookout.rays(self.bounds, np.geomspace(0.03, 1e3, 25))
        mode = blank.space.points[blank.density.argmax()]
        return float(lookout.height(mode) - lookout.height(points).min())
