"""The Dirichlet form on a mesh.

A vector holds ψ at each quadrature point, times the square root of its weight. Not every such
vector is continuous, so an image under the form only has the right products with those that are.
"""

from typing import Any

import numpy as np

from fp_solver.analysis.box_form import BoxForm
from fp_solver.analysis.form import Form, Operator
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.condensed import Condensed
from fp_solver.fem.flux import slopes_of
from fp_solver.fem.gibbs import gibbs_density
from fp_solver.fem.layout import Layout
from fp_solver.fem.mesh import MeshSpace
from fp_solver.fem.snapshot import snapshot_of
from fp_solver.fem.space import integral
from fp_solver.fem.team import ALONE
from fp_solver.model.arrays import Array


class MeshForm(Form):
    def __init__(self, space: MeshSpace, heights: Array) -> None:
        log_masses = np.log(space.weights) - heights - gibbs_density(heights, space)[1]
        super().__init__(space, np.sqrt(space.weights), log_masses)
        slopes = slopes_of(space, heights - space.team.min(heights.min()))
        self._drifts = [slope / 2 for slope in slopes]

    def fluxes(self, vectors: Array) -> list[Array]:
        field = self.field(vectors)
        pairs = zip(self.space.gradient(field), self._drifts, strict=True)
        return [(slope + field * drift) * self._scales for slope, drift in pairs]

    def gather(self, fluxes: list[Array]) -> Array:
        space = self.space
        loads = -space.divergence(map(self.field, fluxes))
        if space.cells.shape.is_simplex:
            loads = space.through(space.tables.fit.T, loads)
        return loads / self._scales + sum(map(np.multiply, fluxes, self._drifts))

    def field(self, vectors: Array) -> Array:
        return vectors / self._scales

    def at_unknowns(self, fields: Array) -> Array:
        return fields

    def continuous(self, vectors: Array) -> Array:
        return self._of_states(self.space.join(self._states(vectors))) if vectors.size else vectors

    def _carried(self, vectors: Array, source: Any) -> Array:
        if isinstance(source.space, BoxSpace):
            return self._of_states(self.space.projection(source.space, source.field(vectors)))
        return self._of_states(self.space.transfer(source.space)(source._states(vectors)))

    def _mean_squared_drift(self) -> float:
        squares = self.field(self.root) ** 2 * sum(drift**2 for drift in self._drifts)
        return float(integral(self.space, squares))

    def factorised_inverse(self, shift: float | Array) -> Operator:
        space = self.space
        basis, weights = space.tables.basis, space.by_cell(space.weights)

        def matrices(run: slice) -> Array:
            total = shift * space.masses(run)
            for gradient, drift in zip(space.gradients(run), self._drifts, strict=True):
                flux = gradient + basis * space.by_cell(drift)[run, None]
                total += (flux * weights[run, None]) @ flux.mT
            return total

        solve = Condensed(space.seams, matrices, len(basis))

        def apply(vectors: Array) -> Array:
            loads = space.by_cell(space.loads(self.field(np.atleast_2d(vectors))))
            states = solve(loads.transpose(1, 2, 0)).reshape(-1, len(loads)).T
            return self._of_states(states).reshape(vectors.shape)

        return apply

    def whole(self, vectors: Array) -> tuple[Any, Array]:
        """The space on one rank alone, and the vectors' fields there."""
        space, fields = self.space, self.field(vectors)
        if space.grid is not None:
            rows = [snapshot_of(space, field).whole().values for field in fields]
            return space.grid, np.reshape(rows, (len(fields), space.grid.size))
        runs = fields.reshape(len(fields), len(space.cells), len(space.tables.weights))
        rows = space.layout.joined(runs.swapaxes(0, 1)).swapaxes(0, 1)
        alone = MeshSpace(Layout(space.layout.whole, ALONE), space.degree)
        return alone, rows.reshape(len(fields), len(alone.weights))

    def _states(self, vectors: Array) -> Array:
        return self.space.nodal(self.field(vectors))

    def _of_states(self, states: Array) -> Array:
        return self.space.values(states) * self._scales


def form_on(space: Any, heights: Array) -> Form:
    return BoxForm(space, heights) if isinstance(space, BoxSpace) else MeshForm(space, heights)
