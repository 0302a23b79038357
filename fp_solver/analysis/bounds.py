"""Lower bounds on the LSI constant α of p ∝ exp(−h). Each gives its value, or why it has none."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from fp_solver.analysis.bearings import potentials_lookout
from fp_solver.analysis.constants import Constants
from fp_solver.analysis.extremes import Extremes
from fp_solver.analysis.hardy import hardy_bracket
from fp_solver.analysis.mesh_terrain import MeshTerrain
from fp_solver.analysis.terrain import Terrain
from fp_solver.model.arrays import Array
from fp_solver.model.descent import Landscape
from fp_solver.model.terms import blocks

NAMES = {
    "bakry_emery": "Bakry–Émery",
    "holley_stroock_a_priori": "Holley–Stroock, a priori",
    "holley_stroock_measured": "Holley–Stroock, measured",
    "hardy": "Hardy",
}


@dataclass(frozen=True)
class Bounds:
    lower: dict[str, float | str]  # by the keys of NAMES
    hardy_upper: float | None = None
    oscillation: float | None = None  # of g, in the measured Holley–Stroock bound


def find_bounds(terrain: Any, constants: Constants) -> Bounds:
    if isinstance(terrain, MeshTerrain) and constants.spectrum is not None:
        curved, measured, oscillation = terrain.bounds(constants.spectrum.form.space)
        on_box = "it is for a box, or for all of R^d"
        return Bounds(
            dict(zip(NAMES, (curved, on_box, measured, on_box), strict=True)), None, oscillation
        )
    bounder = _Bounder(terrain)
    measured, oscillation = bounder.measured()
    hardy, upper = _hardy(terrain)
    lower = dict(
        zip(NAMES, (bounder.bakry_emery(), bounder.a_priori(), measured, hardy), strict=True)
    )
    return Bounds(lower, upper, oscillation)


def _hardy(terrain: Terrain) -> tuple[float | str, float | None]:
    if terrain.box.dimension > 1:
        return "it is for one dimension", None
    if terrain.tails.irregular or terrain.tails.unknown:
        return "its supremum over the tails is not known", None
    return hardy_bracket(terrain)


class _Bounder:
    def __init__(self, terrain: Terrain) -> None:
        self._terrain, self._case, self._box = terrain, terrain.measure.case, terrain.box
        self._extremes = Extremes(terrain)
        self._potentials = potentials_lookout(self._case, self._case.temperature).height

    def bakry_emery(self) -> float | str:
        """α ≥ κ, if ∇²h ≥ κ > 0 on a convex domain."""
        curvature = (
            0.0 if self._box.periodic.any() else self._extremes.least_curvature(self._height)
        )
        curvature = min(curvature, self._terrain.tails.curvature)
        return curvature if curvature > 0 else "g is not strongly convex"

    def measured(self) -> tuple[float | str, float | None]:
        """α ≥ α₀ exp(−osc(h − h₀)), if exp(−h₀) has the constant α₀."""
        found = []
        for constant, remainder in self._references():
            if constant > 0 and (span := self._extremes.span(remainder)):
                found.append((np.log(constant) - np.ptp(span), np.ptp(span)))
        if not found:
            return "g is no bounded change of a quadratic, or of a strongly convex potential", None
        logarithm, oscillation = max(found)
        return float(np.exp(logarithm)), float(self._case.temperature * oscillation)

    def a_priori(self) -> float | str:
        """The same for every p_q at once, by osc ≤ 2 sup|∂ℓ| sup|h|."""
        case, risk = self._case, self._case.risk
        if risk is None or {term.name for term in case.energy_terms} != {"risk", "weight_decay"}:
            return "it is for a network with weight decay alone"
        inputs, targets = risk.network.inputs, risk.network.targets

        def largest(points: Array) -> Array:
            flat = points.reshape(-1, case.dimension)
            sizes = [
                abs(risk.features(list(flat.T), inputs[run])).max(axis=0)
                for run in blocks(len(inputs), len(flat))
            ]
            return np.max(sizes, axis=0).reshape(points.shape[:-1])

        if (span := self._extremes.span(largest)) is None:
            return "the neuron is unbounded"
        predictions = np.linspace(-span[1], span[1], 101)
        slope = max(
            abs(risk.network.loss.derivative(z + 0 * targets, targets)).max() for z in predictions
        )
        return float(
            2
            * case.weight_decay
            / case.temperature
            * np.exp(-2 * slope * span[1] / case.temperature)
        )

    def _induced(self, points: Array) -> Array:
        """The part of h that depends on q. A network's is summed over every row."""
        source, risk = self._terrain.measure.source, self._case.risk
        if source is None:
            return np.zeros(points.shape[:-1])
        variation, density = source
        if risk is None or variation.features is None or len(variation.parts) > 1:
            return self._terrain.induced(points)
        residuals = risk.residuals(variation.features.predictions(density))
        field = risk.field(residuals, list(points.reshape(-1, points.shape[-1]).T))
        return field.reshape(points.shape[:-1]) / self._case.temperature

    def _height(self, points: Array) -> Array:
        return self._potentials(points) + self._induced(points)

    def _references(self) -> Iterator[tuple[float, Landscape]]:
        """Each one's α₀, and h − h₀."""
        case = self._case
        decay = case.weight_decay / case.temperature
        if decay and case.potential is None:
            yield 2 * decay, self._induced
        elif decay:
            yield 2 * decay, lambda x: self._height(x) - decay * (x**2).sum(axis=-1)
        if (
            case.potential is not None
            and self._terrain.measure.source
            and not self._box.periodic.any()
        ):
            yield self._extremes.least_curvature(self._potentials), self._induced
        if np.isfinite(self._box.bounds).all() or np.isfinite(self._terrain.tails.curvature):
            yield self._quadratic()

    def _quadratic(self) -> tuple[float, Landscape]:
        """The Gaussian that p tends to in the unbounded variables, and uniform in the rest."""
        box, bounds = self._box, self._terrain.space.bounds
        endless, centre, lengths = (
            np.isinf(box.bounds).any(axis=1),
            bounds.mean(axis=1),
            np.ptp(bounds, axis=1),
        )
        uniform = ((1 + box.periodic) * np.pi / np.ptp(box.bounds, axis=1)) ** 2
        if not endless.any():
            return float(uniform.min()), self._height
        axes, reach = np.flatnonzero(endless), 1e6 * lengths
        pairs = list(combinations_with_replacement(axes, 2))

        def monomials(points: Array) -> Array:
            x = np.moveaxis((points - centre) / reach, -1, 0)
            return np.stack(
                [*(x[i] * x[j] for i, j in pairs), *x[axes], np.ones(x.shape[1:])], axis=-1
            )

        far = box.confine(
            centre + reach * np.random.default_rng(0).uniform(-1, 1, (400, box.dimension))
        )
        if not np.isfinite(heights := self._height(far)).all():
            return 0.0, self._height
        coefficients = np.linalg.lstsq(monomials(far), heights)[0]
        hessian = np.zeros((box.dimension,) * 2)
        hessian[tuple(np.transpose(pairs))] = coefficients[: len(pairs)]
        hessian = ((hessian + hessian.T) / np.outer(reach, reach))[np.ix_(axes, axes)]
        constant = min(np.linalg.eigvalsh(hessian)[0], uniform[~endless].min(initial=np.inf))
        return float(constant), lambda x: self._height(x) - monomials(x) @ coefficients
