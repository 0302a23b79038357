"""Makes the bundled meshes again: `python meshes/make.py [NAME ...]`. It needs Gmsh's package."""

import sys
from itertools import combinations, pairwise, product
from pathlib import Path

import gmsh
import numpy as np

geo, model, mesh = gmsh.model.geo, gmsh.model, gmsh.model.mesh


def disk() -> None:
    centre, rim = geo.addPoint(0, 0, 0), circle_points(1)
    arcs = [geo.addCircleArc(a, centre, b) for a, b in pairwise(rim)]
    fill(arcs, {"rim": arcs}, size=0.45, order=6)
    blend_inwards()


def annulus() -> None:
    centre, rings = geo.addPoint(0, 0, 0), [circle_points(r) for r in (0.5, 0.75, 1)]
    arcs = [[geo.addCircleArc(a, centre, b) for a, b in pairwise(ring)] for ring in rings]
    for arc in np.ravel(arcs):
        geo.mesh.setTransfiniteCurve(arc, 5)
    for k in range(2):
        spokes = [geo.addLine(rings[k][j], rings[k + 1][j]) for j in range(4)]
        for j in range(4):
            loop = [spokes[j], arcs[k + 1][j], -spokes[(j + 1) % 4], -arcs[k][j]]
            sector = geo.addPlaneSurface([geo.addCurveLoop(loop)])
            geo.mesh.setTransfiniteCurve(spokes[j], 2)
            geo.mesh.setTransfiniteSurface(sector)
            geo.mesh.setRecombine(2, sector)
    generate(2, {"inner": arcs[0], "outer": arcs[-1]}, size=1, order=6)


def l_shape() -> None:
    corners = [
        geo.addPoint(x, y, 0) for x, y in [(-1, -1), (0, -1), (0, 0), (1, 0), (1, 1), (-1, 1)]
    ]
    sides = [geo.addLine(a, b) for a, b in pairwise([*corners, corners[0]])]
    groups = {"bottom": [0], "notch": [1, 2], "right": [3], "top": [4], "left": [5]}
    fill(sides, {name: [sides[k] for k in ks] for name, ks in groups.items()}, size=0.5, order=1)


def dumbbell(offset: float = 1.3, half_neck: float = 0.2, bite: float = 0.4) -> None:
    """Unit lobes at ±offset, joined by arcs that are tangent to both.

    Each end is an arc that meets its lobe at right angles, so that the density stays smooth where
    an absorbing end meets the wall.
    """
    fillet = (offset**2 + half_neck**2 - 1) / (2 - 2 * half_neck)
    lobe, neck, reach = offset + 0j, 1j * (fillet + half_neck), np.hypot(1, bite)
    joint, tip = lobe + (neck - lobe) / (1 + fillet), lobe + (1 + 1j * bite) / reach
    # Half of the outline, as each arc's start and centre. The rest is that, turned by half a turn.
    half = [(joint.conjugate(), lobe), (tip.conjugate(), lobe + reach), (tip, lobe), (joint, neck)]
    starts, centres = (
        [geo.addPoint(z.real, z.imag, 0) for z in np.append(part, -part)]
        for part in np.transpose(half)
    )
    arcs = [geo.addCircleArc(starts[k], centres[k], starts[(k + 1) % 8]) for k in range(8)]
    for k, count in {1: 4, 3: 5, 5: 4, 7: 5}.items():
        geo.mesh.setTransfiniteCurve(arcs[k], count)
    fill(arcs, {"left": [arcs[5]], "right": [arcs[1]]}, size=0.7, order=4)
    blend_inwards()


def ball() -> None:
    """The twenty tetrahedra of an icosahedron, with their outer faces pushed onto the sphere."""
    golden = (1 + 5**0.5) / 2
    places = [np.roll([0, a, b * golden], k) for a, b, k in product((1, -1), (1, -1), range(3))]
    corners = {geo.addPoint(*x / np.hypot(1, golden)): x for x in places}
    edges = {
        (a, b): geo.addLine(a, b)
        for a, b in combinations(corners, 2)
        if corners[a] @ corners[b] > 0
    }
    faces = [
        geo.addPlaneSurface([geo.addCurveLoop([edges[a, b], edges[b, c], -edges[a, c]])])
        for a, b, c in combinations(corners, 3)
        if {(a, b), (b, c), (a, c)} <= set(edges)
    ]
    volume, centre = geo.addVolume([geo.addSurfaceLoop(faces)]), geo.addPoint(0, 0, 0)
    geo.synchronize()
    mesh.embed(0, [centre], 3, volume)
    for edge in edges.values():
        geo.mesh.setTransfiniteCurve(edge, 2)
    for face in faces:
        geo.mesh.setTransfiniteSurface(face)
    generate(3, {"sphere": faces}, size=10, order=6)
    tags, points = mesh.getNodesForPhysicalGroup(2, 1)
    directions = np.array(places) / np.hypot(1, golden)
    for tag, point in zip(tags, points.reshape(-1, 3), strict=True):
        face = directions[np.argsort(directions @ point)[-3:]]
        # Even steps in angle, which a polynomial follows better than the radial projection.
        moved = np.sin(np.arctan(2) * np.linalg.solve(face.T, point)) @ face
        mesh.setNode(tag, moved / np.linalg.norm(moved), [])
    blend_inwards()


def circle_points(radius: float) -> list[int]:
    """Four, and the first again."""
    tags = [geo.addPoint(radius * x, radius * y, 0) for x, y in [(1, 0), (0, 1), (-1, 0), (0, -1)]]
    return [*tags, tags[0]]


def fill(outline: list[int], groups: dict[str, list[int]], size: float, order: int) -> None:
    geo.addPlaneSurface([geo.addCurveLoop(outline)])
    generate(2, groups, size, order)


def generate(dimension: int, groups: dict[str, list[int]], size: float, order: int) -> None:
    geo.synchronize()
    for name, tags in groups.items():
        model.addPhysicalGroup(dimension - 1, tags, name=name)
    whole = [tag for _, tag in model.getEntities(dimension)]
    model.addPhysicalGroup(dimension, whole, name="domain")
    gmsh.option.setNumber("Mesh.MeshSizeMax", size)
    gmsh.option.setNumber("Mesh.MeshSizeFromPoints", 0)
    gmsh.option.setNumber("Mesh.Smoothing", 20)
    mesh.generate(dimension)
    mesh.setOrder(order)


def blend_inwards() -> None:
    """Places the inner nodes of curved simplices so that the cells' maps are smooth.

    Gmsh's own placement leaves large high derivatives, which slow the convergence in the degree.
    Here each curved edge, then each curved face, adds its bulge as a polynomial times its bubble.
    """
    dimension = model.getDimension()
    (kind,), _, (rows,) = mesh.getElements(dimension)
    _, _, order, count, local, _ = mesh.getElementProperties(kind)
    local = local.reshape(count, dimension)
    shares = np.column_stack([1 - local.sum(axis=1), local])
    on_wall = np.concatenate(mesh.getElements(dimension - 1)[2])
    for row in rows.reshape(-1, count):
        given = np.array([mesh.getNode(tag)[0] for tag in row])
        placed = shares @ given[: dimension + 1]
        for size in range(2, dimension + 1):
            powers = [p for p in product(range(order), repeat=size) if sum(p) == order - size]
            for corners in combinations(range(dimension + 1), size):
                own = shares[:, corners]
                rest = 1 - own.sum(axis=1, keepdims=True)
                within = (own.min(axis=1) > 1e-9) & (rest[:, 0] < 1e-9)
                if np.isin(row[within], on_wall).all():
                    basis = ((own + rest / size)[:, None] ** powers).prod(axis=2)
                    basis *= own.prod(axis=1, keepdims=True)
                    placed += basis @ np.linalg.solve(basis[within], (given - placed)[within])
        for tag, point in zip(row, placed, strict=True):
            mesh.setNode(tag, point, [])


if __name__ == "__main__":
    makers = {make.__name__: make for make in (disk, annulus, l_shape, dumbbell, ball)}
    for name in sys.argv[1:] or makers:
        gmsh.initialize(readConfigFiles=False)
        gmsh.option.setNumber("General.Verbosity", 2)
        makers[name]()
        gmsh.write(str(Path(__file__).with_name(f"{name}.msh")))
        gmsh.finalize()
