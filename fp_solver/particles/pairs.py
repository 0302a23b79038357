"""W∗q among particles, by the quickest of three methods that is accurate for their region.

Each approximate one is held against the direct sum whenever the particles outgrow that region.
"""

from typing import Any, Protocol

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.extents import clipped
from fp_solver.model.formula import Formula
from fp_solver.model.functions import Function
from fp_solver.model.operations import Operation
from fp_solver.model.terms import lags
from fp_solver.particles.callables import CallableNeuron
from fp_solver.particles.neurons import FormulaNeuron, Neuron
from fp_solver.particles.pair_mesh import WIDTH, PairMesh

ACCURACY = 1e-6  # of ∇W∗q, over the largest |∇W| in the region
MARGIN = 0.15
MOST_RANK, PROBES = 24, 300
MANY = 20_000  # particles, from which a kernel of low rank repays compiling
DIRECT_OVERHEAD = 40_000  # nanoseconds a replica
MOST_CELLS = {1: 2**14, 2: 2**9, 3: 2**7}


class Method(Protocol):
    def gradient(self, positions: Array) -> Array: ...

    def field(self, sources: Array, at: Array) -> Array: ...


class Direct:
    """The kernel as a neuron, whose rows are the sources."""

    def __init__(self, neuron: Neuron) -> None:
        self.neuron = neuron

    def gradient(self, positions: Array) -> Array:
        return np.stack([self.pull(own, own) for own in positions.swapaxes(0, 1)], axis=1)

    def pull(self, sources: Array, at: Array) -> Array:
        weights = np.full((1, sources.shape[1]), 1 / sources.shape[1])
        return self.neuron.on(sources.T).gradient(at[:, None], weights)[:, 0]

    def field(self, sources: Array, at: Array) -> Array:
        weights = np.full((1, sources.shape[1]), 1 / sources.shape[1])
        return self.neuron.on(sources.T).field(at[:, None], weights)[0]


class LowRank:
    """W(x − y) as a few shifts of W in x, times a few in y. A polynomial is exactly so."""

    def __init__(self, neuron: Neuron, mixing: Array) -> None:
        self._neuron, self._mixing = neuron, mixing

    @classmethod
    def fit(cls, kernel: Function, neuron: Neuron, probes: Array) -> "LowRank | None":
        from scipy.linalg import qr

        matrix = kernel.raw(lags(probes.T, probes.T))
        if not np.isfinite(matrix).all():
            return None
        triangle, order = qr(matrix, mode="r", pivoting=True)
        rank = max(int((abs(triangle.diagonal()) > 1e-10 * abs(triangle[0, 0])).sum()), 1)
        chosen = order[:rank]
        if rank > MOST_RANK:
            return None
        return cls(
            neuron.on(probes.T[chosen]), np.linalg.pinv(matrix[np.ix_(chosen, chosen)], 1e-14)
        )

    def gradient(self, positions: Array, alive: Array | None = None) -> Array:
        means, pull = self._neuron.means(positions, alive)
        return pull(means @ self._mixing)

    def field(self, sources: Array, at: Array) -> Array:
        return self._neuron.field(
            at[:, None], self._neuron.means(sources[:, None])[0] @ self._mixing
        )[0]


class Pairs:
    def __init__(self, case: Case, kernel: Function, scale: float, fused: bool) -> None:
        self._kernel, self._box, self._scale = kernel, case.box, scale
        self._direct = Direct(_as_neuron(kernel, case, scale, fused))
        # The checks are too small to repay compiling, which another method may never need.
        self.judge = Direct(_as_neuron(kernel, case, scale, fused=False))
        self._method: Method = self._direct
        self._bounds = np.zeros((case.dimension, 2))

    def gradient(self, positions: Array, alive: Array | None = None) -> Array:
        """Those not `alive` exert nothing, but the sums are still divided by all."""
        method = self._fitted(positions.shape[2], positions.reshape(len(positions), -1))
        if alive is None:
            return method.gradient(positions)
        if isinstance(method, LowRank):
            return method.gradient(positions, alive)
        total = np.zeros(positions.shape)
        for k in np.flatnonzero(alive.any(axis=1)):
            own = positions[:, k, alive[k]]
            total[:, k, alive[k]] = alive[k].mean() * method.gradient(own[:, None])[:, 0]
        return total

    def field(self, sources: Array, at: Array) -> Array:
        """Both are shaped (variable, point)."""
        pairs = sources.shape[1] * at.shape[1] / (sources.shape[1] + at.shape[1])
        return self._fitted(2 * pairs, np.hstack([sources, at])).field(sources, at)

    def _fitted(self, count: float, points: Array) -> Method:
        low, high = points.min(axis=1), points.max(axis=1)
        lengths = high - low + 10 * self._scale
        inside = (low >= self._bounds[:, 0]) & (high <= self._bounds[:, 1])
        if not (inside.all() and np.ptp(self._bounds, axis=1).max() < 3 * lengths.max()):
            margins = MARGIN * np.maximum(lengths, lengths.max() / 10)
            self._bounds = clipped(np.array([low - margins, high + margins]).T, self._box.bounds)
            self._method = self._choose(count) if np.isfinite(self._bounds).all() else self._direct
        return self._method

    def _choose(self, count: float) -> Method:
        bounds, dimension, random = self._bounds, len(self._bounds), np.random.default_rng(0)
        probes = random.uniform(bounds[:, :1], bounds[:, 1:], (dimension, PROBES))
        # Most of the mass is at one point, so that no error averages out.
        sources = random.uniform(bounds[:, :1], bounds[:, 1:], (dimension, PROBES))
        shares = np.append(np.geomspace(1e-4, 1, PROBES // 2), np.ones(PROBES // 2))
        sources = sources[:, :1] + shares * (sources - sources[:, :1])
        clump = np.hstack([np.repeat(sources[:, :1], 4 * PROBES, axis=1), sources])
        exact = (
            4 * self.judge.pull(sources[:, :1], sources) + self.judge.pull(sources, sources)
        ) / 5

        def error(method: Method) -> float:
            found = method.gradient(clump[:, None])[:, 0, -PROBES:]
            return float(abs(found - exact).max() / (abs(exact).max() + 1e-300))

        if count < 2 * MOST_RANK and not (count > 4 and self._kernel.smooth):
            return self._direct
        neuron = (self._direct if count >= MANY else self.judge).neuron
        low_rank = LowRank.fit(self._kernel, neuron, probes)
        if low_rank and error(low_rank) < ACCURACY / 2:
            return low_rank
        lengths, finest = np.ptp(bounds, axis=1), 12.0
        while finest <= MOST_CELLS.get(dimension, 0):
            cells = np.ceil(finest * lengths / lengths.max()).astype(int)
            # In nanoseconds a particle, roughly.
            on_mesh = 3 * WIDTH**dimension + 15 * np.prod(2.0 * (cells + WIDTH)) / count
            if on_mesh > dimension * count + DIRECT_OVERHEAD / count:
                break
            mesh = PairMesh(self._kernel, bounds, cells)
            if (missed := error(mesh) / (ACCURACY / 2)) < 1:
                return mesh
            finest *= float(np.clip(np.nan_to_num(missed, nan=1e9) ** (1 / (WIDTH - 1)), 1.15, 2))
        return self._direct


def _as_neuron(kernel: Function, case: Case, scale: float, fused: bool) -> Neuron:
    inputs = np.zeros((1, case.dimension))
    if isinstance(kernel.source, Formula):
        minus = Operation(np.subtract, 2)
        program = [
            x
            for step in kernel.source.program
            for x in ((step, f"{step} of the source", minus) if isinstance(step, str) else (step,))
        ]
        return FormulaNeuron.of(
            program,
            case.variables,
            [f"{name} of the source" for name in case.variables],
            inputs,
            fused,
        )

    def shifted(points: Array, sources: Array) -> Any:
        return kernel.raw(lags(points, sources))

    return CallableNeuron(shifted, inputs, kernel.label, scale)
