"""The bake-off problems, against the yardstick, exact integrals and convergence rates."""

import importlib.util
import math

import numpy as np
import pytest
from checkout import SHARED

import ceedpy
from ceedpy.backends.target import COSTS
from ceedpy.bakeoff import Case, Problem, cube
from ceedpy.solvers import cg

YARDSTICK = SHARED / "yardstick" / "problem.py"
PROBLEMS = range(1, 7)


@pytest.fixture
def yardstick(monkeypatch):
    if not YARDSTICK.is_file():
        pytest.skip("the yardstick is not in ../shared")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    spec = importlib.util.spec_from_file_location("yardstick", YARDSTICK)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def dense_apply(yardstick, theirs):
    """The yardstick's own mesh, tables and factors, through Kronecker products."""
    B, G = yardstick.lagrange(yardstick.lobatto(theirs.P)[0], theirs.points)
    factors = theirs.qdata().reshape(theirs.elements, -1, theirs.Q**3)
    tables = [(B, B, B)] if theirs.mass else [(B, B, G), (B, G, B), (G, B, B)]
    tables = np.array([np.kron(z, np.kron(y, x)) for z, y, x in tables])
    metric = factors[:, [[0]] if theirs.mass else [[0, 1, 2], [1, 3, 4], [2, 4, 5]]]
    indices = theirs.offsets(theirs.P - 1) + theirs.nodes * np.arange(theirs.components)[:, None, None]
    parts = np.einsum("aqi,eabq,bqj,cej->cei", tables, metric, tables, theirs.field()[indices], optimize=True)
    return np.bincount(indices.ravel(), parts.ravel())


def node_coordinates(ceed, case):
    hats = np.array([1 - (points := ceed.lobatto_quadrature(case.P)[0]), 1 + points]) / 2
    x = np.empty((3, case.dofs // case.components))
    corners = cube.vertices(case.side)[:, cube.offsets(case.side, 1)]
    x[:, cube.offsets(case.side, case.degree)] = corners @ np.kron(hats, np.kron(hats, hats))
    return x


@pytest.mark.parametrize("number", PROBLEMS)
def test_operator_agrees_with_the_yardstick(ceed, yardstick, number):
    theirs = yardstick.Problem(number, 2, 1200)
    result, expected = (
        Problem(ceed, Case.near(number, 2, 1200)).operator @ theirs.field(),
        dense_apply(yardstick, theirs),
    )
    assert np.linalg.norm(result - expected) < 1e-13 * np.linalg.norm(expected)


def test_sizes_agree_with_the_yardstick(yardstick):
    for number, degree, dofs in ((n, p, dofs) for n in PROBLEMS for p in range(1, 9) for dofs in (91e3, 2e6, 1e7)):
        ours, theirs = Case.near(number, degree, dofs), yardstick.Problem(number, degree, dofs)
        assert (ours.dofs, ours.Q, ours.least_bytes()) == (theirs.dofs, theirs.Q, theirs.least_bytes())


@pytest.mark.parametrize("geometry", ["stored", "recomputed"])
@pytest.mark.parametrize("number", PROBLEMS)
def test_energy_of_a_linear_field_is_exact(ceed, number, geometry):
    case = Case(number, 2, 3)
    slopes = np.array([[1.0, -2, 3], [0, 1, 1], [2, 0, -1]])[: case.components]
    u = (slopes @ node_coordinates(ceed, case)).ravel()
    moments = np.full((3, 3), 1 / 4) + np.eye(3) / 12 if case.is_mass else np.eye(3)
    energy = u @ (Problem(ceed, case, geometry).operator @ u)
    assert energy == pytest.approx(np.trace(slopes @ moments @ slopes.T), rel=1e-12)


def solution_error(ceed, case):
    problem = Problem(ceed, case)
    u, convergence = cg(problem.system, problem.right_hand_side())
    assert convergence.converged
    assert case.is_mass or not np.asarray(u)[cube.boundary(case.side, case.degree, case.components)].any()
    return problem.error(u)


@pytest.mark.parametrize("number", PROBLEMS)
def test_error_falls_with_order_p_plus_one(ref, number):
    degree, coarse, fine = (2, 6, 9) if number % 2 else (1, 8, 12)
    errors = [solution_error(ref, Case(number, degree, side)) for side in (coarse, fine)]
    assert math.log(errors[0] / errors[1]) / math.log(fine / coarse) == pytest.approx(degree + 1, abs=0.3)


@pytest.mark.parametrize("number", [2, 3])
def test_solve_agrees_with_the_reference(ceed, ref, number):
    case = Case(number, 2, 3)
    assert solution_error(ceed, case) == pytest.approx(solution_error(ref, case), rel=1e-7)


@pytest.mark.parametrize("number", [1, 6])
def test_error_of_zero_is_the_norm_of_the_solution(ref, number):
    case = Case(number, 4, 4)
    zero = ref.Vector(case.dofs)
    zero.set_value(0)
    assert Problem(ref, case).error(zero) == pytest.approx(math.sqrt(case.components / 8), rel=1e-8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((7, 2, 100), "number"), ((1, 0, 100), "degree"), ((1, 2, math.nan), "unknowns"), ((1, 2, 1e12), "unknowns")],
)
def test_bad_cases_are_refused(arguments, message):
    with pytest.raises(ceedpy.CeedError, match=message):
        Case.near(*arguments)


@pytest.mark.parametrize(("degree", "recomputed"), [(1, "3456"), (2, "123456"), (4, "1356"), (8, "135")])
def test_on_a_gpu_geometry_is_recomputed_unless_it_crowds_the_registers(ref, monkeypatch, degree, recomputed):
    monkeypatch.setattr(ref._context.backend, "costs", COSTS["blocks"])
    chosen = {n for n in "123456" if Problem(ref, Case(int(n), degree, 2), "auto").geometry == "recomputed"}
    assert chosen == set(recomputed)
