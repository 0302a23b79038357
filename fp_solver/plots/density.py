"""q_t beside p_q."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fp_solver.evolution.result import Result
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.views import view_of
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.plots.maps import COLOUR_BAR, draw_map
from fp_solver.plots.style import DENSITY_COLOUR, GIBBS_COLOUR, few, panels, time_label

NAMES = ("$q_t$", "$p_{q_t}$")
SHARED_VIEW = 5  # a view is shared by all the times unless it is this much wider than one's own

type Both = tuple[Snapshot, Snapshot | None]


def density_figure(result: Result) -> Figure:
    """A column a time. In three dimensions, a row for each variable's marginal."""
    times, case = few(drawn_times(result)), result.case
    rows = _maps_of(case) if case.dimension == 2 else case.dimension
    figure, grid = density_panels(result, rows, len(times), 1.6)
    shared = view_of(part for time in times for part in both_at(result, time))
    for time, column in zip(times, grid.T, strict=True):
        own = view_of(both_at(result, time))
        close = (np.ptp(shared, axis=1) < SHARED_VIEW * np.ptp(own, axis=1)).all()
        draw_time(result, time, column, shared if close else own, time == times[0])
    return figure


def pairs_figure(result: Result) -> Figure:
    """The last time's marginal of each pair of variables."""
    time = max(drawn_times(result))
    both, names = both_at(result, time), result.case.variables
    figure, grid = panels(_maps_of(result.case), 3, 1.6, 1.6, COLOUR_BAR)
    for pair, column in zip(combinations(range(3), 2), grid.T, strict=True):
        view = view_of(both)[list(pair)]
        _draw_maps(
            column, _marginals(both, *pair), view, [names[k] for k in pair], time, result.case
        )
    return figure


def density_panels(result: Result, rows: int, columns: int, size: float) -> tuple[Figure, Array]:
    if result.case.dimension == 2:
        shape = np.divide(*np.ptp(result.case.box.bounds, axis=1)) if result.case.geometry else 1
        stretch = float(np.clip(shape, 1 / 4, 4) ** 0.5)
        return panels(rows, columns, size * stretch, size / stretch, COLOUR_BAR)
    return panels(rows, columns, 1.15 * size, size)


def drawn_times(result: Result) -> list[float]:
    """Those at which some mass is left."""
    return [time for time, state in result.states.items() if state.values.any()]


def _maps_of(case: Case) -> int:
    """p_q is left out where it has no meaning."""
    return 1 + case.is_gradient_flow


def both_at(result: Result, time: float) -> Both:
    return result.states[time], result.gibbs_pictures.get(time)


def draw_time(result: Result, time: float, column: Sequence[Axes], view: Array, key: bool) -> None:
    both, names = both_at(result, time), result.case.variables
    if len(names) == 2:
        _draw_maps(column, both, view, names, time, result.case)
        return
    for k, axes in enumerate(column):
        _draw_curves(axes, _marginals(both, k), view[k])
        axes.set_xlabel(names[k], parse_math=False)
        if key:
            axes.set_ylabel("density" if len(names) == 1 else "marginal density")
    column[0].set_title(time_label(time))
    if key:
        column[0].legend(handlelength=1.4)


def draw_density(
    axes: Axes,
    density: Snapshot,
    places: Sequence[int],
    names: Sequence[str],
    case: Case | None,
    **style: Any,
) -> None:
    """The marginal at those places: a curve for one, and a map for two."""
    view, marginal = view_of([density])[list(places)], density.marginal(*places)
    if len(places) == 2:
        labels = [names[k] for k in places]
        return draw_map(axes, marginal, view, labels, style.get("cmap", "Blues"), case)
    draw_curve(axes, marginal, beside_others(axes, view[0]), "", **style)
    axes.set_xlabel(names[places[0]], parse_math=False)
    axes.set_ylabel("density" if len(names) == 1 else "marginal density")


def beside_others(axes: Axes, span: Array) -> Array:
    """Widened, so that what the axes already hold stays in view."""
    ends = [*span, *axes.get_xlim()] if axes.has_data() else span
    return np.array([min(ends), max(ends)])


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
    nodes = function.space.inner_coordinates[0]
    x = np.union1d(np.linspace(span[0], span[1], 400), nodes.clip(*span))
    values = function.space.resample(function.values, [x]) if signed else function.on_grid(x)
    (line,) = axes.plot(x, values, dashes, **style)
    line.sticky_edges.y[:] = [] if signed else [0]
    axes.update_datalim([(span[0], 0)])
    axes.set_xlim(*span)


def _draw_maps(
    column: Sequence[Axes], both: Both, view: Array, names: Sequence[str], time: float, case: Case
) -> None:
    for axes, snapshot, name, colours in zip(
        column, both, NAMES, ("Blues", "Oranges"), strict=False
    ):
        axes.set_title(f"{name},  {time_label(time)}")
        if snapshot is None:
            axes.text(0.5, 0.5, "not available", ha="center", transform=axes.transAxes)
            axes.set_axis_off()
            continue
        draw_map(axes, snapshot, view, names, colours, case)
