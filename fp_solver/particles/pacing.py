"""Chooses a step, from how quickly the drift changes along a small trial run."""

from dataclasses import replace

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.options import ParticleOptions
from fp_solver.particles.dynamics import Dynamics, Schedule
from fp_solver.particles.starts import Sampler

COUNT, MOST_STEPS = 200, 4000
TRIAL_SHARE = 0.25  # the trial's step, times the stiffness
SHARE = {"euler": 0.02, "heun": 0.15}  # the same, for a bias of about 1% in a variance
LEAST_STEPS = 100


def stiffness(case: Case, sampler: Sampler, end: float) -> float:
    """The most, along the run, of the root-mean-square change of the drift per distance moved."""
    random, length = np.random.default_rng(0), end / LEAST_STEPS
    dynamics = Dynamics(
        replace(case, particles=ParticleOptions()), Schedule((length / 100,), (1,)), random
    )
    positions, time, most = sampler(COUNT, random).T[:, None].copy(), 0.0, 0.0
    with np.errstate(all="ignore"):
        gradient = dynamics.drift(positions)
        for _ in range(MOST_STEPS):
            moved = positions.copy()
            dynamics.advance(moved, gradient.copy(), length)
            changed, shift = dynamics.drift(moved), case.box.offsets(moved.T, positions.T)
            rate = float(np.linalg.norm(changed - gradient) / (np.linalg.norm(shift) + 1e-300))
            rate = max(rate, _wall_rate(case, moved, changed, length))
            if not rate * length < 2 * TRIAL_SHARE:
                length /= 3
                continue
            time, positions, gradient, most = time + length, moved, changed, max(most, rate)
            length = min(2 * length, TRIAL_SHARE / (rate + 1e-300), end / LEAST_STEPS)
            if time >= end:
                break
    if not time or length < 1e-10 * end:
        raise InputError(
            "No step is short enough for this drift: it is not finite at the start, or it drives "
            "the particles to infinity. Check the energy."
        )
    return most


def _wall_rate(case: Case, positions: Array, gradient: Array, length: float) -> float:
    """A force F piles particles up within λ/F of a wall, where they relax at the rate F²/λ."""
    total = 0.0
    for x, force, walls in zip(positions, abs(gradient), _walls(case), strict=True):
        layers = case.temperature / (force + 1e-100) + force * length
        for wall in walls:
            total += float(np.mean(force**2 * np.exp(-abs(x - wall) / layers))) / case.temperature
    return 2 * total


def _walls(case: Case) -> list[Array]:
    box = case.box
    return [
        ends[np.isfinite(ends) & ~wraps]
        for ends, wraps in zip(box.bounds, box.periodic, strict=True)
    ]


def choose_step(case: Case, sampler: Sampler, end: float) -> float:
    """1, 2 or 5 times a power of ten, so that round times are whole numbers of steps."""
    # At a wall, every scheme is of first order.
    scheme = "euler" if any(walls.size for walls in _walls(case)) else case.particles.scheme
    most = min(SHARE[scheme] / (stiffness(case, sampler, end) + 1e-300), end / LEAST_STEPS)
    power = int(np.floor(np.log10(most)))
    return max(
        step for digit in (1, 2, 5) if (step := float(f"{digit}e{power}")) <= most * (1 + 1e-9)
    )
