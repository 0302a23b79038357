"""A sweep's main quantities against its keys."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from fp_solver.io.sweep_result import INCONSISTENT, OK, SweepResult, main_columns, main_records
from fp_solver.model.arrays import Array
from fp_solver.model.records import Record
from fp_solver.plots.maps import COLOUR_BAR
from fp_solver.plots.style import DENSITY_COLOUR, label_short_log_axes, panel_list

MOST_CURVES = 8
DECADES = 100  # the ratio of a quantity's extremes, from which its axis is logarithmic
ROUNDING = 1e-9  # a quantity that varies by less than this share of its size is drawn as constant


def sweep_figure(result: SweepResult) -> Figure:
    drawing = SweepDrawing(result)
    figure, panels = panel_list(
        len(drawing.columns), 2.4, 2.0, COLOUR_BAR if drawing.mapped else 0.2
    )
    for axes, column in zip(panels, drawing.columns, strict=True):
        drawing.draw(axes, column, key=axes is panels[0])
    return figure


class SweepDrawing:
    """Points that failed are left out, and marked along the axis."""

    def __init__(self, result: SweepResult) -> None:
        self._result, self._keys = result, list(result.over)
        self._sound = np.array([row["status"] in (OK, INCONSISTENT) for row in result.rows])
        self.records: list[list[Record]] = [
            main_records(result, row) if sound else [{}]
            for row, sound in zip(result.rows, self._sound, strict=True)
        ]
        main = main_columns(result)
        known = [name for name in main if any(x[0].get(name) is not None for x in self.records)]
        self.columns = known or main[:1]
        # The points' numbers, with the key that has more values first.
        self._grid = np.arange(len(result.rows)).reshape(len(result.over[self._keys[0]]), -1)
        if self._grid.shape[0] < self._grid.shape[1]:
            self._keys, self._grid = self._keys[::-1], self._grid.T
        self.mapped = self._grid.shape[1] > MOST_CURVES

    def draw(self, axes: Any, column: str, key: bool) -> None:
        result, values = self._result, self._values(column)
        known = values[np.isfinite(values)]
        spread = 10 if result.scales[self._keys[0]] == "log" else DECADES
        log = bool(known.size and known.max() > spread * known.min() > 0)
        log &= column.split("_")[0] not in ("mean", "order")
        last = " at the last time" * (result.command in ("run", "particles"))
        lowest = ", lowest state" * (result.command == "steady" and len(self._keys) == 2)
        axes.set_title(column + last + lowest, parse_math=False)
        x, flat = _axis(axes, "x", result, self._keys[0]), self._flat_limits(known, column)
        if self.mapped:
            return self._draw_map(axes, x, values, LogNorm() if log else Normalize(*flat or ()))
        self._draw_curves(axes, x, values, column)
        axes.ticklabel_format(axis="y", useOffset=False)
        if flat:
            axes.update_datalim([(x[0], limit) for limit in flat])
            axes.autoscale_view()
        elif log:
            axes.set_yscale("log")
        label_short_log_axes(axes)
        if key and axes.get_legend_handles_labels()[0]:
            title = self._keys[1] if self._keys[1:] else None
            # Without a frame, its marks would pass for points.
            legend = axes.legend(title=title, fontsize=7, title_fontsize=7, frameon=True)
            for text in (*legend.get_texts(), legend.get_title()):
                text.set_parse_math(False)

    def _values(self, column: str) -> Array:
        return np.array([x[0].get(column) for x in self.records], dtype=float)[self._grid]

    def _draw_map(self, axes: Any, x: Array, values: Array, norm: Normalize) -> None:
        y = _axis(axes, "y", self._result, self._keys[1])
        edges = _edges(x, axes.get_xscale()), _edges(y, axes.get_yscale())
        ordered = values[np.ix_(np.argsort(x), np.argsort(y))].T
        mesh = axes.pcolormesh(*edges, ordered, norm=norm, rasterized=True)
        label_short_log_axes(axes)
        across, up = np.nonzero(~self._sound[self._grid])
        axes.plot(x[across], y[up], "x", color="red", markersize=4)
        axes.figure.colorbar(mesh, cax=axes.inset_axes((1.04, 0, 0.05, 1)))

    def _draw_curves(self, axes: Any, x: Array, values: Array, column: str) -> None:
        result, others, order = self._result, self._keys[1:], np.argsort(x)
        every_state = result.command == "steady" and not others
        errors = np.nan_to_num(self._values(f"standard_errors_{column}"))
        for k, curve in enumerate(values.T):
            colour = colormaps["viridis"](k / values.shape[1]) if others else DENSITY_COLOUR
            label = _short(result.over[others[0]][k]) if others else None
            marks = "o" if every_state else "o-"
            axes.plot(x[order], curve[order], marks, color=colour, label=label, markersize=3)
            if errors.any():
                axes.errorbar(x, curve, errors[:, k], fmt="none", color=colour, linewidth=0.8)
        if every_state:
            _draw_other_states(axes, x, self.records, column)
        if (failed := ~self._sound[self._grid].all(axis=1)).any():
            place = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            axes.plot(x[failed], np.zeros(failed.sum()), "x", color="red", label="failed", **place)

    def _flat_limits(self, known: Array, column: str) -> tuple[float, float] | None:
        """Limits for a constant, whose errors would else fill the panel like data."""
        if not known.size:
            return None
        size = max(float(abs(known).max()), float(column.startswith("order_")))
        if column.startswith("mean_"):  # which is often 0
            variances = self._values("covariance_{0}_{0}".format(column.removeprefix("mean_")))
            size = max(size, np.sqrt(abs(np.nan_to_num(variances)).max()))
        # In a study of the resolution, the errors are the data.
        studied = any(key.startswith(("mesh", "solve.tolerance")) for key in self._keys)
        share = ROUNDING if studied else max(self._result.case.tolerance, ROUNDING)
        if np.ptp(known) >= share * size:
            return None
        return known[0] - size / 10, known[0] + size / 10


def _edges(places: Any, scale: str) -> Any:
    """Of the cells round the places: halfway between them, as the axis shows it."""
    shown = np.sort(np.log(places) if scale == "log" else places)
    padded = np.pad(shown, 1, "reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if scale == "log" else edges


def _draw_other_states(axes: Any, x: Array, records: list[list[Record]], column: str) -> None:
    for stable, name in ((True, "stable"), (False, "unstable")):
        marks = [
            (place, state[column])
            for place, states in zip(x, records, strict=True)
            for state in states
            if state.get("stable") is stable and state.get(column) is not None
        ]
        if marks:
            look = {"color": DENSITY_COLOUR, "markerfacecolor": None if stable else "white"}
            axes.plot(*np.transpose(marks), "o", markersize=3.5, label=name, **look)


def _axis(axes: Any, side: str, result: SweepResult, key: str) -> Any:
    """Where the key's values lie. Those that are not numbers are set out in order."""
    values, axis = result.over[key], getattr(axes, f"{side}axis")
    axis.set_label_text(key, parse_math=False)
    if all(isinstance(x, int | float) for x in values):
        axes.set(**{f"{side}scale": "log" if result.scales[key] == "log" else "linear"})
        return np.array(values, dtype=float)
    axis.set_ticks(range(len(values)), map(_short, values), parse_math=False, fontsize=7)
    return np.arange(len(values), dtype=float)


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)[:18]
