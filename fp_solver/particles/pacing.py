"""Chooses a step, from how quickly the drift changes along a small trial run."""

from dataclasses import replace

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.geometry import Sampler
from fp_solver.model.options import SCHEMES, ParticleOptions
from fp_solver.particles.dynamics import Dynamics
from fp_solver.particles.schedule import Schedule
from fp_solver.particles.tempo import PROBES, Glimpse, driving_rate

COUNT, MOST_STEPS = 200, 4000
TRIAL_SHARE = 0.25  # the trial's step, times the stiffness
SHARE = {"euler": 0.02, "heun": 0.15}  # the same, for a bias of about 1% in a variance
LEAST_STEPS = 100
COARSE = 15  # times the step that would be chosen, from which a stated one is remarked on


def stiffness(case: Case, sampler: Sampler, end: float) -> float:
    """The most, along the run, of the root-mean-square change of the drift per distance moved.

    Walls, forces and drives may raise it. No wall absorbs here, since that would hide the drift.
    """
    random, length = np.random.default_rng(0), end / LEAST_STEPS
    dynamics = Dynamics(
        replace(case, particles=ParticleOptions()), Schedule((length / 100,), (1,)), random
    )
    positions, time, most = sampler(COUNT, random).T[:, None].copy(), 0.0, 0.0
    # However stiff the run, the trial must see all that the drives do.
    stride = 2 * end / MOST_STEPS * case.depends_on_time
    drift, relaxation, glimpses = dynamics.drift, 0.0, []
    with np.errstate(all="ignore"):
        gradient = drift(positions)
        for _ in range(MOST_STEPS):
            moved = positions.copy()
            length = min(length, end - time) if case.depends_on_time else length
            dynamics.advance(moved, gradient.copy(), time, length)
            changed, shift = drift(moved, None, time), case.box.offsets(moved.T, positions.T).T
            temperature = float(case.temperature_at(time))
            rate = float(np.linalg.norm(changed - gradient) / (np.linalg.norm(shift) + 1e-300))
            variances = moved.var(axis=2) + temperature / max(rate, 1 / end)
            spread, speed = np.sqrt([variances.min(), np.vdot(changed, changed) / COUNT])
            rate = max(rate, _wall_rate(case, moved, changed, temperature, length))
            if not rate * length < 2 * TRIAL_SHARE:
                length /= 3
                continue
            relaxation = max(relaxation, rate)
            most = max(most, rate, _crossing_rate(case, temperature))
            if case.forces:
                memory = min(end, variances.max() / temperature)
                turning = _turning_rate(case, shift, changed - gradient, memory)
                most = max(most, turning, float(np.sqrt(rate * speed / spread)))
            if case.exits and case.interacts:  # what the absorbed exerted is lost as they leave
                most = max(most, float(speed / spread))
            time, positions, gradient = time + max(length, stride), moved, changed
            glimpses.append(Glimpse(time, positions[..., :PROBES], spread))
            length = min(2 * length, TRIAL_SHARE / (rate + 1e-300), end / LEAST_STEPS)
            if time >= end * (1 - 1e-9 * case.depends_on_time):
                break
            if case.depends_on_time:
                gradient = drift(positions, None, time)
        if glimpses and case.depends_on_time:
            jumps = SHARE[SCHEMES[scheme_order(case) - 1]] / SHARE["euler"]
            most = max(most, driving_rate(case, drift.field, glimpses, relaxation, end, jumps))
    if not time or length < 1e-10 * end:
        raise InputError(
            "No step is short enough for this drift: it is not finite at the start, or it drives "
            "the particles to infinity. Check the energy."
        )
    return most


def _turning_rate(case: Case, shift: Array, change: Array, memory: float) -> float:
    """A force turns particles without end, so errors add up for as long as they remember."""
    squared = float(np.vdot(shift, shift)) + 1e-300
    rate = float(np.linalg.norm(change) / np.sqrt(squared))
    memory = 1 / max(float(np.vdot(change, shift)) / squared, 1 / memory)
    return rate * (rate * memory) ** (1 / scheme_order(case))


def _wall_rate(
    case: Case, positions: Array, gradient: Array, temperature: float, length: float
) -> float:
    """A force F piles particles up within λ/F of a wall, where they relax at the rate F²/λ."""
    total = 0.0
    for gaps, force in _approaches(case, positions, gradient):
        layers = temperature / (force + 1e-100) + force * length
        total += float(np.mean(force**2 * np.exp(-gaps / layers))) / temperature
    return 2 * total


def _approaches(case: Case, positions: Array, gradient: Array) -> list[tuple[Array, Array]]:
    """For each wall that reflects, the particles' distances from it and their drift across it."""
    box = case.box
    if case.geometry is None:
        mirrors = np.isfinite(box.bounds) & ~box.periodic[:, None] & (box.exits < 0)
        return [
            (abs(positions[k] - box.bounds[k, side]), abs(gradient[k]))
            for k, side in np.argwhere(mirrors)
        ]
    walls = case.geometry.walls  # a thicker layer is no quicker than crossing the domain
    ways = walls.to_mirrors(positions[:, 0].T, walls.width / 2)
    gaps = np.linalg.norm(ways, axis=1)
    return [(gaps, np.nan_to_num(abs(np.vecdot(ways, gradient[:, 0].T)) / gaps))]


def _crossing_rate(case: Case, temperature: float) -> float:
    """At which diffusion crosses the domain. Only mirrors round a box are exact at any step."""
    if case.geometry:
        return temperature / case.geometry.walls.width**2
    lengths = np.ptp(case.box.bounds[(case.box.exits >= 0).any(axis=1)], axis=1)
    return temperature * float(((2 / lengths) ** 2).sum())


def scheme_order(case: Case) -> int:
    """At a wall, every scheme is of first order."""
    walled = np.isfinite(case.box.bounds[~case.box.periodic]).any()
    return 1 if walled or case.particles.scheme == "euler" else 2


def coarseness(case: Case, sampler: Sampler, end: float, step: float) -> list[str]:
    """A note on a step that is far too long, where walls or a force would hide its divergence."""
    if case.is_gradient_flow and not (case.geometry or case.depends_on_time):
        return []
    try:
        fitting = _fitting_step(case, sampler, end)
    except InputError:
        return ["No step seems short enough for this drift. Check the results with a shorter one."]
    if step <= COARSE * fitting:
        return []
    return [
        f"The step {step:g} is long for this problem, and may bias the results greatly. "
        f"About {fitting:.1g} would suit it."
    ]


def _fitting_step(case: Case, sampler: Sampler, end: float) -> float:
    return SHARE[SCHEMES[scheme_order(case) - 1]] / (stiffness(case, sampler, end) + 1e-300)


def choose_step(case: Case, sampler: Sampler, end: float) -> float:
    """1, 2 or 5 times a power of ten, so that round times are whole numbers of steps."""
    most = min(_fitting_step(case, sampler, end), end / LEAST_STEPS)
    power = int(np.floor(np.log10(most)))
    return max(
        step for digit in (1, 2, 5) if (step := float(f"{digit}e{power}")) <= most * (1 + 1e-9)
    )
