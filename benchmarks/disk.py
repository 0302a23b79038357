"""The time to an L1 error of 1e-6 on the disk, beside a plain dolfinx script's.

python -m benchmarks.disk [HALVINGS STEPS]
"""

import sys
from dataclasses import replace
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

import fp_solver as fp
from benchmarks import plain_dolfinx
from benchmarks.shapes import mesh_error
from benchmarks.speed import CASES

TOLERANCE, TEMPERATURE, TILT, ATTRACTION, END = 1e-6, 0.5, 0.5, 1.0, 1.0
HALVINGS, STEPS = 3, 400  # the script is then at 1.6e-6, so that the ratio flatters it


def start(points):
    return np.exp(-((points - [0.3, 0.1]) ** 2).sum(axis=1) / (2 * 0.25**2))


def main(halvings=HALVINGS, steps=STEPS):
    changes = {"potential": f"{TILT} * x", "interaction": f"{ATTRACTION} * (x**2 + y**2) / 2"}
    case = fp.load_case(CASES / "disk.toml", changes | {"solve.times": [END]})
    truth = fp.solve(replace(case, tolerance=1e-9)).density
    domain = plain_dolfinx.quadratic_mesh(case.domain.mesh, halvings)
    problem = TEMPERATURE, TILT, ATTRACTION, start, END
    plain_dolfinx.solve(domain, *problem, 1, 1.0)  # fills the cache of compiled forms

    began = perf_counter()
    result = fp.solve(case)
    ours = perf_counter() - began
    function = plain_dolfinx.solve(domain, *problem, steps, TOLERANCE / 3)
    theirs = perf_counter() - began - ours
    print(f"fp-solver: {ours:.2f} s, error {mesh_error(result, truth):.1e}")
    print(
        f"script: {theirs:.1f} s, error {plain_dolfinx.distance(function, truth):.1e}, with "
        f"{len(function.x.array):,} unknowns and {steps} steps. Ratio {theirs / ours:.0f}."
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
