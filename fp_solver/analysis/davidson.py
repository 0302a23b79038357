"""The lowest solutions of A y = μ C y, by Davidson's method. C may be indefinite."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fp_solver.analysis.form import Operator
from fp_solver.analysis.pencil import Pencil
from fp_solver.fem.krylov import orthonormal
from fp_solver.model.arrays import Array


@dataclass(frozen=True, eq=False)
class Modes:
    values: Array  # ascending
    vectors: Array
    errors: Array  # estimates, from the residuals
    converged: bool


def lowest_modes(
    pencil: Pencil,
    precondition: Operator,
    start: Array,
    count: int,
    allowed: Callable[[Array], Array],
    most_steps: int,
) -> Modes:
    """`allowed` gives the error that each of the values may have."""
    size, held = start.shape[1], len(pencil.excluded)
    team = pencil.team
    room = max(5 * count + 4, len(start) + count)
    basis, stiff = np.empty((held + room, size)), np.empty((room, size))
    basis[:held] = pencil.excluded
    own = basis[held:]
    soft = own if pencil.compliance is None else np.empty((room, size))
    small = np.zeros((2, room, room))
    used, block, previous = 0, start, np.empty((0, 0))
    for _ in range(most_steps):
        block = block / (team.norm(block)[:, None] + 1e-300)
        block = orthonormal(block, basis[: held + used], 1e-7, team)
        if pencil.admissible is not None:
            block = orthonormal(pencil.admissible(block), basis[: held + used], 1e-3, team)
        new, used = slice(used, used + len(block)), used + len(block)
        if len(block):
            own[new], stiff[new] = block, pencil.stiffness(block)
            if pencil.compliance is not None:
                soft[new] = pencil.compliance(block)
            for table, images in zip(small, (stiff, soft), strict=True):
                table[new, :used] = team.sum(images[new] @ own[:used].T)
                table[:used, new] = table[new, :used].T
        values, mixtures = _ritz(
            small[0, :used, :used], small[1, :used, :used], pencil.compliance is None
        )
        values, wanted = values[:count], mixtures[:count]
        residuals = wanted @ stiff[:used] - (values[:, None] * wanted) @ soft[:used]
        residuals -= team.sum(residuals @ pencil.excluded.T) @ pencil.excluded
        corrections = precondition(residuals)
        weights = abs(np.einsum("ij,jk,ik->i", wanted, small[1, :used, :used], wanted))
        errors = abs(team.sum(np.vecdot(residuals, corrections))) / weights
        open_ = errors > allowed(values)
        if not open_.any() or not len(block):
            break
        block = corrections[open_]
        if used + len(block) > room:
            # The step before this one keeps the direction of travel, as in conjugate gradients.
            kept = np.vstack(
                [mixtures[: count + 2], np.pad(previous, ((0, 0), (0, used - previous.shape[1])))]
            )
            kept = np.linalg.qr(kept.T)[0].T
            for rows in {id(x): x for x in (own, stiff, soft)}.values():
                rows[: len(kept)] = kept @ rows[:used]
            small[:, : len(kept), : len(kept)] = kept @ small[:, :used, :used] @ kept.T
            wanted, used = wanted @ kept.T, len(kept)
        previous = wanted
    return Modes(values, wanted @ own[: wanted.shape[1]], errors, not open_.any())


def _ritz(stiffness: Array, compliance: Array, plain: bool) -> tuple[Array, Array]:
    """Ascending values, and unit vectors as rows."""
    energies, frame = np.linalg.eigh(stiffness)
    if plain:
        return energies, frame.T
    roots = np.sqrt(energies.clip(1e-15 * energies[-1]))
    pulls = np.linalg.solve(compliance, frame * roots)
    values, mixtures = np.linalg.eigh((frame * roots).T @ pulls)
    vectors = (pulls @ mixtures).T
    return values, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
