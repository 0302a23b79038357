"""The paper's results, measured along a run of a convex problem.

L(q) − L* is λ KL(q‖q*) plus the height of the energy above its tangent at q*. Both are quadratic in
q − q*, so their sum stays accurate long after the difference of L and L* is lost in their errors.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fp_solver.analysis.duality import dual_objective
from fp_solver.analysis.mesh_settling import make_settler
from fp_solver.analysis.settling import Lost, NoState, Settled, Settler
from fp_solver.errors import InputError
from fp_solver.evolution.diagnostics import Measurement, Reading, divergence_error
from fp_solver.evolution.entropies import Deviation
from fp_solver.evolution.result import Result
from fp_solver.fem.gibbs import Gibbs
from fp_solver.fem.policy import takes_mesh_path
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.space import Space, integral
from fp_solver.fem.team import ALONE, Team
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.convexity import why_not_convex
from fp_solver.model.options import MeshOptions

STATEMENTS = ("the entropy sandwich", "the exponential rate", "the dual's lower bound on L*")
CLEAR = 10  # times its error estimate: a value above this is drawn, and divided by
FITTED_SHARE = 0.25  # of the time in which L − L* is clear: the last part, where the rate is fitted


class TheoremObserver:
    def __init__(self, case: Case, team: Team = ALONE) -> None:
        self._case, self._team = case, team
        self._first: Snapshot | None = None
        self._mesh: tuple[Space, Array] | None = None

    def __call__(self, reading: Reading, measured: Measurement) -> dict[str, float]:
        self._first = self._first or reading.snapshot
        if self._obstacle:
            return {}
        track, temperature, columns = reading.track, self._case.temperature, {}
        if isinstance(measured.gibbs, Gibbs):
            columns["dual_objective"] = dual_objective(
                track.stepper.variation, track.density, temperature, measured.gibbs.log_normaliser
            )
        if not isinstance(self._optimum, str):
            gap, lower, error = self._gaps(reading, measured, *self._optimum)
            if np.isfinite(gap):
                rate = (
                    temperature**2 * measured.values["fisher"] / gap
                    if gap > CLEAR * error
                    else np.nan
                )
                columns |= {"suboptimality": gap, "suboptimality_error": error}
                columns |= {"sandwich_lower": lower, "instantaneous_rate": rate}
        return columns

    def conclude(self, result: Result) -> Result:
        """The result, with its summary of the theorems."""
        self._first = self._first or next(iter(result.states.values()), None)
        if self._first is None:
            return result
        if reason := self._driven:
            note = f"The paper's theorems don't apply, because {reason}."
        elif reason := self._obstacle:
            note = (
                f"The energy is not known to be convex, because {reason}. So {STATEMENTS[0]}, "
                f"{STATEMENTS[1]} and {STATEMENTS[2]} don't apply, and the duality gap does not "
                "bound L - L*. L still falls, by dL/dt = -temperature^2 * fisher."
            )
        elif isinstance(self._optimum, str):
            reason = self._optimum
            note = f"L - L* is null, because {reason}."
        else:
            return replace(result, theorems=_summary(result, self._optimum[1]))
        summary = {"apply": False, "reason": reason, "not_applicable": list(STATEMENTS)}
        return replace(result, theorems=summary, notes=(*result.notes, note))

    @property
    def _driven(self) -> str | None:
        case = self._case
        if not case.is_gradient_flow:
            return "boundaries absorb" if case.exits else "a force drives the density"
        return (
            "L depends on the time: it and p_q are those of each moment" * case.energy_moves or None
        )

    @cached_property
    def _obstacle(self) -> str | None:
        assert self._first is not None
        return self._driven or why_not_convex(self._case, self._first.space.bounds)

    @cached_property
    def _optimum(self) -> tuple[Settler, Settled] | str:
        """q*, or why there is none."""
        try:
            with self._team.jointly():
                # On a box, q* takes a small mesh of its own, which each rank holds.
                case = self._case
                case = replace(case, mesh=MeshOptions()) if takes_mesh_path(case, ALONE) else case
                team = self._team if case.geometry else ALONE
                settler = make_settler(case, case.tolerance / 4, True, team)
                optimum = settler.settle(settler.first(), descend=True)
        except (Lost, NoState):
            return "no stationary state exists"
        except InputError:  # a formula need only be sound where the run goes
            return "the stationary state can't be computed: fp-solver steady says why"
        return (
            (settler, optimum)
            if optimum.error < 0.01
            else "no mesh could hold the stationary state"
        )

    def _gaps(
        self, reading: Reading, measured: Measurement, settler: Settler, optimum: Settled
    ) -> tuple[float, float, float]:
        """L − L*, λ KL(q‖q*), and an estimate of the error of each."""
        space, density, variation = (
            reading.track.space,
            reading.track.density,
            reading.track.stepper.variation,
        )
        best, temperature, values = optimum.trial, self._case.temperature, measured.values
        if self._mesh is None or self._mesh[0] is not space:
            there = settler.coupling.away(best.variation, best.density, space, variation.features)
            self._mesh = space, there(best.density) / temperature
        heights = self._mesh[1]
        gap = values["free_energy"] - best.free_energy
        divergence = (
            values["entropy"] / temperature
            + integral(space, density * heights)
            + best.log_normaliser
        )
        error = optimum.error + (self._case.tolerance if np.isnan(reading.error) else reading.error)
        doubt = 3 * error + 1e-15 * abs(best.free_energy) / temperature
        if reading.is_near(gap / temperature):
            deviation = Deviation(space, density, heights, reading.noise)
            divergence, doubt = deviation.divergence()
            # By Simpson's rule, which is exact for a squared loss and an interaction.
            at_rest, midway = (
                variation(np.array([deviation.gibbs, (deviation.gibbs + density) / 2]))
                if variation.parts
                else (measured.g,) * 2
            )
            middle, end = integral(
                space, deviation.change * np.array([midway - at_rest, measured.g - at_rest])
            )
            gap = temperature * divergence + max(4 * middle + end, 0) / 6
            doubt += abs(2 * middle - end) / 3 / temperature
        steepest = np.fmax(values["kl"], max(gap / temperature, 0))
        return (
            gap,
            temperature * max(divergence, 0),
            temperature * divergence_error(steepest, error, doubt),
        )


def clear_steps(history: Any) -> Array:
    return history["suboptimality"] > CLEAR * history["suboptimality_error"]


def _summary(result: Result, optimum: Settled) -> dict[str, Any]:
    history, temperature = result.history, result.case.temperature
    gap, slack = history["suboptimality"], history["suboptimality_error"]
    upper = history["duality_gap"] + temperature * np.nan_to_num(history["kl_error"])
    broken = (gap > upper + slack) | (history["sandwich_lower"] > gap + 2 * slack)
    clear = clear_steps(history)
    times, logarithms = history["time"][clear], np.log(gap[clear])
    rate = window = None
    if len(times) > 1:
        first = min(
            int(np.searchsorted(times, times[-1] - FITTED_SHARE * np.ptp(times))), len(times) - 2
        )
        rate = -float(
            np.polynomial.polynomial.polyfit(times[first:] - times[first], logarithms[first:], 1)[1]
        )
        window = [float(times[first]), float(times[-1])]
    ratios = history["lsi_ratio"][np.isfinite(history["lsi_ratio"])]
    return {
        "apply": True,
        "optimal_free_energy": optimum.trial.free_energy,
        "sandwich_holds": not broken.any(),
        "decades": float(np.ptp(logarithms) / np.log(10)) if len(times) else 0.0,
        "fitted_rate": rate,
        "fitted_window": window,
        "least_lsi_ratio": float(ratios.min()) if len(ratios) else None,
    }
