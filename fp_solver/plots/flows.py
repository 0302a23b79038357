"""The probability current under a force, and the exits through absorbing boundaries."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from fp_solver.evolution.result import Result
from fp_solver.fem.snapshot import Snapshot
from fp_solver.model.case import Case
from fp_solver.plots.density import draw_curve, view_of
from fp_solver.plots.maps import COLOUR_BAR, draw_map
from fp_solver.plots.style import DENSITY_COLOUR, panel_list, panels

ARROWS = 17  # along each axis
LEAST_SHOWN = 1e-4  # of the mass: the exits are drawn until no more is left


def current_figure(
    case: Case, density: Snapshot, current: Sequence[Snapshot], title: str
) -> Figure:
    """In three dimensions, each pair of variables has its marginal current."""
    names, view = case.variables, view_of([density])
    if case.dimension == 1:
        figure, ((axes,),) = panels(1, 1, 3.2, 2.2)
        draw_curve(axes, current[0], view[0], "-", signed=True, color=DENSITY_COLOUR)
        axes.set(ylabel="probability current", title=title)
        axes.set_xlabel(names[0], parse_math=False)
        return figure
    pairs = [[0, 1], [0, 2], [1, 2]][: 2 * case.dimension - 3]
    figure, cells = panel_list(len(pairs), 2.8, 2.8, COLOUR_BAR)
    for axes, pair in zip(cells, pairs, strict=True):
        draw_map(axes, density.marginal(*pair), view[pair], [names[k] for k in pair], "Blues", case)
        lines = [np.linspace(low, high, 2 * ARROWS + 1)[1::2] for low, high in view[pair]]
        parts = (current[k].marginal(*pair) for k in pair)
        flow = np.array([part.space.resample(part.values, lines).T for part in parts])
        speeds = np.hypot(*flow / np.ptp(view[pair], axis=1)[:, None, None])
        flow[:, speeds <= 0.02 * speeds.max()] = np.nan
        if speeds.max() > 0:
            scale = ARROWS * speeds.max() / 1.3
            axes.quiver(
                *lines, *flow, angles="xy", scale_units="xy", scale=scale, color="0.1", pivot="mid"
            )
        axes.set_title(f"density and current{title and ',  '}{title}")
    return figure


def exits_figure(result: Result) -> Figure:
    """Between the steps, each curve is interpolated. Over the first, it is not known."""
    from scipy.interpolate import CubicHermiteSpline  # slow to load

    history = result.history
    last = np.searchsorted(-history["mass"], -LEAST_SHOWN) + 1
    time = history["time"][:last]
    later = np.interp(np.linspace(1, len(time) - 1, 400), np.arange(len(time)), time)
    figure, ((left, right),) = panels(1, 2, 2.8, 2.1)
    survival = np.ones(len(later))
    for name in result.case.exits:
        exits, flux = (history[f"{kind}_{name}"][:last] for kind in ("exit", "flux"))
        curve = CubicHermiteSpline(time, exits, np.nan_to_num(flux))
        survival -= curve(later)
        # A label that starts with _ is left out of the legend, and a $ begins mathematics.
        (line,) = left.plot(later, curve(later), label="through " + name.replace("$", r"\$"))
        left.plot(time[:2], exits[:2], ":", color=line.get_color())
        right.plot(later, curve(later, 1).clip(0), color=line.get_color())
        right.plot(time[1:], flux[1:], ".", color=line.get_color(), markersize=4)
    left.plot(later, survival, color="0.15", label="survival")
    left.plot(time[:2], history["mass"][:2], ":", color="0.15")
    if (early := 1 - history["mass"][1]) > 0.01:
        right.set_title(f"{early:.0%} left before the first point", color="0.4")
    left.set(xlabel="t", ylabel="probability", ylim=(0, 1.02), xlim=(0, time[-1]))
    left.legend()
    right.set(
        xlabel="t", ylabel="exit flux: the exit time's density", ylim=(0, None), xlim=(0, time[-1])
    )
    return figure
