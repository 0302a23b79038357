"""A sweep's main quantities against its keys."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from fp_solver.io.sweep_result import INCONSISTENT, OK, SweepResult, main_columns, main_records
from fp_solver.model.records import Record
from fp_solver.plots.maps import COLOUR_BAR
from fp_solver.plots.style import DENSITY_COLOUR, panel_list

MOST_CURVES = 8
DECADES = 100  # the ratio of a quantity's extremes, from which its axis is logarithmic
ROUNDING = 1e-9  # a quantity that varies by less than this share of its size is drawn as constant


def sweep_figure(result: SweepResult) -> Figure:
    """Points that failed are left out, and marked along the axis."""
    sound = [row["status"] in (OK, INCONSISTENT) for row in result.rows]
    records: list[list[Record]] = [
        main_records(result, row) if ok else [{}]
        for row, ok in zip(result.rows, sound, strict=True)
    ]
    columns = main_columns(result)
    columns = [c for c in columns if any(x[0].get(c) is not None for x in records)] or columns[:1]
    keys = list(result.over)
    grid = np.arange(len(records)).reshape(len(result.over[keys[0]]), -1)
    if len(keys) == 2 and grid.shape[0] < grid.shape[1]:
        keys, grid = keys[::-1], grid.T
    mapped = grid.shape[1] > MOST_CURVES
    figure, panels = panel_list(len(columns), 2.4, 2.0, COLOUR_BAR if mapped else 0.2)
    for axes, column in zip(panels, columns, strict=True):
        values = np.array([x[0].get(column) for x in records], dtype=float)[grid]
        known = values[np.isfinite(values)]
        log = bool(known.size and known.min() > 0) and column.split("_")[0] != "mean"
        log = (
            log and known.max() > (10 if result.scales[keys[0]] == "log" else DECADES) * known.min()
        )
        flat = _flat_limits(known, column, records)
        x = _axis(axes, "x", result, keys[0])
        order = np.argsort(x)
        last = " at the last time" * (result.command in ("run", "particles"))
        lowest = ", lowest state" * (result.command == "steady" and len(keys) == 2)
        axes.set_title(column + last + lowest, parse_math=False)
        if mapped:
            y = _axis(axes, "y", result, keys[1])
            ordered = values[order][:, np.argsort(y)].T
            norm = LogNorm() if log else Normalize(*flat or (None, None))
            edges = _edges(x, axes.get_xscale()), _edges(y, axes.get_yscale())
            mesh = axes.pcolormesh(*edges, ordered, norm=norm, rasterized=True)
            across, up = np.nonzero(~np.array(sound)[grid])
            axes.plot(x[across], y[up], "x", color="red", markersize=4)
            figure.colorbar(mesh, cax=axes.inset_axes((1.04, 0, 0.05, 1)))
            continue
        for k, curve in enumerate(values.T):
            colour = colormaps["viridis"](k / grid.shape[1]) if keys[1:] else DENSITY_COLOUR
            label = _short(result.over[keys[1]][k]) if keys[1:] else None
            joined = "" if result.command == "steady" and not keys[1:] else "-"
            axes.plot(x[order], curve[order], f"o{joined}", color=colour, label=label, markersize=3)
            if result.command == "particles":
                errors = [records[n][0].get(f"standard_errors_{column}") or 0 for n in grid[:, k]]
                axes.errorbar(x, curve, errors, fmt="none", color=colour, linewidth=0.8)
        if result.command == "steady" and not keys[1:]:
            _draw_other_states(axes, x, records, column, axes is panels[0])
        if (failed := ~np.array(sound)[grid].all(axis=1)).any():
            place = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            axes.plot(x[failed], np.zeros(failed.sum()), "x", color="red", label="failed", **place)
        if flat:
            axes.update_datalim([(x[0], limit) for limit in flat])
            axes.autoscale_view()
        if log:
            axes.set_yscale("log")
    if panels[0].get_legend_handles_labels()[0]:
        # Without a frame, its marks would pass for points.
        legend = panels[0].legend(
            title=keys[1] if keys[1:] else None, fontsize=7, title_fontsize=7, frameon=True
        )
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_parse_math(False)
    return figure


def _flat_limits(
    known: Any, column: str, records: list[list[Record]]
) -> tuple[float, float] | None:
    """Limits for a constant, whose rounding errors would else fill the panel like data."""
    if not known.size:
        return None
    size = abs(known).max()
    if column.startswith("mean_"):  # which is often 0
        spread = "covariance_{0}_{0}".format(column.removeprefix("mean_"))
        size = max(size, *(abs(x[0].get(spread) or 0) ** 0.5 for x in records))
    if np.ptp(known) >= ROUNDING * size:
        return None
    return known[0] - size / 10, known[0] + size / 10


def _edges(places: Any, scale: str) -> Any:
    """Of the cells round the places: halfway between them, as the axis shows it."""
    shown = np.sort(np.log(places) if scale == "log" else places)
    padded = np.pad(shown, 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if scale == "log" else edges


def _draw_other_states(
    axes: Any, x: Any, records: list[list[Record]], column: str, named: bool
) -> None:
    for stable, name in ((True, "stable"), (False, "unstable")):
        marks = [
            (place, state[column])
            for place, states in zip(x, records, strict=True)
            for state in states
            if state.get("stable") is stable and state.get(column) is not None
        ]
        if marks:
            look = {"color": DENSITY_COLOUR, "markerfacecolor": None if stable else "white"}
            axes.plot(*np.transpose(marks), "o", markersize=3.5, label=name * named, **look)


def _axis(axes: Any, side: str, result: SweepResult, key: str) -> Any:
    """Where the key's values lie. Those that are not numbers are set out in order."""
    values, axis = result.over[key], getattr(axes, f"{side}axis")
    axis.set_label_text(key, parse_math=False)
    if all(isinstance(x, int | float) for x in values):
        axes.set(**{f"{side}scale": "log" if result.scales[key] == "log" else "linear"})
        axis.set_tick_params(which="minor", label1On=max(values) < 10 * min(values), labelsize=6)
        return np.array(values, dtype=float)
    axis.set_ticks(range(len(values)), map(_short, values), parse_math=False, fontsize=7)
    return np.arange(len(values), dtype=float)


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)[:18]
