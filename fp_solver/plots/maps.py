"""A function of two variables as a map, on a box or on a mesh."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from fp_solver.fem.patches import Patches
from fp_solver.fem.snapshot import Snapshot
from fp_solver.geometry.domain import MeshDomain
from fp_solver.io.lattice import lattice_of
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.extents import padded

SIGNED = "RdBu_r"  # the colours of a function that takes both signs
COLOUR_BAR = 0.65  # inches
EXIT_COLOUR = "#c0262d"


def draw_map(
    axes: Axes,
    function: Snapshot,
    view: Array,
    names: Sequence[str],
    colours: str,
    case: Case | None,
) -> None:
    if not isinstance(function.space, Patches):
        return draw_image(axes, function.on_grid, view, names, colours)
    lattice = lattice_of(function.space)
    values, corners = lattice.read(function.values), lattice.cells
    triangles = corners if corners.shape[1] == 3 else np.vstack([corners[:, :3], corners[:, 1:]])
    style: dict[str, Any] = _scale(values, colours) | {"shading": "gouraud", "rasterized": True}
    image = axes.tripcolor(
        lattice.points[:, 0], lattice.points[:, 1], values, triangles=triangles, **style
    )
    draw_walls(axes, case)
    axes.set(xlim=padded(view[0], 0.02), ylim=padded(view[1], 0.02))
    if 0.2 < np.divide(*np.ptp(view, axis=1)) < 5:
        axes.set_aspect("equal")
    _frame(axes, image, names)


def draw_image(
    axes: Axes,
    on_grid: Callable[[Array, Array], Array],
    view: Array,
    names: Sequence[str],
    colours: str,
    pixels: int = 260,
) -> None:
    edges = [np.linspace(low, high, pixels + 1) for low, high in view]
    values = on_grid(*((x[1:] + x[:-1]) / 2 for x in edges)).T
    place: dict[str, Any] = {"origin": "lower", "extent": tuple(view.ravel()), "aspect": "auto"}
    image = axes.imshow(values, **_scale(values, colours) | place)
    image.set_interpolation("none")  # a PDF then holds the values as they are
    _frame(axes, image, names)


def draw_walls(axes: Axes, case: Case | None) -> None:
    """Those of a mesh, in red where they absorb."""
    if case is not None and isinstance(case.domain, MeshDomain):
        mesh = case.domain.mesh
        shares = np.linspace(0, 1, 2 * mesh.cells.order)
        lines, _ = mesh.facet_frames(mesh.boundary, np.column_stack([1 - shares, shares]))
        absorbs = mesh.exits.flat[mesh.boundary] >= 0
        colours = np.where(absorbs, EXIT_COLOUR, "0.25").tolist()
        axes.add_collection(
            LineCollection(list(lines), colors=colours, linewidths=0.7 + 0.6 * absorbs)
        )


def _scale(values: Array, colours: str) -> dict[str, Any]:
    top = float(abs(values).max())
    return {"cmap": colours, "vmin": -top if colours == SIGNED else 0, "vmax": top}


def _frame(axes: Axes, image: Any, names: Sequence[str]) -> None:
    axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.05, 1)), ticks=MaxNLocator(3))
    axes.spines[:].set_visible(True)
    axes.set_xlabel(names[0], parse_math=False)
    axes.set_ylabel(names[1], parse_math=False)
