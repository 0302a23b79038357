"""The probability current under a force, and the exits through absorbing boundaries."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fp_solver.evolution.result import Result
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.views import view_of
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.plots.density import beside_others, draw_curve
from fp_solver.plots.maps import COLOUR_BAR, draw_map
from fp_solver.plots.style import DENSITY_COLOUR, exit_label, panel_list, panels

ARROWS = 17  # along each axis
LEAST_SHOWN = 1e-4  # of the mass: the exits are drawn until no more is left


def current_figure(
    case: Case, density: Snapshot, current: Sequence[Snapshot], title: str
) -> Figure:
    """In three dimensions, each pair of variables has its marginal current."""
    if case.dimension == 1:
        figure, ((axes,),) = panels(1, 1, 3.2, 2.2)
        draw_current(axes, case, density, current, [0], title)
        return figure
    pairs = [[0, 1], [0, 2], [1, 2]][: 2 * case.dimension - 3]
    figure, cells = panel_list(len(pairs), 2.8, 2.8, COLOUR_BAR)
    for axes, pair in zip(cells, pairs, strict=True):
        draw_current(axes, case, density, current, pair, title)
    return figure


def draw_current(
    axes: Axes,
    case: Case,
    density: Snapshot,
    current: Sequence[Snapshot],
    places: list[int],
    title: str,
) -> None:
    """The marginal current at those places: a curve for one, and arrows over a map for two."""
    names, view = [case.variables[k] for k in places], view_of([density])[places]
    parts = [current[k].marginal(*places) for k in places]
    if len(places) == 1:
        span = beside_others(axes, view[0])
        draw_curve(axes, parts[0], span, "-", signed=True, color=DENSITY_COLOUR)
        axes.set(ylabel="probability current", title=title)
        axes.set_xlabel(names[0], parse_math=False)
        return
    draw_map(axes, density.marginal(*places), view, names, "Blues", case)
    lines = [np.linspace(low, high, 2 * ARROWS + 1)[1::2] for low, high in view]
    flow = np.array([part.space.resample(part.values, lines).T for part in parts])
    speeds = np.hypot(*flow / np.ptp(view, axis=1)[:, None, None])
    flow[:, speeds <= 0.02 * speeds.max()] = np.nan
    if speeds.max() > 0:
        scale = ARROWS * speeds.max() / 1.3
        axes.quiver(
            *lines, *flow, angles="xy", scale_units="xy", scale=scale, color="0.1", pivot="mid"
        )
    axes.set_title(f"density and current{title and ',  '}{title}")


def exits_figure(result: Result) -> Figure:
    figure, ((left, right),) = panels(1, 2, 2.8, 2.1)
    draw_exits(left, result)
    draw_exit_flux(right, result)
    return figure


def draw_exits(axes: Axes, result: Result) -> None:
    """Between the steps, each curve is interpolated. Over the first, it is not known."""
    time, later = _exit_times(result)
    survival = np.ones(len(later))
    for label, curve in _exit_curves(result):
        survival -= curve(later)
        (line,) = axes.plot(later, curve(later), label=label)
        axes.plot(time[:2], curve(time[:2]), ":", color=line.get_color())
    axes.plot(later, survival, color="0.15", label="survival")
    axes.plot(time[:2], result.history["mass"][:2], ":", color="0.15")
    axes.set(xlabel="t", ylabel="probability", ylim=(0, 1.02), xlim=(0, time[-1]))
    axes.legend()


def draw_exit_flux(axes: Axes, result: Result) -> None:
    time, later = _exit_times(result)
    for label, curve in _exit_curves(result):
        (line,) = axes.plot(later, curve(later, 1).clip(0), label=label)
        axes.plot(time[1:], curve(time[1:], 1), ".", color=line.get_color(), markersize=4)
    if (early := 1 - result.history["mass"][1]) > 0.01:
        axes.set_title(f"{early:.0%} left before the first point", color="0.4")
    axes.set(
        xlabel="t", ylabel="exit flux: the exit time's density", ylim=(0, None), xlim=(0, time[-1])
    )


def _exit_times(result: Result) -> tuple[Array, Array]:
    """The steps that are drawn, and many times between them, from the first step's end on."""
    time = result.history["time"][: np.searchsorted(-result.history["mass"], -LEAST_SHOWN) + 1]
    return time, np.interp(np.linspace(1, len(time) - 1, 400), np.arange(len(time)), time)


def _exit_curves(result: Result) -> Iterator[tuple[str, Any]]:
    """Each boundary's label, and a spline through the mass that has left by it."""
    from scipy.interpolate import CubicHermiteSpline  # slow to load

    time, _ = _exit_times(result)
    for name in result.case.exits:
        exits, flux = (result.history[f"{k}_{name}"][: len(time)] for k in ("exit", "flux"))
        yield exit_label(name), CubicHermiteSpline(time, exits, np.nan_to_num(flux))
