"""The translations and rotations that leave a problem as it is."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

CLOUDS, CLOUD_SIZE = 16, 5
NUDGE = 1e-5
SLACK = 1e-6  # the most that a symmetry may change a term, beside what a deformation does


@dataclass(frozen=True, eq=False)
class Motions:
    """Each moves the point θ at the velocity turn · (θ − centre) + shift."""

    turns: Array  # shaped (motion, d, d)
    shifts: Array  # shaped (motion, d)
    centre: Array

    def __len__(self) -> int:
        return len(self.shifts)

    def velocities(self, points: Array) -> Array:
        """Shaped (motion, point, d)."""
        return (points - self.centre) @ self.turns.mT + self.shifts[:, None]

    def mixed(self, weights: Array) -> "Motions":
        """One for each row."""
        return Motions(np.tensordot(weights, self.turns, 1), weights @ self.shifts, self.centre)


def no_motions(dimension: int) -> Motions:
    return Motions(
        np.empty((0, dimension, dimension)), np.empty((0, dimension)), np.zeros(dimension)
    )


def find_motions(
    case: Case, bounds: Array, allowed: Motions | None = None, inside: Array | None = None
) -> Motions:
    """Those that change no term's energy, for small clouds of points within `bounds`.

    A domain that is no box gives the motions that it has `allowed`, and points `inside` it.
    """
    length, endless = np.ptp(bounds, axis=1).max(), np.isinf(case.box.bounds).all(axis=1)
    if allowed is None:
        allowed = rigid_motions(endless | case.box.periodic, endless, bounds)
    if not len(allowed):
        return allowed
    random, masses = np.random.default_rng(0), np.full(CLOUD_SIZE, 1 / CLOUD_SIZE)
    changes = np.zeros((len(case.energy_terms), CLOUDS, len(allowed) + 1))
    for k, spread in enumerate(np.geomspace(0.02, 1, CLOUDS)):
        anywhere = random.uniform(bounds[:, 0], bounds[:, 1], (CLOUD_SIZE, case.dimension))
        points = anywhere[0] + spread * (anywhere - anywhere[0])
        points = points if inside is None else random.choice(inside, CLOUD_SIZE)
        deformation = length * random.standard_normal(points.shape)
        for j, velocity in enumerate([*allowed.velocities(points), deformation]):
            ends = [case.box.confine(points + side * velocity) for side in (NUDGE, -NUDGE)]
            for i, term in enumerate(case.energy_terms):
                changes[i, k, j] = term.energy(ends[0], masses) - term.energy(ends[1], masses)
    changes = np.nan_to_num(changes)  # where a nudge left the domain of a formula
    # Each term is judged on its own scale, since even a faint one breaks a symmetry.
    changes /= np.linalg.norm(changes[..., -1], axis=1)[:, None, None] + 1e-300
    rigid = changes[..., :-1].reshape(-1, len(allowed))
    sizes, mixtures = np.linalg.eigh(rigid.T @ rigid)
    return allowed.mixed(mixtures[:, sizes < SLACK**2].T)


def rigid_motions(sliding: Array, turning: Array, bounds: Array) -> Motions:
    """Along each `sliding` variable, and in the plane of each pair of `turning` ones."""
    unit, length = np.eye(len(bounds)), np.ptp(bounds, axis=1).max()
    shifts = length * unit[sliding]
    planes = [np.outer(a, b) - np.outer(b, a) for a, b in combinations(unit[turning], 2)]
    turns = np.reshape(planes, (-1, *unit.shape))
    return Motions(
        np.concatenate([np.zeros((len(shifts), *unit.shape)), turns]),
        np.concatenate([shifts, np.zeros((len(turns), len(unit)))]),
        bounds.mean(axis=1),
    )
