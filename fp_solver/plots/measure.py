"""A measure beside its extremiser and its leading eigenfunctions."""

from collections.abc import Callable, Sequence
from itertools import combinations, product

import numpy as np
from matplotlib.figure import Figure

from fp_solver.analysis.shapes import Shapes
from fp_solver.analysis.sobolev import LsiResult
from fp_solver.fem.snapshot import Snapshot
from fp_solver.model.arrays import Array, as_points, open_grid
from fp_solver.plots.density import draw_curve, view_of
from fp_solver.plots.maps import COLOUR_BAR, SIGNED, draw_image, draw_map
from fp_solver.plots.style import DENSITY_COLOUR, GIBBS_COLOUR, panels

MOST_MODES = {1: 4, 2: 2, 3: 1}
MAP_PIXELS = 130


def measure_figure(result: LsiResult) -> Figure:
    """Eigenfunctions f are drawn times √p, which shows where their variance lies."""
    shapes, names = result.shapes, result.case.variables
    density = Snapshot(shapes.log_density.space, np.exp(shapes.log_density.values))
    extremiser = _squared(shapes.root_of_extremiser) if shapes.root_of_extremiser else None
    modes = shapes.modes[: MOST_MODES[len(names)]]
    view = view_of([density, extremiser, *map(_squared, modes)])
    titles = [f"$f_{k + 1}$ √p,  eigenvalue {result.eigenvalues[k]:.4g}" for k in range(len(modes))]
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
        corners = np.array(list(product(*view))) @ shapes.frame.T
        view = np.column_stack([corners.min(axis=0), corners.max(axis=0)])
        figure, (row,) = panels(1, len(parts), 1.8, 1.8, COLOUR_BAR)
        for axes, (title, function, colours) in zip(row, parts, strict=True):
            if result.case.geometry:
                draw_map(axes, function, view, names, colours, result.case)
            else:
                draw_image(axes, _unturned(shapes, function), view, names, colours, MAP_PIXELS)
            axes.set_title(title)
        return figure
    parts += [("marginal of $f_1$² p", _squared(mode), "Purples") for mode in modes]
    labels = [_direction(column, names) for column in shapes.frame.T]
    figure, grid = panels(len(parts), 3, 1.8, 1.8, COLOUR_BAR)
    for row, (title, function, colours) in zip(grid, parts, strict=True):
        for axes, pair in zip(row, combinations(range(3), 2), strict=True):
            marginal, chosen = function.marginal(*pair), list(pair)
            draw_map(axes, marginal, view[chosen], [labels[k] for k in pair], colours, result.case)
            axes.set_title(title)
    return figure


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
