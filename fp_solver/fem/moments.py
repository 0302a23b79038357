"""The mean and covariance of a density, and a few points that stand for it."""

from typing import Any

import numpy as np

from fp_solver.fem.space import Space, integral
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

REPRESENTATIVES = 64


def moments(space: Space, density: Array) -> tuple[Array, Array]:
    """Of the density over its mass."""
    masses, team = space.weights * density, space.team
    masses /= team.sum(masses.sum())
    # Measured from a nearby point, so that a distant origin costs no digits.
    origin = team.at_peak(masses, space.points)
    offsets = (space.points - origin).T.copy()
    shift = team.sum(offsets @ masses)
    offsets -= shift[:, None]
    return origin + shift, team.sum(offsets * masses @ offsets.T)


def order_parameters(case: Case, space: Space, density: Array) -> dict[str, float]:
    """For each periodic variable, the size of the first Fourier mode."""
    order = {}
    for k in np.flatnonzero(case.box.periodic).tolist():
        wave = np.exp(2j * np.pi * space.points[:, k] / np.ptp(case.box.bounds[k]))
        order[case.variables[k]] = float(abs(integral(space, density * wave)))
    return order


def representatives(points: Array, masses: Array) -> tuple[Array, Array]:
    """A few equal masses, spread as the many are, for estimates that only steer."""
    cumulative = np.cumsum(abs(masses))
    shares = (np.arange(REPRESENTATIVES) + 0.5) / REPRESENTATIVES
    chosen = points[np.searchsorted(cumulative, shares * cumulative[-1])]
    return chosen, np.full(REPRESENTATIVES, 1 / REPRESENTATIVES)


def representatives_of(space: Any, density: Array) -> tuple[Array, Array]:
    """The same on every rank."""
    masses = abs(space.weights * density)
    points, shares = representatives(space.points, masses)
    return representatives(
        space.team.joined(points), space.team.joined(shares * (masses.sum() + 1e-300))
    )
