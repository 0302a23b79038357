"""The wells of a measure on a meshed domain, and the bounds on α that a convex one allows."""

from typing import Any

import numpy as np

from fp_solver.analysis.measure import Measure
from fp_solver.analysis.tails import no_tails
from fp_solver.analysis.terrain import Terrain
from fp_solver.fem.mesh import MeshSpace
from fp_solver.fem.patches import Patches
from fp_solver.geometry.mesh import Mesh, wall_frames
from fp_solver.model.arrays import Array
from fp_solver.model.terms import blocks

MOST_WELLS = 60
BULGE = 1e-6  # of the diameter: how far a domain may cross its own tangents, and count as convex
NOT_CONVEX = "the domain is not convex"


class MeshTerrain:
    """Its cells cover the whole domain, so there are no tails, and no wells out of sight."""

    def __init__(self, measure: Measure) -> None:
        self.measure, self.box = measure, measure.case.box
        self.tails = no_tails(self.box.dimension)

    def bumps(self, space: MeshSpace) -> list[Array]:
        """√p around each well, however high it lies, as far as the cells that touch its own."""
        heights = space.by_cell(self.measure.heights(space))
        lows, highs = map(space.layout.joined, (heights.min(axis=1), heights.max(axis=1)))
        vertices = space.layout.whole.vertices
        ranks, lowest = np.argsort(np.argsort(lows)), np.full(vertices.max() + 1, len(lows))
        np.minimum.at(lowest, vertices, ranks[:, None])
        wells = np.flatnonzero((lowest[vertices].min(axis=1) == ranks) & (highs > lows + 1e-9))
        bumps = []
        for well in wells[np.argsort(lows[wells])][:MOST_WELLS]:
            near = np.isin(space.mesh.vertices, vertices[well]).any(axis=1, keepdims=True)
            bumps.append((near * np.exp((lows[well] - heights).clip(-300, 0) / 2)).ravel())
        return bumps

    def bounds(self, space: MeshSpace) -> tuple[float | str, float | str, float | None]:
        """Bakry–Émery's; Holley–Stroock's against the uniform law, whose α is at least π² over
        the squared diameter; and the oscillation of g."""
        diameter = _diameter_if_convex(space.layout.whole)
        if diameter is None:
            return NOT_CONVEX, NOT_CONVEX, None
        curvatures, spans = [], []
        for degree in (space.degree + 1, space.degree + 2):
            patches = Patches(space.cells, degree)
            heights = self.measure.heights(patches)
            hessians = np.array([patches.gradient(slope) for slope in patches.gradient(heights)])
            # Read at the nodes too, which reach the walls.
            nodes = space.cells.shape.nodes(degree)
            hessians = np.moveaxis(patches.read(hessians, nodes), -1, 0)
            curvatures.append(np.linalg.eigvalsh(hessians + hessians.mT)[:, 0].min() / 2)
            spans.append(np.ptp(np.append(heights, patches.read(heights, nodes))))
        curvature = float(min(curvatures) - 2 * np.ptp(curvatures))
        span = float(max(spans) * (1 + 1e-3) + 2 * np.ptp(spans))
        return (
            curvature if curvature > 1e-6 / diameter**2 else "g is not strongly convex",
            float((np.pi / diameter) ** 2 * np.exp(-span)),
            self.measure.case.temperature * span,
        )


def terrain_of(measure: Measure, thorough: bool) -> Any:
    return MeshTerrain(measure) if measure.case.geometry else Terrain(measure, thorough)


def _diameter_if_convex(mesh: Mesh) -> float | None:
    points, normals = wall_frames(mesh)
    points = points - points.mean(axis=0)
    diameter = 2.002 * float(np.linalg.norm(points, axis=1).max())  # which is no less than it
    for run in blocks(len(points), len(points)):
        reach = (normals[run] @ points.T).max(axis=1) - np.vecdot(normals[run], points[run])
        if reach.max() > BULGE * diameter:
            return None
    return diameter
