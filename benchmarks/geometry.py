"""Whether `geometry="auto"` is the faster of "stored" and "recomputed", on bent and on affine cells."""

import gc

import numpy as np
from affine import SHEAR, elasticity, laplace
from common import application, ceedpy, command_line, require_close, start, verdict

from ceedpy.bakeoff.timing import median_seconds
from ceedpy.forms.geometry import chosen_geometry

MESHES = {
    "bent hexahedra": ("hexahedron", 1, 0.05, [1, 2, 4, 7]),
    "parallelepipeds": ("hexahedron", 1, 0.0, [1, 2, 4]),
    "straight tetrahedra": ("tetrahedron", 1, 0.05, [1, 2, 3, 4]),
    "curved tetrahedra": ("tetrahedron", 2, 0.05, [2, 3]),
}
"""The cell, its order, how far the box is warped, and the degrees."""
PHYSICS = {"laplace": (laplace, 1), "elasticity": (elasticity, 3)}


def share_of_the_faster(ceed, physics, cells, degree, dofs):
    (function, components), (cell, order, warp, _) = PHYSICS[physics], MESHES[cells]
    side = max(2, round(((dofs / components) ** (1 / 3) - 1) / degree))
    mesh = ceedpy.Mesh.box([side] * 3, cell).transform(lambda x: SHEAR @ x + warp * np.sin(3 * x.prod(0)), order)
    V = ceedpy.Space(ceed, mesh, degree, components)
    forms = {geometry: V.form(function, geometry=geometry) for geometry in ("stored", "recomputed")}
    calls, results = zip(*(application(ceed, F) for F in forms.values()))
    rates = {name: V.size / 1e9 / seconds for name, seconds in zip(forms, median_seconds(calls, ceed.synchronize))}
    require_close(f"{physics} on {cells} at degree {degree}, recomputed against stored,", *results)
    auto, figures = chosen_geometry(forms["recomputed"]), ", ".join(f"{name} {x:#.3g}" for name, x in rates.items())
    print(f"{cells}, degree {degree}: {figures}; auto is {auto}", flush=True)
    return rates[auto] / max(rates.values())


def main():
    parser = command_line(__doc__, resource="auto", dofs=None)
    parser.add_argument("--physics", choices=PHYSICS, default="laplace", help="the form")
    (options, ceed), shares = start(parser, 1e6), []
    print("10^9 unknowns/s")
    for cells, (*_, degrees) in MESHES.items():
        for degree in degrees:
            shares.append(share_of_the_faster(ceed, options.physics, cells, degree, options.dofs))
            gc.collect()
    print("the two results agree")
    verdict("auto / the faster geometry, at worst", min(shares), least=0.9)


if __name__ == "__main__":
    main()
