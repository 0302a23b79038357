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
    # Each point near an edge gets its image beyond, or the edge would pass for a fall in density.
    around, spread = points, points.std(axis=0)
    for k, side in zip(*np.nonzero(np.isfinite(box.bounds)), strict=True):
        edge = box.bounds[k, side]
        images = around[
            abs(around[:, k] - edge) < 6 * spread[k] * len(points) ** (-1 / dimension)
        ].copy()
        images = images[(images[:, k] >= box.lower[k]) & (images[:, k] <= box.upper[k])]
        images[:, k] = (
            images[:, k] + np.ptp(box.bounds[k]) * (1 - 2 * side)
            if box.periodic[k]
            else 2 * edge - images[:, k]
        )
        around = np.concatenate([around, images])
    covariance = (
        np.diag(spread**2) if np.isfinite(box.bounds).any() else np.atleast_2d(np.cov(points.T))
    )
    values, frame = np.linalg.eigh(covariance)
    if values[0] <= 1e-14 * values[-1]:
        return np.nan
    whitened = around @ (frame / np.sqrt(values))
    distances = KDTree(whitened).query(whitened[: len(points)], [NEIGHBOUR + 1])[0]
    if not distances.all():
        return np.nan
    ball = dimension / 2 * np.log(np.pi) - gammaln(dimension / 2 + 1) + np.log(values).sum() / 2
    return float(
        digamma(NEIGHBOUR) - digamma(len(points)) - ball - dimension * np.log(distances).mean()
    )
