"""Where the energy's kinks and spikes call for cell edges."""

from dataclasses import replace

import numpy as np

from fp_solver.errors import InputError
from fp_solver.fem.sharp import find_sharp_points
from fp_solver.model.arrays import Array, Coordinates, as_points, open_grid, shape_of
from fp_solver.model.case import Case
from fp_solver.model.driving import Drive
from fp_solver.model.extents import clipped, padded
from fp_solver.model.functions import Function
from fp_solver.model.network import Risk
from fp_solver.model.terms import EnergyTerm, Interaction, Potential

MOST_ROWS = 200  # among more data rows than this, one row's kink is too faint to need an edge
TIME_SHARES = (0.013, 0.37, 0.71, 0.997)


class Pins:
    """Searches each region that the mesh comes to cover."""

    def __init__(self, case: Case, accuracy: float, points: Array, masses: Array) -> None:
        self._limits = case.box.bounds
        self._threshold = 0.1 * accuracy * case.temperature
        self._functions, self._forces = sharp_functions(case, points, masses)
        self.smooth = all(function.smooth for function in self._functions + self._forces)
        self.found = [np.empty(0)] * case.dimension
        self._searched = np.zeros((case.dimension, 2))

    def within(self, bounds: Array) -> list[Array]:
        lengths = np.ptp(bounds, axis=1)
        inside = (self._searched[:, 0] <= bounds[:, 0]) & (bounds[:, 1] <= self._searched[:, 1])
        if not (inside & (np.ptp(self._searched, axis=1) < 6 * lengths)).all():
            self._searched = clipped(padded(bounds, 0.25), self._limits)
            self.search(self._searched)
        return self.found

    def inside(self, bounds: Array) -> list[Array]:
        """Without those that lie beyond `bounds`."""
        pairs = zip(self.within(bounds), bounds, strict=True)
        return [x[(x > low) & (x < high)] for x, (low, high) in pairs]

    def search(self, bounds: Array) -> None:
        for function in self._functions + self._forces:
            sharp = find_sharp_points(
                function.raw, bounds, function.landmarks, function.smooth, self._threshold
            )
            for k, points in enumerate(sharp):
                if points.size:
                    if function not in self._forces:
                        self._refuse_jumps(function, bounds, k, points)
                    gaps = abs(np.subtract.outer(points, self.found[k]))
                    new = points[(gaps > 1e-7 * np.ptp(bounds[k])).all(axis=1)]
                    self.found[k] = np.union1d(self.found[k], new)

    def _refuse_jumps(self, function: Function, bounds: Array, direction: int, at: Array) -> None:
        def change(start: float, end: float) -> Array:
            axes = [low + (high - low) * np.array([0.38, 0.47, 0.56]) for low, high in bounds]
            sides = []
            for side in (at + start, at + end):
                axes[direction] = side
                sides.append(np.moveaxis(function.raw(open_grid(axes)), direction, 0))
            return np.nan_to_num(abs(sides[1] - sides[0])).reshape(len(at), -1).max(axis=1)

        near = max(1e-11 * np.ptp(bounds[direction]), 100 * np.spacing(abs(at).max()))
        step = change(-near, near)
        jumps = (step > 0.9 * change(-100 * near, 100 * near)) & (step > 1e3 * self._threshold)
        jumps &= step > change(near, 3 * near) + change(-3 * near, -near)  # or it is a steep kink
        if jumps.any():
            raise InputError(
                f"{function.label} jumps where variable {direction + 1} is {at[jumps][0]:.6g}, so "
                "it has no gradient there. Smooth the step, as with tanh(x / width), or put a "
                "wall there with [domain] box."
            )


def sharp_functions(
    case: Case, points: Array, masses: Array
) -> tuple[list[Function], list[Function]]:
    """Functions with the kinks and spikes of the energy's terms, and of the forces."""
    # A convolution is smoother than its density, so it needs no edges of its own.
    terms = [
        _over_time(case, case.moving_potential)
        if term.name == "potential" and case.moving_potential
        else _shape_of_term(term, points, masses)
        for term in case.energy_terms
        if not isinstance(term, Interaction)
    ]
    return terms, [_over_time(case, force) for force in case.forces]


def _over_time(case: Case, drive: Drive) -> Function:
    """A function with the kinks that it has at a few times of the run."""
    if not drive.timed:
        return drive.function
    stills = [drive.at(share * max(case.saved_times, default=0)) for share in TIME_SHARES]

    def evaluate(coordinates: Coordinates) -> Array:
        return np.asarray(sum((1 + k / 7) * f.raw(coordinates) for k, f in enumerate(stills)))

    return replace(stills[0], label=drive.function.label, evaluate=evaluate)


def _shape_of_term(term: EnergyTerm, points: Array, masses: Array) -> Function:
    """A function with the term's kinks, at about their strength, whatever q is."""
    if isinstance(term, Potential):
        return term.function
    if isinstance(term, Risk):
        network = term.network
        rows = np.arange(0, len(network.targets), 1 + len(network.targets) // MOST_ROWS)
        size = np.mean(abs(network.loss.derivative(0 * network.targets, network.targets))) or 1.0
        weights = np.random.default_rng(0).uniform(1, 2, len(rows)) * size / len(network.targets)
        return term.mixture(network.inputs[rows], weights)

    def variation(coordinates: Coordinates) -> Array:
        field = term.variation(points, masses, as_points(coordinates))
        return np.reshape(field, shape_of(coordinates))

    return Function(f"'{term.name}'", variation, False, [np.empty(0)] * points.shape[1])
