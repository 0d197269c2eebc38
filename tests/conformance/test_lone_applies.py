"""A restriction, a basis or a QFunction applied by itself."""

import numpy as np
import oracle
import pytest
from oracle import assert_close, random, vector

import ceedpy
from ceedpy import EVAL_GRAD, EVAL_INTERP, EVAL_NONE, EVAL_WEIGHT


@pytest.mark.parametrize("elements", [0, 1, 37])
@pytest.mark.parametrize(
    "make_layout", [pytest.param(oracle.scrambled, marks=pytest.mark.core), oracle.strided, oracle.backend_strided]
)
def test_restriction(ceed, make_layout, elements):
    layout = make_layout(ceed, elements, 6, 2)
    restriction, indices = layout.restriction, layout.indices.transpose(1, 0, 2).ravel()
    whole, parts = restriction.create_vector()
    x = random(layout.length)
    whole.set_array(x)
    restriction.apply(whole, parts)
    np.testing.assert_array_equal(parts, x[indices])
    counts = np.bincount(indices, minlength=layout.length)
    restriction.T.apply(parts, whole)
    assert_close(whole, x + counts * x)
    np.testing.assert_array_equal(restriction.get_multiplicity(), counts)
    assert list(restriction.get_e_layout()) == [1, 6, 12]


ELEMENTS = {"1D": oracle.lagrange(1, 4, 3), "3D": oracle.asymmetric(3, 2, 3), "non-tensor": oracle.non_tensor(2, 6, 4)}


@pytest.mark.parametrize("mode", [EVAL_INTERP, EVAL_GRAD], ids=["interp", "grad"])
@pytest.mark.parametrize("name", ELEMENTS)
def test_basis(ceed, name, mode):
    element, basis = ELEMENTS[name], ELEMENTS[name].make(ceed, 2)
    assert (basis.get_num_nodes(), basis.get_num_quadrature_points()) == (element.nodes, element.points)
    for count in 1, 11:
        at_nodes = random(2, count, element.nodes)
        at_points = element.forward(mode, at_nodes)
        u, v = vector(ceed, at_nodes.swapaxes(1, 2)), vector(ceed, np.ones(at_points.size))
        basis.apply(count, mode, u, v)
        assert_close(v, at_points.swapaxes(1, 2).ravel())
        basis.T.apply(count, mode, v, u)
        assert_close(u, element.backward(mode, at_points).swapaxes(1, 2).ravel())


@pytest.mark.parametrize("name", ELEMENTS)
def test_basis_weights(ceed, name):
    v = ceed.Vector(5 * ELEMENTS[name].points)
    ELEMENTS[name].make(ceed, 2).apply(5, EVAL_WEIGHT, ceedpy.VECTOR_NONE, v)
    assert_close(v, np.repeat(ELEMENTS[name].weights, 5))


def test_qfunction(ceed):
    qf = ceed.QFunction(lambda w, du, *, k=3.0: (k * w * du.T, du[1, 0]))
    qf.add_input("w", 1, EVAL_WEIGHT)
    qf.add_input("du", (2, 3), EVAL_GRAD)
    qf.add_output("dv", (3, 2), EVAL_GRAD)
    qf.add_output("entry", 1, EVAL_NONE)
    for points in 8, 0, 1, 1001:
        w, du, outputs = random(points), random(2, 3, points), [ceed.Vector(6 * points), ceed.Vector(points)]
        qf.apply(points, [vector(ceed, w), vector(ceed, du)], outputs)
        assert_close(outputs[0], (3 * w * du.swapaxes(0, 1)).ravel())
        np.testing.assert_array_equal(outputs[1], du[1, 0])
