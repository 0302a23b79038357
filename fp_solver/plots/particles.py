"""The particles' moments over time, their exits, and their marginals."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fp_solver.model.arrays import Array
from fp_solver.particles.estimates import moment_names
from fp_solver.particles.result import ParticleResult
from fp_solver.plots.style import DENSITY_COLOUR, GIBBS_COLOUR, few, panel_list, time_label

MOST_PANELS = 16


def moments_figure(result: ParticleResult) -> Figure:
    """With two standard errors either way."""
    history, names = result.history, moment_names(result.case)[::-1][: MOST_PANELS - 1][::-1]
    estimated = any(entry["free_energy"] is not None for entry in result.at)
    names = [name for name in names if name != "mass" or not result.case.exits]
    figure, cells = panel_list(len(names) + estimated + 2 * bool(result.case.exits), 1.9, 1.5)
    for axes, name in zip(cells, names, strict=False):
        _draw_column(axes, history, name, DENSITY_COLOUR)
        axes.set_title(name, parse_math=False)
        axes.set_xlabel("t")
    if result.case.exits:
        _draw_exits(result, *cells[-2:])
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


def _draw_column(axes: Axes, history: Mapping[str, Array], name: str, colour: str) -> Line2D:
    times, values, reach = (
        history["time"],
        history[name],
        2 * np.nan_to_num(history[f"{name}_error"]),
    )
    axes.fill_between(times, values - reach, values + reach, color=colour, alpha=0.25, linewidth=0)
    return axes.plot(times, values, color=colour)[0]


def _draw_exits(result: ParticleResult, shares: Axes, moments: Axes) -> None:
    times, boundaries = result.exit_times, result.exit_boundaries
    assert times is not None
    left = times[~np.isnan(times)]
    edges = np.linspace(0, (np.quantile(left, 0.995) if left.size else 0) or result.times[-1], 51)
    lines = [_draw_column(shares, result.history, "mass", "0.2")]
    for k, name in enumerate(result.case.exits):
        lines.append(_draw_column(shares, result.history, f"exit_{name}", f"C{k}"))
        counts = np.histogram(times[boundaries == k], edges)[0]
        moments.stairs(counts / (times.size * edges[1]), edges, color=f"C{k}")
    for text in shares.legend(lines, ["inside", *result.case.exits], fontsize=7).get_texts():
        text.set_parse_math(False)
    shares.set(xlabel="t", title="survival, and exits so far")
    moments.set(xlabel="t", title="density of exit times")


def histograms_figure(result: ParticleResult) -> Figure:
    names, times = result.case.variables[:MOST_PANELS], few(result.times)
    figure, cells = panel_list(len(names), 2.2, 1.7)
    for k, (axes, name) in enumerate(zip(cells, names, strict=True)):
        for time in times:
            values = result.positions[:, result.times.index(time), :, k].ravel()
            values = values[~np.isnan(values)]
            if len(values) and np.ptp(values):
                axes.hist(values, 50, density=True, histtype="step", label=time_label(time))
        axes.set_xlabel(name, parse_math=False)
    cells[0].set_ylabel("survivors' density" if result.case.exits else "density")
    if cells[0].patches:
        cells[0].legend(fontsize=7)
    return figure
