"""The paper's results along a run: duality, the entropy sandwich, and the rate."""

import numpy as np
from matplotlib.figure import Figure

from fp_solver.analysis.theorems import clear_steps
from fp_solver.evolution.result import Result
from fp_solver.plots.style import DENSITY_COLOUR, GIBBS_COLOUR, THIRD_COLOUR, panels


def theorems_figure(result: Result) -> Figure:
    history, theorems, temperature = result.history, result.theorems, result.case.temperature
    assert theorems is not None
    time, clear = history["time"], clear_steps(history)
    figure, ((duality, sandwich, rates),) = panels(1, 3, 2.3, 2.1)
    primal, optimum = history["free_energy"], theorems["optimal_free_energy"]
    duality.plot(time, primal, color=DENSITY_COLOUR, label="primal $L(q_t)$")
    duality.plot(time, history["dual_objective"], color=GIBBS_COLOUR, label="dual $D(r_t)$")
    duality.axhline(optimum, color="0.5", linewidth=0.7, linestyle=":", label="L*")
    # The dual can start far below, which would flatten all the rest.
    if (height := np.nanmax(primal) - optimum) > 0:
        duality.set_ylim(max(duality.get_ylim()[0], optimum - 2 * height), optimum + 1.1 * height)
    duality.set(xlabel="t", title="duality")
    duality.legend()
    for name, label, colour, dashes in (
        ("duality_gap", "λ KL($q_t$ ‖ $p_{q_t}$)", GIBBS_COLOUR, "--"),
        ("suboptimality", "$L(q_t)$ − L*", DENSITY_COLOUR, ".-"),
        ("sandwich_lower", "λ KL($q_t$ ‖ q*)", THIRD_COLOUR, ":"),
    ):
        shown = np.where(clear & (history[name] > 0), history[name], np.nan)
        sandwich.plot(time, shown, dashes, color=colour, label=label, markersize=3)
    sandwich.set(xlabel="t", title="entropy sandwich, where above its error")
    rate = history["instantaneous_rate"]
    rates.plot(time, rate, ".-", color=DENSITY_COLOUR, markersize=3, label="instantaneous")
    if theorems["fitted_rate"] is not None:
        fitted = theorems["fitted_rate"]
        label = f"fitted: {fitted:.4g}"
        rates.plot(theorems["fitted_window"], [fitted] * 2, color="0.1", linewidth=2.5, label=label)
    ratio = np.where(clear, 2 * temperature * history["lsi_ratio"], np.nan)
    rates.plot(time, ratio, "--", color=GIBBS_COLOUR, label="λ I / KL, at least 2λα")
    rates.set(xlabel="t", title="rate of decay of L − L*")
    for axes, values in ((sandwich, history["suboptimality"][clear]), (rates, rate)):
        axes.set_xlim(duality.get_xlim())
        axes.legend()
        if (values > 0).any() and np.nanmax(values) > 5 * np.nanmin(values):
            axes.set_yscale("log")
    return figure
