"""Complex spaces, against the real spaces' matrices, NumPy's arithmetic and exact solutions."""

import meshio
import numpy as np
import pytest
from small_meshes import scrambled

import ceedpy
from ceedpy import CeedError, Mesh, Mixed, Space
from ceedpy.solvers.solver import gradients_of


def noise(size, seed=0):
    return np.random.default_rng(seed).normal(size=2 * size).view(complex)


def filled(V, values):
    (u := V.interpolate(0)).set_array(values)
    return u


@pytest.fixture
def V(ref):
    return Space(ref, Mesh.box((3, 2)), 2, dtype=complex)


def test_vectors(V):
    a, b = noise(V.size), noise(V.size, 1)
    u, v = filled(V, a), filled(V, b)
    assert isinstance(u, ceedpy.Vector)
    assert (len(u), u.dtype, V.dtype, np.asarray(u).dtype) == (35, complex, complex, complex)
    assert np.asarray((2 - 1j) * u + v / 4j - u.real + (v.imag - u.conj())) == pytest.approx(
        (2 - 1j) * a + b / 4j - a.real + b.imag - a.conj()
    )
    assert np.asarray(u.copy().axpby(1j, 2 + 1j, v)) == pytest.approx(1j * b + (2 + 1j) * a)
    assert np.asarray(u.copy().pointwise_mult(u, v).reciprocal()) == pytest.approx(1 / (a * b))
    assert u.dot(v) == pytest.approx(a @ b)
    norms = [u.norm(kind) for kind in (ceedpy.NORM_1, ceedpy.NORM_2, ceedpy.NORM_MAX)]
    assert norms == pytest.approx([np.linalg.norm(a, kind) for kind in (1, 2, np.inf)])
    with u.array() as entries:
        entries[0] = 3j
    u.imag.scale(2)
    assert np.asarray(u)[0] == 6j
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(u)[0] = 1


@pytest.mark.parametrize(
    ("kind", "family", "components"),
    [
        ("line", "lagrange", 1),
        ("mixed", "lagrange", 2),
        ("triangle", "discontinuous", 1),
        ("tetrahedron", "nedelec", 1),
        ("quadrilateral", "raviart-thomas", 1),
    ],
)
def test_operators_are_combinations_of_the_real_matrices(ref, kind, family, components):
    mesh = scrambled(kind, 1 if kind == "tetrahedron" else 2)
    R, V = (Space(ref, mesh, 2, components, family=family, dtype=dtype) for dtype in (float, complex))
    stiff = {"nedelec": lambda curl_u: (0, curl_u), "raviart-thomas": lambda div_u: (0, div_u)}
    stiff = stiff.get(family, lambda du: (0, du))
    K, M = R.form(stiff).assemble(), R.form(lambda u, x: (x[0] * u, 0)).assemble()
    B = R.form(lambda u: (u, 0), boundary="far").assemble()
    F = (2 - 1j) * V.form(stiff) - V.form(lambda u, x, *, k=1j: (k * x[0] * u, 0))
    F = F + 3j * V.form(lambda u: (u, 0), boundary="far")
    F.parameters["k"] = 4 + 5j
    A, x = ((2 - 1j) * K - (4 + 5j) * M + 3j * B).toarray(), noise(V.size)
    assert (V.size, F.shape, F.dtype) == (R.size, A.shape, complex)
    assert F @ x == pytest.approx(A @ x)
    assert np.asarray(F @ filled(V, x)) == pytest.approx(A @ x)
    assert F.assemble().toarray() == pytest.approx(A, abs=1e-10)
    assert np.asarray(F.diagonal()) == pytest.approx(np.diag(A))


def test_transposes_constraints_and_precision(V):
    F = V.form(lambda u, du: ((1 + 2j) * du[0], 1j * du))
    A, x = F.assemble().toarray(), noise(V.size)
    assert abs(A - A.T).max() > 0.1
    assert F.T @ x == pytest.approx(A.T @ x)
    assert F.rmatvec(x) == pytest.approx(A.conj().T @ x)
    single = F.astype(np.complex64) @ x
    assert (single.dtype, single) == (np.complex64, pytest.approx(A @ x, rel=1e-4))
    F.apply_add(filled(V, x), v := V.interpolate(1j))
    assert np.asarray(v) == pytest.approx(A @ x + 1j)
    A[3], A[:, 3], A[3, 3] = 0, 0, 1
    assert F.constrain([3]).T.assemble().toarray() == pytest.approx(A.T)
    assert np.asarray(F.constrain([3]).diagonal()) == pytest.approx(np.diag(A))


def test_jacobians_follow_u_and_have_a_matrix_only_if_the_form_is_analytic(V):
    u, x = filled(V, noise(V.size)), noise(V.size, 1)
    analytic, kerr = V.form(lambda u, du: (np.exp(u), u * du)), V.form(lambda u, du: (1e-4 * abs(u) ** 2 * u, du))
    for F in analytic, kerr:
        J = F.jacobian(u)
        J @ x
        at = np.asarray(u.scale(0.5j))
        assert J @ x == pytest.approx((F @ (at + 1e-5 * x) - F @ (at - 1e-5 * x)) / 2e-5, rel=1e-6)
    assert analytic.jacobian(u).assemble() @ x == pytest.approx(analytic.jacobian(u) @ x)
    for asked in J.assemble, J.diagonal, lambda: J.T:
        with pytest.raises(CeedError, match="linear over the reals only"):
            asked()
    with pytest.raises(CeedError, match="is nonlinear"):
        analytic.assemble()


def test_integrals_and_fields(V, ref):
    u, R = V.interpolate(lambda x: x[0] + 1j * x[1] ** 2), Space(ref, V.mesh, 1)
    assert V.integrate(lambda u, du: u + du[1], u) == pytest.approx(1 / 2 + 4j / 3)
    assert V.integrate(2j, boundary="all") == pytest.approx(8j)
    assert type(energy := V.integrate(lambda u: abs(u) ** 2, u)) is float
    assert energy == pytest.approx(1 / 3 + 1 / 5)
    N = Space(ref, V.mesh, 1, family="nedelec", dtype=complex)
    fields = {"a": u, "b": lambda x: 1j * x[0], "c": [1, 2j], "r": (R, lambda x: x[0]), "s": u.imag}
    fields["E"] = N, N.interpolate(lambda x: [-1j * x[1], 1j * x[0]])

    def f(da, b, c, r, s, curl_E):
        return da[1] + 10 * b + 100 * c[1] + 1000 * (r > 1 / 3) + s + 1e4 * curl_E

    assert V.integrate(f, fields=fields) == pytest.approx(1j + 5j + 200j + 2000 / 3 + 1 / 3 + 2e4j)


def test_interior_facets(ref):
    D = Space(ref, Mesh.box((2, 1)), 0, family="discontinuous", dtype=complex)
    F = D.form(lambda u: ([1j * (u[0] - u[1]), 1j * (u[1] - u[0])], 0), interior=True)
    assert F.assemble().toarray() == pytest.approx(np.array([[1j, -1j], [-1j, 1j]]))


def test_a_solver_follows_complex_parameters_fields_and_boundary_values(V):
    source, edge = V.interpolate(0), V.interpolate(0)
    F = V.form(lambda u, du, f, *, k=1j: (-k * k * u - f, du), fields={"f": source})
    solver = ceedpy.Solver(F, {"all": lambda x, *, a=1j: a * x[0] ** 2, "top": edge})
    for k, a in (7 + 1j, 2 - 3j), (3, 1):
        solver.parameters.update(k=k, a=a)
        edge.copy_from(exact := V.interpolate(lambda x, a=a: a * x[0] ** 2))
        source.copy_from(-k * k * exact - V.interpolate(2 * a))
        assert np.asarray(solver.solve()) == pytest.approx(np.asarray(exact), abs=1e-10)
    source.set_value(0)
    load = V.form(lambda u: (u, 0)) @ V.interpolate(lambda x: -9 * x[0] ** 2 - 2)
    for rhs in load, np.asarray(load), load.real:
        assert np.asarray(solver.solve(guess=1j, rhs=rhs)) == pytest.approx(np.asarray(exact), abs=1e-8)


def test_newton_on_a_form_that_is_not_analytic(V):
    def kerr(u, du, x):
        exact = (1 + 2j) * x[0] + 1j * x[1]
        return abs(u) ** 2 * u - abs(exact) ** 2 * exact, du

    exact = V.interpolate(lambda x: (1 + 2j) * x[0] + 1j * x[1])
    assert (ceedpy.solve(V.form(kerr), {"all": exact}, guess=2j) - exact).norm() < 1e-9
    with pytest.raises(ceedpy.ConvergenceError) as failure:
        ceedpy.solve(V.form(kerr), {"all": exact}, guess=2j, max_steps=1)
    assert 0 < (failure.value.u - exact).norm() < 0.2 * exact.norm()


@pytest.mark.parametrize("family", ["lagrange", "nedelec"])
def test_a_damped_plane_wave_converges_at_the_proper_order(ref, family):
    k, d, errors = 4 + 0.5j, np.array([0.6, 0.8]), []

    def exact(x):
        phase = np.exp(1j * k * (d @ x))
        return phase if family == "lagrange" else np.stack([-d[1] * phase, d[0] * phase])

    for side in 4, 8:
        V = Space(ref, scrambled("triangle", side), 2, family=family, dtype=complex)
        F = V.form((lambda u, du: (-k * k * u, du)) if family == "lagrange" else lambda u, curl_u: (-k * k * u, curl_u))
        u = ceedpy.solve(F, {"all": exact})
        errors.append(V.integrate(lambda u, x: np.linalg.norm(np.ravel(u - exact(x))) ** 2, u) ** 0.5)
    assert np.log2(errors[0] / errors[1]) > (2.8 if family == "lagrange" else 1.8)


def test_mixed(ref):
    mesh = scrambled("triangle", 2)
    W = Mixed(q=Space(ref, mesh, 2, 2, dtype=complex), p=Space(ref, mesh, 1, dtype=complex))
    F = W.form(lambda q, p, dp: {"q": (q - 2j * dp, 0), "p": (0, (1 + 1j) * dp)})
    w = ceedpy.solve(F, {"all": {"p": lambda x: (1 + 1j) * x[0]}, "far": {"q": [-2 + 2j, None]}})
    assert isinstance(W, Mixed)
    assert len(w) == W.size == W["q"].size + W["p"].size
    assert np.asarray(w) == pytest.approx(
        np.asarray(W.interpolate({"q": [-2 + 2j, 0], "p": lambda x: (1 + 1j) * x[0]}))
    )
    W.split(w)["p"].scale(1j)
    assert W.integrate(lambda p, q: p + q[0], w) == pytest.approx((-1 + 1j) / 2 - 2 + 2j)
    with pytest.raises(CeedError, match="part 'p' is real"):
        Mixed(q=W["q"], p=Space(ref, mesh))


def test_float32():
    V = Space(ceedpy.Ceed("/cpu/ref", dtype="float32"), Mesh.box((3, 3)), 2, dtype=complex)
    u = ceedpy.solve(V.form(lambda u, du, x: (30j * x[0] - 30 * u, du)), {"all": lambda x: 1j * x[0]})
    assert V.dtype == u.dtype == np.asarray(u).dtype == np.complex64
    assert np.asarray(u) == pytest.approx(np.asarray(V.interpolate(lambda x: 1j * x[0])), abs=1e-4)


def test_files_have_both_parts(V, tmp_path):
    u = V.interpolate(lambda x: x[0] + 1j * x[1])
    V.write(tmp_path / "u.vtu", u=u, k=2.0)
    grid = meshio.read(tmp_path / "u.vtu")
    assert list(grid.point_data) == ["u_real", "u_imag", "k"]
    assert pytest.approx(grid.points[:, :2]) == np.array([grid.point_data["u_real"], grid.point_data["u_imag"]]).T
    with V.series(tmp_path / "run.pvd") as out:
        out.write(0.0, u=u)
    assert [list(meshio.read(path).point_data) for path in tmp_path.rglob("run*.vtu")] == [["u_real", "u_imag"]]
    with pytest.raises(CeedError, match="two fields would be written as 'u_real'"):
        V.write(tmp_path / "u.vtu", u=u, u_real=1.0)


def real(V):
    return Space(V.ceed, V.mesh, V.degree)


def mass(V):
    return V.form(lambda u, *, k=1.0: (k * u, 0))


@pytest.mark.parametrize(
    ("message", "act"),
    [
        ("dtype must be", lambda V: Space(V.ceed, V.mesh, dtype=np.complex64)),
        ("dtype must be", lambda V: Space(V.ceed, V.mesh, dtype=int)),
        ("dtype=complex", lambda V: real(V).form(lambda u: (1j * u, 0))),
        ("holds complex128", lambda V: mass(real(V)) @ V.interpolate(1j)),
        ("holds complex128", lambda V: real(V).integrate(lambda u: u, V.interpolate(1j))),
        ("holds complex128", lambda V: real(V).interpolate(1).axpy(1, V.interpolate(1j))),
        ("complex space", lambda V: real(V).integrate(lambda k: k, fields={"k": (V, V.interpolate(1j))})),
        ("different spaces", lambda V: mass(V) + mass(real(V))),
        ("different spaces", lambda V: mass(real(V)) - mass(V)),
        ("complex default", lambda V: mass(V).parameters.update(k=1j)),
        ("has length 3", lambda V: ceedpy.Solver(mass(V)).solve(rhs=np.ones(3, complex))),
        ("has shape", lambda V: mass(V) @ np.ones(2 * V.size)),
        ("asks for 'v'", lambda V: V.form(lambda v: (v, 0))),
        ("ceedpy.array", lambda V: V.integrate(lambda u: np.linalg.norm(np.array([u, 2 * u])), 1j)),
        ("not available for complex", lambda V: ceedpy.eigen(mass(V), mass(V), count=1)),
        ("cannot take a Solver on a complex", lambda V: gradients_of(ceedpy.Solver(mass(V)))),
        ("the pair", lambda V: V.form(lambda u: u)),
        ("must hold real", lambda V: V.interpolate("one")),
        ("not finite", lambda V: V.interpolate(complex(1, np.inf))),
        ("u.real and u.imag", lambda V: np.from_dlpack(V.interpolate(1j))),
        ("needs a real operator", lambda V: mass(V).linear_assemble_symbolic()),
    ],
)
def test_refusals(V, message, act):
    with pytest.raises(CeedError, match=message):
        act(V)


def test_the_parts_of_a_plain_object_array_are_right_or_refused(V):
    try:
        assert V.integrate(lambda u: np.imag(np.array([u, 2 * u])).sum(), 1j) == pytest.approx(3)
    except CeedError as error:
        assert "ceedpy.array" in str(error)
    assert V.integrate(lambda u: np.imag(ceedpy.array([u, 2 * u])).sum(), 1j) == pytest.approx(3)


def test_a_dtype_may_be_spelled_as_numpy_allows(ref):
    single, mesh = ceedpy.Ceed("/cpu/ref", dtype="float32"), Mesh.box([1])
    for dtype in "D", "c16", "cdouble", np.dtype(complex), "d", "double", np.float64:
        assert Space(ref, mesh, dtype=dtype).dtype == dtype
        with pytest.raises(CeedError, match="dtype must be"):
            Space(single, mesh, dtype=dtype)
    assert [Space(single, mesh, dtype=dtype).dtype.char for dtype in ("F", "complex", "f4", float)] == [*"FFff"]
    with pytest.raises(CeedError, match="precision, float64; not 'not complex'"):
        Space(ref, mesh, dtype="not complex")


def test_a_real_space_notices_a_plain_array_of_complex_values(ref):
    V = Space(ref, Mesh.box([1]))
    assert V.integrate(lambda x: ceedpy.array([2j * x[0], 1]).imag[0]) == pytest.approx(1)
    with pytest.raises(CeedError, match="NumPy takes np"):
        V.integrate(lambda x: np.where(np.iscomplexobj(np.array([2j * x[0], 1])), x[0], 0))
    for f in (lambda x: np.array([2j * x[0], 1]).imag[0]), (lambda x, *, k=1j: np.array([k, x[0]]).imag[0]):
        if np.array([1j], object).imag[0]:  # since 2.5, NumPy asks the entries for their parts
            assert V.integrate(f) == pytest.approx(1)
        else:
            with pytest.raises(CeedError, match="NumPy takes np"):
                V.integrate(f)
