"""Writes all of a result's figures."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from fp_solver.analysis.diagram import BranchesResult
from fp_solver.analysis.states import SteadyResult
from fp_solver.evolution.result import Result
from fp_solver.io.folder import FIGURES
from fp_solver.io.result_file import AnyResult
from fp_solver.io.sweep_result import SweepResult
from fp_solver.particles.result import ParticleResult
from fp_solver.plots.animation import write_animation
from fp_solver.plots.branches import branches_figure
from fp_solver.plots.density import density_figure, drawn_times, pairs_figure
from fp_solver.plots.flows import current_figure, exits_figure
from fp_solver.plots.gap import gap_figure
from fp_solver.plots.measure import measure_figure
from fp_solver.plots.particles import histograms_figure, moments_figure
from fp_solver.plots.predictor import predictor_figure
from fp_solver.plots.rates import along_run_figure, rates_figure
from fp_solver.plots.states import states_figure
from fp_solver.plots.style import STYLE, time_label
from fp_solver.plots.sweep import sweep_figure
from fp_solver.plots.theorems import theorems_figure
from fp_solver.plots.verdict import verdict_figures
from fp_solver.validation.verdict import Verdict


def draw_all(result: AnyResult, folder: Path, animate: bool) -> list[Path]:
    paths = []
    with matplotlib.rc_context(STYLE):
        for name, figure in _figures(result):
            assert name in FIGURES, "a later result would not move it aside"
            paths += [folder / f"{name}.png", folder / f"{name}.pdf"]
            figure.savefig(paths[-2], pil_kwargs={"compress_level": 3})
            figure.savefig(paths[-1])
        if animate and isinstance(result, Result) and drawn_times(result):
            paths.append(folder / "density.gif")
            write_animation(result, paths[-1])
    return paths


def _figures(result: AnyResult) -> Iterator[tuple[str, Figure]]:
    if isinstance(result, Result):
        yield from _run_figures(result)
    elif isinstance(result, SteadyResult):
        yield "states", states_figure(result)
        if (state := result.states[0]).currents:
            yield "current", current_figure(result.case, state.snapshot, state.currents, "")
    elif isinstance(result, ParticleResult):
        yield "moments", moments_figure(result)
        yield "histograms", histograms_figure(result)
    elif isinstance(result, Verdict):
        yield from verdict_figures(result)
    elif isinstance(result, SweepResult):
        yield "sweep", sweep_figure(result)
    elif isinstance(result, BranchesResult):
        yield "branches", branches_figure(result)
    else:
        yield "measure", measure_figure(result)
        yield "rates", rates_figure(result)
        if result.along_run is not None:
            yield "along_run", along_run_figure(result)


def _run_figures(result: Result) -> Iterator[tuple[str, Figure]]:
    case, times = result.case, drawn_times(result)
    if len(result.history["time"]) and case.is_gradient_flow:
        yield "gap", gap_figure(result)
    if len(result.history["time"]) > 1 and case.exits:
        yield "exits", exits_figure(result)
    if result.theorems and result.theorems["apply"]:
        yield "theorems", theorems_figure(result)
    if not times:
        return
    if current := result.currents.get(times[-1]):
        yield (
            "current",
            current_figure(case, result.states[times[-1]], current, time_label(times[-1])),
        )
    yield "density", density_figure(result)
    if result.case.dimension == 3:
        yield "density_pairs", pairs_figure(result)
    if result.case.network is not None and result.predictions is not None:
        yield "predictor", predictor_figure(result, result.case.network, result.predictions)
