"""The first variation g_q on a space: each energy term, in the form that is quick to repeat."""

from collections.abc import Callable
from functools import reduce
from operator import iadd

import numpy as np

from fp_solver.fem.compression import Compressor
from fp_solver.fem.convolution import Convolver
from fp_solver.fem.features import Features
from fp_solver.fem.flux import slopes_of
from fp_solver.fem.grid import Grid
from fp_solver.fem.parts import Hessian, InteractionPart, Part, Response, RiskPart, UserPart
from fp_solver.fem.space import Space
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.functions import require_finite
from fp_solver.model.limits import require_memory
from fp_solver.model.network import Risk
from fp_solver.model.terms import Interaction, Potential, lags

# The share of the accuracy that compression may use. An error ε in g moves q by about ε/λ.
COMPRESSION_SHARE = 0.03


class Variation:
    """g_q on `target`, for densities on the source space."""

    def __init__(self, target: Space, potentials: dict[str, Array], parts: dict[str, Part]) -> None:
        self.space, self.potentials, self.parts = target, potentials, parts
        self.fixed = sum(potentials.values(), np.zeros(len(target.weights)))
        self._fixed_slopes = None if parts else slopes_of(target, self.fixed)

    def __call__(self, density: Array) -> Array:
        return self.fixed + self.induced(density) if self.parts else self.fixed

    def induced(self, density: Array) -> Array:
        """The part of g_q that depends on q."""
        fields = [part.expand(density)[0] for part in self.parts.values()]
        return reduce(np.add, fields) if fields else np.zeros(len(self.fixed))

    def slopes(self, density: Array) -> list[Array]:
        return self.linearise(density)[0]

    def linearise(self, density: Array) -> tuple[list[Array], Response]:
        """∇g_q, and a function that gives its exact change, which is none if g is fixed."""
        if self._fixed_slopes is not None:
            return self._fixed_slopes, lambda change, unit: []
        fields, responses = zip(
            *(part.expand(density) for part in self.parts.values()), strict=True
        )

        def respond(change: Array, unit: float) -> list[Array]:
            by_part = (each(change, unit) for each in responses)
            return [reduce(iadd, slopes) for slopes in zip(*by_part, strict=True)]

        return slopes_of(self.space, sum(fields, self.fixed)), respond

    def hessian(self, density: Array) -> Hessian:
        hessians = [part.hessian(density) for part in self.parts.values()]
        return lambda change: sum((each(change) for each in hessians), np.zeros(change.shape))

    def energies(self, density: Array) -> dict[str, float]:
        masses = self.space.weights * density
        energies = {name: part.energy(density) for name, part in self.parts.items()}
        return energies | {name: float(masses @ field) for name, field in self.potentials.items()}

    @property
    def features(self) -> Features | None:
        return next((p.source for p in self.parts.values() if isinstance(p, RiskPart)), None)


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

    def on(self, space: Space, density: Array, rough: bool = False) -> Variation:
        """With `rough`, compression is less accurate, so that the error estimate sees it."""
        return self._build(space, space, None, density, rough)

    def away(
        self, home: Variation, density: Array, target: Space, features: Features | None = None
    ) -> Variation:
        """g_q on another space than the one that holds q. `features` may be ready on that one."""
        if features is not None:
            self._latest = target, features
        return self._build(home.space, target, home.features, density, False)

    def _build(
        self, source: Space, target: Space, known: Features | None, density: Array, rough: bool
    ) -> Variation:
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
                if isinstance(source, Grid) and isinstance(target, Grid):
                    peak = float(density.max())
                    field = self._convolvers[term.name].between(source, target, peak, rough)
                else:
                    field = self._scattered_convolution(term, source, target, rough)
                parts[term.name] = InteractionPart(field, source.weights, target)  # type: ignore[assignment]
            else:
                parts[term.name] = UserPart(term, source, target)
        return Variation(target, potentials, parts)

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

    def _scattered_convolution(
        self, term: Interaction, source: Space, target: Space, rough: bool
    ) -> Callable[[Array], Array]:
        """On a general mesh, W∗q at a few points gives it at all the others."""
        compressor = Compressor(
            len(target.points),
            lambda y: term.kernel(lags(target.points, y)),
            lambda _: self._allowed,
        )
        skeleton = compressor.skeleton(source.points, rough)
        require_memory(4 * len(skeleton.rows) * len(source.points), "The interaction", "Smooth it")
        chosen = term.kernel(lags(target.points[skeleton.rows], source.points)) * source.weights
        return lambda density: skeleton.expand(density @ chosen.T)
