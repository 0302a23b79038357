"""The rates that the constants promise, beside those that the dynamics has."""

import numpy as np
from matplotlib.figure import Figure

from fp_solver.analysis.sobolev import RATE_NAMES, LsiResult
from fp_solver.plots.style import DENSITY_COLOUR, GIBBS_COLOUR, THIRD_COLOUR, panels

DECADES = 5  # that the axis spans at most. A smaller rate is an arrow at its end
BOUNDS, ACTUAL = ("a_priori", "best_lower_bound"), ("linearised", "observed")


def rates_figure(result: LsiResult) -> Figure:
    ranked = result.ranked_rates()
    figure, ((axes,),) = panels(1, 1, 4.6, 0.3 * len(ranked) + 0.3, 0.7)
    place = axes.get_position()
    axes.set_position((0.3, place.y0, place.x1 - 0.3, place.height))
    positive = [rate for rate in ranked.values() if rate > 0] or [1.0]
    low = max(min(positive), max(positive) / 10**DECADES) / 2
    for row, (key, rate) in enumerate(ranked.items()):
        colour = (
            GIBBS_COLOUR if key in BOUNDS else THIRD_COLOUR if key in ACTUAL else DENSITY_COLOUR
        )
        axes.plot(max(rate, low), row, "o" if rate >= low else "<", color=colour, clip_on=False)
        axes.annotate(
            f"{rate:.4g}", (max(rate, low), row), (7, 0), textcoords="offset points", va="center"
        )
    axes.set(xscale="log", xlim=(low, 2 * max(positive)), ylim=(-0.6, len(ranked) - 0.4))
    axes.set_xlabel("rate of decay of L − L*")
    axes.set_yticks(range(len(ranked)), [RATE_NAMES[key] for key in ranked])
    axes.tick_params(axis="x", which="minor", labelbottom=max(positive) < 5 * low)
    return figure


def along_run_figure(result: LsiResult) -> Figure:
    path = result.along_run
    assert path is not None
    figure, ((left, right),) = panels(1, 2, 2.7, 2.1)
    times = [row["time"] for row in path["at"]]
    for key, label, colour in (("poincare", "ρ", THIRD_COLOUR), ("lsi", "α", DENSITY_COLOUR)):
        values = np.array([row[key] for row in path["at"]], dtype=float)
        left.plot(times, values, ".-", color=colour, label=label)
    left.set(xlabel="t", title="constants of $p_{q_t}$", ylim=(0, None))
    left.legend()
    if not path["decay"] or not path["decay"]["time"]:
        right.set_axis_off()
        return figure
    time, gap = (np.array(path["decay"][key]) for key in ("time", "suboptimality"))
    bound = gap[0] * np.exp(-2 * result.case.temperature * path["least_lsi"] * (time - time[0]))
    right.semilogy(time, gap, ".-", color=DENSITY_COLOUR, markersize=3, label="$L(q_t)$ − L*")
    right.semilogy(time, bound, "--", color=GIBBS_COLOUR, label="the theorem, with the least α")
    right.set(xlabel="t", title="rate bound")
    right.legend()
    return figure
