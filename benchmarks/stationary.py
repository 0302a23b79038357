"""`steady` beside evolving to the same accuracy, and the times of `lsi`, on one thread.

python -m benchmarks.stationary
"""

from dataclasses import replace
from functools import partial

import numpy as np

import fp_solver as fp
from benchmarks.measures import Line, rotated_product
from benchmarks.speed import CASES, race

WELLS = [
    Line("", f"(({{x}})**4 / 4 - ({{x}})**2 / 2 + {c} * ({{x}})) / {c}", (-3, 3))
    for c in (0.1, 0.25, 0.3)
]


def distance(one, other):
    x = np.linspace(-7, 7, 701)
    return abs(one.on_grid(x, x) - other.on_grid(x, x)).sum() * (x[1] - x[0]) ** 2


def against_evolving(tolerance):
    """The run ends as soon as it is within the tolerance of q*, which a user could not know."""
    case = fp.load_case(CASES / "tanh_network_2d.toml", {"solve.tolerance": tolerance})
    exact = fp.steady(replace(case, tolerance=1e-12)).state()
    times = np.arange(1000, 6000, 50.0)
    scouted = fp.solve(replace(case, end_time=None, times=times))
    end = next(t for t in times if distance(scouted.state(t), exact) < tolerance)
    run = replace(case, end_time=end, times=[end])
    calls = [partial(fp.solve, run), partial(fp.steady, case), partial(fp.steady, case, False)]
    (evolving, full, bare), answers = race(calls, 7)
    errors = [distance(answer.state(), exact) for answer in answers]
    print(
        f"| {tolerance:g} | {end:g} | {evolving:.3f} | {errors[0]:.0e} | {full:.4f} | "
        f"{evolving / full:.1f} | {bare:.4f} | {evolving / bare:.0f} | {errors[1]:.0e} |"
    )


def main():
    print("| tolerance | end | run, s | error | steady, s | ratio | no rate, s | ratio | error |")
    for tolerance in (1e-6, 1e-10):
        against_evolving(tolerance)
    cases = {
        name: fp.load_case(CASES / f"{name}.toml")
        for name in (
            "tanh_network_1d",
            "desai_zwanzig_1d",
            "tanh_network_2d",
            "aggregation_2d",
            "logistic_network_3d",
        )
    }
    for dimension in (2, 3):
        walls = fp.Box([(-8, 8)] * dimension)
        cases[f"rotated double wells, {dimension}D"] = rotated_product(WELLS[:dimension], 1)
        cases[f"the same between walls, {dimension}D"] = rotated_product(
            WELLS[:dimension], 1, domain=walls
        )
    print("| problem | lsi, s | ρ | α |")
    for name, case in cases.items():
        (seconds,), (result,) = race([partial(fp.lsi, case)], 3 if case.dimension < 3 else 1)
        print(f"| {name} | {seconds:.2f} | {result.poincare:.9f} | {result.lsi:.9f} |")


if __name__ == "__main__":
    main()
