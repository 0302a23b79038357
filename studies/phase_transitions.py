"""Three bifurcation diagrams. Usage: python studies/phase_transitions.py [OUT_DIR]"""

import sys
from math import gamma, pi, sin
from pathlib import Path

from matplotlib import style
from matplotlib.figure import Figure

import fp_solver as fp

HERE = Path(__file__).resolve().parent
# Each model's case, range, axis label, and the closed form of its branch point.
MODELS = {
    "Desai–Zwanzig": (
        "desai_zwanzig_1d",
        {"temperature": "lin:0.2:0.6:40"},
        "temperature λ",
        lambda case: 4 * (gamma(3 / 4) / gamma(1 / 4)) ** 2,
    ),
    "Kuramoto": (
        "kuramoto_1d",
        {"parameters.K": "lin:0.1:1:40"},
        "coupling K, at λ = 0.25",
        lambda case: 2 * case.temperature,
    ),
    "Hegselmann–Krause": (
        "hegselmann_krause_1d",
        {"temperature": (0.342, 0.352)},
        "temperature λ",
        lambda case: (case.parameters["R"] - sin(case.parameters["R"])) / pi,
    ),
}


@style.context(HERE / "style.mplstyle")
def main(out: Path) -> dict[str, fp.BranchesResult]:
    figure, results = Figure((10, 4.2)), {}
    for ax, (title, model) in zip(figure.subplots(1, 3), MODELS.items(), strict=True):
        name, over, label, closed_form = model
        case = fp.load_case(HERE.parent / "cases" / f"{name}.toml")
        results[name] = result = fp.branches(case, over)
        fp.plot_branches(result, ax=ax).set(title=title, xlabel=label)
        ax.locator_params(nbins=5)
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17))
        print(title)
        for site in result.critical:
            exact = f", closed form {closed_form(case):.11f}" * (site["kind"] == "branch_point")
            print(
                f"  {site['kind']:<12} at {result.key} = {site['value']:.11f}, "
                f"error estimate {site['error_estimate']:.0e}{exact}"
            )
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "phase-transitions.png")
    return results


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "results/studies"))
