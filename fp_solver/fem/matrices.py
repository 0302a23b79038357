"""Matrices for one axis, in the form that is quickest at their size, applied to tensors."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from fp_solver.model.arrays import Array

type Matrix = Any  # a NumPy array while small, and a SciPy sparse array or in blocks beyond

DOUBLE = np.dtype(float)
DENSE_SIZE = 450
LEAST_BLOCK = 10


@dataclass(frozen=True, eq=False)
class Banded:
    """A block-diagonal matrix."""

    shape: tuple[int, int]
    blocks: list[tuple[slice, Array]]

    @classmethod
    def of(cls, operator: Matrix, breaks: Array) -> "Banded":
        """The blocks end at some of the `breaks`."""
        _, firsts = np.unique(breaks[:-1] // LEAST_BLOCK, True)
        runs = [slice(*pair) for pair in pairwise([*breaks[firsts], breaks[-1]])]
        return cls(operator.shape, [(run, np.array(dense(operator[run, run]))) for run in runs])

    def astype(self, kind: np.dtype) -> "Banded":
        return Banded(self.shape, [(run, block.astype(kind)) for run, block in self.blocks])

    def along(self, tensor: Array, axis: int) -> Array:
        length = tensor.shape[axis]
        source = tensor.reshape((-1, length) if axis == -1 else (*tensor.shape[:axis], length, -1))
        product = np.empty_like(source)
        for run, block in self.blocks:
            if axis == -1:
                np.matmul(source[:, run], block.T, out=product[:, run])
            else:
                np.matmul(block, source[..., run, :], out=product[..., run, :])
        return product


@dataclass(frozen=True, eq=False)
class Repeated:
    """Block-diagonal, with blocks that are multiples of the first: for cells of one degree."""

    shape: tuple[int, int]
    blocks: Array
    scales: Array | None  # of each row, unless the blocks are equal

    @classmethod
    def of(cls, operator: Matrix, count: int) -> "Repeated":
        rows, columns = (length // count for length in operator.shape)
        parts = (operator[k * rows :, k * columns :][:rows, :columns] for k in range(count))
        blocks = np.array([dense(part) for part in parts])
        scales = np.tensordot(blocks, blocks[0]) / np.vdot(blocks[0], blocks[0])
        return cls(
            operator.shape, blocks, np.repeat(scales, rows) if np.ptp(scales) > 1e-15 else None
        )

    def astype(self, kind: np.dtype) -> "Repeated":
        scales = None if self.scales is None else self.scales.astype(kind)
        return Repeated(self.shape, self.blocks.astype(kind), scales)

    def along(self, tensor: Array, axis: int) -> Array:
        count, _, columns = self.blocks.shape
        if axis != -1:
            return self.blocks @ tensor.reshape(*tensor.shape[:axis], count, columns, -1)
        # One contiguous product takes half the time of one for each block.
        product = (tensor.reshape(-1, columns) @ self.blocks[0].T).reshape(-1, self.shape[0])
        if self.scales is not None:
            product *= self.scales
        return product


def matrix(
    entries: Array, rows: Array, columns: Array, shape: tuple[int, int], dense: bool | None = None
) -> Matrix:
    """Sums the entries that share a place."""
    if max(shape) <= DENSE_SIZE if dense is None else dense:
        return np.bincount(rows * shape[1] + columns, entries, shape[0] * shape[1]).reshape(shape)
    return sparse.csr_array((entries, (rows, columns)), shape=shape)


class InAnyPrecision(dict[np.dtype, Matrix]):
    """An operator, looked up by the type of what it is applied to."""

    def __init__(self, operator: Matrix) -> None:
        super().__init__({DOUBLE: operator})

    def __missing__(self, kind: np.dtype) -> Matrix:
        self[kind] = self[DOUBLE].astype(kind)
        return self[kind]


def dense(operator: Matrix) -> Array:
    return operator.toarray() if sparse.issparse(operator) else operator


def along(operator: Matrix, tensor: Array, axis: int) -> Array:
    """Applies `operator` to one axis of `tensor`, counted from the end: −1 is the last."""
    length, shape = tensor.shape[axis], list(tensor.shape)
    shape[axis] = operator.shape[0]
    if not isinstance(operator, np.ndarray):
        if isinstance(operator, Banded | Repeated):
            return operator.along(tensor, axis).reshape(shape)
        front = np.moveaxis(tensor, axis, 0)
        product = (operator @ front.reshape(length, -1)).reshape(-1, *front.shape[1:])
        return np.ascontiguousarray(np.moveaxis(product, 0, axis))
    if axis == -1:
        return (tensor.reshape(-1, length) @ operator.T).reshape(shape)
    if axis == -2:
        return operator @ tensor
    return (operator @ tensor.reshape(*shape[:axis], length, -1)).reshape(shape)
