"""Explicit steps take short cuts. Each is checked against the Butcher tableau, with the assembled M and F itself."""

import json
from pathlib import Path

import numpy as np
import pytest
from ranks import mpiexec

import ceedpy
from ceedpy import ConvergenceError, Mesh, Mixed, Space
from ceedpy.interface.context import Context
from ceedpy.solvers import explicit_sum

LUMPED = {"quadrature": "lobatto"}
TABLEAUS = {
    "rk4": ([[], [1 / 2], [0, 1 / 2], [0, 0, 1]], [1 / 6, 1 / 3, 1 / 3, 1 / 6]),
    "ssprk3": ([[], [1], [1 / 4, 1 / 4]], [1 / 6, 1 / 6, 2 / 3]),
}


def bent(cells=(2, 2)):
    return Mesh.box(cells).transform(lambda x: x + 0.1 * x[::-1] ** 2 * x)


def by_hand(M, F, u, t, dt, method, fixed=()):
    free = np.setdiff1d(np.arange(len(u)), fixed)
    mass, (rows, weights), rates = M.assemble().toarray()[np.ix_(free, free)], TABLEAUS[method], []
    for row in rows:
        if "t" in F.parameters:
            F.parameters["t"] = t + sum(row) * dt
        force = F @ (u + dt * sum(a * k for a, k in zip(row, rates)))
        rates.append(np.zeros_like(u))
        rates[-1][free] = -np.linalg.solve(mass, force[free])
    return u + dt * sum(b * k for b, k in zip(weights, rates))


def check(M, F, method="rk4", dirichlet=None, fixed=(), between=lambda: None, tolerance=1e-11):
    u, dt = np.random.default_rng(0).normal(size=M.shape[0]).astype(M.dtype), 0.01
    u[list(fixed)] = 0
    for t, found in ceedpy.evolve(M, F, u, end=2 * dt, dt=dt, method=method, dirichlet=dirichlet, rtol=1e-13):
        u = by_hand(M, F, u, t - dt, dt, method, fixed)
        np.testing.assert_allclose(found, u, atol=tolerance)
        between()


@pytest.fixture(autouse=True)
def at_any_size(monkeypatch):
    for name in "_LEAST_ON_HOST", "_LEAST_ON_DEVICE":
        monkeypatch.setattr(explicit_sum, name, 0)


@pytest.fixture
def nodal(monkeypatch):
    """The parts that were left out of the cells."""
    found, plain = [], explicit_sum.CellParts
    monkeypatch.setattr(explicit_sum, "CellParts", lambda F, names: found.extend(names) or plain(F, names))
    return found


def both(u, v, *, rho=2.0):
    return {"u": (u, 0), "v": (rho * v, 0)}


def wave(u, du, v, *, t=0.0, c=(1.0, 3.0)):
    return {"u": (-c[0] * v + np.sin(40 * t) * u**2, 0), "v": (0.1 * v, c[1] * du)}


@pytest.mark.parametrize("method", [pytest.param("rk4", marks=pytest.mark.core), "ssprk3"])
def test_a_wave_on_every_backend(ceed, method):
    V = Space(ceed, bent(), 2)
    W = Mixed(u=V, v=V)
    check(W.form(both, **LUMPED), W.form(wave, **LUMPED), method)


@pytest.mark.parametrize("held", [None, "u", "v"])
@pytest.mark.parametrize("components", [1, 2])
def test_a_part_with_no_derivative_stays_out_of_the_cells(ref, nodal, held, components):
    V = Space(ref, bent(), 2, components)
    W, factor = Mixed(v=V, u=V), iter([5.0, 0.5])
    M, F = 3 * W.form(both, **LUMPED), W.form(wave, **LUMPED) - 0.5 * W.form(lambda u: {"u": (u, 0)}, **LUMPED)
    F += W.form(lambda v: {"v": (v, 0)}, boundary="top")

    def change():
        M.parameters["rho"], F.parameters["c"] = next(factor), (2.0, 1.0)

    check(M, F, "rk4", held and {"left": {held: 0.0}}, W.dofs("left", held) if held else (), change)
    assert nodal == ["u"]


def test_reactions_beside_parts_with_other_nodes(ref, nodal):
    V = Space(ref, mesh := bent(), 2)
    W = Mixed(a=V, p=Space(ref, mesh, 2, family="discontinuous"), gates=Space(ref, mesh, 2, 2), idle=V, b=V)

    def physics(a, da, p, dp, gates, db):
        return {"a": (gates[0] * p, da + db), "p": (a, dp), "gates": (gates[::-1] * np.tanh(a), 0), "b": (0, db)}

    def mass(a, p, gates, idle, b):
        return {"a": (a, 0), "p": (p, 0), "gates": (gates * np.array([2, 5]), 0), "idle": (idle, 0), "b": (b, 0)}

    check(W.form(mass, **LUMPED), W.form(physics, **LUMPED), "ssprk3")
    assert nodal == ["gates", "idle"]


def test_one_part_is_kept_if_all_are_nodal(ref, nodal):
    V = Space(ref, bent(), 2)
    W = Mixed(u=V, v=V)
    check(W.form(both, **LUMPED), W.form(lambda u, v: {"u": (-v, 0), "v": (u, 0)}, **LUMPED))
    assert nodal == ["u"]


def test_a_complex_wave(ref, nodal):
    V = Space(ref, bent(), 2, dtype=complex)
    W = Mixed(u=V, v=V)
    check(W.form(both, **LUMPED), W.form(lambda du, v, *, k=1 + 2j: {"u": (k * v, 0), "v": (0, du)}, **LUMPED))
    assert len(nodal) == 2


@pytest.mark.parametrize(
    "spoiler",
    [
        lambda W: (None, W.form(lambda v: {"u": (v, 0)})),
        lambda W: (None, W.form(lambda v, x: {"u": (x[0] * v, 0)}, **LUMPED)),
        lambda W: (None, W.form(lambda dv: {"u": (dv[0], 0)}, **LUMPED)),
        lambda W: (None, W.form(lambda v, h: {"u": (h * v, 0)}, **LUMPED)),
        lambda W: (None, W.form(lambda v: {"u": (v, 0)}, boundary="all", **LUMPED)),
        lambda W: (None, W.form(lambda v: {"u": (v, 0)}, region="first", **LUMPED)),
        lambda W: (None, W.form(lambda k: {"u": (k, 0)}, fields={"k": W["u"].cellwise([1, 2, 3, 4])}, **LUMPED)),
        lambda W: (W.form(lambda u, x: {"u": (x[0] * u, 0)}, **LUMPED), None),
        lambda W: (W.form(lambda v: {"v": (v, 0)}), None),
        lambda W: (W.form(lambda u, v: {"u": (0.1 * v, 0), "v": (0.1 * u, 0)}, **LUMPED), None),
    ],
    ids=["gauss", "x", "derivative", "h", "boundary", "region", "field", "density", "consistent", "coupled"],
)
def test_what_is_not_nodal_goes_through_the_cells(ref, nodal, spoiler):
    V = Space(ref, Mesh(bent().points, bent().cells, regions={"first": [0, 1]}), 2)
    W = Mixed(u=V, v=V)
    M, F = (
        form + more if more else form for form, more in zip((W.form(f, **LUMPED) for f in (both, wave)), spoiler(W))
    )
    check(M, F)
    assert not nodal


@pytest.mark.parametrize("family", ["lagrange", "discontinuous"])
@pytest.mark.parametrize("components", [3, 12, 13])
def test_components_share_a_diagonal_only_while_it_is_theirs(ref, family, components):
    V, first = Space(ref, Mesh.box((3,)), 2, components, family=family), np.eye(components)[0]
    rule = LUMPED if family == "lagrange" else {}
    M = V.form(lambda u, x, *, slope=0.0: ((np.arange(components) + 1 + slope * first * x[0]) * u, 0), **rule)
    check(M, V.form(lambda u, du: (u[::-1], 0.1 * du)), between=lambda: M.parameters.update(slope=1e-6))


@pytest.mark.parametrize("component", [0, 1])
def test_a_component_that_is_held_alone(ref, component):
    V = Space(ref, bent(), 2, 2)
    M, walls = V.form(lambda u: (u, 0), **LUMPED), {"left": [0.0 if c == component else None for c in range(2)]}
    check(M, V.form(lambda u, du: (u[::-1], du)), "ssprk3", walls, V.dofs("left", component))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_nodal_part_that_blows_up_leaves_the_last_good_state(ref, nodal):
    V, seen = Space(ref, Mesh.box((1,))), []
    W = Mixed(u=V, v=V)
    M, F = W.form(both, **LUMPED), W.form(lambda u, dv: {"u": (-(u**2), 0), "v": (0, dv)}, **LUMPED)
    with pytest.raises(ConvergenceError, match="small enough dt") as caught:
        seen.extend(ceedpy.evolve(M, F, {"u": 1.0}, end=3, dt=0.125, method="rk4"))
    assert (caught.value.t, caught.value.u, nodal) == (*seen[-1], ["u"])
    assert np.isfinite(caught.value.u).all()


def test_a_bundle_from_a_small_run_has_the_kernels_for_any_size(ref, nodal, monkeypatch):
    monkeypatch.setattr(explicit_sum, "_LEAST_ON_HOST", 1000)
    V, applied = Space(ref, bent(), 2), []
    W = Mixed(u=V, v=V)
    M, F = W.form(both, **LUMPED), W.form(wave, **LUMPED)
    check(M, F)
    assert not nodal
    monkeypatch.setattr(Context.of(ref).backend, "is_precompiling", True)
    monkeypatch.setattr(F, "apply", lambda *vectors, plain=F.apply: applied.append(plain(*vectors)))
    check(M, F)
    assert nodal == ["u"] and len(applied) == 8


@pytest.mark.slow
def test_on_ranks():
    program = Path(__file__).with_name("explicit_program.py")
    alone, *others = (json.loads(mpiexec(n, program).stdout) for n in (1, 2, 4))
    assert others == [pytest.approx(alone, rel=1e-11)] * 2
