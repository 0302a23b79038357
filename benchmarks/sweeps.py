"""Sweeps through the command line: a short one's wall time, and a long one on 1 and 2 workers.

python -m benchmarks.sweeps [SECONDS]

The long sweep is sized to take about SECONDS on one worker, or else 30.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import LINE, timed

SHORT = 20  # points
MOST_SECONDS, LEAST_SPEED_UP = 10, 1.7


def sweep(folder, count, *options):
    """Its wall time, with start-up and figure, and its rows."""
    over = f"temperature=log:0.1:1:{count}"
    command = ["fp-solver", "sweep", "lsi", "case.toml", "--over", over, "--out", "out", *options]
    seconds, _, _ = timed(command, folder)
    return seconds, json.loads((folder / "out/summary.json").read_text())["rows"]


def main(length=30):
    with tempfile.TemporaryDirectory() as root:
        (folder := Path(root)).joinpath("case.toml").write_text(LINE)
        seconds, rows = sweep(folder, SHORT)
        print(f"{SHORT} points of a 1D lsi: {seconds:.1f} s (target: under {MOST_SECONDS} s)")
        # The median leaves out the imports that each worker's first point pays for.
        each = sorted(row["seconds"] for row in rows)[SHORT // 2]
        count = max(2, round(float(length) / each))
        (one, alone), (two, shared) = (sweep(folder, count, "--workers", n) for n in "12")
    assert [row["lsi"] for row in alone] == [row["lsi"] for row in shared]
    print("\n| points | 1 worker, s | 2 workers, s | speed-up | target |")
    print("| --- " * 5 + "|")
    print(f"| {count} | {one:.1f} | {two:.1f} | {one / two:.2f} | {LEAST_SPEED_UP} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
