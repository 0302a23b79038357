"""The look that all figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from fp_solver.model.arrays import Array

DENSITY_COLOUR, GIBBS_COLOUR, THIRD_COLOUR = "#1f5fa8", "#d1600a", "#2a8c55"
MOST_PANELS = 4
LEFT, BELOW, ABOVE = 0.75, 0.5, 0.3  # inches
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 4),
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "mathtext.default": "regular",  # each further font takes a PDF 0.1 s to embed
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "savefig.dpi": 200,
    "text.usetex": False,
}


def panels(
    rows: int, columns: int, width: float, height: float, beside: float = 0.2
) -> tuple[Figure, Array]:
    """A grid of axes, each that many inches in size, with `beside` inches for a colour bar.

    The margins are fixed, which is quicker than fitting them and keeps a film's frames steady.
    """
    across, up = LEFT + width + beside, BELOW + height + ABOVE
    size = columns * across, rows * up
    margins = {
        "left": LEFT / size[0],
        "right": 1 - beside / size[0],
        "bottom": BELOW / size[1],
        "top": 1 - ABOVE / size[1],
        "wspace": across / width - 1,
        "hspace": up / height - 1,
    }
    figure = Figure(size)
    return figure, figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins)


def panel_list(count: int, width: float, height: float, beside: float = 0.2) -> tuple[Figure, list]:
    """That many axes, in rows."""
    columns = min(count, MOST_PANELS if count % 3 or count == 12 else 3)
    figure, grid = panels(-(-count // columns), columns, width, height, beside)
    for axes in grid.flat[count:]:
        axes.set_axis_off()
    return figure, list(grid.flat[:count])


def label_short_log_axes(axes: Any) -> None:
    """Over a decade or two, the powers of ten alone are too few to read a value from."""
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log" and np.ptp(np.log10(axis.get_view_interval())) < 2.5:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")


def few(times: Sequence[float]) -> list[float]:
    """At most MOST_PANELS of the times, with the first and the last."""
    places = np.linspace(0, len(times) - 1, min(len(times), MOST_PANELS)).round().astype(int)
    return [times[place] for place in places]


def time_label(time: float) -> str:
    return f"t = {time:.4g}"


def exit_label(boundary: str) -> str:
    # A label that starts with _ is left out of the legend, and a $ begins mathematics.
    return "through " + boundary.replace("$", r"\$")
