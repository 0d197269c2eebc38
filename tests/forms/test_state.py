"""Forms that keep a state at their quadrature points."""

import numpy as np
import pytest
from small_meshes import scrambled
from solid_meshes import solids

import ceedpy
from ceedpy import CeedError, Mesh, Mixed, Space


def bar(du, slip, *, limit=1.0):
    """Elastic up to the limit, with a tenth of the stiffness beyond it."""
    trial = du - 10 / 9 * slip
    size = np.maximum(np.linalg.norm(trial), limit)
    new = slip + 0.9 * (1 - limit / size) * trial
    return 0, du - new, {"slip": new}


def total(u, kept):
    return kept, 0, {"kept": kept + u}


def values(field):
    return np.array(field[1])


def halves():
    box = Mesh.box((4, 1))
    is_left = box.points[box.cells].mean(1)[:, 0] < 0.5
    return Mesh(box.points, box.cells, regions={"a": np.flatnonzero(is_left), "b": np.flatnonzero(~is_left)})


@pytest.mark.parametrize("geometry", ["stored", "recomputed"])
def test_a_solver_follows_a_hysteresis_loop(ref, geometry):
    V = Space(ref, Mesh.box([3]), 2)
    F = V.form(bar, state={"slip": 0.0}, geometry=geometry)
    solver, u = ceedpy.Solver(F, {"left": 0.0, "right": lambda x, *, t=0.0: t}), None
    for strain, force in (0.5, 0.5), (3, 1.2), (2, 0.2), (-1, -1.0), (0, 0.0):
        solver.parameters["t"] = strain
        u = solver.solve(u)
        assert F.reaction(u, "right") == pytest.approx(force, abs=1e-7)
        F.commit(u)
        np.testing.assert_allclose(values(F.state["slip"]), strain - force, atol=1e-7)


@pytest.mark.parametrize("kind", ["mixed", "tetrahedron"])
def test_the_jacobian_is_the_consistent_tangent(ref, kind):
    V = Space(ref, scrambled(kind, 2), 2)
    F, (u, w, v) = V.form(bar, state={"slip": 0.0}), np.random.default_rng(0).random((3, V.size))
    A = F.jacobian(u)
    before = A @ v
    F.commit(w)
    np.testing.assert_allclose(A @ v, (F @ (u + 1e-7 * v) - F @ (u - 1e-7 * v)) / 2e-7, atol=1e-7)
    assert abs(A @ v - before).max() > 1e-3


@pytest.mark.parametrize("kind", ["mixed", "hexahedron", "all"])
def test_a_state_is_a_field(ref, kind):
    V = Space(ref, mesh := (solids if kind == "all" else scrambled)(kind, 2, warp=0))
    F = V.form(lambda x, T: (0, 0, {"T": T + np.outer(x, x)}), state={"T": np.eye(mesh.dim)})
    S, T = F.state["T"]
    F.commit(0.0)
    x, exact = np.random.default_rng(0).random((mesh.dim, 4)), lambda x: np.eye(len(x)) + np.outer(x, x)
    np.testing.assert_allclose(S.evaluate(T, x), np.stack([exact(p) for p in x.T], -1))
    for options in [{}, {"quadrature": 2}, {"boundary": "all"}][: 2 + (kind == "hexahedron")]:
        errors = V.integrate(lambda T, dT, x: [abs(T - exact(x))[0, 1], dT[0, 1, 1] - x[0]], fields=F.state, **options)
        np.testing.assert_allclose(errors, 0, atol=1e-12)
    P, projected = V.project(lambda T: T, fields=F.state)
    np.testing.assert_allclose(P.integrate(lambda u: u, projected), 0.25 + np.eye(mesh.dim) * 13 / 12)


def test_a_rough_state_is_read_at_its_own_points(ref):
    V = Space(ref, Mesh.box((2, 2), "triangle").transform(lambda x: x + 0.1 * x[::-1] ** 2, degree=2))
    F = V.form(total, state={"kept": lambda x: 1.0 * (x[0] > 0.3)})
    assert set(values(F.state["kept"])) == {0, 1}
    assert V.integrate(lambda kept: abs(kept**2 - kept), fields=F.state) == 0
    S, kept = F.state["kept"]
    assert S.integrate(lambda u: abs(u**2 - u), kept) == 0
    np.testing.assert_allclose(V.project(lambda x: 1.0 * (x[0] > 0.3), onto=S)[1], kept, atol=1e-11)
    with pytest.raises(CeedError, match="project it first"):
        V.integrate(lambda kept: kept, boundary="all", fields=F.state)


@pytest.mark.parametrize("quadrature", [None, "lobatto"])
def test_a_state_can_be_set(ref, quadrature):
    V = Space(ref, Mesh.box((2, 2)), 2)
    F, u = V.form(total, state={"kept": 1.0}, quadrature=quadrature), np.random.default_rng(0).random(V.size)
    F.commit(u)
    S, kept = F.state["kept"]
    copy, residual = kept.copy(), F @ u
    for value in (S, copy), copy, np.array(copy):
        F.commit(u)
        F.state["kept"] = value
        np.testing.assert_array_equal(F @ u, residual)
    np.testing.assert_array_equal(V.form(total, state={"kept": (S, copy)}, quadrature=quadrature) @ u, residual)
    for value in 0.5, lambda x: x[0], (V, V.interpolate(lambda x: x[1])), V.cellwise([0, 1, 1, 0]):
        F.state["kept"] = value
        assert (F @ u).sum() == pytest.approx(0.5)


def test_a_checkpoint_restores_a_state(ref, tmp_path):
    V = Space(ref, scrambled("tetrahedron", 2))
    F, u = V.form(bar, state={"slip": 0.0}), V.interpolate(lambda x: 3 * np.sin(4 * x[0] * x[1]))
    F.commit(2 * u)
    ceedpy.save(tmp_path / "run.npz", u=(V, u), **F.state)
    loaded = ceedpy.load(ref, tmp_path / "run.npz")
    W, w = loaded["u"]
    G = W.form(bar, state={"slip": 0.0})
    G.state["slip"] = loaded["slip"]
    assert (G @ w).dot(w) == pytest.approx((F @ u).dot(u), rel=1e-13)


def test_sums_and_multiples_commit_each_state_once_and_from_the_old_values(ref):
    V = Space(ref, Mesh.box((2, 1)))
    F = V.form(total, state={"kept": 1.0})
    G = V.form(lambda kept, old: (old, 0, {"old": kept}), state={"old": 0.0}, fields=F.state)
    both = F - 3 * F + G + V.form(lambda u: (u, 0))
    both.commit(2.0)
    assert list(both.state) == ["kept", "old"]
    np.testing.assert_allclose([values(F.state["kept"]) - 3, values(G.state["old"]) - 1], 0, atol=1e-14)
    assert (both @ np.zeros(V.size)).sum() == pytest.approx(-2 * 3 + 1)


def test_regions_share_a_name(ref):
    V = Space(ref, halves())
    A, B = (V.form(total, state={"kept": start}, region=region) for region, start in [("a", 1.0), ("b", 5.0)])
    S, kept = (F := A + B).state["kept"]
    x = [[0.2, 0.8], [0.5, 0.5]]
    A.commit(1.0)
    np.testing.assert_allclose(S.evaluate(kept, x), [2, 5])
    F.state["kept"] = lambda x: x[0]
    F.commit(1.0)
    np.testing.assert_allclose(S.evaluate(kept, x), [1.2, 1.8])
    np.testing.assert_allclose(S.evaluate(B.state["kept"][1], x), [0, 1.8])
    with pytest.raises(CeedError, match="read-only: it is a copy of several regions' states"):
        kept.set_value(0)  # which would not reach them
    F.state["kept"] = kept.copy().scale(2)
    np.testing.assert_allclose(S.evaluate(kept, x), [2.4, 3.6])
    with pytest.raises(CeedError, match="they share cells"):
        (A + V.form(total, state={"kept": 0.0})).state["kept"]


def test_mixed_spaces_and_energies_have_state(ref):
    mesh = scrambled("triangle", 2, warp=0)
    W = Mixed(E=Space(ref, mesh, family="nedelec"), p=Space(ref, mesh, 0, family="discontinuous"))
    w, state = W.interpolate({"E": lambda x: [-x[1], x[0]], "p": 3.0}), {"state": {"m": 1.0}}
    F = W.form(lambda curl_E, p, m: ({"E": (0, m * p), "p": (m * curl_E, 0)}, {"m": m + curl_E * p}), **state)
    G = W.energy(lambda curl_E, p, m: (m * p * curl_E, {"m": m + curl_E * p}), **state)
    for form in F, G:
        form.commit(w)
        assert (form @ w).dot(w) == pytest.approx(2 * 7 * 3 * 2)


@pytest.mark.parametrize("method", ["bdf2", "ssprk3"])
def test_evolve_sees_each_commit(ref, method):
    """u' = -peak, where that is the largest u of the steps before."""
    V = Space(ref, Mesh.box([2]))
    F = V.form(lambda u, peak, *, t=0.0: (peak, 0, {"peak": np.maximum(peak, u) + t}), state={"peak": -1.0})
    peak, now, before = -1.0, 0.0, None
    for t, u in ceedpy.evolve(V.form(lambda u: (u, 0)), F, 0.0, end=0.4, dt=0.1, method=method):
        is_euler = method == "ssprk3" or before is None
        before, now = now, now - 0.1 * peak if is_euler else (4 * now - before - 0.2 * peak) / 3
        np.testing.assert_allclose(u, now, atol=1e-10)
        F.commit(u)
        peak = max(peak, now) + t


@pytest.mark.parametrize("preconditioner", ["multigrid", "lor"])
def test_preconditioners_see_only_states_that_exist(ref, preconditioner):
    V = Space(ref, Mesh.box((4, 4)), 2)
    state = {"hardening": lambda x: 9.0 * (x[0] > 0.4)}
    F = V.form(lambda u, du, hardening: (-1, (1 + np.sqrt(hardening) + u**2) * du, {"hardening": u}), state=state)
    solver = ceedpy.Solver(F, {"left": 0.0}, preconditioner=preconditioner)
    assert F.reaction(solver.solve(), "left") == pytest.approx(-1)
    assert max(step.iterations for step in solver.history) < 15


def test_a_failed_commit_changes_nothing(resource):
    V = Space(ceedpy.Ceed(resource), Mesh.box([2]))
    F = V.form(lambda u, a, b: (a + b, 0, {"a": u, "b": np.sqrt(u)}), state={"a": 1.0, "b": 2.0})
    with np.errstate(all="ignore"), pytest.raises(CeedError, match="'b' are not all finite"):
        F.commit(lambda x: x[0] - 0.2)
    assert (F @ np.zeros(3)).sum() == pytest.approx(3)
    F.commit(4.0)
    assert (F @ np.zeros(3)).sum() == pytest.approx(6)


def test_refusals(ref):
    V = Space(ref, Mesh.box((2, 2)))
    for f, options, message in [
        (total, {"state": ["kept"]}, "state must map names"),
        (total, {"state": {"du": 0.0}}, "a state's name"),
        (total, {"state": {"kept": 0.0}, "fields": {"kept": 1.0}}, "a state's name"),
        (total, {"state": {"kept": 0.0}, "boundary": "all"}, "not available on facets"),
        (total, {"state": {"kept": np.nan}}, "not finite"),
        (total, {"state": {"kept": "a"}}, "real numbers"),
        (total, {"state": {"kept": 0.0, "other": 0.0}}, r"new values of \['kept'\], but the state is"),
        (lambda p: (p, 0), {"state": {"p": 0.0}}, r"must return \(f0, f1, "),
        (lambda x: (0, 0, {"p": x}), {"state": {"p": np.zeros(3)}}, r"'new p' has shape \(3,\)"),
        (lambda u: (0, 0, {"p": u}), {}, "give the first ones"),
    ]:
        with pytest.raises(CeedError, match=message):
            V.form(f, **options)
    with pytest.raises(CeedError, match="no state to commit"):
        V.form(lambda u: (u, 0)).commit(0.0)
    F = V.form(total, state={"kept": 0.0})
    for name, value, message in [
        ("lost", 0.0, "there is no state 'lost'"),
        ("kept", [1, 2], r"has shape \(\), but"),
        ("kept", V.interpolate(0.0), r"give it as \(space, vector\)"),
        ("kept", (Space(ref, Mesh.box((2, 2))), 0.0), "another mesh"),
    ]:
        with pytest.raises(CeedError, match=message):
            F.state[name] = value


def test_a_function_of_x_may_give_a_tensor(ref):
    V = Space(ref, Mesh.box((2, 1)))
    F = V.form(lambda u, s: (u, 0, {"s": s}), state={"s": lambda x: [[x[0], 1, 2], [3, 4, 4 * x[1]]]})
    np.testing.assert_allclose(V.integrate(lambda s: s, fields=F.state), [[0.5, 1, 2], [3, 4, 2]])
    F.state["s"] = lambda x: np.arange(6).reshape(2, 3, 1) * x[0]
    np.testing.assert_allclose(V.integrate(lambda s: 2 * s, fields=F.state), [[0, 1, 2], [3, 4, 5]])
    with pytest.raises(CeedError, match=r"has shape \(2, 3\), but the value has shape \(3, 2\)"):
        F.state["s"] = np.ones((3, 2))


def test_only_a_form_makes_a_state(ref):
    V = Space(ref, Mesh.box([2]))
    F = V.form(total, state={"kept": 1.0})
    with pytest.raises(CeedError, match="state cannot be replaced"):
        F.state = {"kept": 0.0}
    with pytest.raises(CeedError, match="raviart-thomas, not 'quadrature'"):
        Space(ref, V.mesh, family=F.state["kept"][0].family)
