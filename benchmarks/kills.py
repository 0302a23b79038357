"""Kills a run at random moments, half of them in a write, and resumes it each time.

python -m benchmarks.kills
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import fp_solver as fp
from benchmarks.speed import CASES

KILLS = 20
SETTINGS = {"temperature": "0.2 + 0.1 * sin(3 * t)", "solve.end_time": 8}


def launch(ranks, *arguments):
    command = ["mpiexec", "-n", str(ranks)] * (ranks > 1) + ["fp-solver", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def wait_for(path, process):
    while not path.exists() and process.poll() is None:
        time.sleep(0.0005)


def main():
    random, case = np.random.default_rng(0), CASES / "annulus.toml"
    whole = fp.solve(fp.load_case(case, SETTINGS))
    settings = [part for key, value in SETTINGS.items() for part in ("--set", f"{key}={value}")]
    distances, in_writes, times = [], 0, []
    while (kill := len(distances)) < KILLS:
        with tempfile.TemporaryDirectory() as parent:
            folder = Path(parent, "run")
            process = launch(1, "run", case, "--out", folder, *settings)
            wait_for(folder / "result.h5", process)
            time.sleep(random.uniform(0, whole.seconds))
            if kill % 2:
                wait_for(folder / ".result.h5.partial", process)
            process.kill()
            process.wait()
            if fp.load(folder).failure is None:  # it had finished
                continue
            in_writes += any(folder.glob(".*.partial"))
            times.append(fp.load(folder).history["time"].max(initial=0))
            assert launch(1 + (kill % 4 == 3), "resume", folder).wait() == 0
            result = fp.load(folder)
            assert result.times == whole.times
            gaps = [
                abs(result.density(state.space.points, when) - state.values) @ state.space.weights
                for when, state in whole.states.items()
            ]
            distances.append(max(gaps))
    print(f"Stopped at t = {', '.join(f'{t:.2g}' for t in sorted(times))}; {in_writes} in a write.")
    print(f"Largest distance to the unbroken run: {max(distances):.1e}, for {whole.tolerance:g}.")


if __name__ == "__main__":
    main()
