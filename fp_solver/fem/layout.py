"""A mesh shared out among the ranks, and its topology in dolfinx."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fp_solver.errors import InputError
from fp_solver.fem.team import Team
from fp_solver.geometry.mesh import Mesh
from fp_solver.geometry.native import start_petsc
from fp_solver.model.arrays import Array

# For each cell, its ancestor in a coarser mesh, and its corners in that one's reference cell.
type Descent = tuple[Array, Array]


class Layout:
    """Every rank knows the whole mesh's cells, which are few beside their unknowns."""

    def __init__(self, whole: Mesh, team: Team) -> None:
        if len(whole.cells) < team.size:
            raise InputError(
                f"The mesh has {len(whole.cells)} cells, and {team.size} ranks need one each. Use "
                "fewer ranks, or a finer mesh."
            )
        self.whole, self.team = whole, team
        self.labels = _bisected(whole.cells.corners.mean(axis=1), team.size)[team.rank]
        self.own = Mesh(
            whole.cells[self.labels], whole.vertices[self.labels], whole.exits[self.labels]
        )
        self.ancestors: WeakKeyDictionary[Layout, Descent] = WeakKeyDictionary()

    @cached_property
    def topology(self) -> tuple[Any, Array]:
        """The dolfinx mesh, and for each of this rank's cells, its number there."""
        mesh = dolfinx_mesh(self.whole, self.labels, self.team.ready())
        return mesh, np.argsort(mesh.topology.original_cell_index)

    def joined(self, rows: Array) -> Array:
        """From a row for each of this rank's cells, to one for each of the whole mesh's."""
        return self.team.joined(rows)[np.argsort(self.team.joined(self.labels))]

    def refined(self, mesh: Mesh, parents: Array, corners: Array) -> "Layout":
        layout = Layout(mesh, self.team)
        layout.ancestors[self] = parents, corners
        for earlier, descent in self.ancestors.items():
            layout.ancestors[earlier] = composed(self.whole, descent, (parents, corners))
        return layout


def composed(mesh: Mesh, first: Descent, second: Descent) -> Descent:
    """`mesh` is the one between the two."""
    return first[0][second[0]], mesh.cells.shape.tabulate(1, second[1]) @ first[1][second[0]]


def dolfinx_mesh(mesh: Mesh, labels: Array, comm: Any, places: Array | None = None) -> Any:
    """Of straight cells, with those `labels` on this rank. `places` are the vertices' own."""
    start_petsc()
    import basix.ufl
    import ufl
    from dolfinx import graph
    from dolfinx.mesh import create_mesh

    shape, count = mesh.cells.shape, int(mesh.vertices.max()) + 1
    if places is None:
        places = np.zeros((count, shape.dimension))[Team(comm).share(count)]

    def stay(*_: Any) -> Any:
        return graph.adjacencylist(np.full((len(labels), 1), comm.rank, np.int32))._cpp_object

    domain = ufl.Mesh(basix.ufl.element("P", shape.cell, 1, shape=(shape.dimension,)))
    return create_mesh(comm, mesh.vertices[labels], domain, places, stay if comm.size > 1 else None)


def _bisected(centres: Array, parts: int, labels: Array | None = None) -> list[Array]:
    """Equal shares, by cuts across the direction in which the cells are most spread."""
    labels = np.arange(len(centres)) if labels is None else labels
    if parts == 1:
        return [np.sort(labels)]
    order = labels[np.argsort(centres[labels, centres[labels].std(axis=0).argmax()], kind="stable")]
    cut = len(labels) * (parts // 2) // parts
    return _bisected(centres, parts // 2, order[:cut]) + _bisected(
        centres, parts - parts // 2, order[cut:]
    )
