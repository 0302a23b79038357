"""The particles' moments over time, and their last marginals."""

import numpy as np
from matplotlib.figure import Figure

from fp_solver.particles.estimates import moment_names
from fp_solver.particles.result import ParticleResult
from fp_solver.plots.style import DENSITY_COLOUR, GIBBS_COLOUR, few, panel_list, time_label

MOST_PANELS = 16


def moments_figure(result: ParticleResult) -> Figure:
    """With two standard errors either way."""
    history, names = result.history, moment_names(result.case)[::-1][: MOST_PANELS - 1][::-1]
    estimated = any(entry["free_energy"] is not None for entry in result.at)
    figure, cells = panel_list(len(names) + estimated, 1.9, 1.5)
    for axes, name in zip(cells, names, strict=False):
        reach = 2 * np.nan_to_num(history[f"{name}_error"])
        axes.fill_between(
            history["time"],
            history[name] - reach,
            history[name] + reach,
            color=DENSITY_COLOUR,
            alpha=0.25,
            linewidth=0,
        )
        axes.plot(history["time"], history[name], color=DENSITY_COLOUR)
        axes.set_title(name, parse_math=False)
        axes.set_xlabel("t")
    if estimated:
        for key, label, colour in (
            ("free_energy", "L", DENSITY_COLOUR),
            ("dual_objective", "D", GIBBS_COLOUR),
        ):
            values, errors = np.array(
                [(e[key], e["standard_errors"][key]) for e in result.at], dtype=float
            ).T
            cells[-1].errorbar(
                result.times, values, 2 * np.nan_to_num(errors), fmt=".-", color=colour, label=label
            )
        cells[-1].set(xlabel="t", title="estimates of L and D")
        cells[-1].legend()
    return figure


def histograms_figure(result: ParticleResult) -> Figure:
    names, times = result.case.variables[:MOST_PANELS], few(result.times)
    figure, cells = panel_list(len(names), 2.2, 1.7)
    for k, (axes, name) in enumerate(zip(cells, names, strict=True)):
        for time in times:
            values = result.positions[:, result.times.index(time), :, k].ravel()
            if np.ptp(values):
                axes.hist(values, 50, density=True, histtype="step", label=time_label(time))
        axes.set_xlabel(name, parse_math=False)
    cells[0].set_ylabel("density")
    cells[0].legend(fontsize=7)
    return figure
