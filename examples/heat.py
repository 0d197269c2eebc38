"""A hot pipe whose conductivity is 1 + u², cooled outside by a Robin condition. Usage: heat.py [RESOURCE]"""

import sys

import numpy as np

import ceedpy

ceed = ceedpy.Ceed(sys.argv[1] if len(sys.argv) > 1 else "auto")
square = ceedpy.Mesh.box((6, 8))  # bent into a quarter of the wall, between the radii 1 and 2
mesh = square.transform(lambda x: (1 + x[0]) * [np.cos(np.pi / 2 * x[1]), np.sin(np.pi / 2 * x[1])], degree=4)
V = ceedpy.Space(ceed, mesh, degree=4)


def conduction(u, du):
    return 0, (1 + u**2) * du


def cooling(u, *, h=3.0):
    return h * u, 0


F = V.form(conduction) + V.form(cooling, boundary="right")
u = ceedpy.solve(F, dirichlet={"left": 2.0})
V.write("heat.vtu", temperature=u)

# u + u³/3 is linear in log r, which leaves a cubic for the temperature outside.
exact = np.roots([1 / 3, 0, 1 + 2 * F.parameters["h"] * np.log(2), -(2 + 2**3 / 3)]).real.max()
outside = V.integrate(lambda u: u, u, "right") / V.integrate(1, boundary="right")
print(f"temperature outside: {outside:.6f}, exact {exact:.6f}")
