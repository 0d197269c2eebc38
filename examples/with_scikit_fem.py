"""The Laplacian on scikit-fem's quadratic tetrahedra, against its matrix. Usage: with_scikit_fem.py [RESOURCE]"""

import sys

import numpy as np
import skfem
from skfem.models import poisson

import ceedpy

ceed = ceedpy.Ceed(sys.argv[1] if len(sys.argv) > 1 else "auto")
mesh = skfem.MeshTet.init_ball(2)
space = skfem.Basis(mesh, skfem.ElementTetP2())


def restriction_and_basis(element, nodes, components):
    """From scikit-fem's table of [node, element], and its shape functions at its own quadrature points."""
    values, gradients = (np.stack(t, -1) for t in zip(*(element.lbasis(space.X, i) for i in range(len(nodes)))))
    count = nodes.max() + 1
    return (
        ceed.ElemRestriction(*nodes.T.shape, components, count, components * count, nodes.T),
        ceed.BasisH1(ceedpy.TET, components, len(nodes), len(space.W), values, gradients, space.X, space.W),
    )


def laplace(du, dx, weight):
    inverse = np.linalg.inv(dx)
    return weight * abs(np.linalg.det(dx)) * inverse.T @ (inverse @ du)


qf = ceed.QFunction(laplace)
qf.add_input("du", 3, ceedpy.EVAL_GRAD)
qf.add_input("dx", (3, 3), ceedpy.EVAL_GRAD)
qf.add_input("weight", 1, ceedpy.EVAL_WEIGHT)
qf.add_output("dv", 3, ceedpy.EVAL_GRAD)
coordinates = ceed.Vector(mesh.p.size)
coordinates.set_array(mesh.p)
restriction, basis = restriction_and_basis(space.elem, space.element_dofs, 1)
op = ceed.Operator(qf)
op.set_field("du", restriction, basis, ceedpy.VECTOR_ACTIVE)
op.set_field("dx", *restriction_and_basis(mesh.elem(), mesh.t, 3), coordinates)
op.set_field("weight", ceedpy.ELEMRESTRICTION_NONE, basis, ceedpy.VECTOR_NONE)
op.set_field("dv", restriction, basis, ceedpy.VECTOR_ACTIVE)

theirs = poisson.laplace.assemble(space)
print(f"relative difference from scikit-fem: {abs(op.assemble() - theirs).max() / theirs.max():.1e}")
