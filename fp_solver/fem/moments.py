"""The mean and covariance of a density."""

from fp_solver.fem.space import Space
from fp_solver.model.arrays import Array


def moments(space: Space, density: Array) -> tuple[Array, Array]:
    masses = space.weights * density
    masses /= masses.sum()
    # Measured from a nearby point, so that a distant origin costs no digits.
    origin = space.points[masses.argmax()]
    offsets = (space.points - origin).T.copy()
    shift = offsets @ masses
    offsets -= shift[:, None]
    return origin + shift, offsets * masses @ offsets.T
