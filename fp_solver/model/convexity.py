"""Whether the energy, without its entropy, is convex in q. The paper's theorems need that."""

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.functions import Function
from fp_solver.model.losses import LOSSES
from fp_solver.model.network import Network
from fp_solver.model.terms import Interaction, lags

PROBES = 96
SPREADS = (1, 0.2, 5, 0.03, 3e-3, 1e-4, 100)  # of the probes, over the size of the region


def why_not_convex(case: Case, bounds: Array) -> str | None:
    """None if each term is convex, as far as probes in and around `bounds` show."""
    if case.network is not None and not _slope_rises(case.network):
        return "the loss is not convex"
    for term in case.energy_terms:
        if isinstance(term, Interaction) and _attracts(term.kernel, case, bounds):
            return "the interaction is not positive semi-definite: it attracts"
    for term in case.terms:
        if getattr(term, "convex", False) is not True:
            return f"the term '{term.name}' does not declare convex = True"
    return None


def _slope_rises(network: Network) -> bool:
    if type(network.loss) in LOSSES.values():
        return True
    targets = network.targets[:: 1 + len(network.targets) // 200]
    reach = np.geomspace(1e-4, 1e3, 300) * (abs(targets).max() or 1.0)
    with np.errstate(all="ignore"):
        slopes = np.array(
            [network.loss.derivative(targets + z, targets) for z in (*-reach[::-1], *reach)]
        )
        return not (np.diff(slopes, axis=0) < -1e-12 * abs(slopes[1:])).any()


def _attracts(kernel: Function, case: Case, bounds: Array) -> bool:
    """Whether some signed measure with no net mass has a negative energy."""
    random = np.random.default_rng(0)
    for spread in SPREADS:
        cloud = random.uniform(-0.5, 0.5, (PROBES, case.dimension))
        # Points on a line lie closer together, and so see finer waves.
        line = cloud[:, :1] * random.uniform(-1, 1, case.dimension)
        for offsets in (cloud, line)[: case.dimension]:
            points = bounds.mean(axis=1) + spread * np.ptp(bounds, axis=1) * offsets
            points = case.box.confine(points)
            matrix = kernel.raw(lags(points, points))
            if np.isfinite(matrix).all():
                centred = matrix - matrix.mean(axis=0)
                centred -= centred.mean(axis=1, keepdims=True)
                if np.linalg.eigvalsh(centred)[0] < -1e-12 * PROBES * abs(matrix).max():
                    return True
    return False
