"""The dual objective, from the conjugate losses. It uses neither L nor the entropy of q."""

from fp_solver.fem.parts import RiskPart
from fp_solver.fem.space import integral
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array


def dual_objective(
    variation: Variation, density: Array, temperature: float, log_normaliser: float
) -> float:
    """D = −(1/n) Σ ℓ*(r_i) − ½ ∬ W q q − λ log ∫ exp(−g_q/λ), with r_i = ∂ℓ/∂z at h_q(x_i)."""
    total = -temperature * log_normaliser
    for part in variation.parts.values():
        if isinstance(part, RiskPart):
            total -= part.risk.conjugate(part.source.predictions(density))
        else:  # the conjugate of any convex term, at its own variation
            total -= float(integral(variation.space, density * part.field(density)))
            total += part.energy(density)
    return total
