"""The entropy of q, and its divergence and Fisher information relative to p_q.

A computed q dips below zero in its tails by about its error, which ruins the plain formulas.
"""

import numpy as np
from scipy.special import xlogy

from fp_solver.fem import indicators
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import fit
from fp_solver.fem.flux import fluxes, slopes_of
from fp_solver.fem.gibbs import gibbs_density
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.space import Space, integral
from fp_solver.model.arrays import Array

# How much less well a mesh may resolve q log q than q, before that is put down to a dip in q.
USUAL_LOSS = 100.0


class Deviation:
    """q − p, for a q so near to p that `noise` in its values would swamp the plain sums.

    They are quadratic in q − p, so they leave out the nodes where it is lost in that noise, and
    then stay accurate down to about the noise's square. p is normalised on q's own space.
    """

    def __init__(self, space: Space, density: Array, heights: Array, noise: float) -> None:
        self._space, self._density, self._heights, self._noise = space, density, heights, noise
        self.gibbs, _ = gibbs_density(heights, space)
        self.change = density - self.gibbs
        self._clarity = np.where(density > 0, abs(self.change) / noise, 0)

    def divergence(self) -> tuple[float, float]:
        """KL(q‖p), and an estimate of the error that the noise leaves in it."""
        kept = self._clarity > 2
        density, gibbs = self._density[kept], self.gibbs[kept]
        excess = self.change[kept] / gibbs
        ratio = np.where(abs(excess) < 0.5, np.log1p(excess.clip(-0.5)), np.log(density / gibbs))
        terms = self._space.weights[kept] * _divergence_terms(density, gibbs, ratio)
        team = self._space.team
        total, doubt = team.sum(np.array([terms.sum(), terms[self._clarity[kept] < 10].sum()]))
        return float(total), float(doubt + (8 * self._noise / team.max(self.gibbs.max())) ** 2)

    def fisher(self) -> float:
        space, kept = self._space, self._clarity > 2
        # Where q − p passes through zero in the bulk, its slope is at its largest.
        kept |= self.gibbs > 10 * space.team.min(
            self.gibbs.min(initial=np.inf, where=self._clarity > 10)
        )
        kept &= self._density > 10 * self._noise
        parts = fluxes(space, 1.0, self.change, slopes_of(space, self._heights))
        squares = sum(part[kept] ** 2 for part in parts)
        return float(space.team.sum(space.weights[kept] @ (squares / self._density[kept])))


def _divergence_terms(density: Array, gibbs: Array, ratio: Array) -> Array:
    """q log(q/p) − q + p, which is never negative, in a form that does not cancel."""
    small = ratio.clip(-1, 1)
    excess = np.expm1(small)
    near = gibbs * (small * (1 + excess) - excess)
    # Below this, the two parts of that agree in all but their last digits.
    near = np.where(abs(small) < 1e-4, gibbs * small**2 * (0.5 + small / 3 + small**2 / 8), near)
    return np.where(abs(ratio) < 1, near, density * (ratio - 1) + gibbs)


class Entropies:
    """`heights` is g/λ. Where q has a deep dip, log q gets a finer grid than q needs."""

    def __init__(self, space: Space, density: Array, heights: Array) -> None:
        self._space, self._density, self._heights = space, density, heights
        self._noise = space.team.max(max(-density.min(), 1e-16 * density.max()))
        self._refined = False

    def refine(self, snapshot: Snapshot, error: float, accuracy: float) -> "Entropies":
        """`error` is the estimate of the density's own."""
        home, density, peak = snapshot.space, self._density, self._density.max()
        allowed = max(accuracy, USUAL_LOSS * error)
        if home is not self._space or not isinstance(home, BoxSpace):
            return self
        surveys = indicators.survey(home, density * np.log(abs(density) / peak + 1e-300))
        if sum(survey.cell_errors.sum() for survey in surveys) <= allowed:
            return self
        size = self._pointwise_fisher() @ home.weights + 1e-300

        def on(space: BoxSpace) -> Entropies:
            nodes = [axis.nodes for axis in space.axes]
            finer = Entropies(
                space, *home.resample(np.array([density, self._heights]), nodes).reshape(2, -1)
            )
            finer._noise, finer._refined = max(self._noise, finer._noise), True
            return finer

        def sample(space: BoxSpace) -> Array:
            finer = on(space)
            return (
                xlogy(finer._density, abs(finer._density) / peak)
                + finer._pointwise_fisher() / size / 10
            )

        edges = [axis.edges for axis in home.axes]
        return on(fit(sample, home, allowed, np.inf, edges, max(50_000, 6 * home.size)).space)

    def q_log_q(self) -> float:
        return float(integral(self._space, xlogy(self._density, abs(self._density))))

    def mean_height(self) -> float:
        return float(integral(self._space, self._density * self._heights))

    def divergence(self, log_normaliser: float, same_mesh: bool) -> float:
        """KL(q‖p). With `same_mesh`, p was normalised on q's space, and no digits cancel."""
        space, density = self._space, self._density
        log_gibbs = -self._heights - log_normaliser
        ratio = self._log_ratio(log_gibbs)
        if not same_mesh:
            return max(float(integral(space, density * ratio)), 0.0)
        gibbs = np.exp(np.maximum(log_gibbs, -300))
        return max(float(integral(space, _divergence_terms(density, gibbs, ratio))), 0.0)

    def fisher(self) -> float:
        """I(q‖p) as ∫ (∇q + q∇g/λ)·∇log(q/p), which divides by no noisy q."""
        space, density, heights = self._space, self._density, self._heights
        if self._refined:
            return float(integral(space, self._pointwise_fisher()))
        # It needs log p only up to a constant. One that matches q's peak keeps the noise least.
        height, peak = space.team.at_peak(density, np.array([heights, density]).T)
        ratio = self._log_ratio(height - heights + np.log(peak))
        pairs = zip(self._fluxes(), slopes_of(space, ratio), strict=True)
        return max(float(integral(space, sum(one * other for one, other in pairs))), 0.0)

    def _pointwise_fisher(self) -> Array:
        """This stays bounded at a zero of q, where log q does not."""
        density = self._density
        return (
            sum(part**2 for part in self._fluxes())
            * density
            / (density**2 + (10 * self._noise) ** 2)
        )

    def _fluxes(self) -> list[Array]:
        return list(fluxes(self._space, 1.0, self._density, slopes_of(self._space, self._heights)))

    def _log_ratio(self, log_gibbs: Array) -> Array:
        """log(q/p), with |q| kept above its noise, and 0 where both are lost in that noise."""
        density, noise = self._density, self._noise
        ratio = np.log(np.maximum(abs(density), noise)) - log_gibbs
        ratio[(density < 3 * noise) & (log_gibbs < np.log(3 * noise))] = 0
        return ratio
