"""Stationary states on a meshed domain. q = p_q ties no cell to the next, so any can be halved."""

import numpy as np

from fp_solver.analysis.settling import Carrier, Settler
from fp_solver.analysis.trial import Trial
from fp_solver.fem.fitting import quadrature_allowance
from fp_solver.fem.mesh_refinement import first_degree
from fp_solver.fem.moments import representatives_of
from fp_solver.fem.patches import Patches
from fp_solver.fem.spikes import energy_spikes
from fp_solver.fem.subdivision import subdivide
from fp_solver.fem.team import ALONE, Team
from fp_solver.geometry.domain import MeshDomain
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.derivatives import check_derivatives
from fp_solver.model.symmetry import check_symmetries
from fp_solver.model.terms import Interaction, Potential

MANY_POINTS = 400_000  # from which a mesh's cells take a lower degree
HIDDEN_DEPTH = 2.0  # in temperatures: a fall to a cell's lowest point that may go on unseen


class MeshSettler(Settler):
    MARGIN = 3

    def _survey(self) -> None:
        case = self.case
        assert isinstance(case.geometry, MeshDomain)
        self.mesh = case.geometry.mesh
        self.confined, self.bounds = True, case.box.bounds
        rough = Patches(self.mesh.cells, 2)
        self._spikes = energy_spikes(case, self.mesh.cells, self.accuracy)
        check_symmetries(case, self.bounds)
        check_derivatives(case, *representatives_of(rough, np.ones(rough.size)))

    @property
    def smooth(self) -> bool:
        terms = (x for x in self.case.energy_terms if not isinstance(x, Interaction))
        return all(
            x.function.smooth if isinstance(x, Potential) else getattr(x, "smooth", False)
            for x in terms
        )

    def patches(self, accuracy: float, team: Team = ALONE) -> Patches:
        """This rank's share of the domain's own cells."""
        cells = self.mesh.cells
        degree = first_degree(cells.shape.kind, cells.dimension, accuracy) + 1
        while degree > 4 and len(cells) * (degree + 1) ** cells.dimension > MANY_POINTS:
            degree -= 1
        return Patches.shared(cells, degree, team)

    def adapt(
        self, trial: Trial, accuracy: float, descend: bool, carry: Carrier | None = None
    ) -> tuple[Trial, bool]:
        def sample(patches: Patches, _: Array) -> Array:
            nonlocal trial
            if carry:
                return (trial := carry(patches)).density
            moved = trial if patches is trial.space else self.move(trial, patches, rough=True)
            trial = self._solve(moved, max(np.sqrt(accuracy) / 30, accuracy), descend).trial
            return trial.density

        def hides(patches: Patches) -> Array:
            """A well whose floor the points straddle may be far deeper than they show."""
            heights = np.sort(patches.by_cell(trial.heights), axis=1) + trial.log_normaliser
            fall = heights[:, patches.dimension + 1] - heights[:, 0]
            return self._spikes(patches) | (fall > HIDDEN_DEPTH) & (
                heights[:, 0] - 3 * fall < np.log(patches.volumes / accuracy)
            )

        allowed = quadrature_allowance(accuracy, self.smooth) if self._integrals_only else accuracy
        held = subdivide(trial.space, sample, allowed, hides=hides).converged
        return trial, held

    def _shared(self, trial: Trial, descend: bool) -> Trial:
        if trial.space.team is self.team:
            return trial
        return self.move(trial, self.patches(self._first_accuracy, self.team), rough=True)

    @property
    def _first_accuracy(self) -> float:
        return self.accuracy ** (0.7 if self._integrals_only else 1)

    def _first_bounds(self, temperature: float, depth: float) -> Array:
        return self.bounds

    def _first_space(self, bounds: Array, accuracy: float) -> Patches:
        return self.patches(self._first_accuracy, self.team)

    def _first_depth(self, blank: Trial) -> float:
        heights = blank.variation(blank.density) / blank.temperature
        return float(self.team.at_peak(blank.density, heights) - self.team.min(heights.min()))


def make_settler(case: Case, tolerance: float, integrals_only: bool, team: Team = ALONE) -> Settler:
    kind = MeshSettler if case.geometry else Settler
    return kind(case, tolerance, integrals_only, team)
