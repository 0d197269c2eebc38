"""Each kind of variable on each family, against problems that are set up anew with that variable moved."""

from functools import cache

import numpy as np
import pytest
from small_meshes import scrambled
from solid_meshes import solids
from taylor import FAMILIES, WRT, Problem, assert_second_order

import ceedpy

slow = pytest.mark.slow


@cache
def solved(ceed, mesh, family, **options):
    problem = Problem(ceed, mesh, family, preconditioner="lu", **options)
    return problem, problem.solver.solve()


def check(ceed, mesh, family, wrt, **options):
    problem, u = solved(ceed, mesh, family, **options)
    moved = cache(
        lambda step: Problem(ceed, mesh, family, wrt, step, preconditioner="lu", **options) if step else problem
    )
    A, change = problem.F.jacobian(u, wrt=wrt), problem.change(wrt)
    response = np.asarray(A @ change)
    assert_second_order(lambda step: np.asarray(moved(step).F @ u), response)
    seed = np.random.default_rng(0).normal(size=len(u))
    assert (A.T @ seed) @ np.asarray(change) == pytest.approx(seed @ response, rel=1e-10)
    slope = problem.slope(problem.solver.gradient(problem.J, u, wrt)[wrt], wrt)
    assert_second_order(lambda step: moved(step).J(moved(step).solver.solve(u)), slope)


plane = cache(lambda: scrambled("mixed", 2))


@pytest.mark.parametrize("wrt", WRT)
def test_in_a_plane(ref, wrt):
    check(ref, plane(), "lagrange", wrt)


@slow
@pytest.mark.parametrize("wrt", WRT)
@pytest.mark.parametrize("family", FAMILIES[1:])
def test_the_other_families(ref, family, wrt):
    check(ref, plane(), family, wrt)


@slow
@pytest.mark.parametrize("family", FAMILIES)
def test_the_right_hand_side(ref, family):
    problem, u = solved(ref, plane(), family)
    change = np.random.default_rng(0).random(len(u)) / len(u)
    slope = np.asarray(problem.solver.gradient(problem.J, u, "rhs")["rhs"]) @ change
    assert_second_order(lambda step: problem.J(problem.solver.solve(u, step * change)), slope)


@slow
@pytest.mark.parametrize(
    ("kind", "family"),
    [
        ("line", "lagrange"),
        ("hexahedron", "nedelec"),
        ("tetrahedron", "nedelec"),
        ("tetrahedron", "raviart-thomas"),
    ],
)
def test_the_mesh_in_other_dimensions(ref, kind, family):
    check(ref, scrambled(kind, 3 if kind == "line" else 1), family, "x")


@slow
@pytest.mark.parametrize("family", ["lagrange", "nedelec"])
def test_a_curved_mesh(ref, family):
    check(ref, plane().transform(lambda x: x + 0.1 * np.sin(3 * x[::-1]), degree=3), family, "x", order=3)


@slow
def test_prisms_and_pyramids(ref):
    check(ref, solids("all"), "lagrange", "x")


@slow
def test_a_surface(ref):
    mesh = ceedpy.Mesh.box((2, 2)).transform(lambda x: np.array([x[0], x[1], x[0] * x[1]]), degree=2)
    check(ref, mesh, "lagrange", "x", order=2)
