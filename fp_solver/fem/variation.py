"""The first variation g_q on a space: each energy term, in the form that is quick to repeat."""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from fp_solver.fem.features import Features
from fp_solver.fem.flux import slopes_of
from fp_solver.fem.parts import Hessian, Part, Response, RiskPart
from fp_solver.fem.space import Space, integral
from fp_solver.model.arrays import Array, Coordinates
from fp_solver.model.case import Case
from fp_solver.model.driving import Drive


class Variation:
    """g_q on `target`, for densities on the source space, and the force there.

    For a batch of `times`, what depends on the time has a row for each.
    """

    def __init__(
        self,
        case: Case,
        target: Space,
        potentials: dict[str, Array],
        parts: dict[str, Part],
        force: Sequence[Array] = (),
        times: float | Array = 0.0,
    ) -> None:
        self._case, self.force, self.times = case, force, times
        self.space, self.potentials, self.parts = target, potentials, parts
        self.fixed = sum(potentials.values(), np.zeros(len(target.weights)))

    def at(self, times: float | Array) -> "Variation":
        case, space = self._case, self.space
        if not case.depends_on_time:
            return self
        potentials = dict(self.potentials)
        if case.moving_potential:
            potentials["potential"] = read_drive(case.moving_potential, space.coordinates, times)
        force = [
            read_drive(drive, space.inner_coordinates, times) if drive.timed else field
            for drive, field in zip(case.forces, self.force, strict=False)
        ]
        return Variation(case, space, potentials, self.parts, force, times)

    def __call__(self, density: Array) -> Array:
        return self.fixed + self.induced(density) if self.parts else self.fixed

    def induced(self, density: Array) -> Array:
        """The part of g_q that depends on q."""
        fields = [part.field(density) for part in self.parts.values()]
        return reduce(np.add, fields) if fields else np.zeros(len(self.fixed))

    def slopes(self, density: Array) -> list[Array]:
        return self.linearise(density)[0]

    def linearise(self, density: Array) -> tuple[list[Array], Response]:
        """∇g_q − F, and a function that gives its exact change, which is none if g is fixed."""
        if not self.parts:
            return self._fixed_slopes, lambda change, unit: []
        expansions = (part.linearise(density) for part in self.parts.values())
        slopes, responses = zip(*expansions, strict=True)

        def respond(change: Array, unit: float) -> list[Array]:
            by_part = (each(change, unit) for each in responses)
            return [reduce(iadd, parts) for parts in zip(*by_part, strict=True)]

        pairs = zip(*slopes, self._fixed_slopes, strict=True)
        return [reduce(np.add, parts) for parts in pairs], respond

    @cached_property
    def _fixed_slopes(self) -> list[Array]:
        slopes = slopes_of(self.space, self.fixed)
        if not self.force:
            return slopes
        return list(np.broadcast_arrays(*map(np.subtract, slopes, self.force)))

    def hessian(self, density: Array) -> Hessian:
        hessians = [part.hessian(density) for part in self.parts.values()]
        return lambda change: sum((each(change) for each in hessians), np.zeros(change.shape))

    def energies(self, density: Array) -> dict[str, float]:
        energies = {name: part.energy(density) for name, part in self.parts.items()}
        return energies | {
            name: float(integral(self.space, density * field))
            for name, field in self.potentials.items()
        }

    @property
    def features(self) -> Features | None:
        return next((p.source for p in self.parts.values() if isinstance(p, RiskPart)), None)


def read_drive(drive: Drive, coordinates: Coordinates, times: float | Array) -> Array:
    rows = [drive.at(time)(coordinates).ravel() for time in np.ravel(times).tolist()]
    return np.array(rows) if np.ndim(times) else rows[0]
