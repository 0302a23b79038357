"""An independent route to the constants in one dimension: a birth–death chain on an even grid.

It shares no code with the package. Its error is a series in the square of the spacing, which
Richardson's extrapolation removes.
"""

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.special import logsumexp


def extrapolated(values):
    """From grids that each have twice the points of the one before."""
    values = np.array(values)
    for order in range(1, len(values)):
        values = values[1:] + np.diff(values, axis=0) / (4**order - 1)
    return values[0]


def chain(height, span, count):
    """The points, their log masses, and the square roots of the rates up and down each link."""
    edges, step = np.linspace(*span, count + 1, retstep=True)
    x = edges[:-1] + step / 2
    here, between = height(x), height(edges[1:-1])
    up, down = (np.exp((side - between) / 2) / step for side in (here[:-1], here[1:]))
    return x, -here - logsumexp(-here), up, down


def eigenvalues(height, span, count=3, points=1500):
    """As singular values of a bidiagonal matrix, which bisection finds to relative accuracy."""
    found = []
    for size in (points, 2 * points, 4 * points):
        _, _, up, down = chain(height, span, size)
        links = np.column_stack([up, down]).ravel()
        wanted = size, size + count - 1
        options = {"select": "i", "select_range": wanted, "tol": 1e-200}
        found.append(eigh_tridiagonal(np.zeros(2 * size - 1), links, True, **options) ** 2)
    return extrapolated(found)


def least_quotient(height, span, points=500, starts=9):
    """The least local minimum of I / (2 KL) away from p itself, or inf. It is slow to near p."""
    x, *_ = chain(height, span, points)
    centres = np.linspace(*span, starts + 2)[1:-1]
    bumps = [-(((x - centre) * 20 / np.ptp(span)) ** 2) for centre in centres]
    best, log_density = min((_relax(height, span, b, 1e-6) for b in bumps), key=lambda r: r[0])
    if np.isinf(best):
        return best
    found = []
    for _ in range(3):
        quotient, log_density = _relax(height, span, log_density, 1e-13)
        found.append(quotient)
        log_density = np.repeat(log_density, 2)
    return extrapolated(found) if np.isfinite(found).all() else np.inf


def quotient_of(density, height, span, points=2000):
    """I(ν‖p) / (2 KL(ν‖p)) for a given ν."""
    found = []
    for size in (points, 2 * points, 4 * points):
        x, log_masses, up, down = chain(height, span, size)
        masses = density(x) + 1e-300
        masses /= masses.sum()
        links = (masses[:-1] > 1e-290) & (masses[1:] > 1e-290)
        energy = ((up * np.sqrt(masses[:-1]) - down * np.sqrt(masses[1:]))[links] ** 2).sum()
        found.append(2 * energy / (masses @ (np.log(masses) - log_masses)))
    return extrapolated(found)


def _relax(height, span, log_density, tolerance):
    """KL is a supremum of linear functionals, so each ground state lowers the quotient."""
    _, log_masses, up, down = chain(height, span, len(log_density))
    diagonal, last = np.append(up**2, 0) + np.append(0, down**2), np.inf
    for _ in range(3000):
        log_density = log_density - logsumexp(log_density)
        root, ratios = np.exp(log_density / 2), log_density - log_masses
        divergence = root**2 @ ratios
        if divergence < 1e-4:
            return np.inf, log_density
        quotient = 2 * ((up * root[:-1] - down * root[1:]) ** 2).sum() / divergence
        if abs(last / quotient - 1) < tolerance:
            break
        shifted, last = diagonal - quotient / 2 * ratios, quotient
        ground = eigh_tridiagonal(shifted, -up * down, select="i", select_range=(0, 0))[1][:, 0]
        log_density = np.log(ground**2 + 1e-300)
    return quotient, log_density
