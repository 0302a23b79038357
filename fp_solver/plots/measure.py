"""A measure beside its extremiser and its leading eigenfunctions."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fp_solver.analysis.shapes import Shapes
from fp_solver.analysis.sobolev import LsiResult
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.views import view_around, view_of
from fp_solver.model.arrays import Array, as_points, open_grid
from fp_solver.plots.density import beside_others, draw_curve, draw_density
from fp_solver.plots.maps import COLOUR_BAR, SIGNED, draw_image, draw_map
from fp_solver.plots.style import DENSITY_COLOUR, GIBBS_COLOUR, panels

MOST_MODES = {1: 4, 2: 2, 3: 1}
MAP_PIXELS = 130


def measure_figure(result: LsiResult) -> Figure:
    """Eigenfunctions f are drawn times √p, which shows where their variance lies."""
    shapes, names = result.shapes, result.case.variables
    density = result.picture
    extremiser = _squared(shapes.root_of_extremiser) if shapes.root_of_extremiser else None
    modes = shapes.modes[: MOST_MODES[len(names)]]
    view = view_of([density, extremiser, *map(_squared, modes)])
    titles = [_mode_title(result, k) for k in range(len(modes))]
    if len(names) == 1:
        figure, ((left, right),) = panels(1, 2, 2.9, 2.2)
        draw_curve(left, density, view[0], "-", color=DENSITY_COLOUR, label="p")
        if extremiser is not None:
            draw_curve(left, extremiser, view[0], "--", color=GIBBS_COLOUR, label="extremiser ν")
        left.set_ylabel("density")
        for mode, title in zip(modes, titles, strict=True):
            draw_curve(right, mode, view[0], "-", signed=True, label=title)
        right.set_ylim(np.array(right.get_ylim()) * (1, 1.9))
        for axes in (left, right)[: 1 + bool(modes)]:
            axes.set_xlabel(names[0], parse_math=False)
            axes.legend(fontsize=8)
        right.set_visible(bool(modes))
        return figure
    parts = [("p", density, "Blues")]
    parts += [("extremiser ν", extremiser, "Oranges")] if extremiser else []
    if len(names) == 2:
        parts += [(title, mode, SIGNED) for title, mode in zip(titles, modes, strict=True)]
        figure, (row,) = panels(1, len(parts), 1.8, 1.8, COLOUR_BAR)
        for axes, (title, function, colours) in zip(row, parts, strict=True):
            _draw_plane(axes, result, function, view, colours)
            axes.set_title(title)
        return figure
    parts += [("marginal of $f_1$² p", _squared(mode), "Purples") for mode in modes]
    labels = _directions(result)
    figure, grid = panels(len(parts), 3, 1.8, 1.8, COLOUR_BAR)
    for row, (title, function, colours) in zip(grid, parts, strict=True):
        for axes, pair in zip(row, combinations(range(3), 2), strict=True):
            marginal, chosen = function.marginal(*pair), list(pair)
            draw_map(axes, marginal, view[chosen], [labels[k] for k in pair], colours, result.case)
            axes.set_title(title)
    return figure


def draw_measure(axes: Axes, result: LsiResult, places: Sequence[int], **style: Any) -> None:
    density = result.picture
    if len(places) == result.case.dimension == 2:
        _draw_plane(axes, result, density, view_of([density]), style.get("cmap", "Blues"))
    else:
        draw_density(axes, density, places, _directions(result), result.case, **style)


def draw_mode(
    axes: Axes, result: LsiResult, index: int, places: Sequence[int], **style: Any
) -> None:
    """f √p, or a marginal of f² p if the places are not those of all the variables."""
    mode, title = result.shapes.modes[index], _mode_title(result, index)
    view = view_of([result.picture, _squared(mode)])
    if len(places) < result.case.dimension:
        style = {"cmap": "Purples"} | style if len(places) == 2 else style
        draw_density(axes, _squared(mode), places, _directions(result), result.case, **style)
        axes.set_title(f"marginal of $f_{{{index + 1}}}$² p")
    elif len(places) == 2:
        _draw_plane(axes, result, mode, view, SIGNED)
        axes.set_title(title)
    else:
        span = beside_others(axes, view[0])
        draw_curve(axes, mode, span, "", signed=True, **{"label": title} | style)
        axes.set_xlabel(result.case.variables[0], parse_math=False)
        axes.set_ylabel("f √p")


def _draw_plane(
    axes: Axes, result: LsiResult, function: Snapshot, view: Array, colours: str
) -> None:
    names, view = result.case.variables, view_around(view, result.shapes.frame)
    if result.case.geometry:
        draw_map(axes, function, view, names, colours, result.case)
    else:
        draw_image(axes, _unturned(result.shapes, function), view, names, colours, MAP_PIXELS)


def _mode_title(result: LsiResult, index: int) -> str:
    return f"$f_{{{index + 1}}}$ √p,  eigenvalue {result.eigenvalues[index]:.4g}"


def _directions(result: LsiResult) -> list[str]:
    return [_direction(column, result.case.variables) for column in result.shapes.frame.T]


def _squared(root: Snapshot) -> Snapshot:
    return Snapshot(root.space, root.values**2)


def _unturned(shapes: Shapes, function: Snapshot) -> Callable[[Array, Array], Array]:
    def on_grid(x: Array, y: Array) -> Array:
        points = as_points(open_grid([x, y])) @ shapes.frame
        return function.space.evaluate(function.values, points).reshape(len(x), len(y))

    return on_grid


def _direction(weights: Array, names: Sequence[str]) -> str:
    if weights.max() == 1:
        return names[int(weights.argmax())]
    return " ".join(
        f"{w:+.2f} {name}" for w, name in zip(weights, names, strict=True) if abs(w) > 5e-3
    )
