"""E_q f for a user's function f, which may jump, or vary faster than the mesh does."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.fem.atoms import atoms_of
from fp_solver.fem.cubature import Cubature
from fp_solver.fem.fitting import Fit, fit, quadrature_allowance
from fp_solver.fem.grid import Grid
from fp_solver.fem.patches import Patches
from fp_solver.fem.sharp import find_sharp_points
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.space import integral
from fp_solver.fem.subdivision import Subdivision, subdivide
from fp_solver.fem.team import Team
from fp_solver.geometry.cells import Cells
from fp_solver.model.arrays import Array, Coordinates, as_points, open_grid, shape_of
from fp_solver.model.case import Case
from fp_solver.model.functions import Function

INPUTS_PER_GRID = 6


def _size_of(function: Function, snapshot: Snapshot) -> float:
    space, density = snapshot.space, snapshot.values
    values = abs(function(space.coordinates)).ravel()
    bulk = values[density > 1e-3 * space.team.max(density.max())].max(initial=0)
    return float(max(integral(space, values * abs(density)) or 1.0, space.team.max(bulk)))


def _subdivided_product(function: Function, snapshot: Snapshot, accuracy: float) -> Subdivision:
    """On a mesh."""

    def sample(pieces: Patches, carried: Array) -> Array:
        return function(pieces.inner_coordinates) * carried[0]

    allowed = _size_of(function, snapshot) * quadrature_allowance(accuracy, function.smooth)
    return subdivide(snapshot.space, sample, allowed, snapshot.values[None])


@lru_cache(maxsize=16)  # a run asks at every step
def _loads(function: Function, cells: Cells, degree: int, team: Team, accuracy: float) -> Array:
    home = Patches(cells, degree, team)
    return atoms_of(function, home, max(accuracy / 30, 1e-14)).loads(home)


def resolve_product(function: Function, snapshot: Snapshot, accuracy: float) -> tuple[Fit, float]:
    """f q on a grid that integrates it, if there is one, and the size of f."""
    home, density, size = snapshot.space, snapshot.values, _size_of(function, snapshot)
    threshold = 0.1 * accuracy * size
    pins = find_sharp_points(
        function.raw, home.bounds, function.landmarks, function.smooth, threshold
    )

    def sample(space: Grid) -> Array:
        inner = [axis.inner_nodes for axis in space.axes]
        return (function(open_grid(inner)) * home.resample(density, inner)).ravel()

    allowed = size * quadrature_allowance(accuracy, function.smooth)
    return fit(sample, home, allowed, np.inf, pins, max(20_000, 6 * home.size)), size


def expectation(function: Function, snapshot: Snapshot, accuracy: float) -> float:
    """To about `accuracy` times the size of f."""
    home, density = snapshot.space, snapshot.values
    if isinstance(home, Patches):
        loads = _loads(function, home.cells, home.degree, home.team, accuracy)
        return float(home.team.sum(home.nodal(density) @ loads))
    fitted, size = resolve_product(function, snapshot, accuracy)
    if fitted.converged:
        return float(fitted.values @ fitted.space.weights)

    def product(coordinates: Coordinates) -> Array:
        at_points = home.evaluate(density, as_points(coordinates))
        return function(coordinates) * at_points.reshape(shape_of(coordinates))

    edges = [
        np.union1d(axis.edges, x.clip(*axis.span))
        for axis, x in zip(home.axes, function.landmarks, strict=True)
    ]
    return Cubature(replace(function, evaluate=product), edges, 8, size, accuracy / 10).total


def observe(case: Case, snapshot: Snapshot, accuracy: float) -> dict[str, float]:
    return {k: expectation(f, snapshot, accuracy) for k, f in case.observed_functions().items()}


def predict(case: Case, inputs: Any, snapshot: Snapshot) -> Array:
    """E_q h(θ, x). At a new input, the neuron may have kinks or detail that q's mesh lacks."""
    risk, accuracy = case.risk, case.tolerance
    if risk is None:
        raise InputError("The case has no [network], so it makes no predictions.")
    inputs = risk.network.arrange(inputs)
    predictions = [np.empty(0)]
    for first in range(0, len(inputs), INPUTS_PER_GRID):
        group = inputs[first : first + INPUTS_PER_GRID]
        mixture = risk.mixture(group, np.random.default_rng(0).uniform(1, 2, len(group)))
        space: Any
        if isinstance(snapshot.space, Patches):
            pieces = _subdivided_product(mixture, snapshot, accuracy / 100)
            space, density = pieces.patches, pieces.carried[0]
        else:
            space = resolve_product(mixture, snapshot, accuracy / 100)[0].space
            density = snapshot.space.resample(snapshot.values, [a.inner_nodes for a in space.axes])
        predictions.append(risk.predict(space.coordinates, space.weights * density.ravel(), group))
    return np.concatenate(predictions)
