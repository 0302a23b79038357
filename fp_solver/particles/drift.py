"""∇g_q − F at the particles, with q each replica's own empirical measure."""

from functools import partial

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.formula import Formula
from fp_solver.model.terms import EnergyTerm, Interaction
from fp_solver.particles.callables import CallableNeuron, central_differences
from fp_solver.particles.field import Field
from fp_solver.particles.neurons import FormulaNeuron, Neuron
from fp_solver.particles.pairs import Pairs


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
        self.field = Field(case, scale)

    def __call__(
        self,
        positions: Array,
        rows: Array | None = None,
        time: float = 0.0,
        alive: Array | None = None,
    ) -> Array:
        """With `rows`, the risk is that of those data rows alone.

        Particles that are not `alive` exert and feel nothing, and q then has a mass below 1.
        """
        total = positions * (2 * self._case.weight_decay)
        if self._risk is not None and self.neuron is not None:
            network = self._risk.network
            neuron = self.neuron if rows is None else self.neuron.on(network.inputs[rows])
            targets = network.targets if rows is None else network.targets[rows]
            predictions, pull = neuron.means(positions, alive)
            total += pull(network.loss.derivative(predictions, targets) / len(targets))
        self.field.add_to(total, positions, time)
        if self.pairs is not None:
            total += self.pairs.gradient(positions, alive)
        for term in self._case.terms:
            variation = partial(_variation, term, positions, alive)
            total += central_differences(variation, positions, self.scale)
        if alive is not None:
            np.copyto(total, 0, where=~alive)
        return total


def _variation(term: EnergyTerm, positions: Array, alive: Array | None, at: Array) -> Array:
    count = positions.shape[2]
    masses = (np.ones(positions.shape[1:]) if alive is None else alive) / count
    replicas = zip(positions.transpose(1, 2, 0), masses, at.transpose(1, 2, 0), strict=True)
    return np.array([term.variation(*replica) for replica in replicas])
