"""Whether one rescaled setting explains particles that failed, and by what factor."""

from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.driving import TemperatureSchedule
from fp_solver.particles.starts import make_sampler
from fp_solver.validation.expected import Expected, solve_at
from fp_solver.validation.probes import Probe
from fp_solver.validation.significance import whitening

MOST_ROUNDS, LONGEST_MOVE, MOST_FACTOR = 14, 0.7, 300.0
LEEWAY = 2.5  # times a correct run's largest misfit, since a rescaled one has another scatter
MOST_STRAYS = 0.02  # a larger share far away is a wider density, and no runaway
UNKNOWN = {"cause": "unknown", "factor": None}


def check_start(case: Case, points: Array) -> str | None:
    """A complaint, if the particles at time 0 are beyond all doubt not of the case's start."""
    from scipy.stats import ks_2samp  # slow to load

    drawn = make_sampler(case)(20_000, np.random.default_rng(0))
    # On a mesh, a start on a wall is moved just inside it.
    nudge = 1e-3 * np.ptp(case.box.bounds, axis=1).max() if case.geometry else 0.0
    if not len(points := points[~np.isnan(points[:, 0])]):
        return None
    for name, theirs, ours in zip(case.variables, points.T, drawn.T, strict=True):
        # A start with atoms may have been saved with few digits, so it gets that leeway each way.
        leeway = 1e-4 * abs(ours).max() + nudge
        tests = (
            ks_2samp(theirs + s * leeway, ours, side, "asymp")
            for s, side in ((1, "greater"), (-1, "less"))
        )
        if min(test.pvalue for test in tests) < 1e-6:
            return f"At t = 0, the particles' {name} does not follow the case's [initial]."
    return None


def missed_crossings(expected: Expected, deviation: Array, diagnosis: dict[str, Any]) -> list[str]:
    """A hint, if too many particles survive, unless a large factor explains that."""
    mass = expected.named.stop - 1
    if not expected.case.exits or abs(np.log(diagnosis["factor"] or 1)) > 0.4:
        return []
    if (deviation[:, mass] / expected.errors[:, mass]).max() < 3:
        return []
    return [
        "Too many particles survive. A test of each step's end alone misses the paths that touch "
        "the wall and return. Absorb those too, with probability exp(−ab/(λη)), where a and b are "
        "the distances from the wall before and after the step."
    ]


def _scaled(setting: Any, factor: float) -> Any:
    if not isinstance(setting, TemperatureSchedule):
        return factor * setting
    source = setting.source
    return f"{factor!r} * ({source})" if isinstance(source, str) else lambda t: factor * source(t)


class Diagnoser:
    def __init__(self, expected: Expected, positions: Array) -> None:
        """`positions` are shaped (replica, time, particle, variable)."""
        self._expected, self._positions = expected, positions.transpose(1, 3, 0, 2)
        scatter = expected.scatter[..., expected.smooth]
        self._whitening = whitening(scatter, expected.floor)
        self._bias = (expected.step_bias + expected.size_bias)[:, expected.smooth]
        self._usual = float(
            np.quantile(
                (np.einsum("dti,tij->dtj", scatter, self._whitening) ** 2).sum(axis=(1, 2)), 0.99
            )
        )
        # More survivors scatter more.
        rare = expected.floor * positions[:, 0, :, 0].size
        seen = (~np.isnan(positions[..., 0])).mean(axis=(0, 2))
        gains = (seen + rare) / (expected.features.survival.clip(0) + rare)
        self._whitening /= np.sqrt(gains.clip(1))[:, None, None]
        self._stated = self._misfit(
            [expected.run.states[t] for t in expected.times], self._positions
        )

    def diagnose(self) -> tuple[dict[str, Any], list[str]]:
        strays = []
        for time, own in zip(self._expected.times, self._positions, strict=True):
            bounds = self._expected.run.states[time].space.bounds
            strays.append(
                (abs(own.T - bounds.mean(axis=1)) > 1.5 * np.ptp(bounds, axis=1))
                .any(axis=-1)
                .mean()
            )
        if 0 < max(strays) < MOST_STRAYS:
            return UNKNOWN, [
                f"A share of {max(strays):.2g} of the particles lies far beyond the density. If "
                "they ran away, lower the step."
            ]
        causes = [
            "temperature",
            *(["weight_decay"] if self._expected.case.weight_decay else []),
            "clock",
        ]
        fits = sorted((*self._fit(cause), cause) for cause in causes)
        stated = float(self._stated @ self._stated)
        bearable = LEEWAY * self._usual + 2e-3 * stated
        # A chance failure is only just unusual, and any small factor takes a little off it.
        named = [fit for fit in fits if fit[0] < min(bearable, stated / 2)]
        if not named:
            return UNKNOWN, self._other_hints(stated)
        rivals = [
            f"{cause} times {factor:.3g}"
            for misfit, factor, cause in named[1:]
            if misfit < named[0][0] + self._usual / 2
        ]
        notes = [f"The data would fit {' or '.join(rivals)} about as well."] if rivals else []
        return {"cause": named[0][2], "factor": named[0][1]}, notes

    def _other_hints(self, stated: float) -> list[str]:
        expected = self._expected
        states = [expected.run.states[t] for t in expected.times]
        for order in list(permutations(range(expected.case.dimension)))[1:]:
            misfit = self._misfit(states, self._positions[:, order])
            if misfit @ misfit < min(LEEWAY * self._usual, stated / 2):
                names = ", ".join(expected.case.variables[k] for k in np.argsort(order))
                return [f"The particles would fit if their variables were in the order {names}."]
        if stated < 2 * self._usual:
            return ["The misfit is slight, and may be chance. Try another seed."]
        return [
            "No one factor explains it. Check the start, the data, the loss's 1/n and the step."
        ]

    def _misfit(self, states: list[Any], positions: Array) -> Array:
        """Each model is probed on its own terms, where the scatter is much like the case's."""
        gaps = []
        for state, own in zip(states, positions, strict=True):
            probe = Probe(state, bool(self._expected.case.exits))
            gaps.append((probe.of_particles(own).mean(axis=0) - probe.values)[: probe.smooth])
        return np.einsum("ti,tij->tj", np.array(gaps) - self._bias, self._whitening).ravel()

    def _misfit_with(self, cause: str, logarithm: float) -> Array | None:
        case, factor = self._expected.case, float(np.exp(logarithm))
        times = np.array(self._expected.times) * (factor if cause == "clock" else 1)
        if cause != "clock":
            case = replace(case, **{cause: _scaled(getattr(case, cause), factor)})
        try:
            run = solve_at(
                replace(case, observables={}), times.tolist(), 3 * self._expected.run.tolerance
            )
        except InputError:
            return None
        return (
            self._misfit(list(run.states.values()), self._positions)
            if len(run.states) == len(times)
            else None
        )

    def _fit(self, cause: str) -> tuple[float, float]:
        """The least squared misfit and its factor, by secant steps in the factor's logarithm."""
        place, misfit, trial = 0.0, self._stated, 0.15
        for _ in range(MOST_ROUNDS):
            if (
                abs(trial) > np.log(MOST_FACTOR)
                or (tried := self._misfit_with(cause, trial)) is None
            ):
                break
            slope, gap = (tried - misfit) / (trial - place), abs(trial - place)
            improved = tried @ tried < misfit @ misfit
            place, misfit = (trial, tried) if improved else (place, misfit)
            move = -float(slope @ misfit / (slope @ slope + 1e-300))
            if (move**2 * (slope @ slope) < 0.1 + 2e-3 * (misfit @ misfit) and gap < 0.3) or abs(
                move
            ) < 1e-3:
                break
            overshot = not improved and move * (trial - place) > 0
            trial = place + np.sign(move) * min(abs(move), gap / 3 if overshot else LONGEST_MOVE)
        return float(misfit @ misfit), float(np.exp(place))
