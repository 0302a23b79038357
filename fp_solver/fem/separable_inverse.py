"""An approximate inverse in 2D and 3D: the drift's average along each axis, diagonalised.

It only steers an iteration whose defects are computed in full, so single precision is enough.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import lapack

from fp_solver.fem.axis import Axis
from fp_solver.fem.direct_inverse import line_operator
from fp_solver.fem.grid import Grid
from fp_solver.fem.matrices import along, dense, matrix
from fp_solver.fem.space import Frozen, Inverse, integral
from fp_solver.model.arrays import Array

# The largest entry allowed in an inverse eigenvector matrix. The axes' errors multiply.
CONDITION_LIMIT = {2: 3e3, 3: 400}
LEAST_NOISE, MOST_NOISE = 0.03, 1.0  # over the step
STALE = 1.0  # an inverse is replaced when that would cut the squared drift it misses by this share
NEGLIGIBLE_PECLET = 0.15


@dataclass(frozen=True, eq=False)
class Modes:
    """One axis's eigenvectors in real form: the real ones, then pairs' real and imaginary parts."""

    rates: Array
    to_modes: Array
    from_modes: Array
    pairs: int


class SeparableInverse:
    exact = False

    def __init__(self, grid: Grid, frozen: Frozen, drifts: list[Array] | None) -> None:
        """Without `drifts` it holds the diffusion alone, which is far quicker to diagonalise."""
        self._grid, self.drifts = grid, drifts
        if drifts is None:
            modes = [_diffusion_modes(axis) for axis in grid.axes]
        else:
            limit = CONDITION_LIMIT[grid.dimension]
            modes = [
                _drift_modes(axis, frozen, drift, limit)
                for axis, drift in zip(grid.axes, drifts, strict=True)
            ]
        self._modes = self._held(modes)
        scale = frozen.temperature if drifts is None else 1.0
        self._rates = scale * reduce(np.add.outer, [each.rates for each in self._modes]).ravel()

    @classmethod
    def choose(cls, grid: Any, frozen: Frozen, earlier: Inverse | None) -> "SeparableInverse":
        """The cheapest to come by, of those that miss little more of the drift than they must."""
        emphasis = frozen.emphasis(grid.team)
        emphasis /= integral(grid, emphasis)
        drifts, masses, inseparable = [], [], 0.0
        for k, slopes in enumerate(frozen.slopes):
            profile = grid.marginal(k, emphasis)
            drifts.append(grid.marginal(k, emphasis * slopes) / profile)
            masses.append(grid.axes[k].weights * profile)
            inseparable += integral(grid, emphasis * slopes**2) - masses[k] @ drifts[k] ** 2
        negligible = NEGLIGIBLE_PECLET**2 * frozen.temperature / frozen.step
        bearable = frozen.leeway**2 * (STALE * inseparable + negligible)

        def suits(held: list[Array] | None) -> bool:
            gaps = drifts if held is None else map(np.subtract, drifts, held)
            return sum(m @ gap**2 for m, gap in zip(masses, gaps, strict=True)) <= bearable

        if isinstance(earlier, cls) and suits(earlier.drifts):
            return earlier
        return cls(grid, frozen, None if suits(None) else drifts)

    def stage_solver(self, shifts: Array, forward: Array, back: Array) -> Callable[[Array], Array]:
        team, unit = self._grid.team, abs(shifts[0])
        gaps = np.empty((len(self._rates), len(shifts)), np.complex64)
        rates = (self._rates / unit).astype(np.complex64)
        for column, shift in zip(gaps.T, shifts / unit, strict=True):
            np.subtract(np.complex64(shift), rates, out=column)
        shape = [len(modes.rates) for modes in self._modes]
        gains = np.reciprocal(gaps, out=gaps).reshape(*shape, -1)
        mix = np.ascontiguousarray(forward.T, np.complex64).view(np.float32)
        unmix = np.ascontiguousarray(back.conj() / unit, np.complex64).view(np.float32)
        paired = [(k, modes.pairs) for k, modes in enumerate(self._modes) if modes.pairs]

        def solve(residual: Array) -> Array:
            # Scaled, so that no choice of units leaves the range of single precision.
            single = residual.dtype == np.float32
            size = 1.0 if single else float(team.max(abs(residual).max())) + 1e-300
            tensor = self._to_modes(residual if single else (residual / size).astype(np.float32))
            mixed = tensor.reshape(len(residual), -1).T @ mix
            amplitudes = mixed.view(np.complex64).reshape(gains.shape)
            for k, pairs in paired:
                _turn(amplitudes, k, pairs, 1j, 1)
            amplitudes *= gains
            for k, pairs in paired:
                _turn(amplitudes, k, pairs, 1, -1j)
            update = self._from_modes((unmix @ mixed.T).reshape(-1, *shape))
            return update if single else update.astype(float) * size

        return solve

    def _held(self, modes: list[Modes]) -> list[Modes]:
        """Those that this rank works on."""
        return modes

    def _to_modes(self, residual: Array) -> Array:
        tensor = self._grid.tensor(residual)
        for k, modes in enumerate(self._modes):
            tensor = along(modes.to_modes, tensor, k - len(self._modes))
        return tensor

    def _from_modes(self, tensor: Array) -> Array:
        for k, modes in enumerate(self._modes):
            tensor = along(modes.from_modes, tensor, k - len(self._modes))
        return tensor.reshape(len(tensor), -1)


def _turn(amplitudes: Array, axis: int, pairs: int, before: complex, after: complex) -> None:
    """(a, b) ↦ (a + before b, after (a − before b)): between a pair's real form and its modes."""
    lines = amplitudes.swapaxes(0, axis)
    first, second = lines[-2 * pairs : -pairs], lines[-pairs:]
    turned = second * before
    np.subtract(first, turned, out=second)
    first += turned
    if after != 1:
        second *= after


def _symmetrised(axis: Axis, entries: Array) -> Array:
    """The operator on the unknowns times the square roots of their weights."""
    rows, columns = (axis.dofs[index] for index in axis.pattern)
    root = np.sqrt(axis.dof_weights)
    return matrix(entries * root[rows] / root[columns], rows, columns, (len(root),) * 2, True)


def _modes(axis: Axis, rates: Array, vectors: Array, inverse: Array, pairs: int) -> Modes:
    root = np.sqrt(axis.dof_weights / axis.dof_weights.mean())
    maps = inverse * root @ dense(axis.gather), (vectors / root[:, None])[axis.dofs]
    # Denormal numbers, which these would turn into, are slow to multiply.
    to_modes, from_modes = (np.where(abs(m) < 1e-18, 0, m).astype(np.float32) for m in maps)
    return Modes(rates, to_modes, from_modes, pairs)


_known_diffusion: WeakKeyDictionary[Axis, Modes] = WeakKeyDictionary()


def _diffusion_modes(axis: Axis) -> Modes:
    if axis not in _known_diffusion:
        laplacian = _symmetrised(axis, line_operator(axis, 1.0, np.zeros(axis.size)))
        rates, vectors = np.linalg.eigh(laplacian)
        _known_diffusion[axis] = _modes(axis, np.minimum(rates, 0), vectors, vectors.T, 0)
    return _known_diffusion[axis]


def _drift_modes(axis: Axis, frozen: Frozen, drift: Array, limit: float) -> Modes:
    operator = _symmetrised(axis, line_operator(axis, frozen.temperature, drift))
    # Strong drift makes the eigenvectors nearly parallel. A random disturbance that is small
    # beside 1/step, and keeps the mass, separates them (Davies's approximate diagonalisation).
    root = np.sqrt(axis.dof_weights)
    noise = np.random.default_rng(0).standard_normal(operator.shape)
    noise -= np.outer(root, root @ noise) / (root @ root)
    noise /= frozen.step * np.sqrt(len(root))
    size = LEAST_NOISE
    while True:
        real, imaginary, _, vectors, _ = lapack.dgeev(operator + size * noise, compute_vl=False)
        # LAPACK puts a pair's real and imaginary parts side by side.
        order = np.argsort(np.sign(imaginary) % 3, kind="stable")
        vectors, pairs = vectors[:, order], int((imaginary > 0).sum())
        inverse = np.linalg.inv(vectors)
        excess = float(abs(inverse).max()) / limit
        if excess <= 1 or size >= MOST_NOISE:
            break
        size = min(3 * size * excess, MOST_NOISE)
    inverse[len(root) - 2 * pairs :] /= 2
    return _modes(axis, (real - 1j * imaginary)[order], vectors, inverse, pairs)
