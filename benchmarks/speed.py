"""Time to a given accuracy, side by side with the hand-tuned Fourier solver, on one thread.

python -m benchmarks.speed [--repeats N] [--plot FILE]
"""

import argparse
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from time import perf_counter

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import fp_solver as fp
from benchmarks.exact import l1_error, quadratic
from benchmarks.problems import fourier_law
from benchmarks.spectral import Spectral

CASES = Path(__file__).parents[1] / "cases"


@dataclass(frozen=True)
class Row:
    name: str
    tolerance: float
    fourier: tuple[float, int, float]  # about the cheapest half-width, points and rtol that do
    by_hand: tuple[list, int, int, float]  # and the same for box, cells, degree and grading

    @property
    def hand_settings(self):
        box, cells, degree, grading = self.by_hand
        return {"domain.box": box, "mesh": {"cells": cells, "degree": degree, "grading": grading}}


ROWS = [
    Row("tanh_network_2d", 1e-6, (4.4, 61, 1e-7), ([[-4, 4]] * 2, 4, 16, 2)),
    Row("tanh_network_2d", 1e-9, (5.1, 97, 1e-10), ([[-4.8, 4.8]] * 2, 4, 24, 2)),
    Row("logistic_network_3d", 1e-4, (3.6, 37, 1e-5), ([[-3.3, 3.3]] * 3, 2, 19, 1)),
    Row("aggregation_2d", 1e-6, (3.8, 67, 1e-7), ([[-3.5, 3.5], [-2.9, 3.2]], 3, 21, 2)),
    Row("desai_zwanzig_1d", 1e-9, (2.7, 61, 1e-10), ([[-2.45, 2.45]], 4, 22, 1)),
    Row("ou_2d", 1e-8, (3.6, 51, 1e-9), ([[-2.1, 3.05], [-3.5, 2.8]], 2, 29, 1)),
]
REFERENCES = {
    "tanh_network_2d": (5.8, 135, 1e-12),
    "logistic_network_3d": (4.2, 55, 1e-7),
    "aggregation_2d": (4.4, 101, 1e-10),
    "desai_zwanzig_1d": (3.0, 101, 1e-13),
}


@cache
def reference(name):
    if name == "ou_2d":
        hessian = np.array([[2, 0.8], [0.8, 1]])
        return quadratic(0.25, hessian, 0, 0, np.array([1, -0.5]), 0.09 * np.eye(2))
    return fourier_law(CASES / f"{name}.toml", *REFERENCES[name])


def solver(name, tolerance, settings=None):
    """Each timed call reads the case file, as the Fourier solver's does."""
    overrides = {"solve.tolerance": tolerance, **(settings or {})}
    return lambda: fp.solve(fp.load_case(CASES / f"{name}.toml", overrides))


def fourier(name, reach, points, rtol):
    return lambda: Spectral(CASES / f"{name}.toml", (-reach, reach), points, rtol).evolve(rtol)


def race(calls, repeats):
    """Each call's least time and its answer. They take turns, so that all meet the same machine."""
    seconds, answers = np.full(len(calls), np.inf), [None] * len(calls)
    for _ in range(repeats):
        for k, call in enumerate(calls):
            began = perf_counter()
            answers[k] = call()
            seconds[k] = min(seconds[k], perf_counter() - began)
    return seconds, answers


def fourier_error(name, states, reach):
    errors = []
    for time, state in states.items():
        x = np.linspace(-reach, reach, len(state), endpoint=False)
        points = np.stack(np.meshgrid(*[x] * state.ndim, indexing="ij"), axis=-1)
        wanted = reference(name)(time)[0](points.reshape(-1, state.ndim))
        errors.append(abs(state.ravel() - wanted).mean() * (2 * reach) ** state.ndim)
    return max(errors)


def table(repeats):
    print(
        "| case | tolerance | Fourier, s | automatic, s | ratio | L1 error "
        "| by hand, s | ratio | L1 error |"
    )
    print("| --- " * 9 + "|")
    ratios = []
    for row in ROWS:
        calls = [fourier(row.name, *row.fourier)]
        calls += [solver(row.name, row.tolerance, each) for each in (None, row.hand_settings)]
        seconds, answers = race(calls, repeats)
        ratios.append(seconds[0] / seconds[1:])
        errors = [l1_error(result, reference(row.name)) for result in answers[1:]]
        ours = zip(seconds[1:], ratios[-1], errors, strict=True)
        cells = " | ".join(f"{s:.3f} | {ratio:.1f} | {error:.0e}" for s, ratio, error in ours)
        print(f"| {row.name} | {row.tolerance:.0e} | {seconds[0]:.3f} | {cells} |", flush=True)
    automatic, by_hand = np.exp(np.log(ratios).mean(axis=0))
    print(f"| geometric mean | | | | **{automatic:.1f}** | | | **{by_hand:.1f}** | |")


def plot(path, repeats):
    name = "tanh_network_2d"
    grids = [(3.4, 33, 1e-4), (3.8, 41, 1e-5), (4.1, 51, 1e-6), (4.4, 61, 1e-7), (4.6, 73, 1e-8)]
    grids += [(4.9, 85, 1e-9), (5.1, 97, 1e-10), (5.4, 111, 1e-11)]
    tolerances = 10.0 ** -np.arange(2, 11)
    calls = [fourier(name, *grid) for grid in grids] + [solver(name, t) for t in tolerances]
    seconds, answers = race(calls, repeats)
    theirs = [fourier_error(name, a, grid[0]) for a, grid in zip(answers, grids, strict=False)]
    ours = [l1_error(result, reference(name)) for result in answers[len(grids) :]]
    figure = Figure((5, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.loglog(seconds[: len(grids)], theirs, "s--", color="0.4", label="Fourier, tuned by hand")
    axes.loglog(seconds[len(grids) :], ours, "o-", label="fp-solver, automatic")
    axes.set(xlabel="seconds, on one thread", ylabel="L1 error", title=name)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--plot", type=Path, help="also draw the error against the time")
    options = parser.parse_args()
    with threadpool_limits(1):
        table(options.repeats)
        if options.plot:
            plot(options.plot, options.repeats)
