"""Solve -(κ u')' = 1 on [0, 1] with u = 0 at both ends, where κ = 1 + slope x. Usage: diffusion.py [RESOURCE]"""

import sys

import numpy as np

import ceedpy
from ceedpy import ELEMRESTRICTION_NONE, EVAL_GRAD, EVAL_INTERP, EVAL_WEIGHT, VECTOR_ACTIVE, VECTOR_NONE
from ceedpy.solvers import cg

ceed = ceedpy.Ceed(sys.argv[1] if len(sys.argv) > 1 else "auto")
elements, P = 8, 7
size = elements * (P - 1) + 1

# E: each element's nodes. B: Lagrange polynomials at Gauss points.
offsets = (P - 1) * np.arange(elements)[:, None] + np.arange(P)
restriction = ceed.ElemRestriction(elements, P, 1, 1, size, offsets)
basis = ceed.BasisTensorH1Lagrange(1, 1, P, P + 1, ceedpy.GAUSS)

nodes = np.empty(size)
nodes[offsets] = (np.arange(elements)[:, None] + (ceed.lobatto_quadrature(P)[0] + 1) / 2) / elements
coordinates = ceed.Vector(size)
coordinates.set_array(nodes)


# D: the physics at one point.
def flux(du, x, dx, weight, *, slope=0.0):
    return (1 + slope * x) * du * weight / dx


def load(u, x, dx, weight):
    return u * weight * dx


def operator(function, mode):
    qf = ceed.QFunction(function)
    qf.add_input("u", 1, mode)
    qf.add_input("x", 1, EVAL_INTERP)
    qf.add_input("dx", 1, EVAL_GRAD)
    qf.add_input("weight", 1, EVAL_WEIGHT)
    qf.add_output("v", 1, mode)
    op = ceed.Operator(qf)
    op.set_field("u", restriction, basis, VECTOR_ACTIVE)
    op.set_field("x", restriction, basis, coordinates)
    op.set_field("dx", restriction, basis, coordinates)
    op.set_field("weight", ELEMRESTRICTION_NONE, basis, VECTOR_NONE)
    op.set_field("v", restriction, basis, VECTOR_ACTIVE)
    return op, qf.parameters


(stiffness, parameters), (mass, _) = operator(flux, EVAL_GRAD), operator(load, EVAL_INTERP)
ends = [0, size - 1]
A, b = stiffness.constrain(ends), ceed.Vector(size)
forces = mass @ np.ones(size)
forces[ends] = 0
b.set_array(forces)

for slope in 1.0, 3.0:
    parameters["slope"] = slope  # nothing is compiled again
    u, convergence = cg(A, b)
    exact = (np.log1p(slope * nodes) / np.log1p(slope) - nodes) / slope
    print(f"slope {slope}: {convergence.iterations} iterations, largest error {abs(np.asarray(u) - exact).max():.1e}")
