"""Sums and gradients for a user's callables."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.functions import call_user
from fp_solver.particles.neurons import Block, Pullback, blocks_of

NUDGE = 6e-6


class CallableNeuron:
    """Its gradient is the callable's own `gradient`, shaped (m, n, d), or else a difference."""

    def __init__(self, function: Any, inputs: Array, label: str, scale: float) -> None:
        self._function, self._inputs, self._label, self._scale = function, inputs, label, scale

    def on(self, inputs: Array) -> "CallableNeuron":
        return CallableNeuron(self._function, inputs, self._label, self._scale)

    def means(self, positions: Array, alive: Array | None = None) -> tuple[Array, Pullback]:
        sums = np.zeros((positions.shape[1], len(self._inputs)))
        for block, values in self._each(self._function, positions):
            sums[block[0]] += values.sum(1, where=True if alive is None else alive[*block, None])
        return sums / positions.shape[2], lambda weights: self.gradient(positions, weights)

    def field(self, positions: Array, weights: Array) -> Array:
        total = np.empty(positions.shape[1:])
        for block, values in self._each(self._function, positions):
            total[block] = (values @ weights[block[0], :, None])[..., 0]
        return total

    def gradient(self, positions: Array, weights: Array) -> Array:
        if not hasattr(self._function, "gradient"):
            return central_differences(lambda x: self.field(x, weights), positions, self._scale)
        total = np.empty(positions.shape)
        for block, values in self._each(self._function.gradient, positions, len(positions)):
            total[:, *block] = np.einsum("rmnd,rn->drm", values, weights[block[0]])
        return total

    def _each(self, function: Any, positions: Array, *extra: int) -> Iterator[tuple[Block, Array]]:
        rows = len(self._inputs)
        for block in blocks_of(rows, *positions.shape[1:]):
            local = positions[:, *block]
            points = local.reshape(len(local), -1).T
            values = call_user(
                function, (len(points), rows, *extra), self._label, points, self._inputs
            )
            yield block, values.reshape(*local.shape[1:], rows, *extra)


def central_differences(
    function: Callable[[Array], Array], positions: Array, scale: float
) -> Array:
    gradient, moved = np.empty(positions.shape), positions.copy()
    for k, x in enumerate(positions):
        step = NUDGE * scale + 1e-9 * abs(x)
        moved[k] = x + step
        up = function(moved)
        moved[k] = x - step
        gradient[k] = (up - function(moved)) / (2 * step)
        moved[k] = x
    return gradient
