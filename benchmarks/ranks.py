"""The mesh path's time, memory and iterations, by its size and its number of ranks.

python -m benchmarks.ranks [quadrilaterals | triangles]
"""

import json
import resource
import subprocess
import sys
from dataclasses import replace
from time import perf_counter

import numpy as np

import fp_solver as fp
from benchmarks.shapes import grid_domain
from benchmarks.speed import CASES
from fp_solver.cli.ranks import world
from fp_solver.fem.team import Team

SMALL, LARGE, DEGREE = 28, 89, 8  # cells a side, for about 50,000 and 500,000 unknowns


def wavy_square(x, y):
    return 6 * x - 3 + 0.2 * np.sin(2 * np.pi * y), 6 * y - 3


def measure(cells, kind):
    """Under mpiexec. The case is the headline network's, in a box or on wavy triangles."""
    comm = world()
    case = replace(fp.load_case(CASES / "tanh_network_2d.toml"), times=[], end_time=2.0)
    if kind == "triangles":
        domain = grid_domain("triangle", [cells] * 2, wavy_square)
        case = replace(case, domain=domain, mesh=fp.MeshOptions(degree=DEGREE))
    else:
        case = replace(
            case, domain=fp.Box([[-4, 4]] * 2), mesh=fp.MeshOptions(cells, DEGREE, backend="petsc")
        )
    began, team = perf_counter(), Team(comm)
    result = fp.solve(case, comm=comm)
    seconds, peak = perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    row = {
        "ranks": team.size,
        "unknowns": int(result.history["unknowns"][-1]),
        "seconds": seconds,
        "megabytes": int(team.max(peak)) / 1024,
        "steps": len(result.history["time"]) - 1,
        "iterations": int(result.history["iterations"].sum()),
    }
    if team.rank == 0:
        print(json.dumps(row))


def launch(kind, ranks, cells):
    command = [
        "mpiexec",
        "-n",
        str(ranks),
        sys.executable,
        "-m",
        "benchmarks.ranks",
        kind,
        str(cells),
    ]
    row = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    print(
        "{ranks} rank(s), {unknowns:,} unknowns: {seconds:.1f} s, {megabytes:.0f} MB a rank, "
        "{steps} steps, {iterations} iterations".format(**row),
        flush=True,
    )
    return row


def main(kind="quadrilaterals"):
    small, one, two = launch(kind, 1, SMALL), launch(kind, 1, LARGE), launch(kind, 2, LARGE)
    growth = one["seconds"] / one["steps"] / (small["seconds"] / small["steps"])
    print(
        f"A step takes {growth:.1f} times as long, for {one['unknowns'] / small['unknowns']:.1f} "
        f"times the unknowns. Two ranks are {one['seconds'] / two['seconds']:.2f} times as fast, "
        f"with {two['megabytes'] / one['megabytes']:.0%} of the memory each."
    )
    for ranks in (4, 8):
        launch(kind, ranks, LARGE)


if __name__ == "__main__":
    measure(int(sys.argv[2]), sys.argv[1]) if sys.argv[2:] else main(*sys.argv[1:])
