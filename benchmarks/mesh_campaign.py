"""Random problems on meshed rectangles, held against the box path at a tighter tolerance.

python -m benchmarks.mesh_campaign [COUNT [FIRST_SEED]]
"""

import sys
from dataclasses import replace

import numpy as np

import fp_solver as fp
from benchmarks.problems import log_uniform
from benchmarks.shapes import grid_domain, mesh_error

SIDES = {
    "x_min": lambda x, y: x == 0,
    "x_max": lambda x, y: x == 1,
    "y_min": lambda x, y: y == 0,
    "y_max": lambda x, y: y == 1,
}


def problem(seed):
    """The same case on a box, and on distorted cells that fill it."""
    random = np.random.default_rng(seed)
    pick = lambda *choices: choices[random.integers(len(choices))]  # noqa: E731
    a, b, c, d = random.uniform(0.3, 1.5, 4).round(2)
    half, centre = random.uniform(0.8, 2.0, 2), random.uniform(-0.5, 0.5, 2)
    temperature = float(log_uniform(random, 0.05, 1))
    absorbing = [name for name in SIDES if random.random() < 0.12]
    case = fp.Case(
        variables=["x", "y"],
        temperature=pick(*[temperature] * 5, f"{temperature} * (1 + 2 * exp(-t))"),
        potential=pick(
            None,
            f"{a} * x + {b} * x * y",
            f"{a} * (x**2 - 1)**2 / 2 + {b} * y**2",
            f"{a} * sin({3 * b} * x + y) / 3",
            f"({a} * (x - sin(2 * t) / 2)**2 + y**2) / 2",
            f"{a} * abs(x - 0.2) + {b} * y**2 / 2",
        ),
        interaction=pick(
            None, None, None, f"{c} * (x**2 + y**2) / 2", f"-{c} * exp(-x**2 - y**2) / 2"
        ),
        force=pick(None, None, None, [f"-{d} * y", f"{d} * x"], [f"{d} * sin(y)", "0"]),
        initial=pick(
            fp.Point(centre),
            fp.Gaussian(centre, log_uniform(random, 0.01, 0.6)),
            fp.Density("1 + x * y / 5"),
            fp.Samples(random.uniform(-0.7, 0.7, (30, 2))),
        ),
        domain=fp.Box(np.outer(half, [-1, 1]), absorbing=absorbing),
        end_time=float(log_uniform(random, 0.2, 5)),
        tolerance=float(log_uniform(random, 1e-7, 1e-3)),
    )
    if "abs" in str(case.potential):  # a kink that crosses the cells
        case = replace(case, tolerance=float(log_uniform(random, 1e-4, 1e-2)))

    def warp(x, y):
        bump = 0.08 * np.sin(np.pi * x) * np.sin(np.pi * y)
        return half[0] * (2 * (x + bump) - 1), half[1] * (2 * (y - bump) - 1)

    kind, counts = pick("triangle", "triangle", "quadrilateral"), random.integers(3, 9, 2)
    meshed = grid_domain(kind, counts, warp, pick(1, 2, 3), groups=SIDES, absorbing=absorbing)
    return case, replace(case, domain=meshed)


def solved(case):
    try:
        return fp.solve(case)
    except fp.ToleranceError as error:
        return error.result


def main(count=60, first=0):
    ratios, missed, wrong = [], 0, 0
    for seed in range(first, first + count):
        boxed, meshed = problem(seed)
        result = solved(meshed)
        truth = solved(replace(boxed, tolerance=boxed.tolerance / 30))
        error = mesh_error(result, lambda points, time, truth=truth: truth.density(points, time))
        missed += result.failure is not None
        wrong += result.failure is None and error > boxed.tolerance + truth.error_estimate
        if error > 5 * truth.error_estimate:
            ratios.append(result.error_estimate / error)
        space = result.state().space
        print(
            f"{seed:3} {meshed.domain.kind[:4]} {result.seconds:5.1f} s  degree {space.degree:2}, "
            f"{len(space.cells):5} cells  tolerance {boxed.tolerance:.0e}  estimate "
            f"{result.error_estimate:.0e}  error {error:.0e}  {boxed.potential}"
            + "  MISSED"
            * bool(result.failure),
            flush=True,
        )
    print(
        f"{count - missed} of {count} solved, {wrong} of them above the tolerance. Estimate over "
        f"error: least {min(ratios):.2g}, median {np.median(ratios):.2g}."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
