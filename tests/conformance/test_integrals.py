"""The gallery on curved meshes, against exact integrals and the rate of convergence."""

import numpy as np
import oracle
import pytest

import ceedpy
from ceedpy import BASIS_NONE, ELEMRESTRICTION_NONE, GAUSS, VECTOR_ACTIVE, VECTOR_NONE


class Cube:
    """The unit cube. Its elements are sheared and curved, but its boundary is in place."""

    def __init__(self, ceed, dim, cells, P, Q):
        self.ceed, self.dim, self.P, self.Q = ceed, dim, P, Q
        self.offsets, self.count = oracle.box_offsets([cells] * dim, P)
        nodes = (oracle.rule(P, ceedpy.GAUSS_LOBATTO)[0] + 1) / 2
        line = np.append(np.arange(cells)[:, None] + nodes[:-1], cells) / cells
        straight = np.reshape(np.meshgrid(*[line] * dim, indexing="ij")[::-1], (dim, -1))
        self.boundary = np.flatnonzero((straight * (1 - straight) == 0).any(axis=0))
        self.x = straight + np.prod(4 * straight * (1 - straight), axis=0) * np.array([[0.08], [-0.05], [0.03]])[:dim]

    def field(self, components):
        restriction = oracle.with_offsets(self.ceed, self.offsets, self.count, components).restriction
        return restriction, self.ceed.BasisTensorH1Lagrange(self.dim, components, self.P, self.Q, GAUSS)

    def operator(self, kind, components=1):
        ceed, dim, elements, points = self.ceed, self.dim, len(self.offsets), self.Q**self.dim
        size = 1 if kind == "Mass" else dim * (dim + 1) // 2
        stored = ceed.StridedElemRestriction(elements, points, size, elements * points * size, ceedpy.STRIDES_BACKEND)
        build = ceed.Operator(ceed.QFunctionByName(f"{kind}{dim}DBuild"))
        build.set_field("dx", *self.field(dim), VECTOR_ACTIVE)
        build.set_field("weights", ELEMRESTRICTION_NONE, self.field(dim)[1], VECTOR_NONE)
        build.set_field("qdata", stored, BASIS_NONE, VECTOR_ACTIVE)
        name, fields = ("MassApply", ["u", "v"]) if kind == "Mass" else (f"Poisson{dim}DApply", ["du", "dv"])
        operator = ceed.Operator(ceed.QFunctionByName("Vector3" * (components == 3) + name))
        operator.set_field("qdata", stored, BASIS_NONE, build @ oracle.vector(ceed, self.x))
        unknowns = self.field(components)
        for field in fields:
            operator.set_field(field, *unknowns, VECTOR_ACTIVE)
        return operator


DIMENSIONS = [1, 2, pytest.param(3, marks=pytest.mark.core)]


@pytest.mark.parametrize("dim", DIMENSIONS)
@pytest.mark.parametrize("components", [1, 3])
def test_exact_integrals(ceed, dim, components):
    cube = Cube(ceed, dim, 3, 3, 5)
    slopes, ones = oracle.random(components, dim), np.ones(components * cube.count)
    linear = (slopes @ cube.x).ravel()
    mass, stiffness = cube.operator("Mass", components), cube.operator("Poisson", components)
    assert ones @ (mass @ ones) == pytest.approx(components, abs=1e-13)
    assert linear @ (mass @ ones) == pytest.approx(slopes.sum() / 2, abs=1e-13)
    assert linear @ (stiffness @ linear) == pytest.approx((slopes**2).sum(), abs=1e-12)
    assert abs(stiffness @ ones).max() < 1e-12


def solve(operator, b):
    """Conjugate gradients."""
    x, residual, direction = 0 * b, b, b
    for _ in range(2000):
        image, squares = operator @ direction, residual @ residual
        step = squares / (direction @ image)
        x, residual = x + step * direction, residual - step * image
        if residual @ residual < 1e-22 * (b @ b):
            return x
        direction = residual + residual @ residual / squares * direction
    raise AssertionError("conjugate gradients did not converge")


def poisson_error(ceed, dim, cells, degree):
    """The L2 error of -Δu = f, with f integrated and the error measured by the oracle."""
    cube, element = Cube(ceed, dim, cells, degree + 1, 5), oracle.lagrange(dim, degree + 1, 5)
    nodes = cube.x[:, cube.offsets]
    jacobians = element.forward(ceedpy.EVAL_GRAD, nodes).reshape(dim, dim, -1, element.points)
    volumes = element.weights * np.linalg.det(jacobians.transpose(2, 3, 0, 1))
    exact = np.sin(np.pi * element.forward(ceedpy.EVAL_INTERP, nodes)).prod(axis=0, keepdims=True)
    load = np.bincount(cube.offsets.flat, element.backward(ceedpy.EVAL_INTERP, dim * np.pi**2 * exact * volumes).flat)
    load[cube.boundary] = 0
    u = solve(cube.operator("Poisson").constrain(cube.boundary), load)
    return np.sqrt(np.sum((element.forward(ceedpy.EVAL_INTERP, u[None, cube.offsets]) - exact) ** 2 * volumes))


@pytest.mark.parametrize(("dim", "degree"), [(1, 3), (2, 1), (2, 2), (2, 3), (3, 2)])
def test_error_falls_with_order_degree_plus_one(ceed, dim, degree):
    coarse, fine = (poisson_error(ceed, dim, cells, degree) for cells in (4, 8))
    assert np.log2(coarse / fine) == pytest.approx(degree + 1, abs=0.2)
