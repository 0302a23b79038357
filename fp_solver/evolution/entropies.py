"""The divergence and the Fisher information of q from p_q, given q's values at the nodes.

A computed q dips below zero in its tails by about its error, which ruins the plain formulas.
"""

import numpy as np

from fp_solver.fem.flux import flux, slopes_of
from fp_solver.fem.space import Space
from fp_solver.model.arrays import Array


def log_ratio(density: Array, log_gibbs: Array) -> Array:
    """log(q/p), with |q| kept above its noise, and 0 where both are lost in that noise."""
    noise = max(-density.min(), 1e-16 * density.max())
    ratio = np.log(np.maximum(abs(density), noise)) - log_gibbs
    ratio[(density < 3 * noise) & (log_gibbs < np.log(3 * noise))] = 0
    return ratio


def divergence(space: Space, density: Array, log_gibbs: Array, same_mesh: bool) -> float:
    """KL(q‖p). With `same_mesh`, p was normalised on this space, and no digits cancel."""
    ratio = log_ratio(density, log_gibbs)
    if not same_mesh:
        return max(float(space.weights @ (density * ratio)), 0.0)
    gibbs, small = np.exp(np.maximum(log_gibbs, -300)), ratio.clip(-1, 1)
    excess = np.expm1(small)
    near = gibbs * (small * (1 + excess) - excess)
    far = density * (ratio - 1) + gibbs
    return max(float(space.weights @ np.where(abs(ratio) < 1, near, far)), 0.0)


def fisher_information(
    space: Space, temperature: float, density: Array, g: Array, log_gibbs: Array
) -> float:
    """I(q‖p) as ∫ (λ∇q + q∇g)·∇log(q/p) / λ, which never divides by q."""
    ratio = log_ratio(density, log_gibbs)
    pairs = enumerate(zip(slopes_of(space, g), slopes_of(space, ratio), strict=True))
    total = sum(
        space.weights @ (flux(space, k, temperature, density, slope) * ratio_slope)
        for k, (slope, ratio_slope) in pairs
    )
    return max(float(total) / temperature, 0.0)
