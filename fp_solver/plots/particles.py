"""The particles' moments over time, their exits, and their marginals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fp_solver.model.arrays import Array
from fp_solver.particles.estimates import moment_names
from fp_solver.particles.result import ParticleResult
from fp_solver.plots.style import (
    DENSITY_COLOUR,
    GIBBS_COLOUR,
    exit_label,
    few,
    panel_list,
    time_label,
)

MOST_PANELS = 16
HISTOGRAM: dict[str, Any] = {"bins": 50, "density": True, "histtype": "step"}


def moments_figure(result: ParticleResult) -> Figure:
    """With two standard errors either way."""
    history, names = result.history, moment_names(result.case)[::-1][: MOST_PANELS - 1][::-1]
    estimated = any(entry["free_energy"] is not None for entry in result.at)
    names = [name for name in names if name != "mass" or not result.case.exits]
    figure, cells = panel_list(len(names) + estimated + 2 * bool(result.case.exits), 1.9, 1.5)
    for axes, name in zip(cells, names, strict=False):
        draw_column(axes, history, name, color=DENSITY_COLOUR)
        axes.set_title(name, parse_math=False)
        axes.set_xlabel("t")
    if result.case.exits:
        draw_survival(cells[-2], result)
        draw_exit_times(cells[-1], result)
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


def draw_column(axes: Axes, history: Mapping[str, Array], name: str, **style: Any) -> Line2D:
    """With two standard errors either way, if it has them."""
    times, values = history["time"], history[name]
    reach = 2 * np.nan_to_num(history.get(f"{name}_error", 0))
    (line,) = axes.plot(times, values, **style)
    axes.fill_between(
        times, values - reach, values + reach, color=line.get_color(), alpha=0.25, linewidth=0
    )
    return line


def draw_survival(axes: Axes, result: ParticleResult) -> None:
    lines = [draw_column(axes, result.history, "mass", color="0.2")]
    for k, name in enumerate(result.case.exits):
        lines.append(draw_column(axes, result.history, f"exit_{name}", color=f"C{k}"))
    for text in axes.legend(lines, ["inside", *result.case.exits], fontsize=7).get_texts():
        text.set_parse_math(False)
    axes.set(xlabel="t", title="survival, and exits so far")


def draw_exit_times(axes: Axes, result: ParticleResult) -> None:
    times, boundaries = result.exit_times, result.exit_boundaries
    assert times is not None
    left = times[~np.isnan(times)]
    edges = np.linspace(0, (np.quantile(left, 0.995) if left.size else 0) or result.times[-1], 51)
    for k, name in enumerate(result.case.exits):
        counts = np.histogram(times[boundaries == k], edges)[0]
        axes.stairs(counts / (times.size * edges[1]), edges, color=f"C{k}", label=exit_label(name))
    axes.set(xlabel="t", title="density of exit times")


def histograms_figure(result: ParticleResult) -> Figure:
    figure, cells = panel_list(min(result.case.dimension, MOST_PANELS), 2.2, 1.7)
    for place, axes in enumerate(cells):
        draw_histograms(axes, result, place, few(result.times), key=place == 0)
    return figure


def draw_histograms(
    axes: Axes, result: ParticleResult, place: int, times: Sequence[float], key: bool, **style: Any
) -> None:
    """Of one variable, with the replicas pooled."""
    for time in times:
        values = result.positions[:, result.times.index(time), :, place].ravel()
        values = values[~np.isnan(values)]
        if len(values) and np.ptp(values):
            axes.hist(values, **{**HISTOGRAM, "label": time_label(time), **style})
    axes.set_xlabel(result.case.variables[place], parse_math=False)
    if key:
        axes.set_ylabel("survivors' density" if result.case.exits else "density")
        if axes.patches:
            axes.legend(fontsize=7)
