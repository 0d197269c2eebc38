"""Oriented, curl-oriented and blocked restrictions, and H(div) and H(curl) bases."""

from dataclasses import replace

import numpy as np
import pytest
from oracle import Element, Field, Problem, assert_close, grad, interp, lagrange, random, scrambled, vector

import ceedpy
from ceedpy import EVAL_CURL, EVAL_DIV, EVAL_INTERP


def oriented(ceed, kind, elements, nodes, components, blksize=None):
    """A scrambled layout, and its orientation as a dense matrix for each element."""
    layout, generator = scrambled(ceed, elements, nodes, components), np.random.default_rng(1)
    matrices, extra = np.tile(np.eye(nodes), (elements, 1, 1)), []
    if kind == "Oriented":
        extra = [generator.random((elements, nodes)) < 0.5]
        matrices[extra[0]] *= -1
    elif kind == "CurlOriented":
        extra = [generator.integers(-2, 3, (elements, nodes, 3), np.int8)]  # the entries beyond the ends are ignored
        matrices = sum(extra[0][:, :, k, None] * np.eye(nodes, k=k - 1) for k in range(3))
    sizes = elements, nodes, *[blksize] * bool(blksize), components, layout.length // components, layout.length
    make = getattr(ceed, f"{'Blocked' * bool(blksize)}{kind}ElemRestriction")
    return replace(layout, restriction=make(*sizes, layout.indices[0], *extra)), matrices


def as_matrix(layout, matrices):
    """[element, component, node, entry]"""
    return np.einsum("enm,cemg->ecng", matrices, np.eye(layout.length)[layout.indices])


class Turned(Element):
    def __init__(self, element, matrices):
        super().__init__(element.make, element.matrices, element.weights)
        self.turns = matrices

    def forward(self, mode, values):
        return super().forward(mode, np.einsum("enm,cem->cen", self.turns, values))

    def backward(self, mode, values):
        return np.einsum("enm,cen->cem", self.turns, super().backward(mode, values))


class VectorField(Field):
    @property
    def size(self):
        return self.components * len(self.element.matrices[self.mode])


def vector_element(mode, dim, nodes=6, points=5):
    values, slopes = (
        random(dim, points, nodes),
        random(3 if (mode, dim) == (EVAL_CURL, 3) else 1, points, nodes, seed=1),
    )
    arguments = nodes, points, values, slopes.ravel(), np.zeros((dim, points)), random(points)
    topology = ceedpy.TRIANGLE if dim == 2 else ceedpy.TET
    matrices = {m: [(np.eye(1), table) for table in tables] for m, tables in ((EVAL_INTERP, values), (mode, slopes))}
    name = "BasisHdiv" if mode == EVAL_DIV else "BasisHcurl"
    return Element(lambda ceed, ncomp: getattr(ceed, name)(topology, ncomp, *arguments), matrices, random(points))


@pytest.mark.parametrize(
    ("kind", "mode", "dim", "components", "options"),
    [
        ("Oriented", EVAL_DIV, 2, 2, {}),
        ("Oriented", EVAL_CURL, 2, 1, {"dtype": "float32"}),
        pytest.param("CurlOriented", EVAL_CURL, 3, 1, {}, marks=pytest.mark.core),
        ("CurlOriented", EVAL_DIV, 3, 2, {"deterministic": True}),
    ],
)
def test_vector_valued_elements(make_ceed, kind, mode, dim, components, options):
    ceed = make_ceed(**options)
    layout, matrices = oriented(ceed, kind, 13, 6, components)
    element = Turned(vector_element(mode, dim), matrices)
    fields = [VectorField(EVAL_INTERP, layout, element), VectorField(mode, layout, element)]
    Problem(ceed, fields, fields).check()


@pytest.mark.parametrize(("kind", "dim", "components"), [("Oriented", 3, 1), ("CurlOriented", 2, 3)])
def test_tensor_elements_and_their_constraints(ceed, kind, dim, components):
    layout, matrices = oriented(ceed, kind, 9, 3**dim, components)
    element = Turned(lagrange(dim, 3, 4), matrices)
    problem = Problem(ceed, [grad(layout, element)], [grad(layout, element)], lambda du: (2 * du,))
    problem.check()
    fixed = np.arange(layout.length) % 4 == 1
    expected = np.where(fixed, problem.x, problem.expected(problem.x * ~fixed)[None])
    assert_close(problem.operator.constrain(np.flatnonzero(fixed)) @ problem.x, expected)


def test_an_oriented_input_beside_a_plain_output_into_the_same_space(ceed):
    layout, matrices = oriented(ceed, "CurlOriented", 7, 4, 1)
    element, plain = lagrange(2, 2, 3), scrambled(ceed, 7, 4)
    turned = interp(layout, Turned(element, matrices))
    Problem(ceed, [turned, interp(plain, element)], [interp(plain, element), turned]).check()


@pytest.mark.parametrize(
    ("kind", "elements", "nodes"), [("Oriented", 7, 3), ("CurlOriented", 7, 3), ("CurlOriented", 2, 1)]
)
def test_a_lone_restriction(ceed, kind, elements, nodes):
    layout, matrices = oriented(ceed, kind, elements, nodes, 2)
    matrix, restriction = as_matrix(layout, matrices).reshape(-1, layout.length), layout.restriction
    x, y, result = random(layout.length), random(len(matrix)), ceed.Vector(len(matrix))
    restriction.apply(vector(ceed, x), result)
    assert_close(result, matrix @ x)
    restriction.T.apply(vector(ceed, y), total := vector(ceed, x))
    assert_close(total, x + y @ matrix)
    assert_close(restriction.get_multiplicity(), matrix.sum(1) @ matrix)


def test_no_elements(ceed):
    restriction = ceed.BlockedCurlOrientedElemRestriction(0, 3, 4, 2, 2, 4, [], [])
    assert len(restriction.create_vector()[1]) == 0
    assert_close(restriction.get_multiplicity(), np.zeros(4))


@pytest.mark.parametrize("kind", ["", "Oriented", "CurlOriented", "Strided"])
def test_blocks_interlace_their_elements_and_end_with_copies_of_the_last(ceed, kind):
    if kind == "Strided":
        restriction = ceed.BlockedStridedElemRestriction(7, 3, 5, 2, 42, (1, 3, 6))
        matrix = np.eye(42).reshape(7, 2, 3, 42)
    else:
        layout, matrices = oriented(ceed, kind, 7, 3, 2, blksize=5)
        restriction, matrix = layout.restriction, as_matrix(layout, matrices)
    there, back = (
        np.pad(matrix, [(0, 3), (0, 0), (0, 0), (0, 0)], mode).reshape(2, 5, 6, -1).swapaxes(1, 2).reshape(2, 30, -1)
        for mode in ("edge", "constant")
    )
    x, y, parts = random(matrix.shape[-1]), random(2, 30), restriction.create_vector()[1]
    restriction.apply(vector(ceed, x), parts)
    assert_close(parts, (there @ x).ravel())
    restriction.T.apply(vector(ceed, y), total := vector(ceed, x))
    assert_close(total, x + y[0] @ back[0] + y[1] @ back[1])
    restriction.apply_block(1, vector(ceed, x), block := ceed.Vector(30))
    assert_close(block, there[1] @ x)
    restriction.T.apply_block(1, vector(ceed, y[1]), total := vector(ceed, x))
    assert_close(total, x + y[1] @ back[1])


def test_a_lone_vector_valued_basis(ceed):
    element, u = vector_element(EVAL_CURL, 3), random(2, 4, 6)
    element.make(ceed, 2).apply(4, EVAL_CURL, vector(ceed, u.swapaxes(1, 2)), v := ceed.Vector(3 * 2 * 5 * 4))
    assert_close(v, element.forward(EVAL_CURL, u).swapaxes(1, 2).ravel())
