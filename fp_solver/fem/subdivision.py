"""Halves cells until their quadrature holds a function. The pieces need not conform."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fp_solver.fem.patches import Patches
from fp_solver.model.arrays import Array

MOST_ROUNDS = 45
ROOM = {1: 50_000, 2: 300_000, 3: 1_500_000}  # points, or else a few times the first ones

# From the pieces, and the fields that were carried onto them, to the function there.
type Sampler = Callable[[Patches, Array], Array]


@dataclass(frozen=True, eq=False)
class Subdivision:
    patches: Patches
    carried: Array
    values: Array
    errors: Array  # each piece's indicator
    converged: bool


def subdivide(
    patches: Patches,
    sample: Sampler,
    allowed: float,
    carried: Array | None = None,
    hides: Callable[[Patches], Array] | None = None,
    room: int | None = None,
) -> Subdivision:
    """Until the indicators sum to `allowed`, and no piece `hides` something between its points."""
    team, growth = patches.team, 2**patches.dimension - 1
    carried = np.empty((0, patches.size)) if carried is None else carried
    room = max(room or ROOM[patches.dimension], 4 * team.sum(patches.size))
    for _ in range(MOST_ROUNDS):
        values = sample(patches, carried)
        errors = patches.detail(values)[1]
        total, count = team.sum(np.array([errors.sum(), len(errors)]))
        chosen = (errors > max(allowed / count, team.max(errors.max()) / 300)) & (total > allowed)
        chosen |= hides(patches) if hides else False
        added = team.sum(int(chosen.sum()))
        latest = Subdivision(patches, carried, values, errors, total <= allowed and not added)
        if not added or (count + growth * added) * len(patches.tables.weights) > room:
            break
        patches, carried = patches.split(chosen, carried)
    return latest
