"""The two-layer network in the mean-field limit, and its risk as a term of the energy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, Coordinates, as_points, numbers, shape_of
from fp_solver.model.display import brief
from fp_solver.model.formula import Formula
from fp_solver.model.functions import Function, call_user
from fp_solver.model.landmarks import find_landmarks
from fp_solver.model.losses import Loss, conjugate, fit_targets, make_loss
from fp_solver.model.terms import blocks


class Network:
    """A neuron h(θ, x), the data (x_i, y_i) and a loss.

    `neuron` is a formula, or a callable from points (m, d) and inputs (n, k) to (m, n).
    `inputs` maps column names to values, or is an array whose columns are named x1, x2, ...
    (or x, if there is only one).
    """

    def __init__(
        self,
        neuron: str | Callable[[Array, Array], Array],
        inputs: Any,
        targets: Any,
        loss: str | Loss = "squared",
    ) -> None:
        if not (isinstance(neuron, str) or callable(neuron)):
            raise InputError("network.neuron must be a formula in quotes, or a callable.")
        self.neuron, self.loss = neuron, make_loss(loss)
        self.targets = fit_targets(self.loss, numbers(targets, "The network's targets"))
        if self.targets.ndim != 1 or not self.targets.size:
            raise InputError("The network's targets must be one column with at least one row.")
        columns = _named_columns(inputs)
        self.columns = tuple(columns)
        self.inputs = self.arrange(columns) if columns else np.empty((len(self.targets), 0))
        if len(self.inputs) != len(self.targets):
            raise InputError(
                f"The network has {len(self.inputs)} rows of inputs and {len(self.targets)} "
                "targets. Give one row of inputs for each target."
            )

    def __repr__(self) -> str:
        return (
            f"<Network: {brief(self.neuron)}, {len(self.targets):,} row(s) of "
            f"{brief(self.columns)}, {brief(self.loss)}>"
        )

    def arrange(self, inputs: Any) -> Array:
        """Inputs by name, or in the order of `columns`, as an array shaped (n, k)."""
        columns = _named_columns(inputs)
        if not hasattr(inputs, "keys") and len(columns) == len(self.columns):
            columns = dict(zip(self.columns, columns.values(), strict=True))
        if not set(columns) >= set(self.columns):
            raise InputError(f"The network's inputs need the columns {', '.join(self.columns)}.")
        arrays = [numbers(columns[name], f"The network's input '{name}'") for name in self.columns]
        if any(array.ndim != 1 or array.shape != arrays[0].shape for array in arrays):
            raise InputError("The network's inputs must be columns of equal length.")
        return np.column_stack(arrays)


def _named_columns(inputs: Any) -> dict[str, Any]:
    if hasattr(inputs, "keys"):
        return {name: inputs[name] for name in inputs}
    table = np.atleast_2d(numbers(inputs, "The network's inputs").T)
    names = ["x"] if len(table) == 1 else [f"x{k + 1}" for k in range(len(table))]
    return dict(zip(names, table, strict=True))


class Risk:
    """(1/n) Σ ℓ(h_q(x_i), y_i), with h_q(x) = E_q h(θ, x)."""

    name = "risk"
    label = "network.neuron"

    def __init__(
        self, network: Network, variables: Sequence[str], parameters: Mapping[str, float]
    ) -> None:
        self.network, self._variables = network, variables
        self.smooth, self.landmarks = False, [np.empty(0)] * len(variables)
        self.neuron: Formula | Callable[[Array, Array], Array]
        if not isinstance(network.neuron, str):
            self.neuron = network.neuron
            return
        if clash := set(network.columns) & {*variables, *parameters}:
            raise InputError(
                f"'{clash.pop()}' names both a column of the data and a variable or parameter. "
                "Rename one of them."
            )
        symbols = [*variables, *network.columns]
        self.neuron = Formula(network.neuron, symbols, parameters, self.label)
        self.smooth, self.landmarks = self.neuron.smooth, find_landmarks(self.neuron, variables)

    def features(self, coordinates: Coordinates, inputs: Array) -> Array:
        """h(θ_j, x_i), with a row an input and a column a point."""
        shape = shape_of(coordinates)
        if not isinstance(self.neuron, Formula):
            points = as_points(coordinates)
            return call_user(self.neuron, (len(points), len(inputs)), self.label, points, inputs).T
        columns = inputs.T.reshape(*inputs.T.shape, *[1] * len(shape))
        symbols = [*self._variables, *self.network.columns]
        values = self.neuron(dict(zip(symbols, [*coordinates, *columns], strict=True)))
        return np.broadcast_to(values, (len(inputs), *shape)).reshape(len(inputs), -1)

    def mixture(self, inputs: Array, weights: Array) -> Function:
        """A weighted sum of the neuron at those inputs."""

        def evaluate(coordinates: Coordinates) -> Array:
            return (weights @ self.features(coordinates, inputs)).reshape(shape_of(coordinates))

        return Function(self.label, evaluate, self.smooth, self.landmarks)

    def predict(self, coordinates: Coordinates, masses: Array, inputs: Array) -> Array:
        runs = blocks(len(inputs), len(masses))
        return np.concatenate([self.features(coordinates, inputs[run]) @ masses for run in runs])

    def value(self, predictions: Array) -> float:
        return float(np.mean(self.network.loss.value(predictions, self.network.targets)))

    def residuals(self, predictions: Array) -> Array:
        """The weight of each input's neuron in g_q: ∂ℓ/∂z over n."""
        targets = self.network.targets
        return self.network.loss.derivative(predictions, targets) / len(targets)

    def curvatures(self, predictions: Array) -> Array:
        """The derivative of each residual, by a central difference."""
        step = 1e-5 * float(max(abs(predictions).mean(), abs(self.network.targets).mean()) or 1)
        up, down = self.residuals(predictions + step), self.residuals(predictions - step)
        return (up - down) / (2 * step)

    def conjugate(self, predictions: Array) -> float:
        """(1/n) Σ ℓ*(r_i), at the slopes r that the loss has at these predictions."""
        return float(np.mean(conjugate(self.network.loss, predictions, self.network.targets)))

    def field(self, residuals: Array, coordinates: Coordinates) -> Array:
        inputs = self.network.inputs
        runs = blocks(len(inputs), 32 * int(np.prod(shape_of(coordinates))))  # to stay in cache
        return np.asarray(sum(residuals[r] @ self.features(coordinates, inputs[r]) for r in runs))

    def energy(self, points: Array, masses: Array) -> float:
        return self.value(self.predict(list(points.T), masses, self.network.inputs))

    def variation(self, points: Array, masses: Array, at: Array) -> Array:
        predictions = self.predict(list(points.T), masses, self.network.inputs)
        return self.field(self.residuals(predictions), list(at.T))
