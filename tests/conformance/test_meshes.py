"""Offsets, strides, element counts and threads."""

import numpy as np
import pytest
from oracle import (
    Problem,
    assert_close,
    backend_strided,
    box_offsets,
    direct,
    grad,
    helmholtz,
    interp,
    lagrange,
    non_tensor,
    scrambled,
    strided,
    with_offsets,
)

import ceedpy


@pytest.mark.parametrize("elements", [0, 1, 2, 7, 8, 9, 16, 33, 257, 1001])
@pytest.mark.parametrize(
    "element",
    [
        lagrange(1, 3, 5),
        lagrange(2, 4, 6),
        pytest.param(lagrange(3, 2, 3), marks=pytest.mark.core),
        non_tensor(3, 10, 14),
    ],
    ids=["1D", "2D", "3D", "non-tensor"],
)
def test_element_counts(ceed, element, elements):
    helmholtz(ceed, element, scrambled(ceed, elements, element.nodes)).check()


def test_empty_vectors(ceed):
    helmholtz(ceed, lagrange(2, 4, 6), with_offsets(ceed, np.zeros((0, 16), int), 0)).check()


@pytest.mark.parametrize(
    "offsets",
    [np.zeros((70, 8), int), np.tile(np.arange(8), (70, 1)), np.arange(560)[::-1].reshape(70, 8)],
    ids=["one node", "one element", "no sharing"],
)
def test_extremes_of_sharing(ceed, offsets):
    helmholtz(ceed, lagrange(3, 2, 3), with_offsets(ceed, offsets, 600)).check()


def test_components_that_overlap_in_the_vector(ceed):
    layout = scrambled(ceed, 3000, 9, 2)
    offsets = layout.indices[0]
    layout.restriction = ceed.ElemRestriction(3000, 9, 2, 3, layout.length, offsets)
    layout.indices = np.stack([offsets, offsets + 3])
    helmholtz(ceed, lagrange(2, 3, 4), layout).check()


STRIDES = {
    "element slowest": (1, 9, 18),
    "element fastest": (11, 99, 1),
    "component fastest": (2, 1, 18),
    "gaps": (3, 400, 31),
    "neighbours overlap": (1, 100, 8),
    "one element for all": (1, 9, 0),
    "one node for all": (0, 1, 2),
}


@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.core) if n == "gaps" else n for n in STRIDES])
def test_user_strides(ceed, name):
    element, layout = lagrange(2, 3, 3), strided(ceed, 11, 9, 2, STRIDES[name], spare=3)
    Problem(
        ceed, [grad(layout, element), direct(layout, "in")], [interp(layout, element), direct(layout, "out")]
    ).check()


@pytest.mark.parametrize("element", [lagrange(3, 3, 4), non_tensor(2, 6, 4)], ids=["tensor", "non-tensor"])
def test_backend_strides_at_nodes(ceed, element):
    layout = backend_strided(ceed, 19, element.nodes, 2)
    Problem(ceed, [grad(layout, element)], [interp(layout, element)]).check()


@pytest.mark.parametrize(
    "reader",
    [pytest.param(lagrange(3, 5, 4), marks=pytest.mark.core), lagrange(2, 3, 8), non_tensor(3, 4, 64)],
    ids=["3D", "2D", "non-tensor"],
)
def test_backend_strides_pass_between_operators(ceed, reader):
    def chain(stored):
        writer = lagrange(3, 2, 4)
        first = Problem(ceed, [grad(scrambled(ceed, 19, 8), writer)], [direct(stored)])
        return first, Problem(ceed, [direct(stored)], [grad(scrambled(ceed, 19, reader.nodes), reader)])

    first, second = chain(backend_strided(ceed, 19, 64, 3))
    plain_first, plain_second = chain(strided(ceed, 19, 64, 3))
    assert_close(
        second.operator @ (first.operator @ first.x), plain_second.expected(plain_first.expected()[None])[None]
    )


@pytest.fixture(scope="module", params=["in order", "shuffled"])
def large_mesh(request):
    offsets, count = box_offsets((35, 34, 33), 3)
    assert offsets.size > 10**6
    return (offsets if request.param == "in order" else np.random.default_rng(0).permutation(offsets)), count


def large_problem(ceed, mesh):
    return helmholtz(ceed, lagrange(3, 3, 2), with_offsets(ceed, *mesh))


def test_large_mesh(ceed, large_mesh):
    large_problem(ceed, large_mesh).check()


def test_results_repeat_to_the_bit(resource, make_ceed, large_mesh):
    if resource.startswith("/cpu/self"):
        options = [{"threads": count} for count in (1, 2, 3)]
    else:
        options = [{} if "deterministic" in resource else {"deterministic": True}] * 2
    results = set()
    for chosen in options:
        ceed = make_ceed(**chosen)
        problem = large_problem(ceed, large_mesh)
        u = ceed.Vector(len(problem.x))
        u.set_array(problem.x)
        v = problem.operator @ u
        results.add((np.asarray(v).tobytes(), v.dot(u), v.norm(ceedpy.NORM_1)))
    assert len(results) == 1
