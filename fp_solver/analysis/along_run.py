"""The least α(p_q) along a run, and the rate theorem with that constant."""

from typing import Any

import numpy as np

from fp_solver.analysis.constants import find_constants
from fp_solver.analysis.measure import Measure
from fp_solver.analysis.mesh_terrain import terrain_of
from fp_solver.analysis.settling import Settler
from fp_solver.analysis.theorems import clear_steps
from fp_solver.errors import InputError
from fp_solver.evolution.result import Result
from fp_solver.model.case import Case

TIMES = {1: 24, 2: 10, 3: 4}
FINEST = {1: 1e-8, 2: 1e-4, 3: 1e-3}  # the least over a few times is no more exact than this
MOST_TIMES = 50


def sampling_times(case: Case) -> list[float]:
    """Closer together early on, when p_q changes fastest."""
    shares = np.geomspace(2e-3, 1, TIMES[min(case.dimension, 3)])[:-1]
    return [0.0, *(float(f"{t:.2g}") for t in shares * case.run_times()[-1]), *case.saved_times]


def along_run(settler: Settler, run: Result, fixed: tuple[float, float] | None) -> dict[str, Any]:
    """`fixed` is ρ and α, if p_q does not depend on q."""
    tolerance = max(settler.tolerance, FINEST[settler.case.dimension])
    times = list(run.states)[:: 1 + (len(run.states) - 1) // MOST_TIMES]
    rows: list[dict[str, Any]] = []
    for time in times:
        poincare, lsi = fixed or _constants(settler, run, time, tolerance)
        rows.append({"time": time, "poincare": poincare, "lsi": lsi})
    known = [row for row in rows if row["lsi"] is not None]
    least = min(known, key=lambda row: row["lsi"]) if known else dict.fromkeys(("lsi", "time"))
    summary = {"at": rows, "least_lsi": least["lsi"], "least_at": least["time"]}
    return (
        summary | {"rate_bound_holds": None, "decay": None} | _rate_bound(run, rows, least["lsi"])
    )


def _rate_bound(run: Result, rows: list[dict[str, Any]], least: float | None) -> dict[str, Any]:
    if least is None or not run.theorems or not run.theorems["apply"]:
        return {}
    history = run.history
    # The theorem runs from any time after which p_q exists.
    begins = [0.0, *(row["time"] for row in rows[1:]), np.inf]
    begin = begins[max((k + 1 for k, row in enumerate(rows) if row["lsi"] is None), default=0)]
    steps = (history["time"] >= begin) & np.isfinite(history["suboptimality"])
    if not steps.any():
        return {}
    time, gap, slack = (
        history[name][steps] for name in ("time", "suboptimality", "suboptimality_error")
    )
    bound = (gap[0] + slack[0]) * np.exp(-2 * least * run.case.temperature * (time - time[0]))
    clear = clear_steps(history)[steps]
    return {
        "rate_bound_holds": bool((gap <= bound + slack).all()),
        "decay": {"time": time[clear].tolist(), "suboptimality": gap[clear].tolist()},
    }


def _constants(
    settler: Settler, run: Result, time: float, tolerance: float
) -> tuple[float | None, float | None]:
    try:
        constants = find_constants(
            terrain_of(Measure.induced(settler, run.states[time]), thorough=True), 2, tolerance
        )
    except InputError:  # p_q does not exist there
        return None, None
    return (constants.poincare, constants.lsi) if constants.error < 0.01 else (None, None)
