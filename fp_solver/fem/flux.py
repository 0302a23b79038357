"""The Fokker–Planck operator, on any space."""

from fp_solver.fem.space import Space
from fp_solver.model.arrays import Array


def flux(space: Space, direction: int, temperature: float, density: Array, slope: Array) -> Array:
    """λ ∂q + q ∂g along one direction: minus the probability current."""
    total = space.derivative(direction, density)
    total *= temperature
    total += density * slope
    return total


def slopes_of(space: Space, field: Array) -> list[Array]:
    return [space.derivative(direction, field) for direction in range(space.dimension)]


def rate(
    space: Space, temperature: float, density: Array, slopes: list[Array], drained: bool = True
) -> Array:
    """M ∂q/∂t: the weak form of ∇·(q ∇g) + λ Δq, given ∇g."""
    parts = (
        space.divergence(direction, flux(space, direction, temperature, density, slope))
        for direction, slope in enumerate(slopes)
    )
    total = next(parts)
    for part in parts:
        total += part
    for direction, slope in enumerate(slopes if drained else ()):
        space.drain(direction, total, density, slope)
    return space.join(total)
