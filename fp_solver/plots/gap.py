"""The fall of the free energy, and the decay of the duality gap."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fp_solver.evolution.result import Result
from fp_solver.plots.style import DENSITY_COLOUR, panels


def gap_figure(result: Result) -> Figure:
    figure, ((left, right),) = panels(1, 2, 2.6, 2.1)
    draw_history(left, result, "free_energy", color=DENSITY_COLOUR)
    left.set_ylabel("free energy $L(q_t)$")
    if draw_gap(right, result, color=DENSITY_COLOUR):
        right.set_xlim(left.get_xlim())
    return figure


def draw_history(axes: Axes, result: Result, column: str, **style: Any) -> None:
    axes.plot(result.history["time"], result.history[column], **_dotted(style))
    axes.set_xlabel("t")


def draw_gap(axes: Axes, result: Result, **style: Any) -> bool:
    """Tells whether any of it could be drawn."""
    history = result.history
    time, gap = history["time"], history["duality_gap"]
    axes.set(xlabel="t", ylabel="duality gap λ KL($q_t$ ‖ $p_{q_t}$)")
    # Below about the solver's own error, the gap is noise.
    floor = (
        3
        * result.case.temperature
        * np.nan_to_num(history.get("kl_error", history["error_estimate"]))
    )
    if (gap > floor).any():
        axes.semilogy(time, np.where(gap > floor, gap, np.nan), **_dotted(style))
        if (gap <= floor).any():
            axes.set_title("not drawn where it is below the solver's error", color="0.4")
        return True
    reason = "not available" if np.isnan(gap).all() else "below the solver's error"
    if not axes.has_data():
        axes.set(xticks=[], yticks=[])
    axes.text(0.5, 0.5, reason, ha="center", transform=axes.transAxes)
    return False


def _dotted(style: dict[str, Any]) -> dict[str, Any]:
    return {"marker": ".", "markersize": 4} | normalize_kwargs(style, Line2D)
