"""Holds the solver to its tolerance on seeded random problems with known answers.

python -m benchmarks.campaign [--first SEED] [--count N]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import fp_solver as fp
from benchmarks.exact import l1_error
from benchmarks.problems import FAMILIES, problem

VISIBLE = 1e-12  # errors below this are too near the references' own to compare with the estimate


def attempt(seed):
    family, case, law = problem(seed)
    try:
        result = fp.solve(case)
    except fp.ToleranceError as error:
        result = error.result
    error = l1_error(result, law)
    history = result.history
    return {
        "seed": seed,
        "family": family,
        "dimension": case.dimension,
        "tolerance": case.tolerance,
        "solved": result.failure is None,
        "error": error,
        "estimate": result.error_estimate,
        "seconds": result.seconds,
        "mass_drift": abs(history["mass"] - 1).max(initial=0),
        "rise": np.nanmax(np.diff(history["free_energy"]), initial=0) / case.temperature,
    }


def describe(row):
    verdict = "" if row["solved"] else "NOT SOLVED"
    if row["solved"] and row["error"] > max(row["estimate"], VISIBLE):
        verdict = "WRONG" if row["error"] > row["tolerance"] else "UNDERESTIMATED"
    return (
        "{seed:5} {family:18} {dimension}D  tolerance {tolerance:.1e}  estimate {estimate:.1e}  "
        "error {error:.1e} {seconds:7.2f} s  ".format(**row)
        + verdict
    )


def summarise(rows):
    solved = [row for row in rows if row["solved"]]
    ratios = np.array([row["estimate"] / row["error"] for row in solved if row["error"] > VISIBLE])
    seconds = [row["seconds"] for row in rows]
    print(f"\nsolved: {len(solved)} of {len(rows)}")
    print(f"above the tolerance, yet solved: {sum(r['error'] > r['tolerance'] for r in solved)}")
    print(
        f"estimate / error: least {ratios.min():.2f}, median {np.median(ratios):.1f}, "
        f"within 10 for {np.mean(ratios <= 10):.0%} of {len(ratios)}"
    )
    print(f"largest drift of the mass: {max(row['mass_drift'] for row in rows):.1e}")
    rise = max(row["rise"] / row["tolerance"] for row in solved)
    print(f"largest rise of L in a step: {rise:.2g} times the temperature times the tolerance")
    print(f"seconds: median {np.median(seconds):.2f}, longest {max(seconds):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=10 * len(FAMILIES))
    options = parser.parse_args()
    rows = []
    with ProcessPoolExecutor() as pool:
        for row in pool.map(attempt, range(options.first, options.first + options.count)):
            print(describe(row), flush=True)
            rows.append(row)
    summarise(rows)
