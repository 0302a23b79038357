"""Tells stationary states apart, but not those that a continuous symmetry turns into each other."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from fp_solver.analysis.trial import Trial
from fp_solver.fem.grid import Grid
from fp_solver.model.arrays import Array
from fp_solver.model.domain import Box
from fp_solver.model.motions import Motions


class Census:
    """It compares L, and those products of Fourier coefficients that no motion changes."""

    def __init__(self, domain: Box, motions: Motions, bounds: Array, slack: float) -> None:
        self.trials: list[Trial] = []
        self._marks: list[Array] = []
        self._slack, periodic, dimension = slack, domain.periodic, domain.dimension
        lengths = np.ptp(domain.region(bounds), axis=1)
        lattice = np.array([*product(range(3), *[range(-2, 3)] * (dimension - 1))])

        def waves_across(directions: Iterable[Array]) -> Array:
            _, sizes, frame = np.linalg.svd(np.vstack([np.zeros(dimension), *directions]))
            still = frame[np.count_nonzero(sizes > 1e-5) :]
            waves = lattice / lengths @ still.T @ still
            turns = (waves * lengths)[:, periodic]
            return 2 * np.pi * waves[(abs(turns - turns.round()) < 1e-4).all(axis=1)]

        self._unturned = waves_across(motions.turns)
        self._unmoved = waves_across([*motions.turns, motions.shifts / lengths.max()])

    def mark(self, trial: Trial) -> Array:
        single, double = (_coefficients(trial, k * self._unturned) for k in (1, 2))
        return np.hstack(
            [
                trial.free_energy / trial.temperature,
                _coefficients(trial, self._unmoved),
                abs(single),
                double * single.conj() ** 2,  # which tells a state from its mirror image
            ]
        )

    def add(self, trial: Trial) -> bool:
        """Whether the state is new."""
        mark = self.mark(trial)
        if any(abs(mark - known).max() < self._slack for known in self._marks):
            return False
        self.trials.append(trial)
        self._marks.append(mark)
        return True


def _coefficients(trial: Trial, waves: Array) -> Array:
    space = trial.space
    if not isinstance(space, Grid):
        parts = [
            np.exp(1j * (space.points @ wave)) @ (space.weights * trial.density) for wave in waves
        ]
        return space.team.sum(np.array(parts))
    pairs = zip(space.axes, waves.T, strict=True)
    first, *others = (axis.weights * np.exp(1j * np.outer(k, axis.nodes)) for axis, k in pairs)
    sums = np.tensordot(first, space.tensor(trial.density), 1)
    for factor in others:
        sums = np.einsum("kj,kj...->k...", factor, sums)
    return sums
