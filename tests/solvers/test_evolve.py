"""`evolve`, against solutions that lie in the space, so that only the time method errs."""

import io

import numpy as np
import pytest
from scipy.linalg import expm

import ceedpy
from ceedpy import CeedError, ConvergenceError, Mesh, Space
from ceedpy.solvers import stages

ORDERS = {"backward-euler": 1, "bdf2": 2, "sdirk3": 3, "ssprk3": 3, "rk4": 4}


def mass(u):
    return u, 0


def last(steps):
    *_, (_, u) = steps
    return np.asarray(u)


def order(error, dt):
    return np.log2(error(dt) / error(dt / 2))


@pytest.mark.parametrize("method", ORDERS)
def test_order_with_a_moving_boundary_and_a_source(ref, method):
    def exact(x, *, t=0.0):
        return (1 + x[0] ** 2) * np.exp(np.sin(t))

    def heat(u, du, x, *, t):
        e = exact(x, t=t)
        return u - e - np.cos(t) * e + 0.02 * np.exp(np.sin(t)), 0.01 * du

    V = Space(ref, Mesh.box((2,)), 2)
    M, F = V.form(mass), V.form(heat)

    def error(dt):  # the last step is shorter
        u = last(ceedpy.evolve(M, F, exact, end=0.21, dt=dt, method=method, dirichlet={"all": exact}))
        return abs(u - V.interpolate(lambda x: exact(x, t=0.21))).max()

    assert order(error, 0.04) == pytest.approx(ORDERS[method], abs=0.25)


@pytest.mark.parametrize("method", ["bdf2", "rk4"])
@pytest.mark.parametrize(
    ("content", "end"),
    [(lambda u: (u**3, 0), 1.5 ** (1 / 3)), (lambda u, *, t: ((1 + t) * u, 0), 1.0)],
    ids=["nonlinear", "varying"],
)
def test_it_is_the_mass_that_is_conserved(ref, method, content, end):
    V = Space(ref, Mesh.box((2,)))
    steps = ceedpy.evolve(V.form(content), V.form(lambda: (-1, 0)), 1.0, end=0.5, dt=0.25, method=method)
    np.testing.assert_allclose(last(steps), end, rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["backward-euler", "bdf2", "sdirk3"])
def test_order_on_stokes(method):
    ceed, mesh = ceedpy.Ceed("/cpu/self"), Mesh.box((2, 2))
    W = ceedpy.Mixed(u=Space(ceed, mesh, 2, 2), p=Space(ceed, mesh, 1))

    def velocity(x, *, t=0.0):
        return np.cos(t) * ceedpy.array([x[1] ** 2, x[0] ** 2])

    def stokes(du, p, x, *, t):  # the pressure is sin(t) (x + y)
        load = -np.sin(t) * velocity(x) - 0.02 * np.cos(t) + np.sin(t)
        return {"u": (-load, 0.01 * du - p * np.eye(2)), "p": (-np.trace(du), 0)}

    M, F, walls = W.form(lambda u: {"u": (u, 0)}), W.form(stokes), {"all": {"u": velocity}}

    def error(dt):
        w = last(ceedpy.evolve(M, F, {"u": velocity}, start=0, end=1, dt=dt, method=method, dirichlet=walls))
        return abs(W.split(w)["u"] - np.asarray(W["u"].interpolate(lambda x: velocity(x, t=1)))).max()

    assert order(error, 0.05) == pytest.approx(ORDERS[method], abs=0.3)
    with pytest.raises(CeedError, match="M leaves out 9 of the unknowns; use an implicit method"):
        ceedpy.evolve(M, F, {}, end=1, dt=1, method="rk4")


def bent(cells):
    return Mesh.box(cells).transform(lambda x: x + 0.1 * x[::-1] ** 2 * x)


@pytest.mark.parametrize(
    ("mesh", "options", "rule", "iterates"),
    [
        (lambda: bent((2, 2)), {"degree": 3}, "lobatto", False),
        (lambda: Mesh.box((2, 2)), {"degree": 3, "family": "discontinuous", "components": 2}, None, False),
        (lambda: Mesh.box((1, 1, 1), "tetrahedron"), {"degree": 2, "family": "discontinuous"}, None, False),
        (lambda: bent((2, 2)), {"degree": 3, "family": "discontinuous"}, None, True),
        (lambda: bent((2, 2)), {"degree": 2, "family": "nedelec"}, None, True),
    ],
)
def test_the_inverse_of_the_mass(ref, monkeypatch, mesh, options, rule, iterates):
    V, made = Space(ref, mesh(), **options), []
    monkeypatch.setattr(stages.MassInverse, "update", recorded(stages.MassInverse.update, made))
    M, F = V.form(mass, quadrature=rule), V.form(lambda u, x: (x[0] * u, 0))
    u0 = np.random.default_rng(0).normal(size=V.size)
    exact = expm(-0.01 * np.linalg.solve(M.assemble().toarray(), F.assemble().toarray())) @ u0
    found = last(ceedpy.evolve(M, F, u0, end=0.01, dt=0.005, method="rk4"))
    np.testing.assert_allclose(found - u0, exact - u0, atol=1e-10)
    assert [inverse.steps > 1 for inverse in made] == [iterates]


def recorded(method, calls):
    return lambda self, *arguments: calls.append(self) or method(self, *arguments)


@pytest.mark.core
def test_explicit_steps_do_not_wait_for_the_device(ceed, monkeypatch):
    V = Space(ceed, Mesh.box((3,)), 2, family="discontinuous")
    steps = ceedpy.evolve(V.form(mass), V.form(mass), 1.0, end=0.08, dt=0.01, method="ssprk3")
    next(steps)
    norms = []
    for name in "norm", "dot", "__array__":
        monkeypatch.setattr(ceedpy.Vector, name, recorded(getattr(ceedpy.Vector, name), norms))
    *_, (_, u) = steps
    assert len(norms) == (7 if ceed.get_preferred_memtype() == ceedpy.MEM_HOST else 1)
    np.testing.assert_allclose(u, np.exp(-0.08), rtol=1e-7)


@pytest.mark.parametrize("method", ["backward-euler", "rk4"])
def test_changes_between_steps_count(ref, method):
    V = Space(ref, Mesh.box((2,)))
    M, F = V.form(lambda u, *, rho=1.0: (rho * u, 0)), V.form(lambda *, q=1.0: (-q, 0))
    u0, seen = V.interpolate(0), []
    for t, u in ceedpy.evolve(M, F, u0, start=1, end=3.5, dt=1, method=method):
        seen.append((t, u))
        M.parameters["rho"], F.parameters["q"] = 2, 6
        u *= 2
    assert [t for t, _ in seen] == [2, 3, 3.5]
    np.testing.assert_allclose([np.asarray(u)[0] for u in (u0, *(u for _, u in seen))], [0, 2, 10, 23], rtol=1e-9)


@pytest.mark.parametrize("method", ["bdf2", "sdirk3"])
def test_a_jump_between_steps_is_no_rate_of_change(ref, method):
    V = Space(ref, Mesh.box((1,)))
    M, F = V.form(lambda u, *, rho=1.0: (rho * u, 0)), V.form(lambda: (-1, 0))
    for t, u in ceedpy.evolve(M, F, 0.0, end=5, dt=1, method=method):
        if t == 1:
            u *= 10
        if t == 3:
            M.parameters["rho"] = 2
    np.testing.assert_allclose(u, 13, rtol=1e-9)


@pytest.mark.parametrize(("end", "dt", "count"), [(0.3, 0.1, 3), (0.7, 0.1, 7), (0, 1, 0), (1e-9, 1, 1)])
def test_rounding_adds_no_step(ref, end, dt, count):
    M = Space(ref, Mesh.box((1,))).form(mass, quadrature="lobatto")
    times = [t for t, _ in ceedpy.evolve(M, M, 1, end=end, dt=dt, method="rk4")]
    assert (len(times), times[-1:]) == (count, [end][:count])


@pytest.mark.parametrize(("method", "cause"), [("backward-euler", "solve failed"), ("rk4", "small enough dt")])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_step_that_fails_has_the_last_good_state(ref, method, cause):
    V, seen = Space(ref, Mesh.box((1,))), []
    with pytest.raises(ConvergenceError, match=cause) as caught:
        seen.extend(ceedpy.evolve(V.form(mass), V.form(lambda u: (-(u**2), 0)), 1, end=3, dt=0.125, method=method))
    assert (caught.value.t, caught.value.u) == seen[-1]
    assert np.isfinite(caught.value.u).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dt": 0}, "dt must be above 0"),
        ({"dt": 1e-20}, "lost in the rounding"),
        ({"end": -1}, "no earlier than start"),
        ({"method": "euler"}, "method must be one of backward-euler, bdf2"),
        ({"u0": np.full(3, np.nan)}, "u0 has entries that are not finite"),
        ({"u0": np.ones(5)}, "u0 has length 5"),
        ({"F": mass}, "F must be"),
        ({"rtol": 2}, "rtol must be"),
    ],
)
def test_bad_input_is_refused_before_the_first_step(ref, change, message):
    M = Space(ref, Mesh.box((2,))).form(mass)
    with pytest.raises(CeedError, match=message):
        ceedpy.evolve(**{"M": M, "F": M, "u0": 1, "end": 1, "dt": 0.5} | change)


@pytest.mark.parametrize("dtype", [float, complex])
def test_a_time_that_could_not_be_set_is_refused(ref, dtype):
    V = Space(ref, Mesh.box((2,)), dtype=dtype)
    M = V.form(mass)
    loads = 2 * V.form(lambda u, t=0.0: (u - t, 0)), V.form(lambda q: (q, 0), fields={"q": lambda x, t=0.0: t})
    for F, walls in *((load, None) for load in loads), (M, {"left": [lambda x, t=0.0: t]}):
        with pytest.raises(CeedError, match="has a positional argument t"):
            ceedpy.evolve(M, F, 0, end=1, dt=1, dirichlet=walls)


@pytest.mark.parametrize("method", ["sdirk3", "rk4"])
@pytest.mark.parametrize("one", [1.0, 1j])
@pytest.mark.parametrize("geometry", ["stored", "recomputed"])
def test_fields_and_the_first_state_follow_the_time(ref, method, one, geometry):
    V = Space(ref, Mesh.box((2,)), dtype=type(one))
    sources = {"q": [lambda x, *, t=0: 2 * one * t * x[0], 1.0]}
    F = V.form(lambda q: (-q[0] * q[1], 0), fields=sources, geometry=geometry)
    u = last(ceedpy.evolve(V.form(mass), F, lambda x, *, t=0.0: one * t**2 * x[0], start=1, end=3, dt=1, method=method))
    np.testing.assert_allclose(u, 9 * one * V.nodes[0], atol=1e-8)


@pytest.mark.parametrize("method", ["bdf2", "rk4"])
def test_a_density_follows_the_time(ref, method):
    V = Space(ref, Mesh.box((2,)))
    M = V.form(lambda u, rho: (rho * u, 0), fields={"rho": lambda x, *, t=0.0: 1 + t})
    np.testing.assert_allclose(last(ceedpy.evolve(M, 0 * V.form(mass), 6.0, end=2, dt=1, method=method)), 2, rtol=1e-9)


def test_a_field_s_time_is_a_parameter(ref):
    V, fields = Space(ref, Mesh.box((2,))), {"q": lambda x, *, t=1.0: t if t < 5 else np.nan}
    solver, J = ceedpy.Solver(V.form(lambda u, q: (u - q, 0), fields=fields)), V.functional(lambda q: q, fields=fields)
    solver.parameters["t"] = J.parameters["t"] = 3
    with pytest.raises(CeedError, match="field 'q' is not finite"):
        solver.parameters["t"] = 7
    np.testing.assert_allclose([solver.parameters["t"], J(0), *np.asarray(u := solver.solve())], 3, rtol=1e-9)
    with pytest.raises(CeedError, match="cannot differentiate by 't', since the function for field 'q' reads it"):
        solver.gradient(J, u, "t")
    F = Space(ref, V.mesh, dtype=complex).form(lambda q: (q, 0), fields={"q": lambda x, *, t=0: np.emath.sqrt(t)})
    with pytest.raises(CeedError, match="field 'q' was real at first"):
        F.parameters["t"] = -1


def test_a_terminal_shows_one_bar_and_a_file_gets_the_prints(ref, monkeypatch, capsys):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    M = Space(ref, Mesh.box((1,))).form(mass)
    for _ in range(2):  # one that is left early gives the terminal back
        for t, _ in ceedpy.evolve(M, M, 1, end=2, dt=1):
            print(t)
            break
    assert terminal.getvalue().count("1/2") >= 2
    assert "solve" not in terminal.getvalue()
    assert capsys.readouterr().out == "1.0\n1.0\n"


def test_a_projection_is_solved_cell_by_cell(ref):
    D = Space(ref, Mesh.box((2, 1), "triangle"), 4, family="discontinuous")
    solver = ceedpy.Solver(D.form(lambda u, x: (u - x[0] ** 4, 0)))
    np.testing.assert_allclose(solver.solve(), D.interpolate(lambda x: x[0] ** 4), atol=1e-13)
    assert [(step.preconditioner, step.iterations) for step in solver.history] == [("cellwise", 1)]
