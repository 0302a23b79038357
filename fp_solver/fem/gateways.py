"""W∗q on a mesh. Its masses go to a grid that holds the kernel, and the field comes back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fp_solver.fem.axis import Axis
from fp_solver.fem.convolution import Convolver
from fp_solver.fem.grid import Grid
from fp_solver.fem.tiles import Tiling
from fp_solver.model.arrays import Array
from fp_solver.model.limits import require_memory

DEGREE = {1: 14, 2: 9, 3: 6}
LONGEST_AXIS = {1: 1200, 2: 400, 3: 90}


@dataclass(frozen=True, eq=False)
class Gateway:
    grid: Grid  # the same on every rank
    down: Callable[[Array], Array]  # a density, to the one there that has the same moments
    up: Callable[[Array], Array]  # a field there, to its values on the space


def convolution_between(
    convolver: Convolver, source: Any, target: Any, peak: float, rough: bool
) -> Callable[[Array], Array]:
    if isinstance(source, Grid) and isinstance(target, Grid):
        return convolver.between(source, target, peak, rough)
    inner = _gateway(convolver, source, rough)
    outer = inner if target is source else _gateway(convolver, target, rough)
    convolve = convolver.between(inner.grid, outer.grid, peak, rough)
    return lambda density: outer.up(convolve(inner.down(density)))


def _gateway(convolver: Convolver, space: Any, rough: bool) -> Gateway:
    if isinstance(space, Grid):
        return Gateway(space, np.asarray, np.asarray)
    if getattr(space, "grid", None) is not None:
        return _of_tiles(convolver, space, rough)
    return _of_patches(convolver, space, rough)


def _of_tiles(convolver: Convolver, space: Any, rough: bool) -> Gateway:
    """Along an axis that the kernel needs more nodes for, the grid has the space's own cells."""
    axes, tiling = [], Tiling(space.grid, space)
    for k, own in enumerate(space.grid.axes):
        axis = convolver.carrier(space.bounds, k, 16 - rough, own.size)
        axes.append(axis or Axis(own.edges, own.degrees))
    grid, pairs = Grid(axes), list(zip(axes, tiling.part.axes, strict=True))
    down = [axis.projection(part) for axis, part in pairs]
    up = [axis.interpolation(part.nodes) for axis, part in pairs]
    return Gateway(
        grid,
        lambda density: space.team.sum(tiling.part.apply_each(down, tiling.to_grid(density))),
        lambda field: tiling.from_grid(grid.apply_each(up, field)),
    )


def _of_patches(convolver: Convolver, space: Any, rough: bool) -> Gateway:
    points, team, dimension = space.points, space.team, space.dimension
    bounds = np.column_stack([team.min(points.min(axis=0)), team.max(points.max(axis=0))])
    # Where the kernel has a kink, the grid follows the space, so that the estimate sees its error.
    most = min(int(1.5 * team.sum(len(points)) ** (1 / dimension)), LONGEST_AXIS[dimension])
    degree, axes = DEGREE[dimension] - rough, []
    for k, (low, high) in enumerate(bounds):
        crowded = Axis(
            np.linspace(low, high, max(most // (degree + 1), 2) + space.degree % 2), degree
        )
        axes.append(convolver.carrier(bounds, k, degree, LONGEST_AXIS[dimension] // 2) or crowded)
    grid = Grid(axes)
    require_memory(4 * len(points) * grid.cell_size, "The interaction", "Loosen solve.tolerance")
    index, bases = grid.stencils(points)
    entries = bases[0]
    for basis in bases[1:]:
        entries = (entries[:, :, None] * basis[:, None]).reshape(len(points), -1)
    firsts = np.arange(len(points) + 1) * entries.shape[1]
    reading = sparse.csr_array((entries.ravel(), index.ravel(), firsts), (len(points), grid.size))
    inverses = [axis.inverse_mass for axis in axes]
    return Gateway(
        grid,
        lambda density: grid.apply_each(inverses, team.sum((density * space.weights) @ reading)),
        lambda field: np.ascontiguousarray((reading @ field.T).T),
    )
