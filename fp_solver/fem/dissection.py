"""Nested dissection of one rank's cells: four blocks at a time are merged into one.

The unknowns between them then belong to that block alone, and can be eliminated without a word to
another rank. A parallel sparse solver spends most of its time on these, and gains little there.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fp_solver.model.arrays import Array

FEWEST_CELLS = 100  # that are worth merging
WIDEST = 1600  # unknowns around a block
MOST_PADDING = 1.75  # the largest block, over the mean, beyond which the rest is left to PETSc


@dataclass(frozen=True, eq=False)
class Merger:
    """A merged block has `width` places on its rim, and then inner ones. All are padded alike."""

    parents: Array  # of each smaller block
    slots: Array  # of each of its rim's places, in that parent
    width: int
    padding: Array  # whether each merged block's inner places are unused
    summation: Any

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.padding), self.width + self.padding.shape[1]

    def matrices(self, smaller: Array, run: slice) -> Array:
        """Of a run of the merged blocks."""
        count, size = len(self.padding[run]), self.shape[1]
        members = np.flatnonzero((self.parents >= run.start) & (self.parents < run.stop))
        slots = self.slots[members]
        rows = ((self.parents[members, None] - run.start) * size + slots) * size
        places = (rows[:, :, None] + slots[:, None]).ravel()
        merged = np.bincount(places, smaller[members].ravel(), count * size**2).reshape(
            count, size, size
        )
        np.einsum("cii->ci", merged)[:, self.width :] += self.padding[run]
        return merged

    def gather(self, loads: Array) -> Array:
        return (self.summation @ loads.reshape(-1, loads.shape[-1])).reshape(*self.shape, -1)

    def scatter(self, values: Array) -> Array:
        return values[self.parents[:, None], self.slots]


def dissect(centres: Array, rims: Array, copies: Array) -> tuple[list[Merger], Array]:
    """The mergers, and the rims that are left. `copies` counts each unknown's, on all the ranks."""
    mergers: list[Merger] = []
    if len(centres) < FEWEST_CELLS:
        return mergers, rims
    codes, foreign = _leaves(centres), copies - np.bincount(rims.ravel())
    while len(rims) > 4:
        codes, parents = np.unique(codes >> 2, return_inverse=True)
        real = rims >= 0
        keys = (parents[:, None].astype(np.int64) * len(copies) + rims)[real]
        keys, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
        owners, unknowns = np.divmod(keys, len(copies))
        inner = counts == (np.bincount(rims[real], minlength=len(copies)) + foreign)[unknowns]
        around, inside = (np.bincount(owners[x], minlength=len(codes)) for x in (~inner, inner))
        width, size = int(around.max()), int(around.max() + inside.max())
        if not 0 < width <= WIDEST or size > MOST_PADDING * len(keys) / len(codes):
            break
        places = np.empty(len(keys), dtype=int)
        for chosen, lengths, first in ((~inner, around, 0), (inner, inside, width)):
            places[chosen] = (
                first + np.arange(chosen.sum()) - (np.cumsum(lengths) - lengths)[owners[chosen]]
            )
        slots = np.zeros(rims.shape, dtype=int)
        slots[real] = places[which]
        entries = np.ones(len(which)), ((owners * size + places)[which], np.flatnonzero(real))
        summation = sparse.csr_array(entries, (len(codes) * size, rims.size))
        mergers.append(
            Merger(parents, slots, width, np.arange(size - width) >= inside[:, None], summation)
        )
        rims = np.full((len(codes), width), -1, dtype=rims.dtype)
        rims[owners[~inner], places[~inner]] = unknowns[~inner]
    return mergers, rims


def _leaves(centres: Array) -> Array:
    """Each one's path down a tree of halvings, as bits."""
    codes = np.zeros(len(centres), dtype=int)
    for depth in range(int(np.log2(len(centres)))):
        sizes = np.bincount(codes, minlength=2**depth)
        offsets = [x - (np.bincount(codes, x) / sizes)[codes] for x in centres.T]
        widest = np.argmax([np.bincount(codes, x**2) for x in offsets], axis=0)[codes]
        order = np.lexsort([*centres.T, centres[np.arange(len(codes)), widest], codes])
        ranks = np.argsort(order) - (np.cumsum(sizes) - sizes)[codes]
        codes = 2 * codes + (2 * ranks >= sizes[codes])
    return codes
