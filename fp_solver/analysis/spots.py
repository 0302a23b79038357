"""Places in a landscape, each with the Gaussian that fits it there."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fp_solver.fem.box import BoxSpace
from fp_solver.model.arrays import Array
from fp_solver.model.domain import Box


@dataclass(frozen=True, eq=False)
class Spots:
    points: Array
    heights: Array
    steepness: Array  # |∇height|²
    curvatures: Array  # positive definite, shaped (spot, d, d)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: Array | slice) -> "Spots":
        return Spots(*(part[chosen] for part in vars(self).values()))

    def __add__(self, other: "Spots") -> "Spots":
        return Spots(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    @property
    def widths(self) -> Array:
        return np.diagonal(self.curvatures, axis1=1, axis2=2) ** -0.5

    def bumps(self, space: BoxSpace) -> Iterator[Array]:
        return (self._bump(index, space) for index in range(len(self)))

    def _bump(self, index: int, space: BoxSpace) -> Array:
        """The square root of a Gaussian that fits the spot."""
        offsets = []
        for axis, x, centre in zip(space.axes, space.coordinates, self.points[index], strict=True):
            period = np.ptp(axis.span) / np.pi
            offsets.append(period * np.sin((x - centre) / period) if axis.periodic else x - centre)
        curvature = self.curvatures[index]
        if any(axis.periodic for axis in space.axes):  # where only squares have the period
            curvature = np.diag(np.diag(curvature))
        exponent = sum(c * offsets[i] * offsets[j] for (i, j), c in np.ndenumerate(curvature))
        return np.exp(np.maximum((space.team.min(np.min(exponent)) - exponent) / 4, -150)).ravel()


def distinct(spots: Spots, box: Box) -> tuple[Spots, Array]:
    """The first of each group that lies within its own width, and the group of each spot."""
    offsets = box.offsets(spots.points[:, None], spots.points)
    near = np.einsum("ijk,ikl,ijl->ij", offsets, spots.curvatures, offsets) < 0.5
    owners = (near & near.T).argmax(axis=1) if len(spots) else np.empty(0, dtype=int)
    for k, owner in enumerate(owners):
        owners[k] = owners[owner]
    firsts, groups = np.unique(owners, return_inverse=True)
    return spots[firsts], groups
