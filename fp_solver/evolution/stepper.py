"""One implicit step, by a fixed-point iteration that recomputes g_q at every stage."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fp_solver.evolution.anderson import Anderson
from fp_solver.evolution.defect import Defect
from fp_solver.evolution.radau import Tableau
from fp_solver.fem.flux import Transport
from fp_solver.fem.matrices import InAnyPrecision
from fp_solver.fem.space import Frozen, Inverse, integral
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

MOST_ITERATIONS = 60
MOST_KEPT = 200_000  # entries of a step, beyond which its mixer is too large to keep
DEPTH = 10
LONG_STEP = 300  # relaxations
INNER_STAGES = 0.2  # their errors reach the step's end only through the next update
ROUND_OFF = 2e-15
ROUND_OFF_FLOORS = (2e-13, 3e-11)
NUDGE = 1e-13
CHANGE_NOISE = 50  # round-offs: how well a change from the anchor can be found


@dataclass(frozen=True, eq=False)
class Absorption:
    """Over some time, for a state that had the mass 1 at its start."""

    exits: Array  # the mass that left through each boundary
    rates: Array  # at which it was leaving at the end
    lived: float  # the integral of the mass

    def then(self, later: "Absorption", share: float = 1.0) -> "Absorption":
        """`later` is for that `share` of the mass."""
        return Absorption(
            self.exits + share * later.exits, share * later.rates, self.lived + share * later.lived
        )


@dataclass(frozen=True, eq=False)
class Step:
    origin: Array
    increments: Array  # a row a stage
    iterations: int
    residual: float  # the L1 size of the last update
    converged: bool
    unseen: float = 0.0  # the error that round-off kept the iteration from ruling out
    escaped: float = 0.0  # mass that left through truncated sides, and is already put back
    absorption: Absorption | None = None

    @property
    def end(self) -> Array:
        return self.origin + self.increments[-1]


class Stepper:
    """Steps on one space. It keeps its approximate inverse for as long as that suits."""

    def __init__(
        self, case: Case, variation: Variation, tableau: Tableau, leeway: float = 1.0
    ) -> None:
        self.variation, self.space, self.tableau = variation, variation.space, tableau
        self.case, self.leeway = case, leeway
        self.survival = 1.0  # the mass that a state of mass 1 stands for
        self.exact = False
        # A growing mode converges last. Left unfinished, its error would be the scout's own, and
        # so would not show in their difference.
        self.thorough = False
        self._inverse: Inverse | None = None
        volumes, kind = self.space.node_volumes, self.space.precision
        self._scales = np.sqrt(volumes / self.space.team.max(volumes.max())).astype(kind)
        self._mixer: Anderson | None = None
        self._weights = InAnyPrecision(self.space.weights)
        self._emphasis = np.append(np.full(tableau.stages - 1, INNER_STAGES), 1)
        self._resolution = CHANGE_NOISE * float(np.finfo(kind).eps)

    def rate(self, state: Array, time: float) -> Array:
        density, temperature = self.space.values(state), self.case.temperature_at(time)
        slopes = self.variation.at(time).slopes(self.survival * density)
        return Transport(self.space, temperature, slopes).rate(density)

    def norms(self, states: Array) -> Array:
        """In L1."""
        return self.space.team.sum(abs(self.space.values(states)) @ self._weights[states.dtype])

    def solver(
        self, frozen: Frozen, tableau: Tableau, exact: bool = False
    ) -> tuple[Callable[[Array], Array], bool]:
        """From a step's defect to an update, and whether that holds all of the drift."""
        self._inverse = self.space.inverse(frozen, self._inverse, exact or self.exact)
        shifts, sinks = tableau.shifts / frozen.step, self.space.sinks
        solve = self._inverse.stage_solver(shifts, tableau.forward, tableau.back)
        if sinks is not None:
            solve = partial(_solve_off_sinks, solve, sinks.nodes)
        return solve, self._inverse.exact

    def step(
        self,
        origin: Array,
        time: float,
        length: float,
        tolerance: float,
        guess: Array | None,
        slowness: float = 0.0,
    ) -> Step:
        """Iterates until the update is below `tolerance`, and well below the first update.

        An approximate inverse relaxes every mode about as fast as the density diffuses across
        itself. One that is really `slowness` times slower has an update that much too small.
        """
        space, tableau = self.space, self.tableau
        variation, temperatures = self._conditions(time, length)
        differentiation, sinks = tableau.differentiation / length, space.sinks
        anchor = partial(Defect, variation, temperatures, self.survival, differentiation, origin)
        needs_exact = slowness > LONG_STEP and slowness * 1e-15 > tolerance
        long = slowness > LONG_STEP and sinks is None
        increments = np.zeros((tableau.stages, space.size)) if guess is None else guess
        increments = space.reconcile(self._massless(increments, origin) if long else increments)
        if sinks is not None:
            increments[:, sinks.nodes] = -origin[sinks.nodes]
        still = guess is None and sinks is None and not self.case.depends_on_time
        defect, change = anchor(None if still else increments), None
        density, slopes = defect.midway
        temperature = float(np.take(temperatures, np.size(temperatures) // 2))
        frozen = Frozen(temperature, slopes, density, length, self.leeway)
        solve, exact = self.solver(frozen, tableau, needs_exact)
        if long:
            solve = partial(self._solve_keeping_mass, solve, origin)
        doubt = 1 if exact else 1 + slowness / 3
        tolerance /= doubt
        mixer = self._mixer or Anderson(DEPTH, increments.size, self._scales, space.team)
        mixer.restart()
        self._mixer = mixer if increments.size <= MOST_KEPT else None
        sizes: list[float] = []
        while True:
            update = solve(defect.at_anchor if change is None else defect.after(change))
            sizes.append(defect.unit * float((self.norms(update) * self._emphasis).max()))
            if change is None:
                change, noise = np.zeros_like(update), self._resolution * sizes[-1]
            if not sizes[-1] < 1e3:
                break
            before, change = change, space.reconcile(mixer.next(change, update))
            converged = _has_converged(sizes, noise, tolerance, 1000 if self.thorough else 4)
            # Where the inverse understates an error, the mixer's move shows its true size.
            if converged and sizes[-1] > ROUND_OFF:
                move = defect.unit * float(self.norms(change[-1] - before[-1]))
                converged = move < 2 * max(tolerance, sizes[-1])
            if not converged and _is_stuck(sizes):
                break
            stalled = len(sizes) > 3 and min(sizes[-3:-1]) < sizes[-1] < 100 * noise
            if converged or stalled or (sizes[-1] < 4 * noise and noise > tolerance / 4):
                increments += np.multiply(change, defect.unit, dtype=float)
                if converged:
                    unseen = max(sizes[-1] - 2 * tolerance, 0) * (doubt - 1)
                    escaped = length * defect.escape_rate if long else 0.0
                    step = Step(origin, increments, len(sizes), sizes[-1], True, unseen, escaped)
                    return (
                        self._with_absorption(step, anchor(increments), length) if sinks else step
                    )
                unit, defect = defect.unit, anchor(increments)
                mixer.rebase(change, unit / defect.unit)
                change = None
        return Step(origin, increments, len(sizes), sizes[-1], converged=False)

    def _conditions(self, time: float, length: float) -> tuple[Variation, float | Array]:
        """The variation and the temperature, with a row a stage if they change."""
        if not self.case.depends_on_time:
            return self.variation, self.case.temperature
        # Just short of the step's end, where the driving may jump.
        times = time + length * self.tableau.nodes
        times[-1] -= min(NUDGE * times[-1], 1e-3 * length)
        return self.variation.at(times), self.case.temperature_at(times)[:, None]

    def _with_absorption(self, step: Step, defect: Defect, length: float) -> Step:
        masses = integral(self.space, self.space.values(step.origin + step.increments))
        weights, rates = length * self.tableau.weights, defect.exit_rates
        return replace(
            step, absorption=Absorption(weights @ rates, rates[-1], float(weights @ masses))
        )

    def _massless(self, states: Array, origin: Array) -> Array:
        masses = integral(self.space, self.space.values(states))
        return (states - np.outer(masses, origin)).astype(states.dtype)

    def _solve_keeping_mass(
        self, solve: Callable[[Array], Array], origin: Array, defect: Array
    ) -> Array:
        """Nothing damps the total mass, so over a long step round-off would pile up in it."""
        sources = np.outer(
            self.space.team.sum(defect @ self.space.row_weights), self.space.mass(origin)
        )
        return self._massless(solve((defect - sources).astype(defect.dtype)), origin)


def _solve_off_sinks(solve: Callable[[Array], Array], nodes: Array, defect: Array) -> Array:
    defect[:, nodes] = 0
    update = solve(defect)
    update[:, nodes] = 0
    return update


def _has_converged(sizes: list[float], noise: float, tolerance: float, reduction: float) -> bool:
    size = sizes[-1] + noise
    # Round-off sets a floor that the update settles on, and that varies with the problem.
    settled = len(sizes) > 4 and min(sizes[-3:]) > 0.7 * min(sizes[:-3])
    if size <= ROUND_OFF or (settled and size < np.clip(30 * tolerance, *ROUND_OFF_FLOORS)):
        return True
    # What a slow iteration leaves behind is rough, and would pass for detail that needs more cells.
    pace = min((sizes[-1] / sizes[-4]) ** (1 / 3), 1) if len(sizes) > 5 else 0
    return size <= min(tolerance / max(1, 2 * pace) ** 3, sizes[0] / reduction) or (
        settled and size < tolerance / 4
    )


def _is_stuck(sizes: list[float]) -> bool:
    stuck = len(sizes) > 12 and min(sizes[-8:]) > 0.5 * min(sizes[:-8])
    return stuck or len(sizes) == MOST_ITERATIONS
