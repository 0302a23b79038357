"""Checks that the kernel is even, and that formulas on a torus are periodic."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.domain import Box
from fp_solver.model.functions import Function, describe_point
from fp_solver.model.network import Risk
from fp_solver.model.terms import Interaction, Potential

PROBES, TIMES = 256, 12
RELATIVE_SLACK = 1e-9


def check_symmetries(case: Case, bounds: Array) -> None:
    """Probes the terms around `bounds`, as far as diffusion goes by the end of the run."""
    end = max(case.saved_times, default=0)
    # Not round shares of the run, at which a periodic drive might vanish.
    times = end * np.append(np.random.default_rng(0).random(TIMES), [0, 1])
    spread = np.sqrt(2 * case.temperature_at(times).max() * end)
    region = case.box.region(bounds + np.array([-spread, spread]))
    points = np.random.default_rng(0).uniform(region[:, 0], region[:, 1], (PROBES, case.dimension))
    for term in case.energy_terms:
        if isinstance(term, Interaction):
            _check_even(term.kernel, np.ptp(region, axis=1))
            _check_shifts(case, term.kernel.label, term.kernel.raw, points - points[::-1])
        elif isinstance(term, Potential):
            _check_shifts(case, term.function.label, term.function.raw, points)
        elif isinstance(term, Risk):
            inputs = term.network.inputs[:: 1 + len(term.network.inputs) // 1000]
            _check_shifts(case, term.label, partial(term.features, inputs=inputs), points)
    for drive in filter(None, (*case.forces, case.moving_potential)):
        for function in map(drive.at, times if drive.timed else [0.0]):
            _check_shifts(case, function.label, function.raw, points)


def _check_shifts(case: Case, label: str, evaluate: Callable[..., Array], points: Array) -> None:
    for k in np.flatnonzero(case.box.periodic).tolist():
        period = case.box.upper[k] - case.box.lower[k]
        shifted = evaluate(list((points + period * np.eye(case.dimension)[k]).T))
        if _differ(evaluate(list(points.T)), shifted):
            name = case.variables[k]
            raise InputError(
                f"{label} is not periodic in {name} with the box's period {period:.16g}. Write "
                f"it with sin, cos or mod, give the box to full precision, or make {name} "
                "not periodic."
            )


def check_seam(density: Function, domain: Box, region: Array, peak: float) -> None:
    """A start is only read inside the box, so it need only agree at the two ends."""
    points = np.random.default_rng(0).uniform(
        region[:, 0], region[:, 1], (PROBES, domain.dimension)
    )
    for k in np.flatnonzero(domain.periodic):
        ends = np.stack([points, points])
        ends[..., k] = domain.bounds[k][:, None]
        low, high = density.raw(list(np.moveaxis(ends, -1, 0)))
        if abs(low - high).max() > 1e-3 * peak:
            raise InputError(
                f"{density.label} is not periodic: it differs at the two ends of the periodic "
                "box. Write it with sin, cos or mod."
            )


def _check_even(kernel: Function, reach: Array) -> None:
    """Probes lags of every size up to `reach`, a length a variable."""
    random = np.random.default_rng(0)
    lags = random.uniform(-reach, reach, (4 * PROBES, len(reach)))
    lags[:PROBES] *= np.geomspace(1e-4, 1, PROBES)[:, None]
    forward, backward = kernel(list(lags.T)), kernel(list(-lags.T))
    if _differ(forward, backward):
        worst = np.argmax(abs(forward - backward))
        raise InputError(
            f"interaction is not even: it is {forward[worst]:.6g} at {describe_point(lags[worst])} "
            f"but {backward[worst]:.6g} at the opposite point. An energy needs W(-x) = W(x)."
        )


def _differ(left: Array, right: Array) -> bool:
    known = np.isfinite(left) & np.isfinite(right)
    left, right = np.where(known, left, 0), np.where(known, right, 0)
    slack = RELATIVE_SLACK * np.ptp(left) + 1e-13 * abs(left).max()
    return bool((abs(left - right) > slack).any())
