"""Orthonormal bases of vectors that the ranks share."""

from collections.abc import Callable, Iterator

import numpy as np

from fp_solver.fem.space import Space
from fp_solver.fem.team import Team
from fp_solver.model.arrays import Array


def orthonormal(block: Array, basis: Array, least: float, team: Team) -> Array:
    """Rows that span what `block` adds to the orthonormal `basis`, where it is above `least`."""
    for floor in (least, 0.5):
        block = block - team.sum(block @ basis.T) @ basis
        sizes, mixtures = np.linalg.eigh(team.sum(block @ block.T))
        kept = sizes > max(floor**2, 1e-15 * sizes.max(initial=0))
        block = (mixtures[:, kept] / np.sqrt(sizes[kept])).T @ block
    return block


def arnoldi(
    respond: Callable[[Array], Array],
    vector: Array,
    space: Space,
    state: Array,
    most: int,
    least: float,
) -> Iterator[tuple[Array, float]]:
    """For changes of a `state`: ever larger Hessenberg matrices, each with its residual's norm.

    It ends at the size `most`, or when that norm is no more than `least`.
    """
    team = space.team
    metric = space.node_volumes / (abs(state) + 1e-4 * team.max(state.max()))
    basis, hessenberg = np.empty((most, space.size)), np.zeros((most + 1, most))
    norm = float(np.sqrt(team.sum(metric @ vector**2)))
    for size in range(1, most + 1):
        if not norm > least:
            return
        basis[size - 1] = vector / norm
        vector = respond(basis[size - 1])
        for _ in range(2):
            overlaps = team.sum(basis[:size] @ (metric * vector))
            hessenberg[:size, size - 1] += overlaps
            vector = space.reconcile((vector - overlaps @ basis[:size])[None])[0]
        hessenberg[size, size - 1] = norm = float(np.sqrt(team.sum(metric @ vector**2)))
        yield hessenberg[:size, :size], norm
