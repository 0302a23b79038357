"""A computed density as masses that are fine enough to integrate test functions against.

Each is normalised, and so is that of the survivors.
"""

from functools import cached_property

import numpy as np

from fp_solver.fem.patches import Patches
from fp_solver.fem.shadows import atoms
from fp_solver.fem.snapshot import Snapshot
from fp_solver.model.arrays import Array

PIECES = {1: 2000, 2: 300}
ATOMS = {1: 4000, 2: 40_000, 3: 120_000}  # at least, on a mesh
FAINT = 1e-9  # of the heaviest atom
BINS = 400


class BoxMarginals:
    """Masses lie on tensor grids."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._known = snapshot, dict[tuple[int, ...], tuple[list[Array], Array]]()

    def distribution(self, direction: int) -> tuple[Array, Array]:
        """Places along a variable, and the share of the mass below each."""
        (edges,), masses = self._cells(direction)
        return edges, np.append(0, np.cumsum(masses))

    def density(self, direction: int, x: Array) -> Array:
        marginal = self._snapshot.marginal(direction)
        return marginal.on_grid(x) / (marginal.space.weights @ marginal.values)

    def masses(self, *directions: int) -> tuple[list[Array], Array]:
        """The places along those variables, and the masses there."""
        edges, masses = self._cells(*directions)
        return [(x[1:] + x[:-1]) / 2 for x in edges], masses

    def _cells(self, *directions: int) -> tuple[list[Array], Array]:
        """Small cells, as closely spaced as the nodes are, and their masses."""
        if directions in self._known:
            return self._known[directions]
        snapshot, edges = self._snapshot.marginal(*directions), []
        for axis in snapshot.space.axes:
            nodes = np.unique(axis.nodes)
            split = max(PIECES[snapshot.dimension] // len(nodes), 2)
            places = np.arange((len(nodes) - 1) * split + 1) / split
            edges.append(np.interp(places, np.arange(len(nodes)), nodes))
        masses = snapshot.on_grid(*((x[1:] + x[:-1]) / 2 for x in edges))
        for k, x in enumerate(edges):
            masses *= np.diff(x).reshape(-1, *[1] * (len(edges) - 1 - k))
        return self._known.setdefault(directions, (edges, masses / masses.sum()))


class MeshMarginals:
    """Masses lie on the quadrature points of halved cells."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def distribution(self, direction: int) -> tuple[Array, Array]:
        """Each mass is spread over its own width, since those of a regular mesh line up."""
        points, masses, widths = self._atoms
        x, limits = points[direction], self._snapshot.space.bounds[direction]
        low, high = (x - widths / 2).clip(*limits), (x + widths / 2).clip(*limits)
        edges, spacing = np.linspace(low.min(), high.max(), BINS + 1, retstep=True)
        spans, kinks = np.maximum(high - low, 1e-6 * spacing), np.zeros(BINS + 2)
        # Each adds a ramp to the shares, and so two kinks.
        for ends, sign in ((low, 1), (low + spans, -1)):
            bins, rests = np.divmod(((ends - edges[0]) / spacing).clip(0, BINS), 1)
            for offset, part in enumerate((1 - rests, rests)):
                kinks += sign * np.bincount(
                    bins.astype(int) + offset, part * masses / spans, BINS + 2
                )
        shares = np.append(0, np.cumsum(np.cumsum(kinks)[:BINS].clip(0)))
        return edges, shares / shares[-1]

    def density(self, direction: int, x: Array) -> Array:
        reach, table = np.ptp(x) / 80, self.distribution(direction)
        low, high = ((x + side * reach).clip(table[0][0], table[0][-1]) for side in (-1, 1))
        return (np.interp(high, *table) - np.interp(low, *table)) / np.maximum(high - low, 1e-300)

    def masses(self, *directions: int) -> tuple[list[Array], Array]:
        points, masses, _ = self._atoms
        return list(points[list(directions)]), masses

    @cached_property
    def _atoms(self) -> tuple[Array, Array, Array]:
        """Their places, with a row a variable, their masses and their widths."""
        space = self._snapshot.space
        patches, density = atoms(space, self._snapshot.values, ATOMS[space.dimension])
        masses = patches.weights * density
        kept = abs(masses) > FAINT * masses.max()
        widths = patches.weights[kept] ** (1 / patches.dimension)
        return patches.points[kept].T, masses[kept] / masses[kept].sum(), widths


type Marginals = BoxMarginals | MeshMarginals


def marginals_of(snapshot: Snapshot) -> Marginals:
    if not mass_of(snapshot) > 0:  # all is absorbed, and any shape will do
        snapshot = Snapshot(snapshot.space, np.ones(snapshot.values.shape))
    return (MeshMarginals if isinstance(snapshot.space, Patches) else BoxMarginals)(snapshot)


def mass_of(snapshot: Snapshot) -> float:
    return float(snapshot.space.weights @ snapshot.values)
