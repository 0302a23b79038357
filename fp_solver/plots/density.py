"""q_t beside p_q."""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fp_solver.evolution.result import Result
from fp_solver.fem.snapshot import Snapshot
from fp_solver.model.arrays import Array
from fp_solver.plots.style import DENSITY_COLOUR, GIBBS_COLOUR, few, panels, time_label

NAMES = ("$q_t$", "$p_{q_t}$")
SIGNED = "RdBu_r"  # the colours of a function that takes both signs
HIDDEN_MASS = 5e-4  # beyond each edge of a panel
COLOUR_BAR = 0.65  # inches
SHARED_VIEW = 5  # a view is shared by all the times unless it is this much wider than one's own

type Both = tuple[Snapshot, Snapshot | None]


def density_figure(result: Result) -> Figure:
    """A column a time. In three dimensions, a row for each variable's marginal."""
    times = few(list(result.states))
    figure, grid = density_panels(result, result.case.dimension, len(times), 1.6)
    shared = view_of(part for time in times for part in both_at(result, time))
    for time, column in zip(times, grid.T, strict=True):
        own = view_of(both_at(result, time))
        close = (np.ptp(shared, axis=1) < SHARED_VIEW * np.ptp(own, axis=1)).all()
        draw_time(result, time, column, shared if close else own, time == times[0])
    return figure


def pairs_figure(result: Result) -> Figure:
    """The last time's marginal of each pair of variables."""
    time = max(result.states)
    both, names = both_at(result, time), result.case.variables
    figure, grid = panels(2, 3, 1.6, 1.6, COLOUR_BAR)
    for pair, column in zip(combinations(range(3), 2), grid.T, strict=True):
        view = view_of(both)[list(pair)]
        _draw_maps(column, _marginals(both, *pair), view, [names[k] for k in pair], time)
    return figure


def density_panels(result: Result, rows: int, columns: int, size: float) -> tuple[Figure, Array]:
    if result.case.dimension == 2:
        return panels(rows, columns, size, size, COLOUR_BAR)
    return panels(rows, columns, 1.15 * size, size)


def both_at(result: Result, time: float) -> Both:
    return result.states[time], result.gibbs_pictures.get(time)


def draw_time(result: Result, time: float, column: Sequence[Axes], view: Array, key: bool) -> None:
    both, names = both_at(result, time), result.case.variables
    if len(names) == 2:
        _draw_maps(column, both, view, names, time)
        return
    for k, axes in enumerate(column):
        _draw_curves(axes, _marginals(both, k), view[k])
        axes.set_xlabel(names[k], parse_math=False)
        if key:
            axes.set_ylabel("density" if len(names) == 1 else "marginal density")
    column[0].set_title(time_label(time))
    if key:
        column[0].legend(handlelength=1.4)


def view_of(snapshots: Iterable[Snapshot | None]) -> Array:
    """A (lower, upper) pair a variable, which shows nearly all the mass."""
    known = [snapshot for snapshot in snapshots if snapshot is not None]
    spans = np.array([[_span(s.marginal(k)) for k in range(s.dimension)] for s in known])
    view = np.column_stack([spans[..., 0].min(axis=0), spans[..., 1].max(axis=0)])
    view += np.outer(np.ptp(view, axis=1), [-0.04, 0.04])
    return view.T.clip(*known[0].domain.bounds.T).T


def _span(marginal: Snapshot) -> Array:
    axis = marginal.space.axes[0]
    if axis.periodic:
        return axis.span
    cumulative = np.cumsum(axis.weights * marginal.values.clip(0))
    return np.interp([HIDDEN_MASS, 1 - HIDDEN_MASS], cumulative / cumulative[-1], axis.nodes)


def _marginals(both: Both, *directions: int) -> Both:
    density, gibbs = both
    return density.marginal(*directions), gibbs.marginal(*directions) if gibbs else None


def _draw_curves(axes: Axes, both: Both, span: Array) -> None:
    styles = zip(both, NAMES, (DENSITY_COLOUR, GIBBS_COLOUR), ("-", "--"), strict=True)
    for snapshot, name, colour, dashes in styles:
        if snapshot is not None:
            draw_curve(axes, snapshot, span, dashes, color=colour, label=name)


def draw_curve(
    axes: Axes, function: Snapshot, span: Array, dashes: str, signed: bool = False, **style: Any
) -> None:
    nodes = function.space.axes[0].inner_nodes
    x = np.union1d(np.linspace(span[0], span[1], 400), nodes.clip(*span))
    values = function.space.resample(function.values, [x]) if signed else function.on_grid(x)
    (line,) = axes.plot(x, values, dashes, **style)
    line.sticky_edges.y[:] = [] if signed else [0]
    axes.update_datalim([(span[0], 0)])
    axes.set_xlim(*span)


def _draw_maps(
    column: Sequence[Axes], both: Both, view: Array, names: Sequence[str], time: float
) -> None:
    for axes, snapshot, name, colours in zip(
        column, both, NAMES, ("Blues", "Oranges"), strict=True
    ):
        axes.set_title(f"{name},  {time_label(time)}")
        if snapshot is None:
            axes.text(0.5, 0.5, "not available", ha="center", transform=axes.transAxes)
            axes.set_axis_off()
            continue
        draw_map(axes, snapshot.on_grid, view, names, colours)


def draw_map(
    axes: Axes,
    on_grid: Callable[[Array, Array], Array],
    view: Array,
    names: Sequence[str],
    colours: str,
    pixels: int = 260,
) -> None:
    edges = [np.linspace(low, high, pixels + 1) for low, high in view]
    values = on_grid(*((x[1:] + x[:-1]) / 2 for x in edges)).T
    top, extent = float(abs(values).max()), tuple(view.ravel())
    bottom = -top if colours == SIGNED else 0
    image = axes.imshow(
        values, colours, vmin=bottom, vmax=top, origin="lower", extent=extent, aspect="auto"
    )
    image.set_interpolation("none")  # a PDF then holds the values as they are
    axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.05, 1)), ticks=MaxNLocator(3))
    axes.spines[:].set_visible(True)
    axes.set_xlabel(names[0], parse_math=False)
    axes.set_ylabel(names[1], parse_math=False)
