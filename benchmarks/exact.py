"""Densities that are known without the solver: closed forms, and ODEs for their parameters.

A law maps a time to a density, which is a function of points shaped (m, d), and to its bounds.
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.special import erfc, ndtr
from scipy.stats import ncx2

REACH = 8.0  # standard deviations


def l1_error(result, law):
    """The largest over the saved times after the start, by the midpoint rule."""
    errors = []
    for time in (t for t in result.times if t > 0):
        density, bounds = law(time)
        count = {1: 20_000, 2: 400, 3: 70}[len(bounds)]
        box = result.case.box.bounds
        bounds = np.clip(bounds, box[:, :1], box[:, 1:])
        axes = [low + (high - low) * (np.arange(count) + 0.5) / count for low, high in bounds]
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(bounds))
        gap = result.state(time).on_grid(*axes).ravel() - density(points)
        errors.append(abs(gap).mean() * np.prod(np.ptp(bounds, axis=1)))
    return max(errors, default=np.nan)


def mixture(means, covariance):
    """Equal parts with one covariance."""
    means = np.atleast_2d(means)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    scale = np.linalg.det(whitening) / (2 * np.pi) ** (len(covariance) / 2) / len(means)

    def density(points):
        return scale * sum(np.exp(-(((points - m) @ whitening.T) ** 2).sum(1) / 2) for m in means)

    reach = REACH * np.sqrt(np.diag(covariance))
    return density, np.column_stack([means.min(0) - reach, means.max(0) + reach])


def quadratic(temperature, hessian, centre, attraction, means, covariance):
    """V = (θ − c)ᵀ H (θ − c)/2 and W = κ|θ|²/2, from a mixture of Gaussians or of points."""
    rates, vectors = np.linalg.eigh(hessian)
    means = np.atleast_2d(means)
    middle = means.mean(axis=0)

    def law(time):
        decay = vectors * np.exp(-(rates + attraction) * time) @ vectors.T
        gained = vectors * _variance(temperature, rates + attraction, time) @ vectors.T
        moved = centre + expm(-hessian * time) @ (middle - centre) + (means - middle) @ decay
        return mixture(moved, decay @ covariance @ decay + gained)

    return law


def _variance(temperature, rate, time):
    """Of an Ornstein–Uhlenbeck process that starts at a point."""
    z = np.where(rate * time == 0, 1e-300, 2 * rate * time)
    return -2 * temperature * time * np.expm1(-z) / z


def linear_network(temperature, weight_decay, x, y, mean, covariance):
    """The neuron a·b·x with the squared loss."""

    def rates(_, state):
        m, s = state[:2], state[2:].reshape(2, 2)
        c = np.mean(x * x) * (s[0, 1] + m[0] * m[1]) - np.mean(x * y)
        h = np.array([[2 * weight_decay, c], [c, 2 * weight_decay]])
        return np.append(-h @ m, 2 * temperature * np.eye(2) - h @ s - s @ h)

    def law(time):
        first = np.append(mean, covariance)
        end = solve_ivp(rates, (0, time), first, "DOP853", rtol=3e-14, atol=1e-16).y[:, -1]
        return mixture(end[:2], end[2:].reshape(2, 2))

    return law


def from_rectangle(temperature, rates, sides):
    """V = Σ rate θ²/2, from the uniform density on a rectangle."""

    def law(time):
        spread = np.sqrt(_variance(temperature, rates, time))
        low, high = sides.T * np.exp(-rates * time)

        def density(x):
            return np.prod((ndtr((x - low) / spread) - ndtr((x - high) / spread)) / (high - low), 1)

        return density, np.column_stack([low - REACH * spread, high + REACH * spread])

    return law


def from_disk(temperature, rate, centre, radius):
    """V = rate |θ|²/2, from the uniform density on a disk."""

    def law(time):
        variance, shrink = _variance(temperature, rate, time), np.exp(-rate * time)
        middle, size = centre * shrink, radius * shrink

        def density(points):
            distances = ((points - middle) ** 2).sum(axis=1) / variance
            return ncx2.cdf(size**2 / variance, 2, distances) / (np.pi * size**2)

        return density, middle[:, None] + np.array([-1, 1]) * (size + REACH * np.sqrt(variance))

    return law


def dry_friction(temperature, force, start):
    """V = force |x|, from a point."""
    length = temperature / force

    def law(time):
        tau, x0 = time * force / length, start / length

        def density(points):
            x = points[:, 0] / length
            exponent = -tau / 4 - (abs(x) - abs(x0)) / 2 - (x - x0) ** 2 / (4 * tau)
            settled = np.exp(-abs(x)) * erfc((abs(x) + abs(x0) - tau) / (2 * np.sqrt(tau))) / 4
            return (np.exp(exponent) / (2 * np.sqrt(np.pi * tau)) + settled) / length

        reach = abs(start) + min(REACH * np.sqrt(2 * temperature * time), 34 * length)
        return density, np.array([[-reach, reach]])

    return law


def sedimentation(temperature, force, start):
    """V = force x above a wall at 0, from a point."""

    def law(time):
        spread, fall = np.sqrt(4 * temperature * time), force * time

        def density(points):
            x = points[:, 0]
            direct = np.exp(-(((x - start + fall) / spread) ** 2))
            z = (x + start - fall) / spread
            image = np.exp(-force * x / temperature - z**2)
            settled = force / (2 * temperature) * np.exp(-force * x / temperature) * erfc(z)
            return (direct + image) / (np.sqrt(np.pi) * spread) + settled

        return density, np.array([[0, start + REACH * spread]])

    return law


def heat(temperature, span, start, periodic):
    """No drift between two walls or round a circle, from a point: a sum of images."""
    length = span[1] - span[0]
    sources = [start] if periodic else [start, 2 * span[0] - start]
    images = np.add.outer(np.arange(-20, 21) * length * len(sources), sources).reshape(-1, 1)

    def law(time):
        density, _ = mixture(images, np.array([[2 * temperature * time]]))
        return (lambda points: len(images) * density(points)), np.array([span])

    return law


def kuramoto(temperature, coupling, first_mode):
    """W = −K cos φ, from 1 + 2 Re(first_mode e^{−iφ}), through the Fourier coefficients' ODEs."""
    k = np.arange(1, 41)

    def rates(_, z):
        padded = np.concatenate([[1], z, [0]])
        exchange = z[0] * padded[:-2] - z[0].conjugate() * padded[2:]
        return k * coupling / 2 * exchange - temperature * k**2 * z

    def law(time):
        first = first_mode * (k == 1) + 0j
        z = solve_ivp(rates, (0, time), first, "DOP853", rtol=3e-14, atol=1e-18).y[:, -1]
        bounds = np.array([[-np.pi, np.pi]])
        return (lambda x: (1 + 2 * (np.exp(-1j * x * k) @ z).real) / (2 * np.pi)), bounds

    return law


def product(laws, rotation=None):
    """Independent coordinates, which are `rotation` times θ."""
    rotation = np.eye(len(laws)) if rotation is None else rotation

    def law(time):
        densities, spans = zip(*(factor(time) for factor in laws), strict=True)
        spans = np.concatenate(spans)

        def density(points):
            turned = points @ rotation.T
            return np.prod([f(turned[:, [k]]) for k, f in enumerate(densities)], axis=0)

        centre, reach = spans.mean(1) @ rotation, np.ptp(spans, axis=1) / 2 @ abs(rotation)
        return density, np.column_stack([centre - reach, centre + reach])

    return law


def stationary_network(temperature, weight_decay, features, targets, axes):
    """The long-time limit under the squared loss, by Newton's method on the residuals.

    `features` maps points to (m, n). `axes` are quadrature nodes and weights for each variable.
    """
    nodes, weights = zip(*axes, strict=True)
    points = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(axes))
    volumes = np.prod(np.meshgrid(*weights, indexing="ij"), axis=0).ravel()
    table, count = features(points), len(targets)

    def unnormalised(h, at, residuals):
        return np.exp(-(h @ residuals / count + weight_decay * (at**2).sum(axis=1)) / temperature)

    residuals = np.zeros(count)
    for _ in range(200):
        masses = volumes * unnormalised(table, points, residuals)
        total = masses.sum()
        mean = masses @ table / total
        covariance = (table.T * masses) @ table / total - np.outer(mean, mean)
        jacobian = np.eye(count) + covariance / (count * temperature)
        update = np.linalg.solve(jacobian, mean - targets - residuals)
        if abs(update).max() < 1e-14:
            break
        residuals += update / max(1, abs(update).max() / temperature)
    bounds = np.array([[x.min(), x.max()] for x in nodes])
    return lambda _: (lambda at: unnormalised(features(at), at, residuals) / total, bounds)


def gauss_axis(reach, cells, count=12):
    """Composite Gauss nodes and weights on ±reach, with an edge at 0 if `cells` is even."""
    x, w = np.polynomial.legendre.leggauss(count)
    half = reach / cells
    centres = np.linspace(half - reach, reach - half, cells)
    return np.add.outer(centres, half * x).ravel(), np.tile(half * w, cells)
