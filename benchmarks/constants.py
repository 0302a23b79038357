"""The constants of seeded random measures, against an independent method, with their times.

python -m benchmarks.constants [--first SEED] [--counts 120 24 6]
"""

import argparse

import numpy as np

import fp_solver as fp
from benchmarks.measures import FAMILIES, line, rotated_product, walls

FAR_WALLS = 12.0


def problem(dimension, seed):
    """Every other product has distant walls, which keep the solver from turning its axes."""
    if dimension == 1:
        return [line(seed)], line(seed).case()
    seeds = np.random.default_rng(seed).integers(10**6, size=9)
    factors = [line(int(s)) for s in seeds if FAMILIES[s % len(FAMILIES)] is not walls][:dimension]
    bounded = seed % 2 and all(np.isinf(factor.tail) for factor in factors)
    domain = fp.Box([(-FAR_WALLS, FAR_WALLS)] * dimension) if bounded else None
    return factors, rotated_product(factors, seed, domain=domain)


def measure(dimension, seed):
    factors, case = problem(dimension, seed)
    try:
        result = fp.lsi(case)
    except fp.ToleranceError as error:
        result = error.result
    poincare, lsi = min(f.eigenvalues[0] for f in factors), min(f.lsi for f in factors)
    # Below this, the chain's own quotient drowns in round-off.
    lsi = lsi if poincare > 1e-8 else result.lsi
    errors = result.poincare / poincare - 1, result.lsi / lsi - 1
    ordered = result.lsi_lower_bound <= lsi * (1 + 1e-6) and result.lsi <= result.poincare
    ordered &= not any("missed" in reason for reason in result.not_applicable.values())
    names = " × ".join(f.family for f in factors)
    print(
        f"{dimension}D {seed:5d} {names:36} {result.seconds:6.2f} s  "
        f"ρ {errors[0]:8.1e}  α {errors[1]:8.1e}  {result.lsi_source:10} "
        f"{'' if ordered else 'OUT OF ORDER '}{'exit 1' if result.failure else ''}",
        flush=True,
    )
    return result.failure is None, ordered, *np.abs(errors), result.seconds


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--counts", type=int, nargs=3, default=[120, 24, 6])
    options = parser.parse_args()
    fp.lsi(line(0).case())
    for dimension, count in enumerate(options.counts, 1):
        if not count:
            continue
        rows = np.array([measure(dimension, options.first + k) for k in range(count)])
        solved = rows[rows[:, 0] == 1]
        print(
            f"== {dimension}D: {len(solved)} of {count} solved, {rows[:, 1].sum():.0f} in order. "
            f"Largest errors: ρ {solved[:, 2].max():.1e}, α {solved[:, 3].max():.1e}. "
            f"Seconds: median {np.median(rows[:, 4]):.2f}, longest {rows[:, 4].max():.2f}."
        )


if __name__ == "__main__":
    main()
