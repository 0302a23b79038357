"""How often `validate` raises a false alarm, and how often it names a planted fault.

python -m benchmarks.calibration [--trials 25] [--part alarms|faults]

The particles come from plain NumPy loops, as a user's would, and not from the package.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import fp_solver as fp
from benchmarks.speed import CASES


@dataclass(frozen=True)
class Loop:
    """`drift` is ∇g_q without the weight decay, for positions shaped (particle, variable)."""

    name: str
    case: fp.Case
    drift: Callable
    count: int
    step: float

    @property
    def times(self):
        return (
            np.round(np.linspace(0, 1, 13)[1:] ** 1.5 * self.case.saved_times[-1] / self.step)
            * self.step
        )

    def run(self, seed, noise=2.0, decay=2.0, clock=1.0):
        case, random, step = self.case, np.random.default_rng([7, seed]), clock * self.step
        x, saved = (
            case.initial.mean
            + case.initial.std * random.standard_normal((self.count, case.dimension)),
            [],
        )
        x = case.box.wrap(x)
        for count in np.diff(np.round(self.times / self.step), prepend=0).astype(int):
            for _ in range(count):
                x = x - step * (self.drift(x) + decay * case.weight_decay * x)
                x += np.sqrt(noise * step * case.temperature) * random.standard_normal(x.shape)
            saved.append(x)
        return np.array(saved)

    def judge(self, seed, **faults):
        return fp.validate(
            self.case, self.run(seed, **faults), self.times, step=self.step, workers=1
        )


def line(mean, std, end, temperature, **fields):
    return fp.Case(
        variables=["x"],
        temperature=temperature,
        initial=fp.Gaussian([mean], std),
        end_time=end,
        **fields,
    )


def network_1d(count=2000, step=0.02):
    case = fp.load_case(CASES / "tanh_network_1d.toml", {"solve.end_time": 20})
    inputs, targets = case.network.inputs[:, 0], case.network.targets

    def drift(w):
        h = np.tanh(w * inputs)
        return (1 - h**2) @ (inputs * (h.mean(axis=0) - targets))[:, None] / len(targets)

    return Loop("tanh_network_1d", case, drift, count, step)


def network_2d():
    case = fp.load_case(CASES / "tanh_network_2d.toml", {"solve.end_time": 30})
    inputs, targets = case.network.inputs[:, 0], case.network.targets

    def drift(x):
        a, h = np.tanh(x[:, 0]), np.tanh(x[:, 1:] * inputs)
        r = (a @ h / len(x) - targets) / len(targets)
        return np.column_stack([(1 - a**2) * (h @ r), a * ((1 - h**2) @ (r * inputs))])

    return Loop("tanh_network_2d", case, drift, 1000, 0.25)


def kuramoto(x):
    return (np.exp(1j * x) * np.exp(-1j * x).mean()).imag


def loops():
    well, circle = "x**4 / 4 - x**2 / 2", fp.Box([[-np.pi, np.pi]], periodic=True)
    return [
        network_1d(),
        network_1d(count=100, step=0.2),
        network_2d(),
        Loop("independent", line(1, 0.3, 3, 0.3, potential=well), lambda x: x**3 - x, 5000, 0.02),
        Loop(
            "Desai–Zwanzig",
            line(0.1, 0.3, 10, 0.3, potential=well, interaction="x**2 / 2"),
            lambda x: x**3 - x.mean(),
            2000,
            0.02,
        ),
        Loop(
            "strong attraction",
            line(1, 0.3, 3, 0.25, potential="x**2 / 2", interaction="5 * x**2"),
            lambda x: 11 * x - 10 * x.mean(),
            4000,
            0.01,
        ),
        Loop(
            "strong repulsion",
            line(1, 0.3, 2, 0.25, potential="10.5 * x**2", interaction="-10 * x**2"),
            lambda x: x + 20 * x.mean(),
            1000,
            0.005,
        ),
        Loop(
            "Kuramoto, K = 8λ",
            line(0.5, 1.5, 10, 0.125, interaction="-cos(x)", domain=circle),
            kuramoto,
            3000,
            0.05,
        ),
    ]


def alarms(trials):
    chances = []
    for loop in loops():
        verdicts = [loop.judge(seed + 1000 * len(chances)) for seed in range(trials)]
        chances.append([verdict.p_value for verdict in verdicts])
        covered = [verdict.rate["agrees"] for verdict in verdicts if verdict.rate]
        print(
            f"{loop.name:20} N = {loop.count:5} (reference {verdicts[0].reference_count:5}): "
            f"{sum(not v.consistent for v in verdicts)} alarms of {trials}, mean p "
            f"{np.mean(chances[-1]):.2f}, "
            f"{sum(not v.moments_within_band for v in verdicts)} outside the band, "
            f"{sum(covered)} of {len(covered)} rates covered, first took "
            f"{verdicts[0].seconds:.1f} s",
            flush=True,
        )
    print(f"False alarms at 5%: {np.mean(np.array(chances) <= 0.05):.1%} of {np.size(chances)}.")


def faults(trials):
    loop = network_1d()
    for cause, fault in (
        ("temperature", {"noise": 1.0}),
        ("weight_decay", {"decay": 1.0}),
        ("clock", {"clock": 1.5}),
    ):
        found = [loop.judge(seed, **fault).diagnosis or {} for seed in range(trials)]
        factors = [each["factor"] for each in found if each.get("cause") == cause]
        print(
            f"{cause}: named in {len(factors)} of {trials}, factor {np.mean(factors):.3f} ± "
            f"{np.std(factors):.3f}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=25)
    parser.add_argument("--part", choices=["alarms", "faults"])
    options = parser.parse_args()
    for part in (alarms, faults):
        if options.part in (None, part.__name__):
            part(options.trials)


if __name__ == "__main__":
    main()
