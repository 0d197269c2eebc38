"""Kernels in which one thread takes a plane of an element, or all of it."""

import re
from dataclasses import replace

import numpy as np
import pytest
from kernel_checks import alike, check_energy
from oracle import (
    Problem,
    assert_close,
    asymmetric,
    backend_strided,
    direct,
    grad,
    helmholtz,
    interp,
    lagrange,
    non_tensor,
    scrambled,
    strided,
)

import ceedpy
from ceedpy import GAUSS_LOBATTO, Mesh, Space
from ceedpy.backends.generator.blocks import heuristics
from ceedpy.backends.generator.blocks.heuristics import Tuning

slow = pytest.mark.slow


@pytest.fixture
def tuned(resource, monkeypatch):
    """Makes a new Ceed, since a shared one may remember the default kernel."""

    def make(deterministic=False, **choices):
        ceed = ceedpy.Ceed(resource, deterministic=deterministic)
        if getattr(getattr(ceed._context.backend, "target", None), "schedule", None) != "blocks":
            pytest.skip("its kernels have no blocks of threads")
        monkeypatch.setattr(heuristics, "default_tuning", lambda *_: Tuning(64, 255, **choices))
        return ceed

    return make


@pytest.mark.parametrize(
    ("element", "held", "components"),
    [
        pytest.param(lagrange(3, 2, 3), 3, 1, marks=pytest.mark.core),
        (lagrange(3, 3, 3, GAUSS_LOBATTO), 2, 2),
        pytest.param(asymmetric(3, 3, 2), 2, 1, marks=slow),
        pytest.param(asymmetric(3, 2, 2), 3, 2, marks=slow),
    ],
    ids=["whole", "collocated-planes", "planes", "two-components"],
)
def test_slices(tuned, element, held, components):
    ceed = tuned(held_factors=held)
    problem = helmholtz(ceed, element, scrambled(ceed, 70, element.nodes, components))
    assert "_slice" in problem.operator.source()
    problem.check()


@slow
@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(("P", "held"), [(2, 3), (3, 2)])
def test_slices_of_split_components_with_a_linear_field(tuned, P, held, deterministic):
    ceed = tuned(deterministic, held_factors=held)
    field = grad(scrambled(ceed, 45, P**3, 3), lagrange(3, P, 3))
    vertices = grad(scrambled(ceed, 45, 8, 2, seed=1), lagrange(3, 2, 3), "data")
    check_energy(Problem(ceed, [field, vertices], [field], alike(3)))


def test_more_components_than_a_block_has_threads(tuned):
    ceed = tuned(held_factors=3)
    backend = ceed._context.backend
    backend.target = replace(backend.target, threads=min(backend.target.threads, 256))
    field = interp(scrambled(ceed, 3, 8, 257), lagrange(3, 2, 2))
    Problem(ceed, [field], [field], lambda u: (2 * u,)).check()


@pytest.mark.parametrize(
    ("nodes", "points", "components", "count"),
    [
        pytest.param(4, 1, 1, 90, marks=pytest.mark.core),
        (5, 14, 2, 7),
        pytest.param(3, 3, 3, 1000, marks=slow),
    ],
    ids=["one-point", "long-runs", "few-shared"],
)
def test_whole_elements_whose_block_combines_its_addends(tuned, nodes, points, components, count):
    ceed = tuned(whole=True)
    layout = scrambled(ceed, 150, nodes, components, count=count)
    problem = helmholtz(ceed, non_tensor(3, nodes, points), layout)
    assert ("run_spans" in problem.operator.source()) == ceed._context.backend.target.atomics
    problem.check()

    free = np.arange(layout.length) % 3 > 0
    expected = np.where(free, problem.expected(problem.x * free)[None], problem.x)
    assert_close(problem.operator.constrain(np.flatnonzero(~free)) @ problem.x, expected)


@slow
@pytest.mark.parametrize(
    ("choices", "restriction"),
    [({}, scrambled), ({"combines": False}, scrambled), ({"deterministic": True}, scrambled), ({}, strided)],
)
def test_whole_elements_with_split_components(tuned, choices, restriction):
    ceed = tuned(whole=True, **choices)
    field = grad(restriction(ceed, 70, 4, 3), non_tensor(3, 4, 2))
    check_energy(Problem(ceed, [field, direct(backend_strided(ceed, 70, 2, 4), "data")], [field], alike(3)))


def test_combining_many_components_is_a_loop(tuned):
    """Unrolled, 64 components take NVRTC eight seconds."""
    ceed = tuned(whole=True, splits=False)
    field = interp(scrambled(ceed, 9, 2, 18), non_tensor(3, 2, 2))
    problem = Problem(ceed, [field], [field], lambda u: (2 * u,))
    source = problem.operator.source()
    assert ("run_spans" in source) == ceed._context.backend.target.atomics
    assert not re.search(r"unroll.*\s*for \(int c = 0; c < 18;", source)
    problem.check()


@slow
@pytest.mark.parametrize("degree", [1, 2])
def test_whole_elements_that_are_oriented(tuned, ref, degree):
    mesh = Mesh.box([3, 2, 2], "tetrahedron").transform(lambda x: x + 0.05 * np.sin(3 * x[::-1]))
    spaces = (Space(ceed, mesh, degree, family="nedelec") for ceed in (tuned(whole=True), ref))
    found, expected = (V.form(lambda u, curl_u: (u, curl_u)) for V in spaces)
    x = np.sin(np.arange(found.shape[1]))
    assert_close(found @ x, expected @ x)
