"""Particles, their law at a finite step, and the verdict on anyone's."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from fp_solver.api.checks import require_case, require_workers, vouched
from fp_solver.api.threads import one_thread
from fp_solver.errors import InputError, suggest
from fp_solver.evolution.result import Result
from fp_solver.fem.policy import require_few_variables
from fp_solver.io.particle_file import read_particles
from fp_solver.model.arrays import number
from fp_solver.model.case import Case
from fp_solver.model.options import ParticleOptions
from fp_solver.particles.estimates import moment_names
from fp_solver.particles.pacing import choose_step
from fp_solver.particles.result import ParticleResult
from fp_solver.particles.schedule import Schedule
from fp_solver.particles.simulation import checked_sampler, run_particles
from fp_solver.validation.expected import solve_at
from fp_solver.validation.intake import check_whole_steps, checked_particles
from fp_solver.validation.law import finite_step_law, why_no_law
from fp_solver.validation.referee import judge
from fp_solver.validation.studies import convergence_study
from fp_solver.validation.verdict import Verdict

OWN_TIMES = 20
LATEST_FIRST = 0.25  # of the run
LEAST_LEVEL = 0.005


def simulate(case: Case, *, estimates: bool = True, workers: int | None = None) -> ParticleResult:
    """Runs noisy gradient descent, as the case's `particles` say, in any dimension.

    With `estimates=False` it skips the entropy and the normaliser, and so L, D and their gap.
    `workers` is the number of processes. It changes no result.
    """
    _require(case, "simulate", workers)
    with one_thread():
        return run_particles(_on_whole_steps(case, case.particles.step), estimates, workers)


def finite_step(case: Case, step: float) -> Result:
    """The density of infinitely many particles that take Euler–Maruyama steps, to the tolerance."""
    _require(case, "finite_step", None)
    if obstacle := why_no_law(case):
        raise InputError(
            f"finite_step can't take {obstacle}: it needs a box whose walls reflect. For the "
            "effect of a step there, use simulate, or the step_bias that validate gives."
        )
    case = _on_whole_steps(case, number(step, "step", positive=True))
    times = case.run_times()
    schedule = Schedule.of(times, step)
    with one_thread():
        guide = solve_at(
            case, np.union1d(times, np.linspace(0, times[-1], 9)).tolist(), case.tolerance
        )
        law = finite_step_law(case, schedule, vouched(guide))
    return vouched(replace(law, notes=tuple(schedule.remarks(step))))


def validate(
    case: Case,
    particles: Any = None,
    times: Any = None,
    *,
    step: float | None = None,
    level: float = 0.05,
    observable: str | None = None,
    study: bool = False,
    workers: int | None = None,
) -> Verdict:
    """Whether particles are consistent with the case's density. A failure raises no error.

    `particles` is a file, a result of `simulate`, or an array with its `times`, which are the
    case's by default. Without it, the case's own particles are run. `step` is theirs, if known.
    An absorbed particle is NaN.
    """
    _require(case, "validate", workers)
    require_few_variables(case)
    if not LEAST_LEVEL <= number(level, "level") <= 0.5:
        raise InputError(f"level is the share of false alarms: from {LEAST_LEVEL} to 0.5.")
    if observable not in (None, *(names := moment_names(case))):
        raise InputError(
            f"There is no observable '{observable}'. {suggest(str(observable), names)}"
        )
    if study and (obstacle := why_no_law(case)):
        raise InputError(
            f"A study can't take {obstacle}: runs with different steps part there, and the noise "
            "of that hides the slopes. Leave out study. The verdict still gives the step's bias."
        )
    options = case.particles if step is None else replace(case.particles, step=step)
    with one_thread():
        if particles is None:
            particles = run_particles(
                _with_own_times(replace(case, particles=options)), False, workers
            )
        if isinstance(particles, str | os.PathLike):
            particles = read_particles(particles, case.variables, bool(case.exits))
        if isinstance(particles, ParticleResult):
            options = replace(particles.case.particles, step=particles.step)
            times, positions = checked_particles(case, particles.times, particles.positions)
        else:
            if isinstance(particles, dict):
                options = replace(options, step=step or particles.get("step") or options.step)
                particles, times = particles.get("positions"), particles.get("times", times)
            times, positions = checked_particles(
                case, case.run_times() if times is None else times, particles
            )
            times = check_whole_steps(times, options.step) if options.step else times
        stepping = ParticleOptions(
            step=options.step, batch_size=options.batch_size, scheme=options.scheme
        )
        verdict = judge(case, stepping, times, positions, level, observable, workers)
        if not study:
            return verdict
        return replace(
            verdict,
            study=convergence_study(replace(case, times=times.tolist(), end_time=None), workers),
        )


def _require(case: Case, function: str, workers: int | None) -> None:
    require_case(case, function)
    require_workers(workers)


def _on_whole_steps(case: Case, step: float | None) -> Case:
    """The default times move, so that they shorten no step."""
    if step is None or case.times is not None:
        return case
    *early, end = case.run_times()
    moved = (float(f"{round(time / step) * step:.12g}") for time in early)
    return replace(case, times=[*(time for time in moved if time < end), end])


def _with_own_times(case: Case) -> Case:
    """Whole numbers of steps, closer together early on."""
    end = case.run_times()[-1]
    step = case.particles.step or choose_step(case, checked_sampler(case), end)
    shares = np.linspace(0, 1, OWN_TIMES + 1) ** 2
    if case.geometry and case.dimension == 3:  # where the PDE's early layers take minutes
        first = min(next(time for time in case.saved_times if time > 0) / end, LATEST_FIRST)
        shares = np.linspace(np.sqrt(first), 1, OWN_TIMES) ** 2
    counts = np.unique(np.round(shares * np.floor(end / step + 1e-6)))
    times = [min(float(f"{count * step:.12g}"), end) for count in counts if count] or [end]
    return replace(case, times=times, end_time=None, particles=replace(case.particles, step=step))
