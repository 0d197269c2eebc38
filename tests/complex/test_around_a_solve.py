"""What else a Space and a Solver offer, on a complex space. Each gives the right answer, or refuses."""

import numpy as np
import pytest

import ceedpy
from ceedpy import CeedError, Mesh, Mixed, Space

POINTS = np.array([[0.1, 0.7, 0.5], [0.3, 0.9, 0.2]])


def g(x):
    return x[0] ** 2 + 2j * x[1]


@pytest.fixture
def V(ref):
    return Space(ref, Mesh.box((3, 2)), 2, dtype=complex)


def test_points(V):
    u = V.interpolate(g)
    assert np.asarray(u) == pytest.approx(g(V.nodes))
    assert V.nodes[0, V.dofs("right")] == pytest.approx(np.ones(5))
    assert V.evaluate(u, POINTS) == pytest.approx(g(POINTS))
    assert V.evaluate(u, POINTS, lambda du, k: k * du, fields={"k": 1j}) == pytest.approx(
        np.array([2j * POINTS[0], [-2] * 3])
    )
    sizes = V.evaluate(u, POINTS, lambda u: abs(u))
    assert (sizes.dtype, sizes) == (float, pytest.approx(abs(g(POINTS))))
    assert V.evaluate(u, [[2.0], [0.0]], outside=1 + 3j) == V.evaluate(u, [[2.0], [0.0]], lambda u: u, 1 + 3j) == 1 + 3j
    P, charges = V.probe(POINTS), np.array([1, 2j, -1j])
    assert np.asarray(P @ u) == pytest.approx(g(POINTS))
    assert (P.T @ charges) @ np.asarray(u) == pytest.approx(charges @ g(POINTS))


def test_between_spaces(V, ref):
    finer = Space(ref, Mesh.box((2, 2), "triangle"), 3, dtype=complex)
    assert np.asarray(finer.interpolate((V, V.interpolate(g)))) == pytest.approx(g(finer.nodes))
    W = Mixed(a=V, b=Space(ref, V.mesh, 1, dtype=complex))
    w = W.interpolate((W, W.interpolate({"a": (finer, finer.interpolate(g)), "b": 1j})))
    assert W.evaluate(w, POINTS) == {"a": pytest.approx(g(POINTS)), "b": pytest.approx([1j] * 3)}
    with pytest.raises(CeedError, match="complex"):
        Space(ref, V.mesh).interpolate((V, V.interpolate(g)))


@pytest.mark.parametrize("method", ["sdirk3", "rk4"])
def test_schroedinger(ref, method):
    V = Space(ref, Mesh.box((2,)), 5, dtype=complex)
    M, F = V.form(lambda u: (u, 0)), V.form(lambda du: (0, 1j * du))
    u0 = V.interpolate(lambda x: np.sin(np.pi * x[0]))
    *_, (t, u) = ceedpy.evolve(M, F, u0, end=0.01, dt=0.001, method=method, dirichlet={"all": 0})
    assert np.asarray(u) == pytest.approx(np.exp(-1j * np.pi**2 * t) * np.asarray(u0), abs=1e-4)


def test_a_change_between_steps_counts(V):
    for _, u in ceedpy.evolve(V.form(lambda u: (u, 0)), V.form(lambda: (-1j, 0)), 0, end=2, dt=1, method="rk4"):
        u *= 2
    assert np.asarray(u) == pytest.approx(np.full(V.size, 6j))


def test_gradients(V):
    source, weight = V.interpolate(g), V.interpolate(lambda x: 1 + x[0]).real
    F = V.form(lambda u, du, f, w, *, k=3.0, z=1j: ((z - k * k * w) * u - f, du), fields={"f": source, "w": weight})
    solver = ceedpy.Solver(F, {"left": lambda x, *, k=3.0: np.exp(1j * k * x[1])}, rtol=1e-13)
    J, load = V.functional(lambda u: abs(u - 1j) ** 2), V.interpolate(0)
    found = solver.gradient(J, solver.solve(), ["f", "w", "k", "rhs"])

    def slope(move):
        values = []
        for step in 1e-5, -2e-5:
            move(step)
            values.append(J(solver.solve(rhs=load)))
        move(1e-5)
        return (values[0] - values[1]) / 2e-5

    way = V.interpolate(lambda x: x[1] - 1j * x[0])
    assert found["f"].conj().dot(way).real == pytest.approx(slope(lambda h: source.axpy(h, way)), rel=1e-5)
    assert found["rhs"].conj().dot(way).real == pytest.approx(slope(lambda h: load.axpy(h, way)), rel=1e-5)
    assert found["w"].dot(way.real) == pytest.approx(slope(lambda h: weight.axpy(h, way.real)), rel=1e-5)
    k = solver.parameters
    assert found["k"] == pytest.approx(slope(lambda h: k.update(k=k["k"] + h)), rel=1e-5)
    with pytest.raises(CeedError, match="complex parameter"):
        solver.gradient(J, load, "z")
    with pytest.raises(CeedError, match="must be real"):
        V.functional(lambda u: u)
    with pytest.raises(CeedError, match="by u only"):
        F.jacobian(load, wrt="k")


def test_derived_fields(V, ref):
    u = V.interpolate(g)
    D, slope = V.project(lambda du: du, u)
    assert (D.family, D.dtype) == ("discontinuous", complex)
    assert D.evaluate(slope, POINTS) == pytest.approx(np.array([2 * POINTS[0], [2j] * 3]))
    assert np.asarray(V.project(lambda u: u.imag, u, onto=V)[1]) == pytest.approx(2 * V.nodes[1] + 0j)
    heat = V.project(lambda du: abs(du[1]) ** 2, u)
    assert Space(ref, V.mesh).integrate(lambda q: q, fields={"q": heat}) == pytest.approx(4)
    with pytest.raises(CeedError, match="onto is real"):
        V.project(lambda u: u, u, onto=heat[0])
    assert V.integrate(lambda du: du, u) == pytest.approx([1, 2j])
    fields = {"a": V.cellwise(1j * np.arange(6)), "b": V.cellwise(np.arange(6))}
    assert V.integrate(lambda a, b: a + (b > 3), fields=fields) == pytest.approx(2.5j + 1 / 3)


def test_reactions_energies_and_state(V):
    F, u = V.form(lambda u, du: (0, (1 + 1j) * du)), V.interpolate(lambda x: 2j * x[0])
    assert F.reaction(u, "right") == pytest.approx(-2 + 2j)
    energy = V.energy(lambda u, du: abs(u) ** 4 / 4 + np.vdot(du, du).real / 2)
    assert np.asarray(energy @ u) == pytest.approx(np.asarray(V.form(lambda u, du: (abs(u) ** 2 * u, du)) @ u))
    for act in (lambda: V.form(lambda u, s: (u, 0, {"s": s}), state={"s": 0.0})), (lambda: F.commit(u)):
        with pytest.raises(CeedError, match="not available"):
            act()


def test_explicit_steps_with_an_imaginary_mass(V):
    M = V.form(lambda u: (u, 0))
    *_, (_, u) = ceedpy.evolve(1j * M, M, 1.0, end=0.2, dt=0.1, method="rk4")
    assert np.asarray(u) == pytest.approx(np.full(V.size, np.exp(0.2j)), abs=1e-6)


def test_a_real_vector_of_twice_the_size_is_no_complex_function(V):
    F, J = V.form(lambda u, du: (u - 1j, du)), V.functional(lambda u: abs(u) ** 2)
    solver, twice, u = ceedpy.Solver(F), V.ceed.Vector(2 * V.size), V.interpolate(3 + 4j)
    twice.set_value(1)
    assert [J(u), J(u.real), J(np.asarray(u)), J(2j)] == pytest.approx([25, 9, 25, 4])
    uses = [
        J,
        F.jacobian,
        solver.solve,
        lambda w: F @ w,
        lambda w: F.reaction(w, "left"),
        lambda w: solver.solve(rhs=w),
        lambda w: solver.gradient(J, w, "rhs"),
        lambda w: solver.gradient(w, u, "rhs"),
        lambda w: ceedpy.solve(F, {"left": w}),
        lambda w: ceedpy.evolve(F, F, w, end=1, dt=1),
        lambda w: V.integrate(lambda u: u, w),
        lambda w: V.project(lambda u: u, w),
        lambda w: V.evaluate(w, POINTS),
        lambda w: V.evaluate(w, POINTS, lambda u: u),
        lambda w: V.probe(POINTS) @ w,
        lambda w: V.interpolate((V, w)),
    ]
    for use in uses:
        with pytest.raises(CeedError, match=f"{2 * V.size}"):
            use(twice)
