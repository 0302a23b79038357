"""The rate at which an observable nears its stationary value, fitted alike for both solvers."""

from typing import Any

import numpy as np

from fp_solver.analysis.stationary import find_steady
from fp_solver.errors import InputError, ToleranceError
from fp_solver.model.arrays import Array
from fp_solver.particles.estimates import moment_names
from fp_solver.validation.expected import Expected
from fp_solver.validation.features import named_values

CLEAR = 6.0  # standard errors: where the distance to the limit is below this, it is noise
LEAST_TIMES = 3
CONFIDENCE = 0.95


def limits_of(expected: Expected) -> Array | None:
    """Of the named moments, at the stationary state that the run ends nearest."""
    if expected.case.depends_on_time:
        return None
    try:
        states = find_steady(expected.run.case, rates=False).states
    except (InputError, ToleranceError):  # the verdict needs no rest, and a density may circle
        return None
    case, last = expected.case, named_values(expected.run, expected.times)[-1]
    rows = []
    for state in states:
        if state.mean is not None and state.covariance is not None:
            risk = [np.nan if case.exits else state.energies["risk"]] if case.network else []
            observed, mass = state.observables.values(), [0.0] * bool(case.exits)
            row = np.array(
                [*state.mean, *np.diag(state.covariance), *risk, *observed, *mass], dtype=float
            )
            # Of a family, only the risk is the same for every member.
            same = [name == "risk" or not state.symmetry_modes for name in moment_names(case)]
            rows.append((abs(row - last)[: 2 * case.dimension].sum(), np.where(same, row, np.nan)))
    return min(rows, key=lambda pair: pair[0])[1] if rows else None


def cross_validate(
    expected: Expected, limits: Array | None, observed: Array, observable: str | None
) -> dict[str, Any] | None:
    """For the `observable`, or else the one that falls furthest above its noise, if any does."""
    names, times = moment_names(expected.case), np.array(expected.times)
    errors = np.where(np.isnan(observed), np.nan, expected.errors)
    best: tuple[float, int, slice] | None = None
    for k in range(len(names)) if limits is not None else ():
        assert limits is not None
        gaps = expected.values[:, k] - limits[k]
        window = _window(gaps, errors[:, k])
        if observable in (None, names[k]) and window.stop - window.start >= LEAST_TIMES:
            fall = gaps[window.start] / gaps[window.stop - 1]
            best = (fall, k, window) if best is None or fall > best[0] else best
    if best is None or limits is None:
        return None
    _, k, window = best
    gaps = expected.values[window, k] - limits[k]
    # The weights follow the precision of each logarithm, as far as the tenth part.
    weights = np.minimum(abs(gaps) / errors[window, k], 10 * CLEAR)

    def rate(deviations: Array) -> Array:
        logarithms = np.log(abs(gaps + deviations) + 1e-300)
        return -np.polynomial.polynomial.polyfit(times[window], logarithms.T, 1, w=weights)[1]

    found = float(rate((observed - expected.centre)[window, k]))
    reach = float(
        np.quantile(abs(rate(expected.scatter[:, window, k]) - rate(0 * gaps)), CONFIDENCE)
    )
    return {
        "observable": names[k],
        "limit": float(limits[k]),
        "window": times[window][[0, -1]].tolist(),
        "pde": float(rate(0 * gaps)),
        "particles": found,
        "interval": [found - reach, found + reach],
        "agrees": bool(abs(found - rate(0 * gaps)) <= reach),
    }


def _window(gaps: Array, errors: Array) -> slice:
    """The last stretch over which the PDE's gap shrinks steadily, clear of the noise."""
    clear = np.flatnonzero((abs(gaps) > CLEAR * errors) & (errors > 0))
    if not len(clear):
        return slice(0, 0)
    first = last = int(clear[-1])
    while first - 1 in clear and gaps[first - 1] / gaps[first] > 1:
        first -= 1
    return slice(first, last + 1)
