"""The Laplacian on PyMFEM's curved mesh and space, against its partial assembly. Usage: with_mfem.py [RESOURCE]"""

import sys

import mfem.ser as mfem
import numpy as np

import ceedpy

ceed = ceedpy.Ceed(sys.argv[1] if len(sys.argv) > 1 else "auto")
degree, Q = 4, 6

mesh = mfem.Mesh.MakeCartesian3D(4, 3, 3, mfem.Element.HEXAHEDRON)
mesh.SetCurvature(2, False, 3, mfem.Ordering.byNODES)
nodes = mesh.GetNodes().GetDataArray().reshape(3, -1)
nodes += 0.1 * np.sin(3 * nodes[[1, 2, 0]])
family = mfem.H1_FECollection(degree, 3)
space = mfem.FiniteElementSpace(mesh, family)


def restriction_and_basis(space):
    """MFEM lists an element's nodes by vertex, edge and face; a tensor basis wants x to vary fastest."""
    element, components = space.GetFE(0), space.GetVDim()
    places = [(p.x, p.y, p.z) for p in map(element.GetNodes().IntPoint, range(element.GetDof()))]
    offsets = np.array([space.GetElementDofs(e) for e in range(space.GetNE())])
    offsets = offsets[:, np.lexsort(np.round(places, 9).T)]
    return (
        ceed.ElemRestriction(*offsets.shape, components, space.GetNDofs(), space.GetVSize(), offsets),
        ceed.BasisTensorH1Lagrange(3, components, element.GetOrder() + 1, Q, ceedpy.GAUSS),
    )


def laplace(du, dx, weight):
    inverse = np.linalg.inv(dx)
    return weight * np.linalg.det(dx) * inverse.T @ (inverse @ du)


qf = ceed.QFunction(laplace)
qf.add_input("du", 3, ceedpy.EVAL_GRAD)
qf.add_input("dx", (3, 3), ceedpy.EVAL_GRAD)
qf.add_input("weight", 1, ceedpy.EVAL_WEIGHT)
qf.add_output("dv", 3, ceedpy.EVAL_GRAD)
coordinates = ceed.Vector(nodes.size)
coordinates.set_array(nodes)
restriction, basis = restriction_and_basis(space)
op = ceed.Operator(qf)
op.set_field("du", restriction, basis, ceedpy.VECTOR_ACTIVE)
op.set_field("dx", *restriction_and_basis(mesh.GetNodes().FESpace()), coordinates)
op.set_field("weight", ceedpy.ELEMRESTRICTION_NONE, basis, ceedpy.VECTOR_NONE)
op.set_field("dv", restriction, basis, ceedpy.VECTOR_ACTIVE)

theirs, integrator = mfem.BilinearForm(space), mfem.DiffusionIntegrator()
integrator.SetIntRule(mfem.IntRules.Get(mfem.Geometry.CUBE, 2 * Q - 1))
theirs.SetAssemblyLevel(mfem.AssemblyLevel_PARTIAL)
theirs.AddDomainIntegrator(integrator)
theirs.Assemble()
u, v = mfem.Vector(space.GetVSize()), mfem.Vector(space.GetVSize())
u.Randomize(1)
theirs.Mult(u, v)

difference = np.linalg.norm(op @ u.GetDataArray() - v.GetDataArray()) / v.Norml2()
print(f"relative difference from MFEM: {difference:.1e}")
