"""How a case's particle error falls with their number N and their step η, with fitted slopes."""

from dataclasses import replace
from typing import Any

import numpy as np

from fp_solver.analysis.settling import Lost, Settler
from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, plain
from fp_solver.model.case import Case
from fp_solver.model.convexity import why_not_convex
from fp_solver.model.options import SCHEMES, ParticleOptions
from fp_solver.particles.drift import Drift
from fp_solver.particles.dynamics import Stop
from fp_solver.particles.ensemble import Ensemble, nanoseconds, stacked
from fp_solver.particles.estimates import moments
from fp_solver.particles.pacing import stiffness
from fp_solver.particles.schedule import Schedule
from fp_solver.particles.simulation import checked_sampler
from fp_solver.validation.expected import solve_at
from fp_solver.validation.law import finite_step_law

COUNTS, REPLICAS = (32, 64, 128, 256, 512), 400
HALVINGS = 4
LONGEST, HORIZON = 0.3, 8.0  # the longest step and the time that is run, times the stiffness
BUDGET = 5e9  # nanoseconds, for each scheme's steps
FLOOR_TOLERANCE = {1: 1e-8, 2: 1e-5, 3: 1e-3}


def convergence_study(case: Case, workers: int | None) -> dict[str, Any]:
    """Errors are root mean squares over the means and variances, in units of one particle's."""
    case = replace(case, particles=ParticleOptions(seed=case.particles.seed), observables={})
    sampler, end = checked_sampler(case), case.saved_times[-1]
    rate = max(stiffness(case, sampler, end), HORIZON / end)
    schedule = Schedule.of([k * HORIZON / rate / 4 for k in range(1, 5)], LONGEST / rate)
    first = Ensemble(case, sampler, schedule.split(2), COUNTS[0], REPLICAS, case.particles.seed)

    def observe(_: int, stop: Stop, drift: Drift) -> Array:
        found = moments(case, drift, stop.positions)[:, : 2 * case.dimension]
        return np.column_stack([found, np.full(len(found), stop.drift_change)])

    def run(ensemble: Ensemble) -> Array:
        return stacked(ensemble.run(observe, workers))

    wholes = [run(replace(first, count=count))[..., :-1] for count in COUNTS]
    variances = wholes[-1].mean(axis=0)[:, case.dimension :]
    units = np.hstack([np.sqrt(variances), np.sqrt(2) * variances])

    def size(differences: Array) -> float:
        return float(np.sqrt(np.mean((differences / units) ** 2)))

    study = {"sampling": _fitted("count", COUNTS, [size(each.std(axis=0)) for each in wholes])}
    if case.interacts:
        # Halving N adds the bias once more, and the shared noise cancels.
        halves = (run(replace(first, count=count, groups=2))[..., :-1] for count in COUNTS)
        biases = [
            size(half.mean(axis=0) - whole.mean(axis=0))
            for half, whole in zip(halves, wholes, strict=True)
        ]
        study["finite_n_bias"] = _fitted("count", COUNTS, biases)
    steps = [schedule.lengths[0] / 2**k for k in range(HALVINGS)]
    count = int(
        np.clip(
            BUDGET / (2**HALVINGS * 3 * sum(schedule.counts) * nanoseconds(case)) / 2, 2000, 100_000
        )
    )
    for order, scheme in enumerate(SCHEMES, 1):
        stepped = replace(
            first,
            case=replace(case, particles=ParticleOptions(scheme=scheme)),
            count=count,
            replicas=2,
        )
        # Every step follows the same Brownian paths.
        means = [
            run(
                replace(stepped, schedule=schedule.split(2**k), draws=2 ** (HALVINGS - 1 - k))
            ).mean(axis=0)
            for k in range(HALVINGS)
        ]
        errors = [size(gap[:, :-1]) / (1 - 0.5**order) for gap in np.diff(means, axis=0)]
        study[scheme] = _fitted("step", steps[:-1], errors)
    # At longer steps, the drift's own motion adds a term in η² to that of the noise.
    pieces = [2**k for k in range(HALVINGS - 1, HALVINGS + 2)]
    finer = (replace(first, count=4000, replicas=1, schedule=schedule.split(k)) for k in pieces)
    changes = [float(run(each)[0, -1, -1]) for each in finer]
    study["drift_change"] = _fitted("step", [steps[0] / k for k in pieces], changes)
    return study | _floors(case, steps[:3])


def _fitted(key: str, places: Any, errors: list[float]) -> dict[str, Any]:
    slope = np.polynomial.polynomial.polyfit(np.log(places), np.log(np.add(errors, 1e-300)), 1)[1]
    return {key: plain(np.array(places)), "error": plain(errors), "slope": float(slope)}


def _floors(case: Case, steps: list[float]) -> dict[str, Any]:
    """The discrete-time theorem, by the finite-step law: L(q_k) − L* falls to a floor."""
    if case.forces or case.depends_on_time:
        return {}
    tolerance, end = FLOOR_TOLERANCE[case.dimension], case.saved_times[-1]
    try:
        settler = Settler(case, tolerance, integrals_only=True)
        if why_not_convex(case, settler.bounds):
            return {}
        optimum = settler.settle(settler.first(), descend=True).trial.free_energy
    except (InputError, Lost):
        return {}
    times = (np.unique(np.ceil(np.linspace(0, 1, 25)[1:] * end / steps[0])) * steps[0]).tolist()
    run = solve_at(case, times, tolerance)
    laws = (
        [finite_step_law(run.case, Schedule.of(times, step), run) for step in steps]
        if not run.failure
        else []
    )
    if not laws or any(law.error_estimate > 100 * tolerance for law in laws):
        return {}
    gaps = [
        np.interp(times, each.history["time"], each.history["free_energy"]) - optimum
        for each in (run, *laws)
    ]
    floor = _fitted("step", steps, [abs(gap[-1]) for gap in gaps[1:]])
    reached = bool(abs(gaps[0][-1]) < abs(gaps[-1][-1]) / 10)
    return {
        "floor": floor
        | {
            "reached": reached,
            "time": times,
            "continuous": plain(gaps[0]),
            "curves": plain(gaps[1:]),
        }
    }
