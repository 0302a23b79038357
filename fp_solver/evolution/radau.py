"""Radau IIA collocation: s stages, order 2s − 1, and L-stable."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from math import comb, factorial, perm

import numpy as np
from numpy.polynomial import legendre
from numpy.polynomial.polynomial import polyval
from scipy.special import eval_legendre

from fp_solver.model.arrays import Array


@dataclass(frozen=True, eq=False)
class Tableau:
    """A step's unknowns are the increments from its start to each of the `nodes`."""

    nodes: Array
    differentiation: Array  # increments to slopes at the nodes: the inverse of Butcher's matrix
    to_legendre: Array  # increments to the Legendre coefficients of their polynomial
    # `differentiation` is Re(back · shifts · forward), with one shift of each conjugate pair.
    shifts: Array
    forward: Array
    back: Array

    @property
    def stages(self) -> int:
        return len(self.nodes)

    @cached_property
    def weights(self) -> Array:
        """Of the quadrature on the nodes."""
        return np.linalg.inv(self.differentiation)[-1]

    def interpolation(self, shares: Array) -> Array:
        """Increments at the nodes to increments at other shares of the step."""
        return self.legendre(shares) @ self.to_legendre

    def legendre(self, shares: Array) -> Array:
        """The polynomials up to the step's degree, with a row a share."""
        return eval_legendre(np.arange(self.stages + 1), 2 * shares[:, None] - 1)

    def local_error(self, increments: Array, norms: Callable[[Array], Array]) -> float:
        """An L1 estimate of the error at the step's end, from the polynomial's last two terms.

        On a mode exp(z), their ratio is z/(4s − 2), and the error is the last times
        z^s (s − 1)!/(2s − 1)!. No mode's error is over a tenth of its last term.
        """
        s = self.stages
        before, last = norms(self.to_legendre[-2:] @ increments)
        z = (4 * s - 2) * last / (before + 1e-300)
        return float(last * min(0.1, z**s * factorial(s - 1) / factorial(2 * s - 1)))

    def steps_to_smooth(self, error: float) -> int:
        """How many equal steps bring every decaying mode to within `error` of its true size."""
        z = np.geomspace(0.05, 1e4, 100)
        s = self.stages
        above = [comb(s - 1, k) / perm(2 * s - 1, k) for k in range(s)]
        below = [comb(s, k) / perm(2 * s - 1, k) for k in range(s + 1)]
        growth = polyval(-z, above) / polyval(z, below)  # the step's Padé approximant of exp(−z)
        return next(n for n in range(2, 999) if abs(growth**n - np.exp(-n * z)).max() < error)


@cache
def radau(stages: int) -> Tableau:
    nodes = (np.sort(legendre.legroots([0] * (stages - 1) + [-1, 1]).real) + 1) / 2
    nodes[-1] = 1
    to_legendre = np.linalg.inv(legendre.legvander(2 * np.append(0, nodes) - 1, stages))[:, 1:]
    slopes = 2 * legendre.legvander(2 * nodes - 1, stages - 1) @ legendre.legder(to_legendre)
    shifts, vectors = np.linalg.eig(slopes)
    kept = shifts.imag >= 0
    back = vectors[:, kept] * np.where(shifts[kept].imag > 0, 2, 1)
    forward = np.linalg.inv(vectors)[kept]
    return Tableau(nodes, slopes, to_legendre, shifts[kept] + 0j, forward + 0j, back + 0j)
