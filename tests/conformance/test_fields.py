"""Components, passive inputs and outputs, parameters, names and precision."""

import numpy as np
import pytest
from oracle import (
    Problem,
    assert_close,
    backend_strided,
    direct,
    grad,
    helmholtz,
    interp,
    lagrange,
    non_tensor,
    scrambled,
    strided,
    vector,
    weight,
)

import ceedpy


@pytest.mark.parametrize(
    ("dim", "components", "interlaced"),
    [(1, 2, True), (2, 2, False), (2, 7, True), (3, 3, False), pytest.param(3, 3, True, marks=pytest.mark.core)],
)
def test_coupled_components(ceed, dim, components, interlaced):
    element = lagrange(dim, 3, 4)
    helmholtz(ceed, element, scrambled(ceed, 10, element.nodes, components, interlaced)).check()


def alike(u, du, stored, w):
    n = len(u)
    return [x * stored[0] for x in u], [du[i] * stored[1] + du[(i + n) % len(du)] * w[0] for i in range(len(du))]


def each_its_own_factor(u, du, stored, w):
    v, dv = alike(u, du, stored, w)
    return [(c + 2) * x for c, x in enumerate(v)], dv


def rotated(u, du, stored, w):
    v, dv = alike(u, du, stored, w)
    return v[1:] + v[:1], dv


def one_stored_number_each(u, du, stored, w):
    return [u[0] * stored[0], u[1] * stored[1], u[2] * w[0]], du


@pytest.mark.parametrize(
    ("physics", "interlaced"),
    [
        pytest.param(alike, False, marks=pytest.mark.core),
        (alike, True),
        (each_its_own_factor, False),
        (rotated, False),
        (one_stored_number_each, True),
    ],
)
def test_uncoupled_and_nearly_uncoupled_components(ceed, physics, interlaced):
    element = lagrange(3, 3, 4)
    helmholtz(ceed, element, scrambled(ceed, 10, element.nodes, 3, interlaced), physics).check()


def test_uncoupled_components_beside_a_scalar_output(ceed):
    element = lagrange(2, 3, 4)
    u, s = scrambled(ceed, 9, 9, 3), scrambled(ceed, 9, 9, seed=1)
    inputs = [interp(u, element), interp(s, element, "density")]
    outputs = [interp(u, element), interp(s, element, "mass")]
    Problem(ceed, inputs, outputs, lambda u, density: (u * density[0], 2 * density)).check()


def test_unused_inputs_and_constant_outputs(ceed):
    def physics(u, du, stored, w):
        zero = 0 * w[0]
        return [zero + 1, zero], [zero, du[4], zero, zero, zero, du[4]]

    element = lagrange(3, 3, 4)
    helmholtz(ceed, element, scrambled(ceed, 5, 27, 2), physics).check()


def test_an_output_of_zeros_overwrites(ceed):
    element = lagrange(2, 3, 4)
    field = interp(scrambled(ceed, 5, 9), element)
    problem = Problem(ceed, [field], [field], lambda u: 0)
    v = vector(ceed, problem.x)
    problem.operator.apply(vector(ceed, problem.x), v)
    assert not np.asarray(v).any()


@pytest.mark.core
def test_passive_outputs(ceed):
    element = lagrange(3, 3, 3)
    u, stored = scrambled(ceed, 9, 27), backend_strided(ceed, 9, 27, 2)
    Problem(ceed, [grad(u, element)], [direct(stored, "stored"), interp(u, element), grad(u, element, "flux")]).check()


def test_no_active_field(ceed):
    element, u = lagrange(2, 3, 2), scrambled(ceed, 9, 9)
    Problem(ceed, [grad(u, element, "in")], [interp(u, element, "out")]).check()


@pytest.mark.parametrize("name", [pytest.param(None, marks=pytest.mark.core), "passive"])
def test_two_restrictions_of_one_vector(ceed, name):
    a, b = lagrange(2, 3, 4), lagrange(2, 2, 4)
    first, second = scrambled(ceed, 21, 9, 2, count=50), scrambled(ceed, 21, 4, count=100 - 30 * bool(name))
    inputs = [grad(first, a, name and "in"), interp(second, b, name and "in")]
    Problem(ceed, inputs, [interp(first, a, name), grad(second, b, name)]).check()


def test_strided_outputs_into_one_vector(ceed):
    own, other, backend = strided(ceed, 9, 4, 2), strided(ceed, 9, 4, 2, (9, 36, 1)), backend_strided(ceed, 9, 4, 2)
    Problem(ceed, [direct(own)], [direct(own), direct(other), direct(backend)]).check()


def test_the_same_field_twice(ceed):
    field = grad(scrambled(ceed, 9, 9), lagrange(2, 3, 4))
    Problem(ceed, [field, field], [field, field]).check()


def test_more_than_sixteen_fields(ceed):
    element, u = lagrange(1, 2, 3), scrambled(ceed, 9, 2)
    inputs, outputs = ([interp(u, element, f"{side}{i}") for i in range(18)] for side in ("in", "out"))
    Problem(ceed, inputs, outputs).check()


@pytest.mark.core
def test_field_names_stay_text(ceed):
    names = ["*/ #error a\n#error b /*", "int", "", "a b", "a_b", "é∇\\", '"%s{0}\0??/', "threadIdx", "0" * 5000, "e"]
    element, u = lagrange(2, 2, 3), scrambled(ceed, 5, 4)
    inputs = [interp(u, element, f"in{i}") for i in range(6)]
    outputs = [grad(u, element), direct(strided(ceed, 5, 9, 1), "out")]
    Problem(ceed, [*inputs, grad(u, element), weight(element)], outputs, names=names).check()


@pytest.mark.core
def test_parameters_change_without_new_code(ceed):
    def physics(du, *, double=2.0, unused=0.0, matrix=((1.0, 2.0), (3.0, 4.0))):
        return ([double * (du[0] * row[0] + du[1] * row[1]) for row in matrix],)

    field = grad(scrambled(ceed, 9, 9), lagrange(2, 3, 4))
    problem = Problem(ceed, [field], [field], physics)
    problem.check()
    source, changed = problem.operator.source(), {"double": -0.3, "matrix": [[0, 1], [5, -2]]}
    problem.qf.parameters.update(changed)
    assert_close(problem.operator @ problem.x, problem.expected(**changed)[None])
    assert problem.operator.source() == source


def test_passive_vectors_are_read_at_each_apply(ceed):
    problem = helmholtz(ceed, lagrange(2, 4, 6), scrambled(ceed, 11, 16))
    stored = problem.vectors["stored"]
    problem.check()
    problem.sources["stored"] = lent = problem.sources["stored"] + 1
    stored.set_array(lent, cmode=ceedpy.USE_POINTER)
    problem.check()
    lent *= 3
    problem.check()


@pytest.mark.parametrize(
    ("element", "components"),
    [
        (lagrange(1, 3, 5), 1),
        (lagrange(2, 4, 3), 2),
        pytest.param(lagrange(3, 4, 5), 1, marks=pytest.mark.core),
        (non_tensor(3, 10, 14), 1),
    ],
    ids=["1D", "2D", "3D", "non-tensor"],
)
def test_float32(make_ceed, element, components):
    ceed = make_ceed(dtype="float32")
    problem = helmholtz(ceed, element, scrambled(ceed, 37, element.nodes, components))
    problem.check()
    assert (problem.operator @ problem.x.astype(float)).dtype == np.float32
