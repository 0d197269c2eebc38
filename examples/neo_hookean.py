"""A rubber cantilever that bends far. The Jacobian comes from the stress. Usage: neo_hookean.py [RESOURCE]"""

import sys

import numpy as np

import ceedpy

ceed = ceedpy.Ceed(sys.argv[1] if len(sys.argv) > 1 else "auto")
length, nu = 20.0, 0.3
mesh = ceedpy.Mesh.box((30, 2)).transform(lambda x: [length * x[0], x[1]])
V = ceedpy.Space(ceed, mesh, degree=3, components=2)
lam = 2 * nu / (1 - 2 * nu)  # the shear modulus is 1
stiffness = 2 / (1 - nu) / 12  # EI, in plane strain


def stress(du):
    F = np.eye(2) + du
    return 0, F + (lam * np.log(np.linalg.det(F)) - 1) * np.linalg.inv(F).T


def weight(*, load=0.0):
    return [0, load * stiffness / length**2], 0


F = V.form(stress) + V.form(weight, boundary="right")
u = None
for load, elastica in (1, 0.30172), (2, 0.49346):  # PL²/EI, and Bisshopp and Drucker's sag over the length
    F.parameters["load"] = load
    u = ceedpy.solve(F, dirichlet={"left": 0.0}, guess=u)
    sag = -V.integrate(lambda u: u[1], u, "right") / length
    print(f"sag under load {load}: {sag:.5f}, thin beam {elastica}")
V.write("neo_hookean.vtu", displacement=u)
