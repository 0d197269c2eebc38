"""curl curl E + E = f in a square with conducting walls, on Basix's Nédélec triangles. Usage: maxwell.py [RESOURCE]"""

import sys

import basix
import numpy as np
from scipy.spatial import Delaunay

import ceedpy
from ceedpy import EVAL_CURL, EVAL_GRAD, EVAL_INTERP, EVAL_WEIGHT, VECTOR_ACTIVE
from ceedpy.solvers import Jacobi, cg

ceed = ceedpy.Ceed(sys.argv[1] if len(sys.argv) > 1 else "auto")
degree, triangle = 3, basix.CellType.triangle

# With each cell's vertices in rising order, neighbours agree on the direction of their common edge.
vertices = np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1)
cells = np.sort(Delaunay(vertices.T).simplices)
ends = cells[:, basix.topology(triangle)[1]].reshape(-1, 2)
_, edges, uses = np.unique(ends, axis=0, return_inverse=True, return_counts=True)
on_edges = np.arange(len(uses) * degree).reshape(-1, degree)
inside = on_edges.size + np.arange(len(cells) * degree * (degree - 1)).reshape(len(cells), -1)
offsets, size = np.hstack([on_edges[edges].reshape(len(cells), -1), inside]), on_edges.size + inside.size
walls = on_edges[uses == 1].ravel()

element = basix.create_element(basix.ElementFamily.N1E, triangle, degree, basix.LagrangeVariant.legendre)
points, weights = basix.make_quadrature(triangle, 2 * degree + 2)
values, d_dx, d_dy = element.tabulate(1, points).transpose(0, 3, 1, 2)  # each is [component, point, node]
basis = ceed.BasisHcurl(ceedpy.TRIANGLE, 1, element.dim, len(points), values, d_dx[1] - d_dy[0], points.T, weights)
field = ceed.ElemRestriction(len(cells), element.dim, 1, 1, size, offsets), basis, VECTOR_ACTIVE

hats = basix.create_element(basix.ElementFamily.P, triangle, 1).tabulate(1, points)[..., 0]
linear = ceed.BasisH1(ceedpy.TRIANGLE, 2, 3, len(points), hats[0], hats[1:], points.T, weights)
coordinates = ceed.Vector(vertices.size)
coordinates.set_array(vertices)
geometry = ceed.ElemRestriction(len(cells), 3, 2, vertices.shape[1], vertices.size, cells), linear, coordinates


def exact(x):
    return np.sin(np.pi * x[::-1])


def maxwell(E, curl, x, dx, weight):
    area, piola = abs(np.linalg.det(dx)), np.linalg.inv(dx)
    return weight * area * piola.T @ (piola @ E - (1 + np.pi**2) * exact(x)), weight / area * curl


qf = ceed.QFunction(maxwell)
inputs = {"E": (2, EVAL_INTERP), "curl": (1, EVAL_CURL), "x": (2, EVAL_INTERP), "dx": ((2, 2), EVAL_GRAD)}
for name, (shape, mode) in {**inputs, "weight": (1, EVAL_WEIGHT)}.items():
    qf.add_input(name, shape, mode)
qf.add_output("v", 2, EVAL_INTERP)
qf.add_output("curl v", 1, EVAL_CURL)
residual = ceed.Operator(qf)
for name in [*inputs, "v", "curl v"]:
    residual.set_field(name, *(geometry if name in ("x", "dx") else field))
residual.set_field("weight", ceedpy.ELEMRESTRICTION_NONE, linear, ceedpy.VECTOR_NONE)

A, load, b = residual.jacobian(np.zeros(size)).constrain(walls), -(residual @ np.zeros(size)), ceed.Vector(size)
load[walls] = 0
b.set_array(load)
solution, convergence = cg(A, b, preconditioner=Jacobi(A), rtol=1e-8)

corners = vertices.T[cells]
x = np.einsum("qv,evi->ieq", hats[0], corners)
E = np.einsum("eij,jqn,en->ieq", np.linalg.inv(hats[1:, 0] @ corners), values, np.asarray(solution)[offsets])
print(f"{convergence.iterations} iterations, largest error: {abs(E - exact(x)).max():.1e}")
