"""One implicit step, by a fixed-point iteration that recomputes g_q at every stage."""

from dataclasses import dataclass

import numpy as np

from fp_solver.evolution.anderson import Anderson
from fp_solver.evolution.radau import Tableau
from fp_solver.fem.flux import rate
from fp_solver.fem.space import Frozen, Inverse
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array

MOST_ITERATIONS = 60
DEPTH = 10
INNER_STAGES = 0.2  # their errors reach the step's end only through the next update
ROUND_OFF = 2e-15


@dataclass(frozen=True, eq=False)
class Step:
    origin: Array
    increments: Array  # a row a stage
    iterations: int
    residual: float  # the L1 size of the last update
    converged: bool

    @property
    def end(self) -> Array:
        return self.origin + self.increments[-1]


class Stepper:
    """Steps on one space. It keeps its approximate inverse for as long as that suits."""

    def __init__(
        self, variation: Variation, temperature: float, tableau: Tableau, leeway: float = 1.0
    ) -> None:
        self.variation, self.space, self.tableau = variation, variation.space, tableau
        self.temperature, self._leeway = temperature, leeway
        self.exact = False
        self._inverse: Inverse | None = None
        self._scales = np.sqrt(self.space.node_volumes)

    def rate(self, state: Array) -> Array:
        density = self.space.values(state)
        return rate(self.space, self.temperature, density, self.variation.slopes(density))

    def norms(self, states: Array) -> Array:
        """In L1."""
        return abs(self.space.values(states)) @ self.space.weights

    def inverse(self, state: Array, length: float) -> Inverse:
        density = self.space.values(state)
        slopes = self.variation.slopes(density)
        frozen = Frozen(self.temperature, slopes, density, length, self._leeway)
        self._inverse = self.space.inverse(frozen, self._inverse, self.exact)
        return self._inverse

    def step(self, origin: Array, length: float, tolerance: float, guess: Array | None) -> Step:
        """Iterates until the update is below `tolerance`, and well below the first update."""
        space, tableau = self.space, self.tableau
        middle = origin if guess is None else origin + guess[tableau.stages // 2]
        solve = self.inverse(middle, length).stage_solver(
            tableau.shifts / length, tableau.forward, tableau.back
        )
        differentiation = tableau.differentiation / length
        increments = np.zeros((tableau.stages, space.size)) if guess is None else space.reconcile(guess)
        mixer = Anderson(DEPTH, increments.size, self._scales)
        emphasis = np.append(np.full(tableau.stages - 1, INNER_STAGES), 1)
        sizes: list[float] = []
        for iteration in range(1, MOST_ITERATIONS + 1):
            if guess is None and iteration == 1:
                defect = np.repeat(self.rate(origin[None]), tableau.stages, axis=0)
            else:
                defect = self.rate(origin + increments)
                defect -= space.mass(differentiation @ increments)
            update = solve(defect)
            sizes.append(float(np.max(self.norms(update) * emphasis)))
            if not sizes[-1] < 1e3:
                break
            increments = space.reconcile(mixer.next(increments, update))
            # Round-off sets a floor that the update settles on, and that varies with the problem.
            settled = iteration > 4 and min(sizes[-3:]) > 0.7 * min(sizes[:-3])
            if sizes[-1] <= max(min(tolerance, sizes[0] / 4), ROUND_OFF) or (
                settled and sizes[-1] < max(30 * tolerance, 100 * ROUND_OFF)
            ):
                return Step(origin, increments, iteration, sizes[-1], converged=True)
            if iteration > 12 and min(sizes[-8:]) > 0.5 * min(sizes[:-8]):
                break
        return Step(origin, increments, iteration, sizes[-1], converged=False)
