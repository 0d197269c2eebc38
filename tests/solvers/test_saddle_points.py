"""The block preconditioner for mixed spaces."""

import numpy as np
import pytest
from family_forms import direct
from small_meshes import scrambled

import ceedpy
from ceedpy import CeedError, ConvergenceError, Mesh, Mixed, Solver, Space
from ceedpy.solvers.mixed import constants

I2 = np.eye(2)
LID = {"all": {"u": 0.0}, "top": {"u": [lambda x: 4 * x[0] * (1 - x[0]), 0.0]}}
CHANNEL = {"left": {"u": [lambda x: x[1] * (1 - x[1]), 0.0]}, ("top", "bottom"): {"u": 0.0}}


@pytest.fixture(scope="module")
def host():
    return ceedpy.Ceed("/cpu/self")


def pair(ceed, mesh, degree=2, below=1, family="lagrange", **others):
    return Mixed(u=Space(ceed, mesh, degree, mesh.dim), p=Space(ceed, mesh, degree - below, family=family), **others)


def stokes(du, p, *, nu=1.0):
    return {"u": (0, nu * du - p * np.eye(len(du))), "p": (-np.trace(du), 0)}


def flow(u, du, p):
    return {"u": (du @ u, 0.02 * du - p * I2), "p": (-np.trace(du), 0)}


def solid(du, p):
    """Poisson's ratio is 0.4999."""
    return {"u": (np.eye(len(du))[1], du + du.T - p * np.eye(len(du))), "p": (-np.trace(du) - p / 4999, 0)}


def solved(F, dirichlet=None, **options):
    """The answer and each step's iterations, which "auto" has to take with the block preconditioner."""
    solver = Solver(F, dirichlet, rtol=1e-8, **options)
    w = solver.solve()
    assert {step.preconditioner for step in solver.history} == {"block"}
    return w, [step.iterations for step in solver.history]


def assert_as_by_lu(F, dirichlet, w):
    ours, theirs = (F.space.split(v) for v in (w, ceedpy.solve(F, dirichlet, preconditioner="lu")))
    for name in ours:
        assert (ours[name] - theirs[name]).norm() <= 1e-5 * theirs[name].norm(), name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "degree", "sides"), [("triangle", 2, (32, 64)), ("hexahedron", 2, (5, 10)), ("tetrahedron", 2, (5, 10))]
)
def test_iterations_do_not_grow_with_the_mesh(host, cell, degree, sides):
    dim = 2 if cell == "triangle" else 3
    lid = {"all": {"u": 0.0}, "right": {"u": [0.0, lambda x: np.prod(x[1:] * (1 - x[1:]), 0), 0.0][:dim]}}
    for f, walls, most in (stokes, lid, 35), (solid, {"left": {"u": 0.0}}, 35):
        coarse, fine = (sum(solved(pair(host, Mesh.box([n] * dim, cell), degree).form(f), walls)[1]) for n in sides)
        assert fine <= min(most, coarse + 7)


def test_coarsening_a_solid_s_displacement_costs_few_iterations(ref):
    """On the coarser mesh its matrix of degree 1 is factorised. With one algebraic cycle, the finer takes six more."""
    forms = (pair(ref, Mesh.box((n, n), "triangle")).form(solid) for n in (16, 40))
    coarse, fine = (sum(solved(F, {"left": {"u": 0.0}})[1]) for F in forms)
    assert fine <= coarse + 2


@pytest.mark.parametrize("degree", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_tetrahedra_in_a_box_s_edges_cost_few_iterations(ref, degree):
    """Nearly all of their velocities are fixed."""
    lid = {"all": {"u": 0.0}, "right": {"u": [0.0, lambda x: np.prod(x[1:] * (1 - x[1:]), 0), 0.0]}}
    assert sum(solved(pair(ref, Mesh.box([4] * 3, "tetrahedron"), degree).form(stokes), lid)[1]) <= 12 * degree + 3


def layered(du, p, x):
    return {"u": (0, np.exp(9 * x[0]) * (du + du.T) - p * I2), "p": (3 * np.trace(du), 0)}


def with_gradient(u, du, dp):
    return {"u": (1e-3 * dp, -50 * du), "p": (0, u)}


def stabilised(du, p, dp, h):
    return {"u": (0, du - p * I2), "p": (-np.trace(du), -0.1 * h**2 * dp)}


@pytest.mark.parametrize(
    ("f", "options"),
    [
        (layered, {}),
        (with_gradient, {}),
        (stabilised, {"degree": 1, "below": 0}),
        (stokes, {"below": 2, "family": "discontinuous"}),
    ],
)
def test_the_scale_comes_from_the_form(ref, f, options):
    F = pair(ref, Mesh.box((6, 6)), **options).form(f)
    w, iterations = solved(F, LID)
    assert sum(iterations) <= 35
    assert_as_by_lu(F, LID, w)
    assert abs(np.mean(F.space.split(w)["p"])) <= 1e-10 * w.norm()


def test_terms_in_several_forms_and_a_viscosity_that_changes(ref):
    mesh = Mesh.box((5, 5), "triangle")
    W = Mixed(P=Space(ref, mesh, 1), v=Space(ref, mesh, 2, 2))
    nu, walls = W["P"].interpolate(1.0), {name: {"v": value["u"]} for name, value in CHANNEL.items()}
    F = W.form(lambda dv, P: {"v": (0, -P * I2), "P": (np.trace(dv), 0)})
    solver = Solver(F + 1e4 * W.form(lambda dv, u: {"v": (0, u * dv)}, fields={"u": (W["P"], nu)}), walls)
    for value in 1, 1e-7:
        nu.set_value(value)
        pressure = W.split(solver.solve())["P"]
        assert np.allclose(np.asarray(pressure) / (2e4 * value), W["P"].interpolate(lambda x: 1 - x[0]), atol=1e-7)
        assert sum(step.iterations for step in solver.history) <= 45 and solver.history[-1].preconditioner == "block"


@pytest.mark.slow
def test_navier_stokes_with_a_temperature(ref):
    def heated(u, du, p, T, dT):
        return {"u": (du @ u - [0, T], 0.02 * du - p * I2), "p": (-np.trace(du), 0), "T": (u @ dT, 0.02 * dT)}

    mesh, walls = Mesh.box((10, 10)), LID | {"left": {"T": 1.0}, "right": {"T": 0.0}}
    F = pair(ref, mesh, T=Space(ref, mesh, 2)).form(heated)
    w, iterations = solved(F, walls)
    assert max(iterations) <= 90
    assert_as_by_lu(F, walls, w)


@pytest.mark.parametrize("walls", [LID, pytest.param(CHANNEL, marks=pytest.mark.slow)])
def test_time_steps_of_any_size(ref, walls):
    """With the mass matrix alone for the pressure, the shortest takes several times as many."""
    W = pair(ref, Mesh.box((5, 5)))
    M, F = W.form(lambda u: {"u": (u, 0)}), W.form(stokes)
    for dt in 1e-6, 1e-2:
        w, iterations = solved(M + dt * F, walls)
        assert sum(iterations) <= 35
    assert_as_by_lu(M + dt * F, walls, w)
    *_, (_, last) = ceedpy.evolve(M, F, w, end=300.0, dt=100.0, method="bdf2", dirichlet=walls, preconditioner="block")
    assert_as_by_lu(F, walls, last)


@pytest.mark.parametrize(
    ("kind", "degree"), [("triangle", 1), pytest.param("quadrilateral", 2, marks=pytest.mark.slow)]
)
def test_darcy_flow_with_an_anisotropic_permeability(ref, kind, degree):
    def darcy(q, div_q, p, x):
        return {"q": (np.exp(5 * x[0]) * (np.array([[2, 1], [1, 3]]) @ q), -p), "p": (x[1] - div_q, 0)}

    for side in 4, 12:
        mesh = scrambled(kind, side, warp=0.02)
        Q = Space(ref, mesh, degree - 1, family="discontinuous")
        F = Mixed(q=Space(ref, mesh, degree, family="raviart-thomas"), p=Q).form(darcy)
        w, iterations = solved(F)
        assert sum(iterations) <= 50 and np.allclose(w, direct(F), atol=1e-5)


def test_what_interpolation_leaves_of_the_net_flow_is_taken_off(ref):
    W = pair(ref, Mesh.box((4, 4), "triangle"))
    walls = {"all": {"u": [lambda x: np.exp(x[0]) * np.cos(3 * x[1]), lambda x: -np.exp(x[0]) * np.sin(3 * x[1]) / 3]}}
    w, _ = solved(F := W.form(stokes), walls)
    left = np.asarray(W.split(F @ w)["p"])
    assert 1e-7 < abs(left.sum()) < 1e-3 and np.ptp(left) < 1e-7
    with pytest.raises(ConvergenceError, match=r"nothing holds the constant in 'p'.*leave an outlet free"):
        ceedpy.solve(W.form(flow), {"all": {"u": 0.0}} | CHANNEL)


def test_a_constant_is_found_once_and_again_when_the_form_changes(ref, monkeypatch):
    def squeezed(du, p, *, softness=0.0, load=0.0):
        return {"u": (0, du - p * I2), "p": (load - np.trace(du) - softness * p, 0)}

    W, searches, responses = pair(ref, Mesh.box((3, 3))), [], constants.responses
    monkeypatch.setattr(constants, "responses", lambda *given: searches.append(given[1]) or responses(*given))
    solver = Solver(W.form(squeezed), LID)
    solver.solve(solver.solve() * 0.5)
    assert searches == ["p"]
    solver.parameters["load"] = 3.0
    with pytest.raises(ConvergenceError, match="sum to zero"):
        solver.solve()
    solver.parameters["softness"] = 2.0
    assert W.integrate(lambda p: p, solver.solve()) == pytest.approx(1.5)


def test_the_pressure_s_last_digits_come_from_the_same_krylov_space(ref):
    F = pair(ref, Mesh.box((20, 20), "triangle")).form(stokes)
    solver = Solver(F, LID, rtol=1e-8)
    solver.solve()
    first, last = solver.history
    at_once = Solver(F, LID, rtol=last.residual / 0.89)
    at_once.solve()
    assert at_once.history[0].iterations == first.iterations + last.iterations
    assert at_once.history[0].residual == pytest.approx(last.residual, rel=1e-3)


def test_a_small_leak_is_told_of(ref):
    F = pair(ref, Mesh.box((4, 4), "triangle")).form(stokes)
    leaky = CHANNEL | {"right": {"u": [lambda x: 0.999 * x[1] * (1 - x[1]), 0.0]}}
    with pytest.warns(UserWarning, match="up to 1e-3 of their terms was left"):
        w = ceedpy.solve(F, leaky, rtol=1e-12)
    assert np.sum(np.asarray(F.space.split(F @ w)["p"])) == pytest.approx(0.001 / 6)


@pytest.mark.parametrize("nu", [1.0, 1e12])
def test_rounding_on_the_walls_is_no_leak_and_a_leak_is_no_rounding(ref, nu):
    def stirred(du, p, x, *, nu=nu):
        return {"u": ([nu * x[1], 0], nu * du - p * I2), "p": (-np.trace(du), 0)}

    W = pair(ref, Mesh.box((4, 4), "triangle"))
    F, walls = W.form(stirred), {"all": {"u": [lambda x: np.prod(np.sin(np.pi * x), 0), 0.0]}}
    ours, exact = (W.split(ceedpy.solve(F, given))["u"] for given in (walls, {"all": {"u": 0.0}}))
    assert (ours - exact).norm() <= 1e-7 * exact.norm()
    with pytest.raises(ConvergenceError, match="sum to zero"):
        ceedpy.solve(F, {"all": {"u": 0.0}} | CHANNEL)


@pytest.mark.parametrize(
    ("cell", "options"), [("quadrilateral", {"below": 0}), ("triangle", {"family": "discontinuous"})]
)
def test_an_unstable_pair_is_named(ref, cell, options):
    F = pair(ref, Mesh.box((4, 4), cell), 1, **options).form(stokes)
    with pytest.raises(ConvergenceError, match=r"'u' \(lagrange, degree 1\) and 'p' .* are not a stable pair"):
        ceedpy.solve(F, {"all": {"u": 0.0}, "top": {"u": [lambda x: x[0] ** 2 * (1 - x[0]), 0.0]}})


@pytest.mark.parametrize("cell", ["triangle", pytest.param("tetrahedron", marks=pytest.mark.slow)])
def test_a_stable_pair_is_not_blamed(ref, cell):
    W = pair(ref, Mesh.box([2] * (2 if cell == "triangle" else 3), cell))
    with pytest.raises(ConvergenceError, match="sum to zero") as caught:
        ceedpy.solve(W.form(stokes), {"all": {"u": lambda x: x}})
    assert "stable" not in str(caught.value)


def test_a_part_with_no_block_is_left_to_lu(ref):
    V = Space(ref, Mesh.box((12, 12)), 1)
    F, walls = Mixed(a=V, b=V).form(lambda da, db: {"a": (1, db), "b": (0, da)}), {"all": {"a": 0.0, "b": 0.0}}
    assert np.allclose(F.space.split(ceedpy.solve(F, walls))["b"], ceedpy.solve(V.form(lambda du: (1, du)), {"all": 0}))
    with pytest.raises(CeedError, match="cannot serve the part 'a'"):
        ceedpy.solve(F, walls, preconditioner="block")


@pytest.mark.slow
@pytest.mark.parametrize("resource", ["/cpu/opencl", "/gpu/cuda"], indirect=True)
def test_on_a_device_with_its_own_memory(make_ceed, ref):
    mesh = Mesh.box((3, 3))
    (ours, iterations), (theirs, expected) = (solved(pair(c, mesh).form(stokes), LID) for c in (make_ceed(), ref))
    assert np.allclose(ours, theirs, atol=1e-6) and abs(iterations[0] - expected[0]) <= 1


@pytest.mark.slow
def test_a_gradient_through_a_flow(ref):
    def moving(u, du, p, *, nu=0.05):
        return {"u": (du @ u, nu * du - p * I2), "p": (-np.trace(du), 0)}

    W = pair(ref, Mesh.box((3, 3)))
    solver, J = Solver(W.form(moving), LID, preconditioner="block"), W.functional(lambda u: u @ u)
    slope, before = solver.gradient(J, w := solver.solve(), ["nu"])["nu"], J(w)
    solver.parameters["nu"] += 1e-5
    assert (J(solver.solve(w)) - before) / 1e-5 == pytest.approx(slope, rel=1e-2)


def test_float32(ref):
    W = pair(ceedpy.Ceed("/cpu/ref", dtype="float32"), Mesh.box((4, 4)))
    w = ceedpy.solve(W.form(stokes), LID, preconditioner="block")
    assert np.allclose(w, ceedpy.solve(pair(ref, W.mesh).form(stokes), LID), atol=5e-3)
