"""Seeded random problems with known answers. Each family has one difficulty."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import ortho_group

import fp_solver as fp
from benchmarks import exact
from benchmarks.spectral import Spectral

NAMES = ("x", "y", "z")
TIGHTEST = {1: 1e-10, 2: 1e-10, 3: 1e-6}


def log_uniform(random, low, high, size=None):
    return np.exp(random.uniform(np.log(low), np.log(high), size))


def settings(random, dimension, end, tightest=1e-10):
    tolerance = log_uniform(random, max(tightest, TIGHTEST[dimension]), 1e-3)
    times = [end * log_uniform(random, 0.02, 0.5), end]
    return {"variables": NAMES[:dimension], "times": times, "tolerance": tolerance}


def quadratic(
    random,
    *,
    dimension=None,
    temperatures=(0.05, 1),
    scale=1.0,
    centre=0.0,
    distance=1.0,
    confined=True,
    widths=(0.15, 0.8),
    points=0,
    ends=(0.3, 5),
):
    d = dimension or random.integers(1, 3)
    temperature = log_uniform(random, *temperatures) * scale**2
    rotation = ortho_group.rvs(d, random_state=random) if d > 1 else np.eye(1)
    hessian = confined * rotation * log_uniform(random, 0.4, 3, d) @ rotation.T
    attraction = confined * random.choice([0, random.uniform(0.2, 2)])
    well = centre + scale * random.uniform(-0.5, 0.5, d)
    direction = random.standard_normal(d)
    mean = well + scale * distance * direction / np.linalg.norm(direction)
    if points:
        means, covariance = mean + 0.5 * random.standard_normal((points, d)), np.zeros((d, d))
        initial = fp.Samples(means)
    else:
        means, covariance = mean, np.diag((scale * log_uniform(random, *widths, d)) ** 2)
        initial = fp.Gaussian(mean, covariance=covariance)
    offsets = [f"({name} - {c:.17g})" for name, c in zip(NAMES, well, strict=False)]
    terms = [f"{h / 2:.17g} * {offsets[i]} * {offsets[j]}" for (i, j), h in np.ndenumerate(hessian)]
    squares = " + ".join(f"{name}**2" for name in NAMES[:d])
    case = fp.Case(
        temperature=temperature,
        potential=" + ".join(terms) if confined else None,
        interaction=f"{attraction / 2:.17g} * ({squares})" if attraction else None,
        initial=initial,
        **settings(random, d, log_uniform(random, *ends)),
    )
    return case, exact.quadratic(temperature, hessian, well, attraction, means, covariance)


def linear_network(random):
    temperature, decay = log_uniform(random, 0.03, 0.3), log_uniform(random, 0.05, 0.3)
    x = random.uniform(-1.5, 1.5, 20)
    y = random.uniform(-0.8, 0.8) * x + 0.1 * random.standard_normal(20)
    mean, std = random.uniform(-0.7, 0.7, 2), random.uniform(0.25, 0.6)
    case = fp.Case(
        temperature=temperature,
        weight_decay=decay,
        network=fp.Network("x * y * u", {"u": x}, y),
        initial=fp.Gaussian(mean, std),
        **settings(random, 2, log_uniform(random, 1, 8)),
    )
    return case, exact.linear_network(temperature, decay, x, y, mean, std**2 * np.eye(2))


def rectangle(random):
    d, temperature = random.integers(1, 3), log_uniform(random, 0.05, 1)
    rates, low = log_uniform(random, 0.4, 2, d), random.uniform(-1, 1, d)
    sides = np.column_stack([low, low + random.uniform(0.3, 2, d)])
    case = fp.Case(
        temperature=temperature,
        potential=" + ".join(f"{r / 2:.17g} * {x}**2" for r, x in zip(rates, NAMES, strict=False)),
        initial=fp.Density(
            " * ".join(
                f"({a:.17g} < {x} < {b:.17g})" for (a, b), x in zip(sides, NAMES, strict=False)
            )
        ),
        **settings(random, d, log_uniform(random, 0.2, 3)),
    )
    return case, exact.from_rectangle(temperature, rates, sides)


def disk(random):
    temperature, rate = log_uniform(random, 0.05, 1), log_uniform(random, 0.4, 2)
    (a, b), radius = random.uniform(-1, 1, 2), random.uniform(0.3, 1)
    case = fp.Case(
        temperature=temperature,
        potential=f"{rate / 2:.17g} * (x**2 + y**2)",
        initial=fp.Density(f"(x - {a:.17g})**2 + (y - {b:.17g})**2 < {radius**2:.17g}"),
        **settings(random, 2, log_uniform(random, 0.2, 3), tightest=1e-8),
    )
    return case, exact.from_disk(temperature, rate, np.array([a, b]), radius)


def absolute_value(random, oblique=False):
    d = 2 if oblique else random.integers(1, 3)
    temperature, force = log_uniform(random, 0.1, 1), log_uniform(random, 0.3, 1.5)
    angle, start = oblique * random.uniform(0.2, 1.3), random.uniform(-0.8, 0.8, d)
    c, s = np.cos(angle), np.sin(angle)
    rotation = np.array([[c, s], [-s, c]])[:d, :d]
    across, along = (
        (f"({c:.17g} * x + {s:.17g} * y)", f"({c:.17g} * y - {s:.17g} * x)") if oblique else "xy"
    )
    case = fp.Case(
        temperature=temperature,
        potential=f"{force:.17g} * abs({across})" + (d - 1) * f" + {along}**2 / 2",
        initial=fp.Point(start @ rotation),
        **settings(random, d, log_uniform(random, 0.5, 3), tightest=1e-4 if oblique else 1e-10),
    )
    well = (
        exact.quadratic(temperature, np.eye(1), 0, 0, start[1:], np.zeros((1, 1)))
        if d > 1
        else None
    )
    return case, exact.product(
        [exact.dry_friction(temperature, force, start[0]), well][:d], rotation
    )


def relu_network(random, oblique=False):
    d, temperature = 2 if oblique else random.integers(1, 3), log_uniform(random, 0.1, 0.3)
    decay, u = log_uniform(random, 0.2, 0.5), random.uniform(-1.5, 1.5, 5)
    targets = 0.4 * np.sin(2 * u + random.uniform(0, 3))
    neuron, features = {
        (1, False): ("relu(x * u)", lambda p: np.maximum(p * u, 0)),
        (2, False): (
            "tanh(y) * relu(x * u)",
            lambda p: np.tanh(p[:, 1:]) * np.maximum(p[:, :1] * u, 0),
        ),
        (2, True): ("relu(x * u + y)", lambda p: np.maximum(p[:, :1] * u + p[:, 1:], 0)),
    }[d, oblique]
    end = 60 / decay
    case = fp.Case(
        temperature=temperature,
        weight_decay=decay,
        network=fp.Network(neuron, {"u": u}, targets),
        initial=fp.Gaussian(random.uniform(-0.5, 0.5, d), 0.4),
        **settings(random, d, end, tightest=1e-4 if oblique else 1e-10) | {"times": [end]},
    )
    reach = 1 + exact.REACH * np.sqrt(temperature / (2 * decay))
    axes = [exact.gauss_axis(reach, 100 if oblique else 30)] * d
    return case, exact.stationary_network(temperature, decay, features, targets, axes)


def bounded(random):
    """Each variable has a wall below it, two walls, or a period."""
    d, temperature = random.integers(1, 3), log_uniform(random, 0.05, 0.5)
    box, periodic, laws, forces = [], [], [], []
    start = random.uniform(0.05, 0.95, d)
    for x0, name in zip(start, NAMES, strict=False):
        kind, force = random.integers(3), log_uniform(random, 0.3, 2)
        box.append([0, 1 if kind else np.inf])
        periodic.append(bool(kind == 2))
        forces.append(f"{0 if kind else force:.17g} * {name}")
        falling = exact.sedimentation(temperature, force, x0)
        laws.append(exact.heat(temperature, (0, 1), x0, kind == 2) if kind else falling)
    case = fp.Case(
        temperature=temperature,
        potential=" + ".join(forces),
        domain=fp.Box(box, periodic),
        initial=fp.Point(start),
        **settings(random, d, log_uniform(random, 0.2, 3)),
    )
    return case, exact.product(laws)


def kuramoto(random):
    temperature = log_uniform(random, 0.1, 0.5)
    coupling, size = temperature * random.uniform(1, 6), log_uniform(random, 0.01, 0.45)
    phase = random.uniform(-3, 3)
    case = fp.Case(
        temperature=temperature,
        interaction=f"-{coupling:.17g} * cos(x)",
        domain=fp.Box([[-np.pi, np.pi]], periodic=True),
        initial=fp.Density(f"1 + {2 * size:.17g} * cos(x - {phase:.17g})"),
        **settings(random, 1, log_uniform(random, 3, 20)),
    )
    return case, exact.kuramoto(temperature, coupling, size * np.exp(1j * phase))


def double_well(random):
    """With a Gaussian attraction, against the Fourier solver."""
    chosen = settings(random, 1, log_uniform(random, 1, 6))
    text = f"""
        variables = ["x"]
        temperature = {log_uniform(random, 0.1, 0.5)}
        potential = "x**4 / 4 - x**2 / 2 + {random.uniform(-0.2, 0.2)} * sin(3 * x)"
        interaction = "{-random.uniform(0.2, 1)} * exp(-{log_uniform(random, 0.5, 4)} * x**2)"
        initial = {{ mean = [{random.uniform(-0.5, 0.5)}], std = {random.uniform(0.2, 0.35)} }}
        [solve]
        times = {np.array(chosen["times"]).tolist()}
        end_time = {chosen["times"][-1]}
        tolerance = {chosen["tolerance"]}
    """
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "double_well.toml")).write_text(text)
        return fp.load_case(path), fourier_law(path, 3.4, 161, 1e-13)


def fourier_law(path, reach, count, rtol):
    """The Fourier solver's answer on ±reach, read anywhere by trigonometric interpolation."""
    states = Spectral(path, (-reach, reach), count).evolve(rtol)
    waves = np.fft.fftfreq(count, 2 * reach / count)

    def law(time):
        def density(points):
            values = np.fft.fftn(states[time]) / states[time].size
            places = []
            for column in points.T:
                x, place = np.unique(column, return_inverse=True)
                values = np.tensordot(
                    values, np.exp(2j * np.pi * np.outer(waves, x + reach)), (0, 0)
                )
                places.append(place)
            return values.real[tuple(places)]

        return density, np.array([[-reach, reach]] * states[time].ndim)

    return law


FAMILIES = {
    "plain": quadratic,
    "three dimensions": partial(quadratic, dimension=3, temperatures=(0.1, 0.5), widths=(0.3, 0.7)),
    "cold": partial(quadratic, temperatures=(1e-3, 3e-3)),
    "lengths of 1e-3": partial(quadratic, scale=1e-3),
    "lengths of 1e3": partial(quadratic, scale=1e3),
    "centre at 1,000": partial(quadratic, centre=1000.0),
    "far start": partial(quadratic, distance=30.0),
    "no confinement": partial(quadratic, confined=False, ends=(1, 1000)),
    "narrow start": partial(quadratic, widths=(1e-4, 1e-2)),
    "point start": partial(quadratic, points=1),
    "samples": partial(quadratic, points=12),
    "uniform start": rectangle,
    "disk start": disk,
    "|x|": absolute_value,
    "|x|, oblique": partial(absolute_value, oblique=True),
    "ReLU": relu_network,
    "ReLU, oblique": partial(relu_network, oblique=True),
    "walls and periods": bounded,
    "linear network": linear_network,
    "Kuramoto": kuramoto,
    "double well": double_well,
}


def problem(seed):
    """The family's name, the case and its law. Successive seeds go round the families."""
    family = list(FAMILIES)[seed % len(FAMILIES)]
    return family, *FAMILIES[family](np.random.default_rng(seed))
