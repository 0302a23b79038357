"""∇g_q at the particles, with q each replica's own empirical measure."""

from functools import partial

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.formula import Formula
from fp_solver.model.functions import Function, call_user
from fp_solver.model.terms import EnergyTerm, Interaction, Potential
from fp_solver.particles.callables import CallableNeuron, central_differences
from fp_solver.particles.neurons import FormulaNeuron, Neuron
from fp_solver.particles.pairs import Pairs
from fp_solver.particles.tape import Tape


class Drift:
    """Positions are shaped (variable, replica, particle). `scale` is the noise of one step."""

    def __init__(self, case: Case, scale: float, fused: bool = False) -> None:
        """With `fused`, the sums over pairs are compiled, which takes a second or two."""
        self._case, self.scale, self._risk = case, scale, case.risk
        self.neuron: Neuron | None = None
        if (risk := self._risk) is not None:
            columns, inputs = risk.network.columns, risk.network.inputs
            self.neuron = (
                FormulaNeuron.of(risk.neuron.program, case.variables, columns, inputs, fused)
                if isinstance(risk.neuron, Formula)
                else CallableNeuron(risk.neuron, inputs, risk.label, scale)
            )
        terms = {term.name: term for term in case.energy_terms}
        self.pairs = (
            Pairs(case, term.kernel, scale, fused)
            if isinstance(term := terms.get("interaction"), Interaction)
            else None
        )
        self._potential = (
            term.function if isinstance(term := terms.get("potential"), Potential) else None
        )
        formula = self._potential and self._potential.source
        self._tape = Tape(formula.program, case.variables) if isinstance(formula, Formula) else None

    def __call__(self, positions: Array, rows: Array | None = None) -> Array:
        """With `rows`, the risk is that of those data rows alone."""
        total = positions * (2 * self._case.weight_decay)
        if self._risk is not None and self.neuron is not None:
            network = self._risk.network
            neuron = self.neuron if rows is None else self.neuron.on(network.inputs[rows])
            targets = network.targets if rows is None else network.targets[rows]
            predictions, pull = neuron.means(positions)
            total += pull(network.loss.derivative(predictions, targets) / len(targets))
        if self._tape is not None:
            names = self._case.variables
            values = self._tape.forward(dict(zip(names, positions, strict=True)))
            for name, slope in self._tape.backward(values).items():
                total[names.index(name)] += slope
        elif self._potential is not None:
            total += self._of_callable(self._potential, positions)
        if self.pairs is not None:
            total += self.pairs.gradient(positions)
        for term in self._case.terms:
            total += central_differences(
                partial(_variation, term, positions), positions, self.scale
            )
        return total

    def _of_callable(self, function: Function, positions: Array) -> Array:
        if not hasattr(function.source, "gradient"):
            return central_differences(lambda x: function.raw(list(x)), positions, self.scale)
        points = positions.reshape(len(positions), -1).T
        slopes = call_user(
            function.source.gradient, points.shape, f"{function.label}'s gradient", points
        )
        return slopes.T.reshape(positions.shape)


def _variation(term: EnergyTerm, positions: Array, at: Array) -> Array:
    masses = np.full(positions.shape[2], 1 / positions.shape[2])
    pairs = zip(positions.transpose(1, 2, 0), at.transpose(1, 2, 0), strict=True)
    return np.array([term.variation(points, masses, others) for points, others in pairs])
