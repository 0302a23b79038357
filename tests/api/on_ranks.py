"""Run under mpiexec: solves a few cases on all the ranks, and saves them in the given folder."""

import sys
from math import inf, pi
from pathlib import Path

from mpi4py import MPI

import fp_solver as fp

CASES = Path(__file__).parents[2] / "cases"
COUPLED = {"interaction": "-exp(-(x**2 + y**2))", "potential": "x / 2", "solve.tolerance": 1e-4}
SLAB = {
    "variables": ["x", "y", "z"],
    "potential": "cos(x) * y + z**2",
    "force": ["1", "0", "y"],
    "domain": {
        "box": [[0, 2 * pi], [-1, 1], [-inf, inf]],
        "periodic": [True, False, False],
        "absorbing": ["y_max"],
    },
    "initial": {"density": "(2 + sin(x)) * (1 - y**2)**2 * exp(-3 * z**2)"},
    "solve": {"times": [0.3], "tolerance": 1e-3},
}
JOBS = {
    "network": (fp.solve, "tanh_network_2d", {"solve.tolerance": 1e-4, "solve.end_time": 2}),
    "exits": (fp.solve, "l_shape", {"domain.absorbing": ["top"], "initial.point": [0.0, 0.5]}),
    "three_axes": (fp.solve, "ou_2d", SLAB),
    "kernel": (fp.solve, "disk", COUPLED),
    "states": (fp.steady, "desai_zwanzig_1d", {}),
    "coupled_state": (fp.steady, "disk", COUPLED | {"interaction": "exp(-(x**2 + y**2))"}),
    "current": (fp.steady, "annulus", {"solve.tolerance": 1e-4}),
    "spectrum": (fp.lsi, "l_shape", {}),
    "open_spectrum": (fp.lsi, "tanh_network_1d", {}),
}


def run(name, **options):
    command, case, overrides = JOBS[name]
    return command(fp.load_case(CASES / f"{case}.toml", overrides), **options)


if __name__ == "__main__":
    for name in JOBS:
        result = run(name, comm=MPI.COMM_WORLD)
        if MPI.COMM_WORLD.rank == MPI.COMM_WORLD.size - 1:
            fp.save(result, Path(sys.argv[1], name))
