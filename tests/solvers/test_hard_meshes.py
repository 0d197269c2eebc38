"""Stretched cells, and what "auto" makes of them and of float32."""

from functools import partial

import numpy as np
import pytest

import ceedpy
from ceedpy import Mesh, Solver, Space
from ceedpy.bakeoff import cube
from ceedpy.interface import threads
from ceedpy.solvers import survey
from ceedpy.solvers.preconditioners import algebraic


def poisson(du):
    return -1, du


def layer(x):
    return [*x[:-1], np.expm1(9 * x[-1]) / np.expm1(9)]


def thin(x):
    return [*x[:-1], x[-1] / 100]


def checked(V, f=poisson, held="all", rtol=1e-8, **options):
    """The iterations and the last choice of a solve that agrees with SciPy's."""
    from scipy.sparse.linalg import spsolve

    F = V.form(f)
    solver = Solver(F, {held: 0.0}, rtol=rtol, **options)
    u, fixed = solver.solve(), solver._problem.fixed
    b = -(F @ np.zeros(V.size))
    b[fixed] = 0
    exact = spsolve(F.jacobian(u).constrain(fixed).assemble().tocsc(), b)
    assert np.linalg.norm(np.asarray(u) - exact) < 30 * rtol * np.linalg.norm(exact)
    return sum(step.iterations for step in solver.history), solver._steps._using.choice


@pytest.mark.parametrize(("warp", "held"), [(layer, "all"), (thin, "left")])
@pytest.mark.parametrize(("side", "degree"), [(8, 6), (24, 3), (70, 1)])
def test_very_stretched_cells_get_the_low_order_refined_matrix(ref, warp, held, side, degree):
    iterations, chosen = checked(Space(ref, Mesh.box((side, side)).transform(warp), degree), held=held, rtol=1e-6)
    assert chosen.name == "lor" and iterations <= 40


@pytest.mark.parametrize(
    ("shape", "cell", "degree"),
    [((300,), None, 8), ((12, 12), "triangle", 4), ((4, 4, 4), "tetrahedron", 3), ((4, 4, 4), None, 4)],
)
def test_the_low_order_refined_matrix_serves_every_cell(ref, shape, cell, degree):
    V = Space(ref, Mesh.box(shape, cell).transform(lambda x: x + 0.1 * np.sin(2 * x[::-1])), degree)
    assert checked(V, lambda u, du, x: (u - 1, (1 + x[0]) * du), rtol=1e-7, preconditioner="lor")[0] <= 25


def test_it_serves_vector_fields_and_boundary_terms(ref):
    V = Space(ref, Mesh.box((10, 10)), 4, 2)
    F = V.form(lambda du: ([0, 1], du + du.T)) + V.form(lambda u: (1e4 * u, 0), boundary="left")
    solver = Solver(F, preconditioner="lor")
    np.testing.assert_allclose(solver.solve(), ceedpy.solve(F, preconditioner="lu"), atol=1e-8)
    assert sum(step.iterations for step in solver.history) <= 50


def test_schwarz_smoothing_cuts_the_iterations_on_kershaws_mesh(ref):
    V = Space(ref, Mesh.box((6, 2, 2)).transform(partial(cube.kershaw, 0.3)), 4)
    iterations, chosen = checked(V)
    assert chosen.name == "schwarz" and 1.5 * iterations <= checked(V, preconditioner="multigrid")[0]


def test_slow_progress_changes_the_preconditioner(ref):
    """The cells are square, and the coefficient is what is stretched."""
    iterations, chosen = checked(Space(ref, Mesh.box((24, 24)), 2), lambda du: (-1, du * [1, 1e-4]))
    assert chosen.name == "lor" and iterations <= 50


@pytest.mark.parametrize(("scale", "is_single"), [(1, True), (1e-50, False), (1e50, False)])
def test_float32_levels_give_way_where_their_range_ends(ref, scale, is_single):
    iterations, chosen = checked(Space(ref, Mesh.box((24, 24)), 2), lambda du: (-1, scale * du))
    assert (chosen.name, chosen.is_single) == ("multigrid", is_single) and iterations <= 12


def test_float32_levels_give_way_to_a_large_condition_number(ref):
    V = Space(ref, Mesh.box((24, 24)), 2)
    _, chosen = checked(V, lambda u, du, x: (1e-6 * (u - x[0]), du), rtol=1e-4, held=())
    assert not chosen.is_single


@pytest.mark.parametrize("components", [1, 2])
def test_the_count_does_not_grow_with_algebraic_levels(ref, monkeypatch, components):
    for name in "LARGEST_FACTORISED", "_COARSEST":
        monkeypatch.setattr(algebraic, name, 40)
    f = poisson if components == 1 else lambda du: ([0, 1], du + du.T)
    few, many = (checked(Space(ref, Mesh.box((n, n)), 1, components), f, "left")[0] for n in (16, 90))
    assert many <= few + 4 <= 20


def test_no_bit_depends_on_the_threads(monkeypatch):
    def solution(count):
        monkeypatch.setenv("OMP_NUM_THREADS", str(count))
        threads._pool.cache_clear()
        V = Space(ceedpy.Ceed("/cpu/self", threads=count, deterministic=True), Mesh.box((150, 150)))
        return np.array(ceedpy.solve(V.form(poisson), {"all": 0.0}))

    try:
        np.testing.assert_array_equal(solution(1), solution(3))
    finally:
        threads._pool.cache_clear()


def test_the_survey_finds_a_thin_layer_among_many_cells(ref):
    mesh = Mesh.box((60, 60)).transform(lambda x: [x[0], np.interp(x[1], [0, 0.05, 1], [0, 1e-4, 1])])
    stretch, _ = survey.survey(Solver(Space(ref, mesh).form(poisson))._problem.space)
    assert stretch == pytest.approx(500)
