"""How often `validate` raises a false alarm, and how often it names a planted fault.

python -m benchmarks.calibration [--trials N] [--part alarms|driven|faults]

The particles come from plain NumPy loops, as a user's would, and not from the package.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

import fp_solver as fp
from benchmarks.speed import CASES
from fp_solver.api.particles import LEAST_LEVEL

WELL, CIRCLE = "x**4 / 4 - x**2 / 2", fp.Box([[-np.pi, np.pi]], periodic=True)


@dataclass(frozen=True)
class Loop:
    """`drift` is ∇g_q without the weight decay, for positions shaped (particle, variable).

    `drive(x, t)` is the velocity that a force or a moving potential adds, and `schedule(t)` is λ.
    """

    name: str
    case: fp.Case
    drift: Callable
    count: int
    step: float
    drive: Callable = lambda x, t: 0.0
    schedule: Callable | None = None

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
        for first, last in pairwise([0, *np.round(self.times / self.step).astype(int)]):
            for t in step * np.arange(first, last):
                variance = noise * step * (self.schedule(t) if self.schedule else case.temperature)
                y = x - step * (self.drift(x) + decay * case.weight_decay * x - self.drive(x, t))
                y += np.sqrt(variance) * random.standard_normal(x.shape)
                x = self._absorbed(x, y, variance, random)
            saved.append(x)
        return np.array(saved)

    def _absorbed(self, x, y, variance, random):
        """The step's ends y, with NaN where the Brownian bridge from x touched an exit."""
        box = self.case.box
        for k, side in np.argwhere(box.exits >= 0):
            gaps = (box.bounds[k, side] - x[:, k]) * (box.bounds[k, side] - y[:, k])
            y[2 * gaps < variance * random.exponential(size=len(y))] = np.nan
        return y

    def judge(self, seed, level=0.05, **faults):
        positions = self.run(seed, **faults)
        return fp.validate(self.case, positions, self.times, step=self.step, level=level, workers=1)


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


def double_well(x):
    return x * x * x - x  # a power is many times slower


def desai_zwanzig(x):
    return double_well(x) + x - x.mean()


def kuramoto(x):
    return (np.exp(1j * x) * np.exp(-1j * x).mean()).imag


def loops():
    return [
        network_1d(),
        network_1d(count=100, step=0.2),
        network_2d(),
        Loop("independent", line(1, 0.3, 3, 0.3, potential=WELL), double_well, 5000, 0.02),
        Loop(
            "Desai–Zwanzig",
            line(0.1, 0.3, 10, 0.3, potential=WELL, interaction="x**2 / 2"),
            desai_zwanzig,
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
            line(0.5, 1.5, 10, 0.125, interaction="-cos(x)", domain=CIRCLE),
            kuramoto,
            3000,
            0.05,
        ),
    ]


def rotation(name, drift, **fields):
    case = fp.Case(
        variables=["x", "y"],
        temperature=0.3,
        potential="x**2 / 2 + y**2",
        force=["-2 * y", "2 * x"],
        initial=fp.Gaussian([1, 0], 0.4),
        end_time=3,
        **fields,
    )
    return Loop(name, case, drift, 1000, 0.02, lambda x, t: x[:, ::-1] * [-2, 2])


def driven_loops():
    attraction, cooling = {"interaction": "x**2 / 2"}, "0.2 + 0.6 * exp(-t)"
    rocked = {"potential": WELL, "force": ["0.8 * sin(3 * t)"]}
    tilted = {"potential": "-cos(x)", "force": ["1.5"], "domain": CIRCLE}
    cool = {"count": 2000, "step": 0.02, "schedule": lambda t: 0.2 + 0.6 * np.exp(-t)}
    rock = {"count": 2000, "step": 0.02, "drive": lambda x, t: 0.8 * np.sin(3 * t)}
    tilt = {"count": 2000, "step": 0.04, "drive": lambda x, t: 1.5}
    exit_above = fp.Box([[-np.inf, 1.5]], absorbing=["x_max"])
    return [
        Loop("cooling", line(1, 0.3, 4, cooling, potential=WELL), double_well, **cool),
        Loop(
            "cooling, attraction",
            line(0.3, 0.3, 4, cooling, potential=WELL, **attraction),
            desai_zwanzig,
            **cool,
        ),
        Loop(
            "quench, moving trap",
            line(0, 0.5, 3, "where(t < 1.01, 1, 0.2)", potential="(x - sin(2 * t))**2"),
            lambda x: 2 * x,
            2000,
            0.02,
            lambda x, t: 2 * np.sin(2 * t),
            lambda t: 1 if t < 1.01 else 0.2,
        ),
        rotation("rotation", lambda x: x * [1, 2]),
        rotation(
            "rotation, attraction",
            lambda x: x * [2, 3] - x.mean(axis=0),
            interaction="(x**2 + y**2) / 2",
        ),
        Loop("rocking", line(-1, 0.3, 4, 0.3, **rocked), double_well, **rock),
        Loop(
            "rocking, attraction",
            line(-1, 0.3, 4, 0.3, **rocked, **attraction),
            desai_zwanzig,
            **rock,
        ),
        Loop("tilted ring", line(0, 0.5, 8, 0.3, **tilted), np.sin, **tilt),
        Loop(
            "tilted ring, Kuramoto",
            line(0, 0.5, 8, 0.3, **tilted, interaction="-cos(x)"),
            lambda x: np.sin(x) + kuramoto(x),
            **tilt,
        ),
        Loop(
            "rocking, cooling, exit",
            line(0.5, 0.2, 4, cooling, **rocked, domain=exit_above),
            double_well,
            **cool | rock,
        ),
    ]


def report_alarms(problems, trials):
    """A problem's seeds share one reference, so their alarms estimate that reference's own rate."""
    chances = []
    for loop in problems:
        # The p-value does not depend on the level, and the least one spares most diagnoses.
        verdicts = [loop.judge(seed + 1000 * len(chances), LEAST_LEVEL) for seed in range(trials)]
        chances.append(own := np.array([verdict.p_value for verdict in verdicts]))
        covered = [verdict.rate["agrees"] for verdict in verdicts if verdict.rate]
        print(
            f"{loop.name:22} N = {loop.count:5} (reference {verdicts[0].reference_count:5}): "
            f"{(own <= 0.05).sum()} alarms of {trials}, p by fifths "
            f"{np.histogram(own, 5, (0, 1))[0]}, "
            f"{sum(not v.moments_within_band for v in verdicts)} outside the band, "
            f"{sum(covered)} of {len(covered)} rates covered, first took "
            f"{verdicts[0].seconds:.1f} s",
            flush=True,
        )
    for level in (0.01, 0.05, 0.1):
        count = np.sum(np.array(chances) <= level)
        print(f"False alarms at {level:.0%}: {count} of {np.size(chances)}.")


def alarms(trials=25):
    report_alarms(loops(), trials)


def driven(trials=500):
    report_alarms(driven_loops(), trials)


def faults(trials=25):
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
    parts = {part.__name__: part for part in (alarms, driven, faults)}
    parser.add_argument("--trials", type=int, help="seeds a problem: 25, or 500 if it is driven")
    parser.add_argument("--part", choices=parts)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.part in (None, name):
            part(options.trials) if options.trials else part()


if __name__ == "__main__":
    main()
