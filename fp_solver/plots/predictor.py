"""The fitted network over its data."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fp_solver.errors import InputError
from fp_solver.evolution.result import Result
from fp_solver.model.arrays import Array, as_points, open_grid
from fp_solver.model.network import Network
from fp_solver.plots.style import DENSITY_COLOUR, few, panels, time_label

MOST_POINTS = 2000
MAP_WORK = 1.5e8  # neuron values that a map of the predictor may take


def predictor_figure(result: Result, network: Network, predictions: Array) -> Figure:
    figure, ((axes,),) = panels(1, 1, 3.5, 2.6, 0.5 if len(network.columns) == 2 else 0.2)
    draw_predictor(axes, result, network, predictions, few(list(result.states)))
    return figure


def draw_predictor(
    axes: Axes, result: Result, network: Network, predictions: Array, times: list[float]
) -> None:
    """For one input, a curve at each of the times. For more, only the last is drawn."""
    rows = slice(None, None, 1 + (len(network.targets) - 1) // MOST_POINTS)
    spread = np.ptp(network.inputs, axis=0)
    try:
        if len(spread) in (1, 2) and spread.all():
            draw = _draw_curves if len(spread) == 1 else _draw_map
            return draw(axes, result, network, rows, times)
    except InputError:  # the neuron was Python code, so only the data's predictions are known
        pass
    last = predictions[np.searchsorted(result.history["time"], max(times))]
    axes.plot(network.targets[rows], last[rows], "o", color=DENSITY_COLOUR, markersize=3)
    axes.axline((last.mean(),) * 2, slope=1, color="0.6", linewidth=0.8)
    axes.set(xlabel="target", ylabel="prediction", title=time_label(max(times)))


def _sketch(result: Result, inputs: Array, time: float) -> Array:
    """Among the data, the density's own quadrature is accurate enough to draw."""
    risk, state = result.case.risk, result.states[time]
    assert risk is not None
    return risk.predict(state.space.coordinates, state.space.weights * state.values, inputs)


def _draw_curves(
    axes: Axes, result: Result, network: Network, rows: slice, times: list[float]
) -> None:
    x = np.linspace(network.inputs.min(), network.inputs.max(), 150)
    curves = [_sketch(result, x[:, None], time) for time in times]
    axes.plot(network.inputs[rows], network.targets[rows], ".", color="0.25", label="data")
    shades = np.linspace(1, 0.35, len(times))[::-1]
    for time, curve, shade in zip(times, curves, shades, strict=True):
        axes.plot(x, curve, color=colormaps["Blues"](shade), label=time_label(time))
    axes.set_xlabel(network.columns[0], parse_math=False)
    axes.set_ylabel("prediction $h_{q_t}$")
    axes.legend()


def _draw_map(
    axes: Axes, result: Result, network: Network, rows: slice, times: list[float]
) -> None:
    time, inputs, targets = max(times), network.inputs, network.targets
    count = int(np.clip(np.sqrt(MAP_WORK / result.states[time].space.size), 15, 50))
    margin = 0.05 * np.ptp(inputs, axis=0)
    x, y = np.linspace(inputs.min(axis=0) - margin, inputs.max(axis=0) + margin, count).T
    values = _sketch(result, as_points(open_grid([x, y])), time).reshape(count, count).T
    limit = float(max(abs(values).max(), abs(targets).max())) or 1.0
    filled = axes.contourf(x, y, values, np.linspace(-limit, limit, 22), cmap="RdBu_r")
    axes.scatter(
        inputs[rows, 0],
        inputs[rows, 1],
        16,
        targets[rows],
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        edgecolors="0.15",
        linewidths=0.5,
    )
    bar = axes.figure.colorbar(filled, ax=axes, label="prediction $h_{q_t}$, and targets as dots")
    bar.set_ticks([-limit, 0, limit], labels=[f"{-limit:.3g}", "0", f"{limit:.3g}"])
    axes.set_xlabel(network.columns[0], parse_math=False)
    axes.set_ylabel(network.columns[1], parse_math=False)
    axes.set_title(time_label(time))
