"""Builds g_q on any space, from compressed forms of the terms that depend on q."""

from copy import copy
from typing import Any

import numpy as np

from fp_solver.fem.compression import Compressor
from fp_solver.fem.convolution import Convolver
from fp_solver.fem.features import Features
from fp_solver.fem.gateways import convolution_between
from fp_solver.fem.parts import InteractionPart, Part, RiskPart, UserPart
from fp_solver.fem.space import Space
from fp_solver.fem.variation import Variation, read_drive
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.functions import require_finite
from fp_solver.model.network import Risk
from fp_solver.model.terms import Interaction, Potential

# The share of the accuracy that compression may use. An error ε in g moves q by about ε/λ.
COMPRESSION_SHARE = 0.03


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

    def for_case(self, case: Case) -> "Coupling":
        """One that shares the compressed forms, for a case with the same terms that depend on q."""
        other = copy(self)
        other._case = case
        return other

    def on(self, space: Any, density: Array, rough: bool = False) -> Variation:
        """With `rough`, compression is less accurate, so that the error estimate sees it."""
        force = [read_drive(drive, space.inner_coordinates, 0.0) for drive in self._case.forces]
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

        def entries(rows: Array, points: Array) -> Array:
            coordinates = list(points.T)
            features = risk.features(coordinates, network.inputs[rows])
            return require_finite(features, coordinates, risk.label)

        def allowed(rows: Array, features: Array) -> float:
            slopes = network.loss.derivative(features[:, :8].T, network.targets[rows])
            return self._allowed / (float(np.sqrt(np.mean(slopes**2))) + 1e-300)

        return Compressor(network.inputs, entries, allowed)
