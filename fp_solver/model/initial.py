"""The laws that a run can start from."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol, runtime_checkable

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, Coordinates, numbers
from fp_solver.model.display import brief, call_repr
from fp_solver.model.domain import Box
from fp_solver.model.functions import Function, FunctionLike, describe_point
from fp_solver.model.geometry import Geometry

NO_START = (
    "The case has no start. Add [initial] with mean and std, density, point, samples or result."
)
GAUSSIAN_REACH = 9.0  # standard deviations, beyond which the mass is below round-off


class Gaussian:
    """A normal law: cut off and renormalised at walls, and wrapped round a periodic variable."""

    def __init__(self, mean: Any, std: Any = None, covariance: Any = None) -> None:
        self.mean = np.atleast_1d(numbers(mean, "initial.mean"))
        self.dimension = dimension = len(self.mean)
        if self.mean.ndim != 1 or not dimension:
            raise InputError("initial.mean must be a list with one number a variable.")
        if (std is None) == (covariance is None):
            raise InputError("initial.mean needs exactly one of std and covariance beside it.")
        if std is not None:
            std = numbers(std, "initial.std")
            if std.shape not in ((), (dimension,)) or not (std > 0).all():
                raise InputError(
                    "initial.std must be one positive number, or one a variable. "
                    "For no spread at all, use initial.point."
                )
            covariance = np.eye(dimension) * std**2
        self.covariance = np.atleast_2d(numbers(covariance, "initial.covariance"))
        complaint = InputError(
            f"initial.covariance must be a symmetric, positive definite {dimension} by "
            f"{dimension} matrix."
        )
        if self.covariance.shape != (dimension, dimension):
            raise complaint
        try:
            self._whitening = np.linalg.inv(np.linalg.cholesky(self.covariance))
        except np.linalg.LinAlgError:
            raise complaint from None
        self.std = np.sqrt(np.diag(self.covariance))
        if (abs(self.covariance - self.covariance.T) > 1e-12 * np.outer(self.std, self.std)).any():
            raise complaint

    def __repr__(self) -> str:
        if np.count_nonzero(self.covariance) == self.dimension:
            return call_repr(self, mean=self.mean, std=self.std)
        return call_repr(self, mean=self.mean, covariance=self.covariance)

    def sample(self, count: int, seed: Any) -> Array:
        """On all of R^d."""
        noise = np.random.default_rng(seed).standard_normal((count, self.dimension))
        return self.mean + noise @ np.linalg.cholesky(self.covariance).T

    def function(self, domain: Box) -> Function:
        """The density, up to a constant factor."""
        mean = domain.wrap(self.mean)
        reach = GAUSSIAN_REACH * self.std
        images = [
            [m + j * (high - low) for j in range(-int((m + r - low) // (high - low)),
                                                 int((high - m + r) // (high - low)) + 1)]
            if periodic
            else [m]
            for m, r, (low, high), periodic in zip(
                mean, reach, domain.bounds, domain.periodic, strict=True
            )
        ]  # fmt: skip
        if np.prod([len(centres) for centres in images]) > 10_000:
            raise InputError(
                'initial.std is many periods wide. Use the uniform start density = "1".'
            )

        def evaluate(coordinates: Coordinates) -> Array:
            return np.asarray(sum(self._bump(coordinates, centre) for centre in product(*images)))

        return Function("initial.mean", evaluate, True, [np.array([m]) for m in mean])

    def _bump(self, coordinates: Coordinates, centre: tuple[float, ...]) -> Array:
        offsets = [x - m for x, m in zip(coordinates, centre, strict=True)]
        whitened = (
            sum(w * x for w, x in zip(row, offsets, strict=True) if w) for row in self._whitening
        )
        return np.exp(sum(-0.5 * z**2 for z in whitened))


@dataclass(frozen=True)
class Density:
    """A formula or a callable, which need not be normalised."""

    density: FunctionLike

    def __repr__(self) -> str:
        return f"Density({brief(self.density)})"


class Samples:
    """The empirical measure of points shaped (m, d)."""

    def __init__(self, points: Any) -> None:
        points = numbers(points, "initial.samples")
        self.points = points[:, None] if points.ndim == 1 else points
        if self.points.ndim != 2 or not self.points.size:
            raise InputError("initial.samples must hold at least one point, with a row a point.")
        self.dimension = self.points.shape[1]

    def __repr__(self) -> str:
        return f"<Samples: {len(self.points):,} point(s) of {self.dimension} variable(s)>"

    def within(self, domain: Box | Geometry) -> Array:
        """The points, wrapped round any period."""
        points = domain.wrap(self.points) if isinstance(domain, Box) else self.points
        if (outside := ~domain.contains(points)).any():
            raise InputError(
                f"The start has the point {describe_point(points[outside][0])}, which is outside "
                "the domain. Move the point, or widen the domain."
            )
        return points


class Point(Samples):
    """All the mass at one point."""

    def __init__(self, point: Any) -> None:
        point = np.atleast_1d(numbers(point, "initial.point"))
        if point.ndim != 1 or not point.size:
            raise InputError("initial.point must be a list with one number a variable.")
        super().__init__(point[None])

    def __repr__(self) -> str:
        return f"Point({brief(self.points[0])})"


@runtime_checkable
class ComputedDensity(Protocol):
    """A density from an earlier run."""

    @property
    def dimension(self) -> int: ...

    def density(self, points: Array) -> Array: ...

    def sample(self, count: int, seed: Any) -> Array: ...


type InitialLaw = Gaussian | Density | Samples | ComputedDensity
