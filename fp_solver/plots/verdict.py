"""Particles beside the PDE."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fp_solver.model.arrays import Array
from fp_solver.plots.style import (
    DENSITY_COLOUR,
    GIBBS_COLOUR,
    THIRD_COLOUR,
    panel_list,
    panels,
    time_label,
)
from fp_solver.validation.verdict import Verdict

STUDIES = {
    "count": {"sampling": "sampling error", "finite_n_bias": "finite-N bias"},
    "step": {"euler": "Euler–Maruyama", "heun": "Heun"},
}


def verdict_figures(verdict: Verdict) -> Iterator[tuple[str, Figure]]:
    yield "distances", _distances(verdict)
    if verdict.pictures:
        yield "marginals", _marginals(verdict)
    if verdict.case.exits:
        yield "survival", _survival(verdict)
    yield "moments", _moments(verdict)
    if verdict.study:
        yield "study", _study(verdict)


def _arrays(lists: Mapping[str, Any]) -> dict[str, Array]:
    """With NaN for what is null."""
    return {key: np.array(values, dtype=float) for key, values in lists.items()}


def _survival(verdict: Verdict) -> Figure:
    table, (figure, (axes,)) = _arrays(verdict.moments["mass"]), panel_list(1, 3.0, 2.2)
    axes.plot(verdict.times, table["pde"], color=DENSITY_COLOUR, label="PDE")
    shares = np.where(table["particles"] > 0, table["particles"], np.nan)
    label, errors = "particles, ± 2 standard errors", 2 * table["standard_error"]
    axes.errorbar(verdict.times, shares, errors, fmt=".", color=GIBBS_COLOUR, label=label)
    if table["pde"].min() < 0.05:
        axes.set_ylim(max(table["pde"].min() / 2, 0.3 / (verdict.count * verdict.replicas)), 1.5)
        axes.set_yscale("log")
    axes.set(xlabel="t", title="survival")
    axes.legend(fontsize=7)
    return figure


def _distances(verdict: Verdict) -> Figure:
    figure, cells = panel_list(len(verdict.distances) + bool(verdict.rate), 2.4, 1.9)
    for axes, (name, lists) in zip(cells, verdict.distances.items(), strict=False):
        table = _arrays(lists)
        axes.fill_between(verdict.times, *table["band"], color="0.87", label="sampling alone, 98%")
        axes.plot(verdict.times, table["distance"], ":", color=DENSITY_COLOUR, label="to the PDE")
        axes.plot(
            verdict.times, table["after_bias"], ".-", color=GIBBS_COLOUR, label="less the biases"
        )
        axes.set(xlabel="t", ylim=(0, 1.5 * axes.get_ylim()[1]))
        axes.set_title(f"Kolmogorov distance in {name}", parse_math=False)
    cells[0].legend(fontsize=7)
    if rate := verdict.rate:
        table, axes, times = (
            _arrays(verdict.moments[rate["observable"]]),
            cells[-1],
            np.array(verdict.times),
        )
        shown, gaps = times <= 1.3 * rate["window"][1], table["pde"] - rate["limit"]
        low, high = rate["interval"]
        axes.semilogy(
            times[shown], abs(gaps)[shown], color=DENSITY_COLOUR, label=f"PDE: {rate['pde']:.3g}"
        )
        label = f"particles: {low:.3g} to {high:.3g}"
        axes.semilogy(
            times[shown],
            abs(gaps + table["sampling_noise"])[shown],
            "o",
            color=GIBBS_COLOUR,
            markersize=3,
            label=label,
        )
        axes.axvspan(*rate["window"], color="0.93", zorder=0)
        axes.set_title(f"{rate['observable']}, from its limit", parse_math=False)
        axes.set_xlabel("t")
        axes.legend(fontsize=7)
    return figure


def _marginals(verdict: Verdict) -> Figure:
    """For each variable, a row of overlays and a row of Q–Q plots."""
    names = verdict.case.variables
    figure, grid = panels(2 * len(names), len(verdict.pictures), 1.6, 1.3)
    for picture, column in zip(verdict.pictures, grid.T, strict=True):
        column[0].set_title(time_label(picture["time"]))
        for name, marginal, (overlay, quantiles) in zip(
            names, picture["marginals"], column.reshape(-1, 2), strict=True
        ):
            x = marginal["x"]
            edges = np.linspace(x[0], x[-1], len(marginal["histogram"]) + 1)
            overlay.stairs(
                marginal["histogram"],
                edges,
                fill=True,
                color=GIBBS_COLOUR,
                alpha=0.4,
                label="particles",
            )
            overlay.plot(x, marginal["density"], color=DENSITY_COLOUR, label="PDE")
            overlay.set_xlabel(name, parse_math=False)
            quantiles.axline((x[0], x[0]), slope=1, color=DENSITY_COLOUR, linewidth=0.8)
            quantiles.plot(*marginal["quantiles"], ".", color=GIBBS_COLOUR, markersize=2.5)
            quantiles.set_xlabel(f"PDE's quantile of {name}", parse_math=False)
    for k, axes in enumerate(grid[:, 0]):
        axes.set_ylabel("particles' quantile" if k % 2 else "density")
    grid[0, 0].legend(fontsize=7)
    return figure


def _moments(verdict: Verdict) -> Figure:
    figure, cells = panel_list(len(verdict.moments), 2.2, 1.7)
    for axes, name in zip(cells, verdict.moments, strict=True):
        draw_moment(axes, verdict, name)
    cells[0].legend(fontsize=7)
    return figure


def draw_moment(axes: Any, verdict: Verdict, name: str) -> None:
    """Its error, split into its three parts."""
    table, times = _arrays(verdict.moments[name]), verdict.times
    bias, band = table["step_bias"] + table["finite_n_bias"], table["band"]
    axes.fill_between(times, bias - band, bias + band, color="0.9", label="99% band")
    axes.plot(times, table["step_bias"], "--", color=DENSITY_COLOUR, label="step bias")
    axes.plot(times, table["finite_n_bias"], ":", color=THIRD_COLOUR, label="finite-N bias")
    error = table["particles"] - table["pde"]
    axes.plot(times, error, ".-", color=GIBBS_COLOUR, label="particles − PDE")
    axes.set_title(name, parse_math=False)
    axes.set_xlabel("t")


def _study(verdict: Verdict) -> Figure:
    study = verdict.study
    assert study is not None
    figure, cells = panel_list(2 + ("floor" in study), 2.4, 2.0)
    for axes, (against, labels) in zip(cells, STUDIES.items(), strict=False):
        for key in (key for key in labels if key in study):
            label = f"{labels[key]}: slope {study[key]['slope']:.2f}"
            axes.loglog(study[key][against], study[key]["error"], "o-", markersize=3, label=label)
        axes.set(xlabel="N" if against == "count" else "η", ylabel="error of the moments")
        axes.tick_params(which="minor", labelbottom=False, labelleft=False)
        axes.set_xticks(ticks := study[next(iter(labels))][against], [f"{x:.3g}" for x in ticks])
        axes.legend(fontsize=7)
    if floor := study.get("floor"):
        lowest = min(floor["error"]) / 30
        for step, curve in zip(floor["step"], floor["curves"], strict=True):
            cells[-1].semilogy(floor["time"], np.abs(curve), label=f"η = {step:.3g}")
        cells[-1].semilogy(
            floor["time"], np.abs(floor["continuous"]), "--", color="0.3", label="η = 0"
        )
        cells[-1].set(xlabel="t", title="$L(q_k)$ − L*, at infinite width", ylim=(lowest, None))
        cells[-1].legend(fontsize=7)
    return figure
