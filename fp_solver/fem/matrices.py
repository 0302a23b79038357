"""Matrices for one axis, in the form that is quickest at their size, applied to tensors."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from fp_solver.model.arrays import Array

type Matrix = Any  # a NumPy array while small, and a SciPy sparse array or Banded beyond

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
    length = tensor.shape[axis]
    shape = list(tensor.shape)
    shape[axis] = operator.shape[0]
    if isinstance(operator, Banded):
        source = (
            tensor.reshape(-1, length) if axis == -1 else tensor.reshape(*shape[:axis], length, -1)
        )
        product = np.empty_like(source)
        for run, block in operator.blocks:
            if axis == -1:
                np.matmul(source[:, run], block.T, out=product[:, run])
            else:
                np.matmul(block, source[..., run, :], out=product[..., run, :])
        return product.reshape(shape)
    if not isinstance(operator, np.ndarray):
        front = np.moveaxis(tensor, axis, 0)
        product = (operator @ front.reshape(length, -1)).reshape(-1, *front.shape[1:])
        return np.ascontiguousarray(np.moveaxis(product, 0, axis))
    if axis == -1:
        return (tensor.reshape(-1, length) @ operator.T).reshape(shape)
    if axis == -2:
        return operator @ tensor
    return (operator @ tensor.reshape(*shape[:axis], length, -1)).reshape(shape)
