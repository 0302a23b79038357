"""The finite-element space on any mesh, on any number of ranks."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from operator import iadd
from typing import Any

import numpy as np

from fp_solver.fem.box import BoxSpace
from fp_solver.fem.condensed import Condensed
from fp_solver.fem.layout import Layout
from fp_solver.fem.mesh_inverse import MeshInverse
from fp_solver.fem.patches import L1_OF_RMS
from fp_solver.fem.seams import Seams
from fp_solver.fem.space import Frozen, Inverse, Sinks, integral
from fp_solver.fem.tiles import Tiles
from fp_solver.model.arrays import Array


class MeshSpace(Tiles):
    """Continuous Lagrange elements. A state has each cell's nodal values, so shared ones repeat.

    Products of intervals take Gauss–Lobatto quadrature, which makes the mass matrix diagonal.
    """

    precision = float

    def __init__(self, layout: Layout, degree: int, grid: BoxSpace | None = None) -> None:
        super().__init__(layout.own, degree, layout.team, grid)
        self.layout, self._nodes = layout, len(self.tables.basis)

    @property
    def size(self) -> int:
        return len(self.cells) * self._nodes

    @property
    def unknowns(self) -> int:
        return self.seams.unknowns

    @cached_property
    def tiles(self) -> Tiles:
        """The same cells, without what is held only for solving."""
        return Tiles(self.mesh, self.degree, self.team, self.grid)

    @cached_property
    def seams(self) -> Seams:
        return Seams(self.layout, self.tables)

    @cached_property
    def node_volumes(self) -> Array:
        simplex = self.cells.shape.is_simplex
        return np.repeat(self.volumes / self._nodes, self._nodes) if simplex else self.weights

    @cached_property
    def row_weights(self) -> Array:
        return np.ones(self.size)

    @cached_property
    def sinks(self) -> Sinks | None:
        """Where two boundaries meet, a node's flux is shared out by the sizes of their facets."""
        count, seams = 1 + int(self.layout.whole.exits.max()), self.seams
        if not count:
            return None
        sizes = (self.mesh.exits[..., None] == np.arange(count)) * self._facet_sizes()[..., None]
        sizes = seams.summed(self.tables.on_facets.T[: seams.width] @ sizes)
        cells, places = np.nonzero(sizes.any(axis=2))
        shares = sizes[cells, places]
        return Sinks(cells * self._nodes + places, shares / shares.sum(axis=1, keepdims=True))

    def loads(self, field: Array) -> Array:
        """Its integral against each cell's basis functions."""
        weighted = field * self.weights
        return (
            self.through(self.tables.basis.T, weighted) if self.cells.shape.is_simplex else weighted
        )

    def mass(self, state: Array) -> Array:
        return self.loads(self.values(state))

    def mass_by_cell(self, states: Array) -> Array:
        """Of states shaped (cell, node, column)."""
        if self.cells.shape.is_simplex:
            return self._mass_blocks @ states
        return self.by_cell(self.weights)[..., None] * states

    def divergence(self, fluxes: Iterable[Array]) -> Array:
        local: dict[int, Array] = {}
        for flux, terms in zip(fluxes, self._weighted_metric, strict=True):
            for j, factor in terms:
                part = self.by_cell(flux) * factor
                local[j] = iadd(local[j], part) if j in local else part
        rows = {j: x.reshape(-1, x.shape[-1]) for j, x in local.items()}
        return self.tables.divergence(rows).reshape(*flux.shape[:-1], -1)

    def join(self, rate: Array) -> Array:
        """Gives each copy of a node the mean of them all, which keeps their sum."""
        return self._averaged(rate, 1.0, self.seams.copies)

    def continuous(self, field: Array) -> Array:
        """Each simplex fits a field by itself. At a kink, the gaps would add up to a false fall."""
        return self.values(self.join(self.nodal(field))) if self.cells.shape.is_simplex else field

    def reconcile(self, states: Array) -> Array:
        return self.join(states)

    def outflow(self, slopes: Sequence[Array]) -> tuple[Array, Array] | None:
        """None, since a mesh's domain is not truncated."""
        return None

    def truncate(self, state: Array) -> Array:
        return state

    def inverse(self, frozen: Frozen, earlier: Inverse | None, exact: bool) -> Inverse:
        return MeshInverse.choose(self, frozen, earlier)

    def gradients(self, run: slice) -> list[Array]:
        """Of those cells' basis functions, each shaped (cell, node, point)."""
        slopes = self.tables.slopes
        return [sum(slopes[j] * x[run, None] for j, x in terms) for terms in self.metric]  # type: ignore[misc]

    def factorise(self, shift: float, temperature: float, slopes: Sequence[Array]) -> Condensed:
        """shift M − J, for the drift −`slopes`."""
        basis, weights, extra = self.tables.basis, self.by_cell(self.weights), np.zeros(self.size)
        if (leaving := self.outflow(slopes)) is not None:
            extra[leaving[0]] = leaving[1]

        def matrices(run: slice) -> Array:
            total = shift * self.masses(run)
            for gradient, slope in zip(self.gradients(run), slopes, strict=True):
                flux = temperature * gradient + basis * self.by_cell(slope)[run, None]
                total += (gradient * weights[run, None]) @ flux.mT
            np.einsum("cii->ci", total)[:] += self.by_cell(extra)[run]
            return total

        held = None
        if self.sinks is not None:
            held = np.zeros(self.seams.places.shape, dtype=bool)
            held[np.divmod(self.sinks.nodes, self._nodes)] = True
        return Condensed(self.seams, matrices, self._nodes, held)

    def from_loads(self, loads: Array) -> Array:
        """The state that has those integrals against the basis: a projection in L2."""
        if self.cells.shape.is_simplex:
            return Condensed(self.seams, self.masses, self._nodes)(
                self.by_cell(loads)[..., None]
            ).ravel()
        rim = self.by_cell(self.weights)[:, : self.seams.width, None]
        return self._averaged(loads / self.weights, rim, self.seams.summed(rim))

    def enriched(self) -> "MeshSpace":
        return MeshSpace(self.layout, self.degree + 1)

    def transfer(self, source: Any) -> Callable[[Array], Array]:
        """Exactly, since this space holds all that came before it."""
        if source.layout is self.layout:
            return self.sampler(source)
        shape, labels = self.cells.shape, self.layout.labels
        parents, corners = (x[labels] for x in self.layout.ancestors[source.layout])
        distinct, which = np.unique(corners, axis=0, return_inverse=True)
        places = shape.tabulate(1, shape.nodes(self.degree)) @ distinct

        def carry(states: Array) -> Array:
            rows = np.moveaxis(source.by_cell(states), -2, 0)
            rows = self.team.fetch(source.layout.labels, rows, parents)
            carried = np.empty((*rows.shape[:-1], self._nodes))
            for k, local in enumerate(places):
                carried[which == k] = (
                    rows[which == k] @ source.cells.shape.tabulate(source.degree, local).T
                )
            return self.join(np.moveaxis(carried, 0, -2).reshape(*states.shape[:-1], -1))

        return carry

    def take_up(self, snapshot: Any) -> Array:
        """It is on the same cells, in the order that this layout has them."""
        stored = snapshot.space
        rows = stored.by_cell(stored.nodal(snapshot.values))[self.layout.labels]
        return self.join(self.sampler(stored)(rows.ravel()))

    def sampler(self, source: Any) -> Callable[[Array], Array]:
        shape = self.cells.shape
        table = shape.tabulate(source.degree, shape.nodes(self.degree)).T
        return lambda states: self.through(table, states)

    def distance(self, state: Array, other: Any, other_state: Array) -> float:
        return super().distance(self.values(state), other, other.values(other_state))

    def indicators(self, fields: Array, pollution: float = 1.0) -> tuple[Array, Array]:
        """Each cell's decay, and its share of the error of a batch of fields in L1.

        At a corner, that is mostly the harm done far away, which goes as the energy of the detail.
        That part is taken `pollution` times.
        """
        decay, detail = self.detail(fields)
        fields, volumes = np.atleast_2d(fields), self.volumes
        squares = sum(slope**2 for slope in self.gradient(fields))
        energy, crowding, mass = integral(self, np.array([squares, fields**2, abs(fields)]))
        room = mass**2 / (crowding + 1e-300)
        reach = (room ** (1 / self.dimension + 0.5) / (np.sqrt(energy) + 1e-300))[energy.argmax()]
        rough = (detail / L1_OF_RMS) ** 2 * self.degree**4 / 4 / volumes ** (1 + 2 / self.dimension)
        return decay, detail + pollution * self._at_walls * np.minimum(rough, energy.max()) * reach

    def unresolved(self, state: Array) -> tuple[float, float]:
        return float(self.team.sum(self.indicators(self.values(state))[1].sum())), 0.0

    def _averaged(self, states: Array, weights: Array | float, totals: Array) -> Array:
        """In place."""
        states = np.ascontiguousarray(states)
        rim = states.reshape(-1, len(self.cells), self._nodes)[..., : self.seams.width].transpose(
            1, 2, 0
        )
        rim[:] = self.seams.summed(rim * weights) / totals
        return states

    @cached_property
    def _at_walls(self) -> Array:
        whole = self.layout.whole
        return np.isin(self.mesh.vertices, whole.facet_vertices[whole.boundary]).any(axis=1)

    @cached_property
    def _weighted_metric(self) -> list[list[tuple[int, Array]]]:
        weights = -self.by_cell(self.weights)
        return [[(j, weights * factor) for j, factor in terms] for terms in self.metric]

    def masses(self, run: slice) -> Array:
        basis, weights = self.tables.basis, self.by_cell(self.weights)[run, None]
        return basis * weights @ basis.T if self.cells.shape.is_simplex else basis * weights

    @cached_property
    def _mass_blocks(self) -> Array:
        return self.masses(slice(None))

    def _facet_sizes(self) -> Array:
        """About their lengths or areas, shaped (cell, facet)."""
        corners = self.cells.corners[:, self.cells.shape.facets]
        spans = corners[:, :, 1 : self.dimension] - corners[:, :, :1]
        return np.sqrt(np.linalg.det(spans @ spans.mT))
