"""Time and peak memory as problems grow, and the time of whole commands.

python -m benchmarks.scaling
"""

import resource
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

import numpy as np

import fp_solver as fp
from benchmarks.speed import CASES, race


def load(name, **overrides):
    return fp.load_case(CASES / f"{name}.toml", overrides)


def with_rows(count):
    """The headline case, on noisy data with the trend of its own."""
    case, random = load("tanh_network_2d"), np.random.default_rng(0)
    x = random.uniform(-2, 2, count)
    trend = np.interp(x, case.network.inputs[:, 0], case.network.targets)
    network = fp.Network(case.network.neuron, x, trend + 0.03 * random.standard_normal(count))
    return replace(case, network=network)


def with_samples(count):
    points = np.random.default_rng(0).normal([1, -0.5], 0.3, (count, 2))
    return replace(load("ou_2d"), initial=fp.Samples(points), tolerance=1e-6)


def with_kernel_on(cells):
    return load("aggregation_2d", mesh={"cells": cells, "degree": 16, "grading": 2})


PROBLEMS = {
    "tanh_network_2d, 64 rows": partial(load, "tanh_network_2d"),
    "the same, 10,000 rows": partial(with_rows, 10_000),
    "the same, 100,000 rows": partial(with_rows, 100_000),
    "logistic_network_3d": partial(load, "logistic_network_3d"),
    "aggregation_2d, 7² cells of degree 16": partial(with_kernel_on, 7),
    "the same, 22² cells": partial(with_kernel_on, 22),
    "ou_2d from 100,000 samples": partial(with_samples, 100_000),
    "the same, 1,000,000 samples": partial(with_samples, 1_000_000),
}


def measure(name):
    case = PROBLEMS[name]()
    (seconds,), (result,) = race([partial(fp.solve, case)], 3)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"| {name} | {result.history['unknowns'].max():,.0f} | {seconds:.2f} | {megabytes:.0f} |"


if __name__ == "__main__":
    print("| problem | most unknowns | seconds | peak MB |\n| --- | --- | --- | --- |")
    # A fresh process each, since a process's peak memory never falls.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for line in pool.map(measure, PROBLEMS):
            print(line, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for arguments in (["--help"], ["run", str(CASES / "tanh_network_2d.toml")]):
            command = [CASES.parent / "with-env", "fp-solver", *arguments]
            call = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            print(f"fp-solver {arguments[0]}: {race([call], 3)[0][0]:.2f} s")
