"""Operators over every kind and size of basis."""

import numpy as np
import oracle
import pytest
from oracle import Problem, asymmetric, direct, grad, helmholtz, interp, lagrange, non_tensor, scrambled, weight

from ceedpy import EVAL_GRAD, EVAL_INTERP, GAUSS_LOBATTO


def core(*values):
    return pytest.param(*values, marks=pytest.mark.core)


def check(ceed, element, elements=11, components=1):
    helmholtz(ceed, element, scrambled(ceed, elements, element.nodes, components)).check()


SIZES = [(1, 1), (1, 3), (2, 1), (2, 2), (2, 3), (3, 2), (3, 5), (4, 6), (5, 3), (5, 5), (6, 7), (8, 9)]
CORE_SIZES = [(1, 3, 5), (2, 4, 6), (3, 2, 3), (3, 5, 3)]
SWEEP = [(dim, P, Q) for dim in (1, 2, 3) for P, Q in SIZES]


@pytest.mark.parametrize(("dim", "P", "Q"), [core(*case) if case in CORE_SIZES else case for case in SWEEP])
def test_lagrange(ceed, dim, P, Q):
    check(ceed, lagrange(dim, P, Q))


@pytest.mark.parametrize(("dim", "P", "Q"), [(1, 4, 4), (2, 2, 2), (2, 5, 5), core(3, 4, 4), (3, 7, 7), (3, 3, 5)])
def test_lobatto_points(ceed, dim, P, Q):
    check(ceed, lagrange(dim, P, Q, GAUSS_LOBATTO))


@pytest.mark.parametrize(
    ("dim", "P", "Q"), [(1, 4, 50), (1, 40, 41), (2, 3, 50), (2, 16, 18), (3, 9, 10), core(3, 16, 17), (3, 3, 34)]
)
def test_large_elements(ceed, dim, P, Q):
    check(ceed, lagrange(dim, P, Q), elements=3)


def test_large_element_with_coupled_components(ceed):
    check(ceed, lagrange(3, 11, 12), elements=2, components=3)


@pytest.mark.parametrize(("dim", "P", "Q"), [(1, 3, 4), (2, 4, 4), (2, 5, 2), core(3, 3, 4), (3, 4, 3)])
def test_tables_without_symmetry(ceed, dim, P, Q):
    check(ceed, asymmetric(dim, P, Q))


def misleading_tables():
    """Each has some of the structure that a fast path looks for, but not all of it."""
    values, slopes = oracle.lagrange_tables(4, oracle.rule(5, oracle.GAUSS)[0])
    nudged, singular = values.copy(), values.copy()
    nudged[1, 2] += 1e-9
    singular[:, 1] = singular[:, 2] = (values[:, 1] + values[:, 2]) / 2
    return {
        "identity values": (np.eye(4), oracle.random(4, 4)),
        "symmetric values only": (values, oracle.random(5, 4)),
        "symmetric slopes only": (oracle.random(5, 4), slopes),
        "nearly symmetric": (nudged, slopes),
        "singular values": (singular, slopes),
        "zero slopes": (values, 0 * slopes),
    }


@pytest.mark.parametrize("name", misleading_tables())
def test_tables_with_partial_structure(ceed, name):
    check(ceed, oracle.from_tables(3, *misleading_tables()[name]))


@pytest.mark.parametrize(
    ("dim", "nodes", "points", "components"),
    [(1, 3, 2, 1), (2, 1, 1, 1), core(2, 6, 4, 2), (3, 4, 1, 3), (3, 10, 14, 1), core(3, 84, 210, 1), (2, 3, 1100, 1)],
)
def test_non_tensor(ceed, dim, nodes, points, components):
    check(ceed, non_tensor(dim, nodes, points), components=components)


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("source", [EVAL_INTERP, EVAL_GRAD], ids=["interp", "grad"])
@pytest.mark.parametrize("target", [EVAL_INTERP, EVAL_GRAD], ids=["interp", "grad"])
def test_one_mode_on_each_side(ceed, dim, source, target):
    element = lagrange(dim, 3, 4)
    layout = scrambled(ceed, 9, element.nodes)
    Problem(ceed, [oracle.Field(source, layout, element)], [oracle.Field(target, layout, element)]).check()


@pytest.mark.parametrize(
    "elements",
    [
        core([lagrange(3, 4, 4), lagrange(3, 2, 4), lagrange(3, 3, 4)]),
        [lagrange(2, 2, 4), lagrange(2, 4, 4, GAUSS_LOBATTO), asymmetric(2, 6, 4)],
        core([lagrange(2, 3, 3), non_tensor(2, 6, 9), lagrange(2, 2, 3)]),
        [non_tensor(3, 10, 8), lagrange(3, 3, 2), non_tensor(3, 4, 8)],
        [lagrange(3, 3, 4), lagrange(2, 3, 8), lagrange(1, 5, 64)],
    ],
    ids=["degrees", "rules", "tensor first", "non-tensor first", "dimensions"],
)
def test_several_bases(ceed, elements):
    (a, b, c), (first, second, third) = elements, (scrambled(ceed, 7, e.nodes, seed=e.nodes) for e in elements)
    inputs = [grad(first, a), interp(second, b, "coefficient"), grad(second, b, "coefficient"), weight(b)]
    Problem(ceed, inputs, [grad(third, c), interp(second, b, "extra")]).check()


@pytest.mark.parametrize(("dim", "P"), [(1, 2), (2, 2), core(3, 2), (3, 1), (3, 3)])
def test_passive_field_of_low_degree(ceed, dim, P):
    fine, coarse = lagrange(dim, 5, 6), lagrange(dim, P, 6)
    u, x = scrambled(ceed, 5, fine.nodes), scrambled(ceed, 5, coarse.nodes, dim)
    inputs = [grad(u, fine), grad(x, coarse, "x"), interp(x, coarse, "x"), weight(fine)]
    Problem(ceed, inputs, [grad(u, fine)]).check()


@pytest.mark.parametrize("points", [1, core(5), 27, 1500])
def test_no_basis(ceed, points):
    inputs = [direct(scrambled(ceed, 13, points, 2)), direct(oracle.backend_strided(ceed, 13, points, 3), "stored")]
    Problem(ceed, inputs, [direct(scrambled(ceed, 13, points, seed=1))]).check()


@pytest.mark.parametrize("element", [lagrange(3, 2, 3), non_tensor(2, 3, 4)], ids=["tensor", "non-tensor"])
def test_weights_are_the_only_input(ceed, element):
    Problem(ceed, [weight(element)], [interp(scrambled(ceed, 9, element.nodes), element)]).check()
