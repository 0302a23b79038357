"""How well a grid holds a field: the decay of Legendre coefficients, and the mass at open ends."""

from dataclasses import dataclass

import numpy as np

from fp_solver.fem.axis import Axis
from fp_solver.fem.element import element
from fp_solver.fem.grid import Grid
from fp_solver.model.arrays import Array

# The mass beyond an end is about density × distance from the mean / steepness, where the steepness
# is z² for a Gaussian cut at z standard deviations, and the power for an algebraic tail.
TAIL_STEEPNESS = 25.0
FASTEST_DECAY, SLOWEST_DECAY = 0.2, 0.85


@dataclass(frozen=True, eq=False)
class Survey:
    """One axis's indicators, as masses. For a batch of fields, the worst of each."""

    axis: Axis
    spectrum: Array  # in each Legendre mode, stored as the nodes are
    decay: Array  # each cell's ratio from one coefficient to the next
    cell_errors: Array  # in the modes beyond each cell's degree
    tails: Array  # beyond each node, were the axis cut there
    end_errors: Array  # beyond the two ends: 0 at a wall
    centre: float


def reach(axis: Axis, profile: Array) -> Array:
    """Each node's distance from the mean of `profile`."""
    masses = axis.weights * profile
    return abs(axis.nodes - masses @ axis.nodes / masses.sum())


def survey(grid: Grid, fields: Array) -> list[Survey]:
    fields = np.atleast_2d(fields)
    magnitudes = abs(fields)
    return [_survey_axis(grid, k, fields, magnitudes) for k in range(grid.dimension)]


def _survey_axis(grid: Grid, direction: int, fields: Array, magnitudes: Array) -> Survey:
    axis = grid.axes[direction]
    modes = abs(grid.apply(direction, axis.to_legendre, fields))
    spectrum = grid.marginal(direction, modes).max(axis=0)
    decay, cell_errors = extrapolate(spectrum, axis.starts)
    profile = grid.marginal(direction, magnitudes).max(axis=0) + 1e-300
    if axis.open_ends.any():
        _denoise_ends(axis, profile, grid.marginal(direction, fields))
    distances = reach(axis, profile)
    tails = profile * distances / _steepness(axis, profile, distances)
    ends = tails[[0, -1]] * axis.open_ends
    return Survey(axis, spectrum, decay, cell_errors, tails, ends, axis.nodes[0] + distances[0])


def _denoise_ends(axis: Axis, profile: Array, marginals: Array) -> None:
    """A cell's error is largest at its ends, and would pass for a tail.

    An average against a polynomial that peaks there all but cancels that error, and is no less
    than a true tail's last value.
    """
    for end, cell in ((0, 0), (-1, len(axis.widths) - 1)):
        inside, degree = axis.cell_slice(cell), int(axis.degrees[cell])
        local = element(degree).nodes
        window = element(degree).weights * (local if end else 1 - local) ** (degree - 1)
        average = abs(marginals[:, inside] @ window).max() / window.sum()
        profile[end] = min(profile[end], average + 1e-300)


def _steepness(axis: Axis, profile: Array, distances: Array) -> Array:
    """−d log(density) / d log(distance), from the fall since half the distance."""
    centre = axis.nodes[0] + distances[0]
    halfway = np.interp((axis.nodes + centre) / 2, axis.nodes, np.log(profile))
    return np.clip(halfway - np.log(profile), 0.5, TAIL_STEEPNESS / 2)


def extrapolate(spectrum: Array, starts: Array) -> tuple[Array, Array]:
    """Each cell's decay, and the sum of the coefficients that would follow its last.

    Coefficients are taken in pairs, since symmetry can cancel every other one.
    """
    last = starts[1:] - 1
    back = np.maximum(last[:, None] - np.arange(6), starts[:-1, None])
    recent = spectrum[back] + 1e-300
    top, middle, low = (recent[:, 0::2] + recent[:, 1::2]).T
    decay = np.maximum((top / middle) ** 0.5, (top / low) ** 0.25)
    decay = decay.clip(FASTEST_DECAY, SLOWEST_DECAY)
    return decay, np.maximum(recent[:, 0], recent[:, 1] * decay) * decay / (1 - decay)
