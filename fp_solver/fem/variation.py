"""The first variation g_q on a space: each energy term, in the form that is quick to repeat."""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np

from fp_solver.fem.compression import Compressor
from fp_solver.fem.convolution import Convolver
from fp_solver.fem.features import Features
from fp_solver.fem.flux import slopes_of
from fp_solver.fem.gateways import convolution_between
from fp_solver.fem.parts import Hessian, InteractionPart, Part, Response, RiskPart, UserPart
from fp_solver.fem.space import Space, integral
from fp_solver.model.arrays import Array, Coordinates
from fp_solver.model.case import Case
from fp_solver.model.driving import Drive
from fp_solver.model.functions import require_finite
from fp_solver.model.network import Risk
from fp_solver.model.terms import Interaction, Potential

# The share of the accuracy that compression may use. An error ε in g moves q by about ε/λ.
COMPRESSION_SHARE = 0.03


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
            potentials["potential"] = _read(case.moving_potential, space.coordinates, times)
        force = [
            _read(drive, space.inner_coordinates, times) if drive.timed else field
            for drive, field in zip(case.forces, self.force, strict=False)
        ]
        return Variation(case, space, potentials, self.parts, force, times)

    def __call__(self, density: Array) -> Array:
        return self.fixed + self.induced(density) if self.parts else self.fixed

    def induced(self, density: Array) -> Array:
        """The part of g_q that depends on q."""
        fields = [part.expand(density)[0] for part in self.parts.values()]
        return reduce(np.add, fields) if fields else np.zeros(len(self.fixed))

    def slopes(self, density: Array) -> list[Array]:
        return self.linearise(density)[0]

    def linearise(self, density: Array) -> tuple[list[Array], Response]:
        """∇g_q − F, and a function that gives its exact change, which is none if g is fixed."""
        if not self.parts:
            return self._fixed_slopes, lambda change, unit: []
        fields, responses = zip(
            *(part.expand(density) for part in self.parts.values()), strict=True
        )

        def respond(change: Array, unit: float) -> list[Array]:
            by_part = (each(change, unit) for each in responses)
            return [reduce(iadd, slopes) for slopes in zip(*by_part, strict=True)]

        return self._slopes_of(sum(fields, self.fixed)), respond

    @cached_property
    def _fixed_slopes(self) -> list[Array]:
        return self._slopes_of(self.fixed)

    def _slopes_of(self, field: Array) -> list[Array]:
        slopes = slopes_of(self.space, field)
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


def _read(drive: Drive, coordinates: Coordinates, times: float | Array) -> Array:
    rows = [drive.at(time)(coordinates).ravel() for time in np.ravel(times).tolist()]
    return np.array(rows) if np.ndim(times) else rows[0]


class Coupling:
    """Builds variations, and keeps the compressed forms that outlive a mesh."""

    def __init__(self, case: Case, accuracy: float) -> None:
        self._case = case
        self._allowed = COMPRESSION_SHARE * accuracy * case.temperature
        self._latest: tuple[Space, Features] | None = None
        self._compressors = {
            term.name: self._neuron_compressor(term)
            for term in case.energy_terms
            if isinstance(term, Risk)
        }
        self._convolvers = {
            term.name: Convolver(term.kernel, self._allowed)
            for term in case.energy_terms
            if isinstance(term, Interaction)
        }

    def on(self, space: Any, density: Array, rough: bool = False) -> Variation:
        """With `rough`, compression is less accurate, so that the error estimate sees it."""
        force = [_read(drive, space.inner_coordinates, 0.0) for drive in self._case.forces]
        return Variation(self._case, space, *self._build(space, space, None, density, rough), force)

    def away(
        self, home: Variation, density: Array, target: Space, features: Features | None = None
    ) -> Variation:
        """g_q on another space than the one that holds q. `features` may be ready on that one."""
        if features is not None:
            self._latest = target, features
        terms = self._build(home.space, target, home.features, density, False)
        return Variation(self._case, target, *terms).at(home.times)

    def _build(
        self, source: Space, target: Space, known: Features | None, density: Array, rough: bool
    ) -> tuple[dict[str, Array], dict[str, Part]]:
        potentials: dict[str, Array] = {}
        parts: dict[str, Part] = {}
        for term in self._case.energy_terms:
            if isinstance(term, Potential):
                potentials[term.name] = term.function(target.coordinates).ravel()
            elif isinstance(term, Risk):
                if self._latest is None or self._latest[0] is not target or rough:
                    self._latest = (
                        target,
                        Features(term, self._compressors[term.name], target, rough),
                    )
                features = self._latest[1]
                parts[term.name] = RiskPart(term, known or features, features)
            elif isinstance(term, Interaction):
                peak, convolver = float(source.team.max(density.max())), self._convolvers[term.name]
                field = convolution_between(convolver, source, target, peak, rough)
                parts[term.name] = InteractionPart(field, source, target)
            else:
                parts[term.name] = UserPart(term, source, target)
        return potentials, parts

    def _neuron_compressor(self, risk: Risk) -> Compressor:
        network = risk.network

        def columns(points: Array) -> Array:
            coordinates = list(points.T)
            features = risk.features(coordinates, network.inputs)
            return require_finite(features, coordinates, risk.label)

        def allowed(features: Array) -> float:
            slopes = network.loss.derivative(features[:, :8].T, network.targets)
            return self._allowed / (float(np.sqrt(np.mean(slopes**2))) + 1e-300)

        return Compressor(len(network.targets), columns, allowed)
