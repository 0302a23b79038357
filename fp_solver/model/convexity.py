"""Whether the energy, without its entropy, is convex in q. The paper's theorems need that."""

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.functions import Function
from fp_solver.model.losses import is_built_in
from fp_solver.model.network import Network
from fp_solver.model.terms import Interaction, lags

PROBES, WAVE_POINTS = 64, 8192
SHORT_ENOUGH = 35  # half-waves: a packet with fewer has a net mass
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
    if is_built_in(network.loss):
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
    random, lengths = np.random.default_rng(0), np.ptp(bounds, axis=1)
    longest = np.where(case.box.periodic, np.inf, np.ptp(case.box.bounds, axis=1))
    for spread in SPREADS:
        offsets = spread * lengths * random.uniform(-0.5, 0.5, (PROBES, case.dimension))
        points = case.box.confine(bounds.mean(axis=1) + offsets)
        reach = np.minimum(30 * spread * lengths, longest) * random.uniform(0.5, 1, case.dimension)
        waves = (_waves_attract(kernel, reach / shorter) for shorter in (1, 3))
        if _cloud_attracts(kernel, points) or any(waves):
            return True
    return False


def _cloud_attracts(kernel: Function, points: Array) -> bool:
    matrix = kernel.raw(lags(points, points))
    if not np.isfinite(matrix).all():
        return False
    centred = matrix - matrix.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    return bool(np.linalg.eigvalsh(centred)[0] < -1e-12 * len(points) * abs(matrix).max())


def _waves_attract(kernel: Function, reach: Array) -> bool:
    """Packets of waves on a line see a faint attraction behind a narrow repulsion."""
    energies, size = _wave_energies(kernel, reach)
    return bool(energies[SHORT_ENOUGH:].min() < -1e-12 * size)


def shortest_wave(kernel: Function, reach: Array, least: float) -> float:
    """The shortest wave along `reach` that gains the energy `least`, as a share of `reach`."""
    gaining = np.flatnonzero(_wave_energies(kernel, 3 * reach)[0] * 3 < -least)
    return 6 / int(gaining[-1]) if gaining.size and gaining[-1] >= SHORT_ENOUGH else np.inf


def _wave_energies(kernel: Function, reach: Array) -> tuple[Array, float]:
    """For 0, 1, 2, ... half-waves within `reach`, and the size of the kernel there."""
    shares = np.linspace(0, 1, WAVE_POINTS + 1)
    values = kernel.raw(list(np.outer(reach, shares))) * np.exp(-50 * shares**2) / WAVE_POINTS
    values = values if np.isfinite(values).all() else np.zeros(len(values))
    return np.fft.hfft(values)[:WAVE_POINTS], float(abs(values).sum())
