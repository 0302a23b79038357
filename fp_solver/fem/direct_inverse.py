"""Direct inverses of (shift − J) on a box, with J the drift–diffusion operator for a fixed g."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from fp_solver.fem.axis import Axis
from fp_solver.fem.grid import Grid
from fp_solver.fem.matrices import matrix
from fp_solver.model.arrays import Array

_cell_entries: WeakKeyDictionary[Axis, tuple[Array, Array]] = WeakKeyDictionary()


def line_operator(axis: Axis, temperature: float, slopes: Array) -> Array:
    """The entries of J at `axis.pattern`, for each row of `slopes`, with rows for the unknowns."""
    if axis not in _cell_entries:
        stiffness = axis.entries(lambda cell: cell.stiffness, -1)
        _cell_entries[axis] = stiffness, axis.entries(lambda c: c.derivative.T * c.weights, 0)
    stiffness, transport = _cell_entries[axis]
    rows, columns = axis.pattern
    entries = temperature * stiffness + transport * slopes[..., columns]
    for end, inward in ((0, 1), (-1, -1)):
        if axis.open_ends[end]:
            entries[..., end] += np.maximum(inward * slopes[..., end], 0)
        elif axis.sunk[end]:  # cut loose from the others
            node = end % axis.size
            entries[..., (rows == node) != (columns == node)] = 0
            entries[..., end] = temperature * stiffness[end]
    return entries / -axis.dof_weights[axis.dofs[rows]]


class BandedInverse:
    """Exact in one dimension, and cheap enough to build for every step."""

    exact = True

    def __init__(self, grid: Grid, temperature: float, slopes: Array) -> None:
        axis = grid.axes[0]
        count = len(axis.dof_weights)
        self._places = axis.dofs
        if axis.periodic:  # folding the ring in half brings its two ends together
            self._places = np.minimum(2 * axis.dofs, 2 * (count - axis.dofs) - 1)
        rows, columns = (self._places[index] for index in axis.pattern)
        self._width = width = int(abs(rows - columns).max())
        entries = line_operator(axis, temperature, slopes)
        shape = (count, 3 * width + 1)
        self._band = matrix(-entries, columns, 2 * width + rows - columns, shape, dense=True)
        self._shares = axis.weights / axis.dof_weights[axis.dofs]

    def stage_solver(self, shifts: Array, forward: Array, back: Array) -> Callable[[Array], Array]:
        width = self._width
        bands = np.empty((len(shifts), *self._band.shape), dtype=complex)
        bands[:] = self._band
        bands[:, :, 2 * width] += shifts[:, None]
        stacked = bands.reshape(-1, 3 * width + 1).T
        factors, pivots, _ = lapack.zgbtrf(stacked, width, width, overwrite_ab=True)

        places = np.add.outer(np.arange(len(back)) * len(self._band), self._places).ravel()

        def solve(residual: Array) -> Array:
            gathered = np.bincount(places, (residual * self._shares).ravel())
            right = (forward @ gathered.reshape(len(back), -1)).ravel()
            solution, _ = lapack.zgbtrs(factors, width, width, right, pivots, overwrite_b=True)
            return (back @ solution.reshape(len(shifts), -1)).real.take(self._places, axis=1)

        return solve


class SparseInverse:
    """Exact in two dimensions, for long steps in a drift that is far from separable."""

    exact = True

    def __init__(self, grid: Grid, temperature: float, slopes: list[Array]) -> None:
        self._grid = grid
        self._nodes, self._places = grid.node_of_unknown, grid.unknown_of_node
        unknowns = np.arange(len(self._nodes)).reshape(grid.unknowns_shape)
        self._operator = sparse.csc_array((unknowns.size,) * 2)
        for k, axis in enumerate(grid.axes):
            by_line = np.moveaxis(grid.tensor(slopes[k]), k, 1)[grid.axes[1 - k].firsts]
            entries = line_operator(axis, temperature, by_line)
            index = np.moveaxis(unknowns, k, 1)
            rows, columns = (index[:, axis.dofs[nodes]].ravel() for nodes in axis.pattern)
            self._operator += sparse.csc_array(
                (entries.ravel(), (rows, columns)), self._operator.shape
            )

    def stage_solver(self, shifts: Array, forward: Array, back: Array) -> Callable[[Array], Array]:
        identity = sparse.eye_array(len(self._nodes), format="csc")
        unit = abs(shifts[0])
        stiffness = abs(self._operator.diagonal()).max() / unit
        kind = np.complex64 if stiffness < 1e4 else np.complex128
        operators = (((shift * identity - self._operator) / unit).astype(kind) for shift in shifts)
        factors = [splu(each, "MMD_AT_PLUS_A", diag_pivot_thresh=1e-3) for each in operators]

        def solve(residual: Array) -> Array:
            rights = forward @ self._grid.join(residual.copy()).take(self._nodes, axis=1)
            rights = (rights / unit).astype(kind)
            solutions = [lu.solve(right) for lu, right in zip(factors, rights, strict=True)]
            return (back @ solutions).real.astype(residual.dtype).take(self._places, axis=1)

        return solve
