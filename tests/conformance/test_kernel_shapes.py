"""Operators shaped so that the generator splits components, copies data early, or zeroes the output itself."""

from dataclasses import replace

import numpy as np
import pytest
from kernel_checks import alike, check_zeroing
from oracle import (
    Problem,
    asymmetric,
    backend_strided,
    box_offsets,
    direct,
    grad,
    lagrange,
    non_tensor,
    scrambled,
)

import ceedpy
from ceedpy.backends.generator.blocks.zeroing import PIECE
from ceedpy.backends.generator.components import split_components
from ceedpy.backends.launch import zeroing
from ceedpy.interface.ir.index_map import IndexMap
from ceedpy.interface.objects.operator_base import program_of


def check_alike(ceed, inputs, output, components):
    problem = Problem(ceed, inputs, [output], alike(components))
    [term] = program_of(problem.operator).terms
    assert split_components(term.action.plan).copies == components
    problem.check()


@pytest.mark.parametrize(
    ("element", "components"),
    [
        pytest.param(lagrange(3, 5, 6), 3, marks=pytest.mark.core),
        (lagrange(3, 4, 5), 1),
        (lagrange(3, 7, 7, ceedpy.GAUSS_LOBATTO), 3),
        (lagrange(2, 6, 7), 5),
    ],
    ids=["split", "scalar", "collocated", "2D"],
)
def test_stored_coefficients(ceed, element, components):
    layout, stored = scrambled(ceed, 21, element.nodes, components), backend_strided(ceed, 21, element.points, 4)
    check_alike(ceed, [grad(layout, element), direct(stored, "data")], grad(layout, element), components)


@pytest.mark.parametrize(
    ("element", "linear", "components"),
    [
        pytest.param(lagrange(3, 6, 7), lagrange(3, 2, 7), 3, marks=pytest.mark.core),
        (lagrange(3, 3, 4), asymmetric(3, 2, 4), 2),
        (lagrange(2, 4, 5), asymmetric(2, 2, 5), 1),
    ],
    ids=["split", "asymmetric", "2D"],
)
def test_coefficients_from_a_linear_field(ceed, element, linear, components):
    layout, vertices = scrambled(ceed, 21, element.nodes, components), scrambled(ceed, 21, linear.nodes, 2, seed=1)
    inputs = [grad(layout, element), grad(vertices, linear, "data")]
    check_alike(ceed, inputs, grad(layout, element), components)


@pytest.mark.parametrize("element", [lagrange(3, 3, 2), non_tensor(3, 27, 4)], ids=["tensor", "non-tensor"])
@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize("in_order", [True, False], ids=["in-order", "claimed"])
def test_output_that_the_kernel_zeroes(resource, monkeypatch, element, interlaced, in_order):
    ceed = ceedpy.Ceed(resource)
    backend = ceed._context.backend
    if ceed.resource not in ("/gpu/cuda", "/gpu/hip", "/gpu/opencl") or backend.deterministic:
        pytest.skip("it needs a GPU's atomics")
    if not (backend.target.ordered_blocks if in_order else backend.target.counters and backend.dialect.has_claims):
        pytest.skip("its blocks cannot wait for each other in this way")
    backend.target = replace(backend.target, ordered_blocks=in_order)
    check_zeroing(ceed, monkeypatch, element, interlaced, (25, 24, 23))


def box_map(shuffled):
    offsets, count = box_offsets((20, 20, 20), 8)
    if shuffled:
        offsets = np.random.default_rng(0).permutation(count)[offsets]
    return IndexMap(*offsets.shape, 1, count, offsets[None].astype(np.int32))


def test_each_piece_is_zeroed_once_and_in_time():
    index_map = box_map(shuffled=False)
    plan = zeroing.plan_zeroing([index_map], 3, 8)
    assert plan.stages > 10
    assert np.array_equal(np.sort(plan.pieces), np.arange(-(-index_map.length // PIECE)))
    zeroed_by = np.repeat(np.arange(plan.stages), np.diff(plan.piece_starts))[np.argsort(plan.pieces)]
    stage = np.arange(index_map.elements) // 3 // ((1 << plan.shift) - zeroing.CLEARERS)
    assert (zeroed_by[index_map.offsets[0] // PIECE] <= stage[:, None]).all()


def test_a_numbering_with_no_locality_gets_a_memset():
    assert zeroing.plan_zeroing([box_map(shuffled=True)], 3, 8) is None


@pytest.mark.parametrize("scale", [1e-150, 1e150, 0.0])
def test_division_by_a_polynomial_in_tangents(ceed, scale):
    element = lagrange(2, 2, 3)
    at_points = direct(backend_strided(ceed, 21, element.points, 1))
    tangents = grad(scrambled(ceed, 21, 4, 2), element, "x")
    problem = Problem(ceed, [tangents], [at_points], lambda dx: ([3 / (dx[0] * dx[0] + dx[3] * dx[3])],))
    v, expected = ceed.Vector(at_points.layout.length), problem.expected()[None]
    problem.vectors["x"].scale(scale)
    with np.errstate(divide="ignore"):
        problem.operator.apply(ceedpy.VECTOR_NONE, v)
        assert np.asarray(v) == pytest.approx(expected / scale**2, rel=1e-12, abs=0)
