"""The bifurcation diagram."""

from itertools import groupby, pairwise
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fp_solver.analysis.diagram import BranchesResult
from fp_solver.model.records import Record, flattened
from fp_solver.plots.style import (
    DENSITY_COLOUR,
    GIBBS_COLOUR,
    THIRD_COLOUR,
    label_short_log_axes,
    panels,
)

MARKS = {"fold": ("s", "0.15"), "branch_point": ("o", "0.15")}
MOST_LISTED = 6


def branches_figure(result: BranchesResult) -> Figure:
    titles = column_titles(result)
    figure, ((*diagrams, key),) = panels(1, len(titles) + 1, 2.3, 2.1, 0.1)
    for axes, (column, title) in zip(diagrams, titles.items(), strict=True):
        draw_branches(axes, result, column)
        axes.set_title(title, parse_math=False)
    key.set_axis_off()
    draw_key(key, result)
    key.legend(loc="center left", bbox_to_anchor=(-0.2, 0.5))
    return figure


def column_titles(result: BranchesResult) -> dict[str, str]:
    """The columns that show a diagram best, with the most telling first."""
    case = result.case
    titles = dict(
        (f"order_{x}", f"order parameter of {x}") if periodic else (f"mean_{x}", f"mean of {x}")
        for x, periodic in zip(case.variables[:2], case.box.periodic, strict=False)
    )
    titles |= {f"observables_{name}": name for name in list(case.observables)[:1]}
    return titles | {"differential_entropy": "entropy, −E log q", "free_energy": "free energy"}


def draw_branches(axes: Any, result: BranchesResult, column: str, colour: Any = None) -> None:
    for branch in result.branches:
        points = [flattened(point, result.case.variables) for point in branch]
        _draw_branch(axes, points, result.key, column, colour)
    for site in result.critical:
        if site["kind"] == "first_order":
            axes.axvline(site["value"], color=THIRD_COLOUR, linewidth=0.9, linestyle=":")
    axes.set_xlabel(result.key, parse_math=False)
    axes.set_xscale("log" if result.scale == "log" else "linear")
    label_short_log_axes(axes)
    # What is zero by symmetry is shown so, and not as its round-off.
    if np.ptp(limits := axes.get_ylim()) < 1e-5:
        axes.set_ylim(np.mean(limits) - 1, np.mean(limits) + 1)


def draw_key(axes: Any, result: BranchesResult, colour: Any = None) -> None:
    """Empty lines, whose labels make the legend."""
    axes.plot([], [], "-", color=colour or DENSITY_COLOUR, label="stable")
    axes.plot([], [], "--", color=colour or GIBBS_COLOUR, label="unstable")
    listed = dict.fromkeys(
        (x["kind"], f"{x['value']:.7g}" if abs(x["value"]) > x["error_estimate"] else "0")
        for x in result.critical
    )
    for kind, value in [pair for pair in listed if pair[0] != "metastable_crossing"][:MOST_LISTED]:
        mark, colour = MARKS.get(kind, (":", THIRD_COLOUR))
        axes.plot(
            [], [], mark, color=colour, markersize=4, label=f"{kind.replace('_', ' ')}, {value}"
        )


def _draw_branch(axes: Any, branch: list[Record], key: str, column: str, colour: Any) -> None:
    for stable, run in groupby(pairwise(branch), lambda ends: any(x["stable"] for x in ends)):
        pairs = list(run)
        points = [pairs[0][0], *(end for _, end in pairs)]
        x, y = (np.array([point.get(name) for point in points], float) for name in (key, column))
        shade = colour or (DENSITY_COLOUR if stable else GIBBS_COLOUR)
        axes.plot(x, y, "-" if stable else "--", color=shade, zorder=2 + stable)
    for point in branch:
        if point["kind"] and point.get(column) is not None:
            mark, colour = MARKS[point["kind"]]
            axes.plot(point[key], point[column], mark, color=colour, markersize=4, zorder=4)
