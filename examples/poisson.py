"""Flow along an elliptical pipe: -Δu = 1 on a curved Gmsh mesh. Usage: poisson.py [RESOURCE]"""

import sys
from pathlib import Path

import numpy as np

import ceedpy

ceed = ceedpy.Ceed(sys.argv[1] if len(sys.argv) > 1 else "auto")
mesh = ceedpy.Mesh.read(Path(__file__).with_name("ellipse.msh"))
V = ceedpy.Space(ceed, mesh, degree=4)


def poisson(du):
    return -1, du


u = ceedpy.solve(V.form(poisson), dirichlet={"wall": 0.0})
V.write("poisson.vtu", velocity=u)

flow = V.integrate(lambda u: u, u)
print(f"flow rate: {flow:.6f}, exact {2 * np.pi / 5:.6f}")
