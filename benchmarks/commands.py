"""Every command and its Python function, on a small input, a large one and one ten times that.

python -m benchmarks.commands [COMMAND ...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.shapes import grid_domain

NETWORK = """
variables = ["a", "b"]
temperature = 0.15
weight_decay = 0.2
[network]
neuron = "erf(a) * sigmoid(b * u - v)"
data = "rows.csv"
target = "y"
loss = "huber"
[initial]
mean = [0.4, -0.3]
std = 0.5
[solve]
end_time = 12
[particles]
count = {count}
step = 0.05
"""
LINE = """
variables = ["x"]
temperature = 0.35
potential = "x**6 / 6 - 0.6 * x**2 + 0.1 * x"
interaction = "0.3 * log(1 + x**2)"
[initial]
mean = [-0.4]
std = 0.35
[solve]
end_time = 4
"""
MESHED = """
variables = ["x", "y"]
temperature = 0.3
potential = "cos(3 * x) * y + x**2 / 2"
[domain]
mesh = "mesh.xdmf"
[initial]
mean = [0.5, 0.4]
std = 0.2
[solve]
end_time = 0.5
tolerance = 1e-4
"""
SIZES = {"small": 0, "large": 1, "ten times": 10}
# Each job's input, its arguments, and the same in Python. `run` comes before those that read it.
JOBS = {
    "run": ("data", "run case.toml --out run", "fp.solve(case())"),
    "run on a mesh": ("mesh", "run case.toml --out meshed", "fp.solve(case())"),
    "steady": ("data", "steady case.toml", "fp.steady(case())"),
    "lsi": ("data", "lsi case.toml", "fp.lsi(case())"),
    "lsi on a mesh": ("mesh", "lsi case.toml", "fp.lsi(case())"),
    "particles": ("swarm", "particles case.toml", "fp.simulate(case())"),
    "validate": ("swarm", "validate case.toml", "fp.validate(case())"),
    "sweep": (
        "data",
        "sweep steady case.toml --over temperature=log:0.1:1:8",
        "fp.sweep('steady', case(), {'temperature': 'log:0.1:1:8'})",
    ),
    "branches": (
        "data",
        "branches case.toml --over temperature=0.1:1",
        "fp.branches(case(), {'temperature': (0.1, 1)})",
    ),
    "resume": (
        "data",
        "resume run --set solve.end_time=20",
        "fp.resume('run', {'solve.end_time': 28})",
    ),
    "plot": ("data", "plot run", "fp.plot(fp.load('run'), 'run')"),
    "export": ("mesh", "export meshed", "fp.export(fp.load('meshed'), 'meshed/again')"),
}
TIMED = """
import fp_solver as fp
from time import perf_counter
fp.solve, case = fp.solve, lambda: fp.load_case("case.toml")
began = perf_counter()
{call}
print(perf_counter() - began)
"""


def write_input(kind, scale, folder):
    """Small is a line, or 50 cells. Large is 5,000 rows, 8 × 2,000 particles or 2,000 cells."""
    if kind == "mesh":
        import meshio

        count = round((1000 * scale) ** 0.5) or 5
        domain = grid_domain("triangle", [count] * 2, lambda x, y: (x + 0.1 * np.sin(3 * y), y))
        meshio.write_points_cells(folder / "mesh.xdmf", domain.points, [("triangle", domain.cells)])
        text = MESHED
    else:
        random, rows = np.random.default_rng(1), 5000 * scale if kind == "data" else 100
        u, v = random.standard_normal((2, rows))
        table = np.column_stack([u, v, np.tanh(u - v) / 2 + 0.1 * random.standard_normal(rows)])
        np.savetxt(folder / "rows.csv", table, "%.6f", ",", header="u,v,y", comments="")
        text = NETWORK.format(count=2000 * scale) if scale else LINE
    (folder / "case.toml").write_text(text)


def timed(command, folder):
    """Its seconds, the peak megabytes of its largest process, and its last line."""
    began = perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0 or "validate" in command, command
    return perf_counter() - began, usage.ru_maxrss / 1024, printed.splitlines()[-1]


def main(*wanted):
    print(
        "| command | " + " | ".join(f"{size}: command, s | Python, s | MB" for size in SIZES) + " |"
    )
    print("| --- " * 10 + "|")
    with tempfile.TemporaryDirectory() as root:
        for name, (kind, arguments, call) in JOBS.items():
            cells = []
            for scale in SIZES.values() if not wanted or name in wanted else ():
                if not (folder := Path(root, f"{kind}{scale}")).exists():
                    folder.mkdir()
                    write_input(kind, scale, folder)
                seconds, peak, _ = timed(["fp-solver", *arguments.split()], folder)
                _, other, printed = timed([sys.executable, "-c", TIMED.format(call=call)], folder)
                cells.append(f"{seconds:.1f} | {float(printed):.2f} | {max(peak, other):.0f}")
            if cells:
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
