"""The look that all figures share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fp_solver.model.arrays import Array

DENSITY_COLOUR, GIBBS_COLOUR = "#1f5fa8", "#d1600a"
MOST_PANELS = 4
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 4),
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "savefig.dpi": 200,
    "text.usetex": False,
}


def panels(rows: int, columns: int, width: float, height: float) -> tuple[Figure, Array]:
    """A grid of axes, each about that many inches in size."""
    figure = Figure(figsize=(width * columns + 0.3, height * rows + 0.2), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def few(times: Sequence[float]) -> list[float]:
    """At most MOST_PANELS of the times, with the first and the last."""
    places = np.linspace(0, len(times) - 1, min(len(times), MOST_PANELS)).round().astype(int)
    return [times[place] for place in places]


def time_label(time: float) -> str:
    return f"t = {time:.4g}"
