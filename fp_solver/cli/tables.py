"""The table that each command prints."""

from collections.abc import Sequence

import numpy as np

from fp_solver.analysis.bounds import NAMES
from fp_solver.analysis.sobolev import RATE_NAMES, LsiResult
from fp_solver.analysis.states import SteadyResult
from fp_solver.cli.printing import print_ending, print_notes, print_rows, shown, thinned
from fp_solver.evolution.result import Result
from fp_solver.particles.result import ParticleResult
from fp_solver.validation.verdict import Verdict

SOURCES = {
    "extremiser": "attained",
    "poincare": "the limit near p",
    "tails": "the limit in the tails",
}


def print_run(result: Result, times: Sequence[float] | None = None) -> None:
    case, theorems = result.case, result.theorems or {}
    entries = thinned([entry for entry in result.at if times is None or entry["time"] in times])
    keys = ["time", *["free_energy", "duality_gap"] * case.is_gradient_flow]
    keys += case.mass_columns
    keys += [f"velocity_{name}" for name in case.variables] * bool(case.forces)
    keys += ["suboptimality"] * theorems.get("apply", False) + ["risk"] * bool(case.network)
    rows = [[*keys, *(f"mean {name}" for name in case.variables), *case.observables, "L1 error"]]
    for entry in entries:
        values = [*(entry[key] for key in keys), *entry["mean"], *entry["observables"].values()]
        rows.append([*(shown(x, ".7g") for x in values), shown(entry["error_estimate"], ".1e")])
    print_rows(rows)
    if theorems.get("fitted_rate") is not None:
        first, last = theorems["fitted_window"]
        print(
            f"L* = {theorems['optimal_free_energy']:.10g}. L - L* falls over "
            f"{theorems['decades']:.1f} decades, at the rate {theorems['fitted_rate']:.4g} from "
            f"t = {first:.4g} to {last:.4g}. The entropy sandwich "
            + ("holds at every step." if theorems["sandwich_holds"] else "FAILS at some step.")
        )
    if (exits := result.exit) and exits["mean_time"] is not None:
        print(f"The mean exit time is {exits['mean_time']:.7g}.")
    elif exits:
        print("For the mean exit time, run until the mass is below the tolerance.")
    print_ending(result, "L1", f"{result.summary()['steps']} steps in ")


def print_steady(result: SteadyResult) -> None:
    case = result.case
    means = [f"mean {name}" for name in case.variables]
    rows = [
        ["state", "free_energy", "stability", "decay_rate", *means, *case.observables, "L1 error"]
    ]
    for k, state in enumerate(result.states):
        label = "stable" if state.stable else f"unstable ({state.unstable_modes})"
        # What is zero by symmetry is shown so, and not as its round-off.
        sizes = state.error_estimate * np.ptp(state.snapshot.space.bounds, axis=1)
        mean = (
            np.where(np.abs(state.mean) > sizes, state.mean, 0)
            if state.mean
            else [None] * len(means)
        )
        rows.append(
            [
                str(k),
                shown(state.free_energy, ".12g"),
                label + ", a family" * bool(state.symmetry_modes),
                *(shown(x, ".9g") for x in (state.decay_rate, *mean, *state.observables.values())),
                shown(state.error_estimate, ".1e"),
            ]
        )
    print_rows(rows)
    if velocity := (state := result.states[0]).mean_velocity:
        print("Mean velocity: " + ", ".join(shown(x, ".9g") for x in velocity) + ".")
    if state.entropy_production is not None:
        print(f"Entropy production: {state.entropy_production:.5g}.")
    if state.exit_rates:
        print("Exit rates: " + ", ".join(f"{k} {x:.9g}" for k, x in state.exit_rates.items()) + ".")
    print_ending(result, "L1")


def print_lsi(result: LsiResult) -> None:
    print(f"Constants of {result.measure}:")
    kind = f"upper estimate, {SOURCES[result.lsi_source]}" if result.lsi_holds else "no LSI holds"
    rows = [
        ["Poincaré ρ", shown(result.poincare), ""],
        ["log-Sobolev α", shown(result.lsi), kind],
    ]
    for key, name in NAMES.items():
        remark = (
            f"none: {result.not_applicable[key]}" if key in result.not_applicable else "lower bound"
        )
        rows.append([name, shown(result.lower_bounds[key], ".4g"), remark])
    if result.hardy_upper_bound is not None:
        rows.append([NAMES["hardy"], shown(result.hardy_upper_bound, ".4g"), "upper bound"])
    if result.along_run and result.along_run["least_lsi"] is not None:
        path = result.along_run
        remark = f"at t = {path['least_at']:g}, of {len(path['at'])} times"
        verdicts = {
            None: "",
            True: "; the rate bound holds",
            False: "; the rate bound FAILS with it",
        }
        rows.append(
            [
                "least α along the run",
                shown(path["least_lsi"], ".6g"),
                remark + verdicts[path["rate_bound_holds"]],
            ]
        )
    print_rows(rows, str.ljust)
    print("Eigenvalues of the generator: " + (", ".join(map(shown, result.eigenvalues)) or "none"))
    print("Rates of decay of L - L*, slowest first:")
    print_rows(
        [[RATE_NAMES[k], shown(x, ".7g")] for k, x in result.ranked_rates().items()], str.ljust
    )
    if result.along_run is None and result.time is None and result.case.saved_times:
        print("For the observed rate and the least α along the run, add --along-run.")
    print_ending(result, "relative")


def print_particles(result: ParticleResult) -> None:
    case, options = result.case, result.case.particles
    keys, names = case.mass_columns, case.variables[:3]
    keys += ["free_energy", "duality_gap"] * case.is_gradient_flow + ["risk"] * bool(case.network)
    rows = [["time", *keys, *(f"mean {name}" for name in names), *case.observables]]
    for entry in thinned(result.at):
        values, errors = (
            [*(x[key] for key in keys), *x["mean"][:3], *x["observables"].values()]
            for x in (entry, entry["standard_errors"])
        )
        cells = (
            shown(x, ".5g") + (f" ± {e:.1g}" if e else "")
            for x, e in zip(values, errors, strict=True)
        )
        rows.append([f"{entry['time']:.7g}", *cells])
    print_rows(rows)
    if (exits := result.exit) and exits["mean_time"] is not None:
        error = exits["standard_errors"]["mean_time"]
        print(f"Mean exit time: {exits['mean_time']:.5g}" + (f" ± {error:.1g}." if error else "."))
    print_notes(result.notes)
    print(
        f"{options.replicas} × {options.count:,} particles, {options.scheme} steps of "
        f"{result.step:g}: {result.seconds:.2f} s. ± is a standard error."
    )


def print_verdict(verdict: Verdict) -> None:
    # The last time at which enough particles survive for every moment to have a band.
    bands = np.array([table["band"] for table in verdict.moments.values()], dtype=float)
    last = max(int(np.isfinite(bands).all(axis=0).sum()) - 1, 0)
    rows = [
        [
            f"at t = {verdict.times[last]:g}",
            "particles",
            "PDE",
            "step bias",
            "finite-N bias",
            "the rest",
            "99% band",
        ]
    ]
    for name, table in verdict.moments.items():
        values = [shown(table[key][last], ".6g") for key in ("particles", "pde")]
        parts = ("step_bias", "finite_n_bias", "sampling_noise", "band")
        rows.append([name, *values, *(shown(table[key][last], ".1e") for key in parts)])
    print_rows(rows)
    print(
        f"Over all {len(verdict.times)} times, the moments "
        f"{'stay within' if verdict.moments_within_band else 'leave'} the band."
    )
    if rate := verdict.rate:
        print(
            f"From t = {rate['window'][0]:g} to {rate['window'][1]:g}, {rate['observable']} "
            "nears its limit "
            f"at the rate {rate['pde']:.4g} in the PDE, and {rate['particles']:.4g} in the "
            "particles "
            f"(95%: {rate['interval'][0]:.4g} to {rate['interval'][1]:.4g})."
        )
    if verdict.study:
        print(
            "Fitted slopes: "
            + ", ".join(
                f"{key} {x['slope']:.2f}"
                for key, x in verdict.study.items()
                if x.get("reached", True)
            )
        )
    print_notes(verdict.notes)
    word = "Consistent" if verdict.consistent else "NOT consistent"
    print(
        f"{word} with the PDE: p = {verdict.p_value:.3g}, at the level {verdict.level:g}. "
        f"{verdict.seconds:.1f} s."
    )
    if (diagnosis := verdict.diagnosis) and diagnosis["factor"]:
        print(
            f"The particles behave as if the {diagnosis['cause']} were {diagnosis['factor']:.3g} "
            "times the case's."
        )
