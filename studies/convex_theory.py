"""The paper's theorems on the headline case. Usage: python studies/convex_theory.py [OUT_DIR]"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

import fp_solver as fp

HERE = Path(__file__).resolve().parent
TIMES = [2, 3, 5, 7, 10, 14, 20, 30, 45, 70, 100, 150, 200, 300, 400, 500, 600]
RESTART = 20  # by this time the barrier of p_q has mostly gone
STEPS = np.array([4, 2, 1, 0.5])


def measure() -> dict:
    case = fp.load_case(HERE.parent / "cases/tanh_network_2d.toml")
    case = replace(case, end_time=TIMES[-1], times=TIMES)
    run = fp.solve(case)
    constants, optimum = fp.lsi(case, run), run.theorems["optimal_free_energy"]
    time, excess = run.history["time"], run.history["suboptimality"]
    alphas = np.array([at["lsi"] for at in constants.along_run["at"]])

    # The theorem holds from any time on, with the least α from then on.
    envelopes = {}
    for start in (TIMES[0], RESTART):
        alpha, later = alphas[TIMES.index(start) :].min(), time >= start
        decay = np.exp(-2 * alpha * case.temperature * (time[later] - start))
        envelopes[start] = alpha, time[later], excess[later][0] * decay

    def at_step(step, **changes):
        law = fp.finite_step(replace(case, tolerance=1e-4, **changes), step)
        return law.history["time"], law.history["free_energy"] - optimum

    # A start at q* reaches the floor in far fewer steps.
    at_rest = {"initial": fp.steady(case, rates=False).state(0), "end_time": 128, "times": [128]}
    return {
        "run": run,
        "constants": constants,
        "alphas": alphas,
        "envelopes": envelopes,
        "descents": {step: at_step(step, times=np.arange(20, 601, 20)) for step in (4, 2)},
        "floors": np.array([at_step(step, **at_rest)[1][-1] for step in STEPS]),
    }


def draw(run, constants, alphas, envelopes, descents, floors) -> Figure:
    figure, history = Figure((10.5, 6.2)), run.history
    duality, sandwich, path, rate, descent, floor = figure.subplots(2, 3).flat
    time, excess, gap = history["time"], history["suboptimality"], history["duality_gap"]

    difference = history["free_energy"] - history["dual_objective"]
    duality.semilogy(time, gap, "C1", label="λ KL(q‖$p_q$)")
    duality.semilogy(time, difference, "ko", label="L − D")
    duality.set(title="(a) Duality", xlabel="t")

    sandwich.semilogy(time, gap, "C1", label="λ KL(q‖$p_q$)")
    sandwich.semilogy(time, excess, "k", label="L − L*")
    sandwich.semilogy(time, history["sandwich_lower"], "C0--", label="λ KL(q‖q*)")
    sandwich.set(title="(b) The entropy sandwich", xlabel="t", xlim=(0, 30), ylim=(3e-4, 0.5))

    path.loglog(TIMES, alphas, "ko-", label="α, an upper estimate")
    path.axhline(constants.lsi, color="0.6", linestyle=":", label="the same at q*")
    path.set(title="(c) The LSI constant of $p_q$", xlabel="t")

    rate.semilogy(time, excess, "k", label="L − L*")
    for start, (alpha, later, envelope) in envelopes.items():
        rate.semilogy(later, envelope, "--", label=f"from t = {start}, with α = {alpha:.2g}")
    rate.set(title="(d) The rate bound, with estimated α", xlabel="t")

    for step, curve in descents.items():
        descent.semilogy(*curve, label=f"η = {step}")
    descent.semilogy(time, excess, "k", label="continuous time")
    descent.set(title="(e) Finite steps, at infinite width", xlabel="t = kη", ylabel="L − L*")

    floor.loglog(STEPS, floors, "ko", label="measured", zorder=3)
    floor.loglog(STEPS, floors[0] * STEPS / STEPS[0], "C1--", label="slope 1, as in the theorem")
    floor.loglog(STEPS, floors[0] * (STEPS / STEPS[0]) ** 2, "C0", label="slope 2")
    floor.set(title="(f) The floor", xlabel="step η", ylabel="L − L* at t = 128, from q*")
    floor.set_xticks(STEPS, [f"{step:g}" for step in STEPS])
    floor.set_xticks([], minor=True)

    for ax in figure.axes:
        ax.legend()
    return figure


@style.context(HERE / "style.mplstyle")
def main(out: Path) -> dict:
    found = measure()
    history, theorems, rates = found["run"].history, found["run"].theorems, found["constants"].rates
    mismatch = abs(history["free_energy"] - history["dual_objective"] - history["duality_gap"])
    slope = np.polyfit(np.log(STEPS), np.log(found["floors"]), 1)[0]
    print(f"L* = {theorems['optimal_free_energy']:.9f}")
    print(f"largest |L - D - lambda KL| = {mismatch.max():.1e}")
    print(f"the sandwich holds: {theorems['sandwich_holds']}, {theorems['decades']:.1f} decades")
    for name, value in rates.items():
        print(f"rate {name:<17} {value:.5g}")
    for step, floor in zip(STEPS, found["floors"], strict=True):
        print(f"floor at step {step:<4g} {floor:.3e}")
    print(f"slope of the floor {slope:.2f}")
    out.mkdir(parents=True, exist_ok=True)
    draw(**found).savefig(out / "convex-theory.png")
    return found | {"slope": slope}


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "results/studies"))
