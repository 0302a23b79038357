"""The stationary states."""

from itertools import combinations

from matplotlib.figure import Figure

from fp_solver.analysis.states import StationaryState, SteadyResult
from fp_solver.fem.views import view_of
from fp_solver.plots.density import draw_curve
from fp_solver.plots.maps import COLOUR_BAR, draw_map
from fp_solver.plots.style import panel_list, panels

MOST_STATES = {1: 10, 2: 12, 3: 3}


def states_figure(result: SteadyResult) -> Figure:
    """In three dimensions, a row a state, with the marginal of each pair of variables."""
    names = result.case.variables
    states = result.states[: MOST_STATES[len(names)]]
    view = view_of(state.snapshot for state in states)
    if len(names) == 1:
        figure, ((axes,),) = panels(1, 1, 3.6, 2.4, 2.4)
        for k, state in enumerate(states):
            dashes = "-" if state.stable else "--"
            draw_curve(axes, state.snapshot, view[0], dashes, label=_label(k, state))
        axes.set_xlabel(names[0], parse_math=False)
        axes.set_ylabel("density")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        return figure
    pairs = list(combinations(range(len(names)), 2))
    figure, grid = panel_list(len(states) * len(pairs), 1.8, 1.8, COLOUR_BAR)
    cells = iter(grid)
    for k, state in enumerate(states):
        for pair in pairs:
            axes, marginal = next(cells), state.snapshot.marginal(*pair)
            colours = "Blues" if state.stable else "Purples"
            draw_map(
                axes, marginal, view[list(pair)], [names[i] for i in pair], colours, result.case
            )
            axes.set_title(_label(k, state))
    return figure


def _label(index: int, state: StationaryState) -> str:
    if state.free_energy is None:
        return "the survivors' law" if state.exit_rates else "the stationary state"
    return f"{index}: {'stable' if state.stable else 'unstable'}, L = {state.free_energy:.5g}"
