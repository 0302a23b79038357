"""Chooses a step, from how quickly the drift changes along a small trial run."""

from dataclasses import replace

import numpy as np

from fp_solver.errors import InputError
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


def choose_step(case: Case, sampler: Sampler, end: float) -> float:
    """1, 2 or 5 times a power of ten, so that round times are whole numbers of steps."""
    most = min(
        SHARE[case.particles.scheme] / (stiffness(case, sampler, end) + 1e-300), end / LEAST_STEPS
    )
    power = int(np.floor(np.log10(most)))
    return max(
        step for digit in (1, 2, 5) if (step := float(f"{digit}e{power}")) <= most * (1 + 1e-9)
    )
