"""Linear elasticity: a bar that is bent by a couple on its end. Usage: elasticity.py [RESOURCE]"""

import sys

import numpy as np

import ceedpy

ceed = ceedpy.Ceed(sys.argv[1] if len(sys.argv) > 1 else "auto")
mesh = ceedpy.Mesh.box((12, 3, 3)).transform(lambda x: [6 * x[0], x[1] - 0.5, x[2] - 0.5])
V = ceedpy.Space(ceed, mesh, degree=2, components=3)
young, nu, curvature = 200.0, 0.3, 0.05
mu, lam = young / (2 + 2 * nu), young * nu / ((1 + nu) * (1 - 2 * nu))


def stress(du):
    return 0, mu * (du + du.T) + lam * np.trace(du) * np.eye(3)


def couple(x, n):  # f0 is minus the traction
    return -young * curvature * x[2] * n, 0


def held(x):  # the left end stays plane, and its section deforms as Saint-Venant found
    return [0, -nu * curvature * x[1] * x[2], nu * curvature / 2 * (x[1] ** 2 - x[2] ** 2)]


u = ceedpy.solve(V.form(stress) + V.form(couple, boundary="right"), dirichlet={"left": held})
V.write("elasticity.vtu", displacement=u)

sag = -V.integrate(lambda u: u[2], u, "right")
print(f"sag of the end: {sag:.6f}, exact {curvature * 6**2 / 2:.6f}")
