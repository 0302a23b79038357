"""What is estimated from each replica's particles."""

from copy import copy

import numpy as np
from scipy.special import digamma, gammaln

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.domain import Box
from fp_solver.model.terms import Potential
from fp_solver.particles.drift import Drift
from fp_solver.particles.normaliser import confines, log_normaliser

NEIGHBOUR = 3
MOST_NEIGHBOURED = {1: 200_000, 2: 100_000, 3: 50_000}  # points; 10,000 above 3 dimensions


def moment_names(case: Case) -> list[str]:
    """The quantities that are plain means over particles, or functions of those."""
    kinds = [f"{kind}_{name}" for kind in ("mean", "variance") for name in case.variables]
    return [*kinds, *(["risk"] if case.network else []), *case.observables]


def moments(case: Case, drift: Drift, positions: Array) -> Array:
    """Shaped (replica, quantity), in the order of `moment_names`."""
    rows = [*positions.mean(axis=2), *positions.var(axis=2, ddof=int(positions.shape[2] > 1))]
    if case.risk is not None and drift.neuron is not None:
        rows.append([case.risk.value(each) for each in drift.neuron.means(positions)[0]])
    rows += [
        function(list(positions)).mean(axis=1) for function in case.observed_functions().values()
    ]
    return np.array(rows).T


def energies(
    case: Case, drift: Drift, positions: Array, random: np.random.Generator
) -> dict[str, float]:
    """L, D and their parts, for one replica's positions, shaped (variable, particle)."""
    points, temperature = positions.T, case.temperature
    masses = np.full(len(points), 1 / len(points))
    parts = {
        t.name: t.energy(points, masses)
        for t in case.energy_terms
        if isinstance(t, Potential) or t in case.terms
    }
    conjugates = sum(
        float(masses @ t.variation(points, masses, points)) - parts[t.name] for t in case.terms
    )
    risk, residuals = case.risk, np.empty((1, 0))
    if risk is not None and drift.neuron is not None:
        (predictions,), _ = drift.neuron.means(positions[:, None])
        residuals, conjugates = (
            risk.residuals(predictions)[None],
            conjugates + risk.conjugate(predictions),
        )
        parts["risk"] = risk.value(predictions)
    # A copy, so that the search for the normaliser leaves the dynamics' own method alone.
    pairs = copy(drift.pairs)
    if pairs is not None:
        parts["interaction"] = float(pairs.field(positions, positions).mean()) / 2
        conjugates += parts["interaction"]

    def height(at: Array, exact: bool = False) -> Array:
        plain = (t for t in case.energy_terms if isinstance(t, Potential) or t in case.terms)
        with np.errstate(all="ignore"):
            total = sum((term.variation(points, masses, at) for term in plain), np.zeros(len(at)))
            if drift.neuron is not None:
                total = total + drift.neuron.field(at.T[:, None], residuals)[0]
            if pairs is not None:
                total = total + (
                    pairs.direct.field(positions[:, :200], at.T)
                    if exact
                    else pairs.field(positions, at.T)
                )
        return total / temperature

    parts["entropy"] = temperature * q_log_q(points, case.box)
    exists = confines(lambda at: height(at, True), case.box, points.mean(axis=0), drift.scale)
    dual = (
        -conjugates - temperature * log_normaliser(height, case.box, points, drift.scale, random)
        if exists
        else np.nan
    )
    primal = sum(parts.values())
    return {"free_energy": primal, **parts, "dual_objective": dual, "duality_gap": primal - dual}


def q_log_q(points: Array, box: Box) -> float:
    """By Kozachenko and Leonenko's nearest neighbours. NaN if points coincide."""
    from scipy.spatial import KDTree  # slow to load

    points, dimension = points[: MOST_NEIGHBOURED.get(box.dimension, 10_000)], box.dimension
    if len(points) <= max(NEIGHBOUR, dimension) or not np.ptp(points, axis=0).all():
        return np.nan
    if np.isfinite(box.bounds).any():
        volumes = _cubes_within(points, box)
    else:
        values, frame = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
        if values[0] <= 1e-14 * values[-1]:
            return np.nan
        whitened = points @ (frame / np.sqrt(values))
        radii = KDTree(whitened).query(whitened, [NEIGHBOUR + 1])[0][:, 0]
        ball = np.exp(dimension / 2 * np.log(np.pi) - gammaln(dimension / 2 + 1))
        volumes = ball * np.prod(radii[:, None] * np.sqrt(values), axis=1)
    if not volumes.all():
        return np.nan
    return float(digamma(NEIGHBOUR) - digamma(len(points)) - np.log(volumes).mean())


def _cubes_within(points: Array, box: Box) -> Array:
    """The volume of the part of each point's neighbourhood that lies in the box."""
    from scipy.spatial import KDTree

    scales, lengths = points.std(axis=0), np.ptp(box.bounds, axis=1)
    periods = np.where(box.periodic, lengths, 0) / scales
    scaled = (points - np.where(box.periodic, box.lower, 0)) / scales
    scaled[:, box.periodic] %= periods[box.periodic]
    tree = KDTree(scaled, boxsize=periods if box.periodic.any() else None)
    reach = tree.query(scaled, [NEIGHBOUR + 1], p=np.inf)[0] * scales
    walled = np.minimum(points + reach, box.upper) - np.maximum(points - reach, box.lower)
    return np.prod(np.where(box.periodic, np.minimum(2 * reach, lengths), walled), axis=1)
