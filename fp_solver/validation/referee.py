"""Holds particles against the PDE, and gives the verdict."""

from dataclasses import replace
from functools import lru_cache
from time import perf_counter
from typing import Any

import numpy as np

from fp_solver.model.arrays import Array, plain
from fp_solver.model.case import Case
from fp_solver.model.options import ParticleOptions
from fp_solver.particles.estimates import moment_names
from fp_solver.validation.diagnosis import UNKNOWN, Diagnoser, check_start, missed_crossings
from fp_solver.validation.expected import Expected, expect
from fp_solver.validation.marginals import marginals_of
from fp_solver.validation.probes import LEVELS
from fp_solver.validation.rates import cross_validate, limits_of
from fp_solver.validation.significance import BAND, p_value
from fp_solver.validation.verdict import Verdict

MOST_TIMES, MOST_PICTURES = 24, 4
BINS, QUANTILES = 40, 99
LEAST_PICTURED = 100  # survivors


@lru_cache(maxsize=2)  # so that many seeds of one simulation cost one calibration
def _calibration(
    case: Case,
    options: ParticleOptions,
    times: tuple[float, ...],
    shape: tuple[int, int],
    workers: int | None,
) -> tuple[Expected, Array | None]:
    expected = expect(replace(case, particles=options), times, shape[1], shape[0], workers)
    return expected, limits_of(expected)


def judge(
    case: Case,
    options: ParticleOptions,
    times: Array,
    positions: Array,
    level: float,
    observable: str | None,
    workers: int | None,
) -> Verdict:
    """`options` say how the particles were stepped, as far as that is known."""
    began, later = perf_counter(), np.flatnonzero(times > 0)
    wrong_start = check_start(case, positions[0, 0]) if times[0] == 0 else None
    # Of very many times, those are taken that lie closer together early on.
    spread = np.linspace(0, 1, MOST_TIMES)
    ranks = (MOST_TIMES - 1) * spread + (len(later) - MOST_TIMES) * spread**2
    chosen = later if len(later) <= MOST_TIMES else later[ranks.round().astype(int)]
    positions, (replicas, _, count, _) = positions[:, chosen], positions.shape
    expected, limits = _calibration(
        case, options, tuple(times[chosen].tolist()), (replicas, count), workers
    )
    observed = expected.features.of_particles(positions)
    deviation, notes = observed - expected.centre, list(expected.notes)
    moments = np.concatenate([deviation[None], expected.scatter])[..., : 2 * case.dimension]
    tested = expected.smooth
    chance = p_value(deviation[:, tested], expected.scatter[..., tested], moments, expected.floor)
    diagnosis = None
    if chance <= level:
        diagnosis, hints = Diagnoser(expected, positions).diagnose()
        notes += hints + missed_crossings(expected, deviation, diagnosis)
    if wrong_start:
        chance, diagnosis = 1 / len(moments), UNKNOWN
        notes.append(wrong_start)
    rate = cross_validate(expected, limits, observed, observable)
    if rate is None and case.depends_on_time:
        notes.append("No rate is fitted: a case that depends on the time has no stationary value.")
    elif rate is None:
        notes.append(
            "No rate is fitted: that needs three times at which an observable nears a "
            "stationary value, clear of the noise."
        )
    errors, band = expected.errors[:, expected.named], expected.band
    slack = 1e-9 * abs(observed[:, expected.named]) + expected.run.tolerance * (band == 0)
    tables = {
        "particles": observed,
        "pde": expected.values,
        "step_bias": expected.step_bias,
        "finite_n_bias": expected.size_bias,
        "sampling_noise": deviation,
        "standard_error": errors,
        "band": band,
    }
    return Verdict(
        consistent=chance > level,
        p_value=chance,
        level=level,
        diagnosis=diagnosis,
        count=count,
        replicas=replicas,
        step=options.step and float(options.step),
        reference_count=expected.reference_count,
        times=list(expected.times),
        moments={
            name: {key: plain(table[:, k]) for key, table in tables.items()}
            for k, name in enumerate(moment_names(case))
        },
        moments_within_band=not (abs(deviation[:, expected.named]) > band + slack).any(),
        distances=_distances(expected, observed),
        rate=rate,
        study=None,
        seconds=perf_counter() - began,
        notes=tuple(notes),
        case=case,
        pictures=_pictures(expected, positions),
    )


def _distances(expected: Expected, observed: Array) -> dict[str, dict[str, Any]]:
    """Kolmogorov's, between each marginal and the PDE's, at the levels that the probes hold."""
    found = {}
    for k, name in enumerate(expected.case.variables):
        own = slice(first := expected.smooth.stop + k * (LEVELS - 1), first + LEVELS - 1)
        chance = abs(expected.scatter[..., own]).max(axis=-1)
        found[name] = {
            "distance": plain(abs(observed - expected.values)[:, own].max(axis=-1)),
            "after_bias": plain(abs(observed - expected.centre)[:, own].max(axis=-1)),
            "band": plain(np.quantile(chance, [1 - BAND, BAND], axis=0)),
        }
    return found


def _pictures(expected: Expected, positions: Array) -> list[dict[str, Any]]:
    pictures, shares = [], (np.arange(QUANTILES) + 0.5) / QUANTILES
    survivors = (~np.isnan(positions[..., 0])).sum(axis=(0, 2))
    count = max(int((survivors >= LEAST_PICTURED).sum()), int(survivors[0] > 0))
    for index in np.unique(
        np.linspace(0, count - 1, min(count, MOST_PICTURES)).round().astype(int)
    ):
        time, marginals = expected.times[index], []
        exact = marginals_of(expected.run.states[time])
        for k, (edges, levels) in enumerate(expected.features.probes[index].tables):
            values = positions[:, index, :, k].ravel()
            values = values[~np.isnan(values)]
            low, high = np.interp([1e-3, 1 - 1e-3], levels, edges)
            ends = np.quantile(values, [1e-3, 1 - 1e-3]).clip(2 * low - high, 2 * high - low)
            x = np.linspace(min(low, ends[0]), max(high, ends[1]), 5 * BINS + 1)
            marginals.append(
                {
                    "x": x.tolist(),
                    "density": exact.density(k, x).tolist(),
                    "histogram": (
                        np.histogram(values, x[::5])[0] / (len(values) * (x[5] - x[0]))
                    ).tolist(),
                    "quantiles": [
                        np.interp(shares, levels, edges).tolist(),
                        np.quantile(values, shares).tolist(),
                    ],
                }
            )
        pictures.append({"time": time, "marginals": marginals})
    return pictures
