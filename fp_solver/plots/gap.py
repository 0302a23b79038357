"""The fall of the free energy, and the decay of the duality gap."""

import numpy as np
from matplotlib.figure import Figure

from fp_solver.evolution.result import Result
from fp_solver.plots.style import DENSITY_COLOUR, panels


def gap_figure(result: Result) -> Figure:
    history = result.history
    time, gap = history["time"], history["duality_gap"]
    figure, ((left, right),) = panels(1, 2, 2.6, 2.1)
    left.plot(time, history["free_energy"], ".-", color=DENSITY_COLOUR, markersize=4)
    left.set(xlabel="t", ylabel="free energy $L(q_t)$")
    right.set(xlabel="t", ylabel="duality gap λ KL($q_t$ ‖ $p_{q_t}$)")
    # Below about the solver's own error, the gap is noise.
    floor = (
        3
        * result.case.temperature
        * np.nan_to_num(history.get("kl_error", history["error_estimate"]))
    )
    if (gap > floor).any():
        shown = np.where(gap > floor, gap, np.nan)
        right.semilogy(time, shown, ".-", color=DENSITY_COLOUR, markersize=4)
        right.set_xlim(left.get_xlim())
        if (gap <= floor).any():
            right.set_title("not drawn where it is below the solver's error", color="0.4")
    else:
        reason = "not available" if np.isnan(gap).all() else "below the solver's error"
        right.text(0.5, 0.5, reason, ha="center", transform=right.transAxes)
        right.set(xticks=[], yticks=[])
    return figure
