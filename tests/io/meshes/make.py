"""Makes the tests' Gmsh files again. It needs Gmsh's package, which the tests do not.

Each is the sector 1 < r < 2, 0 < angle < 1/2, and in 3D of height 1. The side r = 2 is the group 7,
"outer wall", and also in the unnamed 8 and 9. The cells are in two groups, one with that same name.
"""

from pathlib import Path

import gmsh

# The dimension, whether the cells are products of intervals, the order, and options for saving.
FILES = {
    "triangle_3_old_text": (2, False, 3, {"MshFileVersion": 2.2}),
    "quadrilateral_8_all_text": (2, True, 2, {"SecondOrderIncomplete": 1, "SaveAll": 1}),
    "tetrahedron_2_old_binary": (3, False, 2, {"MshFileVersion": 2.2, "Binary": 1}),
    "hexahedron_20_all_binary": (
        3,
        True,
        2,
        {"SecondOrderIncomplete": 1, "SaveAll": 1, "Binary": 1},
    ),
    "hexahedron_2_binary": (3, True, 2, {"Binary": 1}),
    "hexahedron_5_binary": (3, True, 5, {"Binary": 1}),
}

for name, (dimension, product, order, options) in FILES.items():
    gmsh.initialize(readConfigFiles=False)
    gmsh.option.setNumber("General.Verbosity", 2)
    for key, value in options.items():
        gmsh.option.setNumber(f"Mesh.{key}", value)
    geo, layers = gmsh.model.geo, {"numElements": [1], "recombine": product}
    base = [(1, geo.addLine(geo.addPoint(1, 0, 0), geo.addPoint(2, 0, 0)))]
    geo.mesh.setTransfiniteCurve(1, 2)
    if dimension == 3:
        base = [geo.extrude(base, 0, 0, 1, **layers)[1]]
    made = geo.revolve(base, 0, 0, 0, 0, 0, 1, 0.5, **layers)
    geo.synchronize()
    sides = gmsh.model.getEntities(dimension - 1)
    outer = [max(sides, key=lambda side: gmsh.model.getBoundingBox(*side)[0])[1]]
    for number, label in {7: "outer wall", 8: "", 9: ""}.items():
        gmsh.model.addPhysicalGroup(dimension - 1, outer, number, label)
    for number, label in {1: "outer wall", 2: "inside"}.items():
        gmsh.model.addPhysicalGroup(dimension, [made[1][1]], number, label)
    gmsh.model.mesh.generate(dimension)
    gmsh.model.mesh.setOrder(order)
    gmsh.write(str(Path(__file__).with_name(f"{name}.msh")))
    gmsh.finalize()
