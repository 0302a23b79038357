"""How well a grid holds a field: the decay of Legendre coefficients, and the mass at open ends."""

from functools import cached_property, partial
from typing import Protocol

import numpy as np

from fp_solver.fem.axis import Axis
from fp_solver.fem.element import element
from fp_solver.model.arrays import Array

# The mass beyond an end is about density × distance from the mean / steepness, where the steepness
# is z² for a Gaussian cut at z standard deviations, and the power for an algebraic tail.
TAIL_STEEPNESS = 25.0
FASTEST_DECAY, SLOWEST_DECAY = 0.2, 0.85
# Slower decay marks a kink. Its modes cancel away from it, so they add up to no more than these.
LOCAL_DECAY = 0.66
LAST_MODES = np.arange(1, 7)[:, None]  # counted back from a cell's end


class Axial(Protocol):
    """A space whose cells are a product of axes."""

    dimension: int
    axes: tuple[Axis, ...]

    def marginal(self, direction: int, field: Array) -> Array: ...

    def modes(self, direction: int, field: Array) -> Array: ...


class Survey:
    """One axis's indicators, as masses. For a batch of fields, the worst of each."""

    def __init__(self, grid: Axial, direction: int, fields: Array) -> None:
        self.axis = axis = grid.axes[direction]
        self._marginal = partial(grid.marginal, direction)
        self._fields = fields
        modes = grid.modes(direction, fields)
        # In each Legendre mode, stored as the nodes are.
        self.spectrum = self._marginal(np.abs(modes, out=modes)).max(axis=0)
        # Each cell's ratio from one coefficient to the next, and the modes beyond its degree.
        self.decay, self.cell_errors = extrapolate(self.spectrum, axis.starts)

    @cached_property
    def centre(self) -> float:
        masses = self.axis.weights * self._profile
        return float(masses @ self.axis.nodes / masses.sum())

    @cached_property
    def tails(self) -> Array:
        """Beyond each node, were the axis cut there."""
        nodes, logarithm = self.axis.nodes, np.log(self._profile)
        # −d log(density) / d log(distance), from the fall since half the distance.
        fall = np.interp((nodes + self.centre) / 2, nodes, logarithm) - logarithm
        return self._profile * abs(nodes - self.centre) / fall.clip(0.5, TAIL_STEEPNESS / 2)

    @cached_property
    def end_errors(self) -> Array:
        """Beyond the two ends: 0 at a wall."""
        open_ends = self.axis.open_ends
        return self.tails[[0, -1]] * open_ends if open_ends.any() else np.zeros(2)

    @cached_property
    def _profile(self) -> Array:
        profile = self._marginal(abs(self._fields)).max(axis=0) + 1e-300
        if self.axis.open_ends.any():
            _denoise_ends(self.axis, profile, self._marginal(self._fields))
        return profile


def reach(axis: Axis, profile: Array) -> Array:
    """Each node's distance from the mean of `profile`."""
    masses = axis.weights * profile
    return abs(axis.nodes - masses @ axis.nodes / masses.sum())


def survey(grid: Axial, fields: Array) -> list[Survey]:
    return [Survey(grid, k, np.atleast_2d(fields)) for k in range(grid.dimension)]


def unresolved(grid: Axial, fields: Array) -> tuple[float, float]:
    """Estimates of the mass in detail finer than the grid, and beyond its truncation."""
    surveys = survey(grid, fields)
    detail = sum(each.cell_errors.sum() for each in surveys)
    return float(detail), float(sum(each.end_errors.sum() for each in surveys))


def tapers(grid: Axial, state: Array) -> list[Array]:
    """For each axis, a factor that disturbs a state by about as much as its open ends do."""
    factors = []
    for direction, axis in enumerate(grid.axes):
        distances = reach(axis, grid.marginal(direction, abs(state)))[[0, -1]]
        depths = abs(axis.nodes[:, None] - axis.span) * TAIL_STEEPNESS / (distances + 1e-100)
        factors.append(1 - np.exp(-(depths.clip(0, 20) ** 2)) @ axis.open_ends / 2)
    return factors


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


def extrapolate(spectrum: Array, starts: Array) -> tuple[Array, Array]:
    """Each cell's decay, and the sum of the coefficients that would follow its last.

    Coefficients are taken in pairs, since symmetry can cancel every other one.
    """
    recent = spectrum[np.maximum(starts[1:] - LAST_MODES, starts[:-1])] + 1e-300
    top, middle, low = recent[0::2] + recent[1::2]
    decay = np.sqrt(np.maximum(top / middle, np.sqrt(top / low)))
    decay = np.minimum(np.maximum(decay, FASTEST_DECAY), SLOWEST_DECAY)
    ratio = np.minimum(decay, LOCAL_DECAY)
    return decay, np.maximum(recent[0], recent[1] * decay) * ratio / (1 - ratio)
