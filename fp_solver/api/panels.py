"""Single panels, for users' own figures. Each draws on `ax`, or on a new figure, and returns it.

The drawing code is imported inside each function, since matplotlib is slow to load.
"""

from typing import TYPE_CHECKING, Any

from fp_solver.analysis.diagram import BranchesResult
from fp_solver.analysis.sobolev import LsiResult
from fp_solver.analysis.states import StationaryState, SteadyResult
from fp_solver.api.selection import (
    Variables,
    chosen_column,
    chosen_density,
    places_in_frame,
    places_of,
    require_choice,
    require_kind,
)
from fp_solver.errors import InputError, suggest
from fp_solver.evolution.result import NO_CURRENT, Result
from fp_solver.fem.snapshot import Snapshot
from fp_solver.io.sweep_result import SweepResult
from fp_solver.model.times import saved_time
from fp_solver.particles.result import ParticleResult
from fp_solver.validation.verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_density(
    source: Result | SteadyResult | LsiResult | StationaryState | Snapshot,
    variables: Variables = None,
    *,
    time: float | None = None,
    index: int | None = None,
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """The marginal of one variable as a curve, or of two as a map: by default the first two.

    `time` chooses in a run and `index` among stationary states. A state on its own knows no
    names, so its variables are x1, x2, x3. `style` is that of a line, or the `cmap` of a map.
    """
    from fp_solver.plots import canvas, density, measure
    from fp_solver.plots.style import time_label

    require_kind(source, "plot_density", Result, SteadyResult, LsiResult, StationaryState, Snapshot)
    require_choice(source, time, index)
    if isinstance(source, LsiResult):
        places = places_in_frame(source, variables, style)
        with canvas.canvas(ax) as axes:
            measure.draw_measure(axes, source, places, **style)
        return axes
    state, case = chosen_density(source, time, index), getattr(source, "case", None)
    names = case.variables if case else [f"x{k + 1}" for k in range(state.dimension)]
    places = places_of(variables, names, style)
    label = time_label(saved_time(source.times, time)) if isinstance(source, Result) else None
    with canvas.canvas(ax) as axes:
        density.draw_density(axes, state, places, names, case, **{"label": label} | style)
        if label and len(places) == 2:
            axes.set_title(label)
    return axes


def plot_history(
    result: Result | ParticleResult, column: str, *, ax: "Axes | None" = None, **style: Any
) -> "Axes":
    """A column of the history over time. That of particles has a band of two standard errors."""
    from fp_solver.plots import canvas, gap, particles

    require_kind(result, "plot_history", Result, ParticleResult)
    if not isinstance(column, str) or column not in result.history:
        hint = suggest(str(column), result.history)
        raise InputError(f"The history has no column '{column}'. {hint}")
    style = {"label": column.replace("$", r"\$")} | style
    with canvas.canvas(ax) as axes:
        if isinstance(result, Result):
            gap.draw_history(axes, result, column, **style)
        else:
            particles.draw_column(axes, result.history, column, **style)
        axes.set_xlabel("t")
        axes.set_ylabel(column, parse_math=False)
    return axes


def plot_gap(result: Result, *, ax: "Axes | None" = None, **style: Any) -> "Axes":
    """The duality gap on a logarithmic scale, where it is above the solver's error."""
    from fp_solver.plots import canvas, gap

    require_kind(result, "plot_gap", Result)
    if not result.case.is_gradient_flow:
        raise InputError("There is no duality gap under a force or with absorbing boundaries.")
    with canvas.canvas(ax) as axes:
        gap.draw_gap(axes, result, **style)
    return axes


def plot_predictor(
    result: Result, *, time: float | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The network over its data: by default at a few times for one input, and else at the last."""
    from fp_solver.plots import canvas, predictor, style

    require_kind(result, "plot_predictor", Result)
    if result.case.network is None or result.predictions is None:
        raise InputError("The case has no [network], so there is no predictor to draw.")
    result.state(time)  # which refuses a time that has no density
    times = style.few(list(result.states)) if time is None else [saved_time(result.times, time)]
    with canvas.canvas(ax) as axes:
        predictor.draw_predictor(axes, result, result.case.network, result.predictions, times)
    return axes


def plot_exits(
    result: Result | ParticleResult, *, flux: bool = False, ax: "Axes | None" = None
) -> "Axes":
    """The survival and each boundary's exits so far, or with `flux` the density of exit times."""
    from fp_solver.plots import canvas, flows, particles

    require_kind(result, "plot_exits", Result, ParticleResult)
    if not result.case.exits or len(result.history["time"]) < 2:
        raise InputError("There are no exits to draw. They need a run with domain.absorbing.")
    with canvas.canvas(ax) as axes:
        if isinstance(result, Result):
            (flows.draw_exit_flux if flux else flows.draw_exits)(axes, result)
        else:
            (particles.draw_exit_times if flux else particles.draw_survival)(axes, result)
        if flux:
            axes.legend()
    return axes


def plot_current(
    result: Result | SteadyResult,
    variables: Variables = None,
    *,
    time: float | None = None,
    index: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Under a force, the probability current. The arguments are those of `plot_density`."""
    from fp_solver.plots import canvas, flows, style

    require_kind(result, "plot_current", Result, SteadyResult)
    require_choice(result, time, index)
    state, places = chosen_density(result, time, index), places_of(variables, result.case.variables)
    if isinstance(result, Result):
        time = saved_time(result.times, time)
        current, title = tuple(result.currents.get(time, ())), style.time_label(time)
    else:
        current, title = tuple(result.states[index or 0].currents), ""
    if not current:
        raise InputError(NO_CURRENT)
    with canvas.canvas(ax) as axes:
        flows.draw_current(axes, result.case, state, current, places, title)
    return axes


def plot_eigenfunction(
    result: LsiResult,
    index: int = 0,
    variables: Variables = None,
    *,
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """An eigenfunction f times √p. With fewer variables than p has, the marginal of f² p."""
    from fp_solver.plots import canvas, measure

    require_kind(result, "plot_eigenfunction", LsiResult)
    result.shapes.mode(index)  # which refuses one that is not there
    places = places_in_frame(result, variables, style)
    if style and len(places) == result.case.dimension == 2:
        raise InputError("The map of an eigenfunction has its own colours. Leave out cmap.")
    with canvas.canvas(ax) as axes:
        measure.draw_mode(axes, result, index, places, **style)
    return axes


def plot_histogram(
    result: ParticleResult,
    variable: str | None = None,
    *,
    time: float | None = None,
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """Of one variable, by default the first, at a saved time. `style` goes to `Axes.hist`."""
    from fp_solver.plots import canvas, particles

    require_kind(result, "plot_histogram", ParticleResult)
    names = result.case.variables
    (place,) = places_of(str(variable or names[0]), names)
    times = [saved_time(result.times, time)]
    with canvas.canvas(ax) as axes:
        particles.draw_histograms(axes, result, place, times, key=True, **style)
    return axes


def plot_branches(
    result: BranchesResult,
    column: str | None = None,
    *,
    ax: "Axes | None" = None,
    color: Any = None,
) -> "Axes":
    """A bifurcation diagram, with a legend of the critical values.

    `column` is one of branches.csv: by default the first variable's mean, or on a circle its order.
    With a `color`, all the branches have it, so that two diagrams can share the axes.
    """
    from fp_solver.plots import branches, canvas

    require_kind(result, "plot_branches", BranchesResult)
    titles = branches.column_titles(result)
    column = chosen_column(column, next(iter(titles)), result.records())
    with canvas.canvas(ax) as axes:
        branches.draw_branches(axes, result, column, color)
        branches.draw_key(axes, result, color)
        axes.set_ylabel(titles.get(column, column), parse_math=False)
        axes.legend()
    return axes


def plot_sweep(
    result: SweepResult, column: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """A column of sweep.csv against the keys: by default the first that the figure shows."""
    from fp_solver.plots import canvas, sweep

    require_kind(result, "plot_sweep", SweepResult)
    drawing = sweep.SweepDrawing(result)
    column = chosen_column(column, drawing.columns[0], [each[0] for each in drawing.records])
    with canvas.canvas(ax) as axes:
        drawing.draw(axes, column, key=True)
    return axes


def plot_verdict(
    verdict: Verdict, moment: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """A moment's error over time, with its two biases and its band: by default the first mean."""
    from fp_solver.plots import canvas
    from fp_solver.plots.verdict import draw_moment

    require_kind(verdict, "plot_verdict", Verdict)
    moment = chosen_column(moment, next(iter(verdict.moments)), [dict.fromkeys(verdict.moments, 0)])
    with canvas.canvas(ax) as axes:
        draw_moment(axes, verdict, moment)
        axes.legend()
    return axes
