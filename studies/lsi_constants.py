"""The LSI constant and its bounds. Usage: python studies/lsi_constants.py [OUT_DIR]"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

import fp_solver as fp

HERE = Path(__file__).resolve().parent
LINES = {
    "poincare": ("Poincaré constant ρ", {"color": "0.6", "linewidth": 3}),
    "lsi": ("α, an upper estimate", {"color": "black", "marker": "o", "linestyle": ""}),
    "hardy_upper_bound": ("Hardy, upper bound", {"color": "C0", "linestyle": ":"}),
    "hardy": ("Hardy, lower bound", {"color": "C0"}),
    "bakry_emery": ("Bakry–Émery", {"color": "C2", "marker": "s", "markersize": 2.5}),
    "holley_stroock_measured": ("Holley–Stroock, measured", {"color": "C1"}),
    "holley_stroock_a_priori": ("Holley–Stroock, a priori", {"color": "C1", "linestyle": "--"}),
}
DECAYS = [0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 1.0, 2.0]
FITTED = 4  # the coldest points


def constants(case, key, values):
    """Each constant and bound as an array, with NaN where its assumption fails."""
    rows = [row | row["lower_bounds"] for row in fp.sweep("lsi", case, {key: list(values)}).rows]
    return {name: np.array([row[name] for row in rows], float) for name in (key, *LINES)}


def barrier(table, name):
    """The B of the Arrhenius law λα = C exp(−B/λ)."""
    temperature, constant = table["temperature"][-FITTED:], table[name][-FITTED:]
    return -np.polyfit(1 / temperature, np.log(temperature * constant), 1)[0]


def draw(ax, x, table, **settings):
    for name, (label, look) in LINES.items():
        ax.semilogy(x, table[name], label=label, **look)
    ax.set(**settings)


@style.context(HERE / "style.mplstyle")
def main(out: Path) -> dict:
    network = fp.load_case(HERE.parent / "cases/tanh_network_1d.toml")
    # With the weight decay, a bump of height 1 makes two wells, at x² = −2 log(2λ').
    wells = replace(network, network=None, potential="exp(-w**2 / 2)")
    true_barrier = 1 - 2 * wells.weight_decay * (1 - np.log(2 * wells.weight_decay))

    figure, found = Figure((9, 6.4)), {}
    models = {"network": network, "two wells": wells}
    for (left, right), (name, case) in zip(figure.subplots(2, 2), models.items(), strict=True):
        cooled = constants(case, "temperature", 1 / np.array([1, 2, 4, 7, 10, 15, 20, 25, 30]))
        decayed = constants(case, "weight_decay", DECAYS)
        found[name] = {"cooled": cooled, "decayed": decayed}
        title = f"{name.capitalize()}, at λ′ = {case.weight_decay}"
        draw(left, 1 / cooled["temperature"], cooled, xlabel="1/λ", ylabel="constant", title=title)
        title = f"{name.capitalize()}, at λ = {case.temperature}"
        draw(right, decayed["weight_decay"], decayed, xlabel="λ′", xscale="log", title=title)
        print(f"{name}, at 1/λ = 10 and 30")
        for key in LINES:
            if not np.isnan(values := cooled[key][[4, -1]]).all():
                print(f"  {key:<24} {values[0]:10.3e} {values[1]:10.3e}")

    # The a-priori bound would flatten the network's other curves, so it leaves the frame.
    top_left, top_right, bottom_left, _ = figure.axes
    cooled, decayed = found["network"].values()
    key = "holley_stroock_a_priori"
    top_left.set_ylim(1e-3, 20)
    top_left.text(3, 1.5e-3, f"a priori: {cooled[key][-1]:.0e} at 1/λ = 30", color="C1")
    top_right.set_ylim(1e-3, 300)
    top_right.text(0.05, 1.7e-3, f"a priori: at most {decayed[key].max():.0e}", color="C1")

    cooled = found["two wells"]["cooled"]
    fitted, claimed = barrier(cooled, "lsi"), barrier(cooled, "holley_stroock_measured")
    summary = f"true {true_barrier:.3f}\nfitted to α {fitted:.3f}\nin Holley–Stroock {claimed:.3f}"
    bottom_left.text(0.04, 0.06, f"Barrier:\n{summary}", transform=bottom_left.transAxes)
    print("barrier of the two wells:", summary.replace("\n", ", "))

    figure.legend(handles=top_left.lines, loc="outside lower center", ncols=4)
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "lsi-constants.png")
    return found | {"barriers": {"true": true_barrier, "fitted": fitted, "claimed": claimed}}


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "results/studies"))
