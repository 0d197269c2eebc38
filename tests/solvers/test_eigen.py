"""`eigen`, against dense eigenvalues of the assembled matrices."""

import numpy as np
import pytest
from family_forms import eigenvalues, interior_penalty
from small_meshes import box, scrambled

import ceedpy
from ceedpy import CeedError, Mesh, Space, eigen
from ceedpy.solvers.spectrum import lobpcg

slow = pytest.mark.slow
WALLS = {"all": 0.0}


def laplace(du):
    return 0, du


def mass(u):
    return u, 0


def stiffness(V):
    return V.form({"nedelec": lambda curl_u: (0, curl_u), "raviart-thomas": lambda div_u: (0, div_u)}[V.family])


def free_of(V, dirichlet):
    return np.setdiff1d(np.arange(V.size), np.concatenate([[], *map(V.dofs, dirichlet or {})]))


def check(K, M, count, dirichlet=None, near=None, above=-np.inf):
    values, vectors = eigen(K, M, count=count, dirichlet=dirichlet, near=near)
    free, X = free_of(K.space, dirichlet), np.transpose([np.asarray(v) for v in vectors])
    A, B = (F.assemble()[free][:, free] for F in (K, M))
    every = (every := eigenvalues(A, B))[every > above]
    expected = every[:count] if near is None else np.sort(every[np.argsort(abs(every - near))[:count]])
    assert values == pytest.approx(expected, abs=1e-9 * abs(every[: count + 3]).max(), rel=1e-9)
    assert np.allclose(X[free].T @ B @ X[free], np.eye(count), atol=1e-12) and not np.delete(X, free, 0).any()
    assert np.linalg.norm(A @ X[free] - B @ X[free] * values) < 1e-7 * np.linalg.norm(abs(A) @ abs(X[free]))


@pytest.fixture
def steps(monkeypatch):
    kept, seen = lobpcg._kept, []
    monkeypatch.setattr(lobpcg, "_kept", lambda *arguments: (seen.append(1), kept(*arguments))[1])
    return seen


@pytest.mark.parametrize(
    ("dirichlet", "near"), [(WALLS, None), (WALLS, 5 * np.pi**2), pytest.param(None, 0, marks=slow)]
)
def test_a_membrane(ref, dirichlet, near):
    """On this mesh eigenvalues are double. 5π² is one to four digits, and 0 is one with free edges."""
    V = Space(ref, box("quadrilateral", 1), 7)
    check(V.form(laplace), V.form(mass), 3, dirichlet, near)


@pytest.mark.parametrize(
    ("family", "kind", "degree", "near"),
    [
        ("nedelec", "triangle", 1, None),
        ("nedelec", "triangle", 1, 12.0),
        pytest.param("nedelec", "mixed", 2, 0, marks=slow),
        pytest.param("raviart-thomas", "triangle", 1, None, marks=slow),
        pytest.param("raviart-thomas", "hexahedron", 1, None, marks=slow),
    ],
)
def test_fields_with_no_derivative_are_skipped(ref, family, kind, degree, near):
    V = Space(ref, scrambled(kind, 3), degree, family=family)
    check(stiffness(V), V.form(lambda u, x: ((1 + 3 * x[0]) * u, 0)), 3, WALLS, near, above=1e-6)


def test_so_is_the_static_field_between_two_conductors(ref):
    V = Space(ref, Mesh.box((4, 4), periodic=[True, False]), family="nedelec")
    check(stiffness(V) + 3 * V.form(mass), V.form(mass), 3, WALLS, above=3.001)


def test_all_the_modes_of_a_tiny_space(ref):
    V = Space(ref, box("line", 3), 2)
    check(V.form(laplace), V.form(mass), 5, WALLS)


@slow
def test_a_deep_well_has_negative_eigenvalues(ref):
    V = Space(ref, box("line", 100))
    check(V.form(lambda u, du, x: (-3e4 * np.exp(-4e3 * (x[0] - 0.3) ** 2) * u, du)), V.form(mass), 3, WALLS)


@slow
@pytest.mark.parametrize("count", [1, 5])
def test_a_free_solid_has_rigid_motions(ref, count):
    V = Space(ref, scrambled("triangle", 4), 1, 2)
    check(V.form(lambda du: (0, du + du.T + np.trace(du) * np.eye(2))), V.form(mass), count)


@slow
def test_timoshenkos_beam_is_a_mixed_space(ref):
    mesh = box("line", 8)
    W = ceedpy.Mixed(w=Space(ref, mesh, 2), t=Space(ref, mesh, 1))
    M = W.form(lambda w, t: {"w": (w, 0), "t": (t / 100, 0)})
    K = M + W.form(lambda dw, t, dt: {"w": (0, 100 * (dw - t)), "t": (100 * (t - dw[0]), dt)})
    assert eigen(K, M, 3, rtol=1e-5)[0] == pytest.approx(eigenvalues(K.assemble(), M.assemble())[:3], rel=1e-7)


@slow
def test_interior_penalty(ref):
    D = Space(ref, scrambled("triangle", 2), 1, family="discontinuous")
    check(interior_penalty(D), D.form(mass), 2)


@slow
@pytest.mark.parametrize("resource", ["/cpu/self", "/gpu/cuda"], indirect=True)
def test_steps_are_few_on_a_fine_mesh_in_si_units(ceed, steps):
    """A square a millimetre wide. Its lowest level is too large to factorise."""
    V = Space(ceed, scrambled("quadrilateral", 36).transform(lambda x: x / 1e3), 2, family="nedelec")
    values, _ = eigen(stiffness(V), V.form(mass), 3, WALLS)
    assert values == pytest.approx((1e3 * np.pi) ** 2 * np.array([1, 1, 2]), rel=1e-6) and len(steps) <= 20


@slow
@pytest.mark.parametrize("near", [None, 2 * np.pi**2])
def test_float32(near):
    V = Space(ceedpy.Ceed("/cpu/ref", dtype="float32"), box("quadrilateral", 2), 3, family="nedelec")
    values, modes = eigen(stiffness(V), V.form(mass), 3, WALLS, near=near)
    assert values == pytest.approx(np.pi**2 * np.array([1, 1, 2]), rel=1e-3) and modes[0].dtype == "float32"


def test_refusals(ref):
    V, N = (Space(ref, box("quadrilateral", 2), family=family) for family in ("lagrange", "nedelec"))
    K, M, C = V.form(laplace), V.form(mass), Space(ref, V.mesh, dtype=complex)
    for words, call in {
        "K must be of type Form": lambda: eigen(K.assemble(), M),
        "different spaces": lambda: eigen(K, N.form(mass)),
        "count must be": lambda: eigen(K, M, 0),
        "near must be": lambda: eigen(K, M, near=np.nan),
        "no more than 9 unknowns": lambda: eigen(K, M, 10**9),
        "has only 1 modes": lambda: eigen(K, M, 2, WALLS),
        "has only 3 modes": lambda: eigen(stiffness(N), N.form(mass), 4, WALLS),
        "values must be 0": lambda: eigen(K, M, 1, {"all": 1.0}),
        "K must be linear": lambda: eigen(V.form(lambda du: (-1, du)), M),
        "M must be linear": lambda: eigen(K, V.form(lambda u: (u**3, 0))),
        "K must be symmetric": lambda: eigen(V.form(lambda du: (du[0], du)), M),
        "rows are zero": lambda: eigen(K, V.form(mass, boundary="all")),
        "u·Mu is negative": lambda: eigen(K, V.form(lambda u, x: ((0.7 - x[0]) * u, 0))),
        "a multiple of M": lambda: eigen(N.form(lambda u, curl_u, x: (x[0] * u, curl_u)), N.form(mass)),
        "complex": lambda: eigen(C.form(laplace), C.form(mass)),
    }.items():
        with pytest.raises(CeedError, match=words):
            call()


def test_a_tolerance_that_is_out_of_reach_fails(ref):
    V = Space(ref, box("line", 20))
    with pytest.raises(ceedpy.ConvergenceError, match="error stays at"):
        eigen(V.form(laplace), V.form(mass), 1, WALLS, rtol=1e-30)


@slow
def test_a_large_multiple_of_the_mass_does_not_blur_the_modes(ref):
    V = Space(ref, Mesh.box((4, 4)), 2)
    K, M = V.form(laplace), V.form(mass)
    (plain, (exact, *_)), (raised, (ours, *_)) = (eigen(A, M, 3, WALLS) for A in (K, K + 1e7 * M))
    assert raised - 1e7 == pytest.approx(plain, abs=1e-6)
    assert min((ours - exact).norm(), (ours + exact).norm()) < 1e-6 * exact.norm()


def test_near_below_the_gradients_where_the_modes_are_too(ref):
    V = Space(ref, Mesh.box((3, 3)), 1, family="nedelec")
    K, M = stiffness(V), V.form(mass)
    above, below = (eigen(sign * K, M, 2, WALLS, near=sign * 12.0)[0] for sign in (1, -1))
    assert below == pytest.approx(-above[::-1])


@pytest.mark.parametrize(("dtype", "offset", "near"), [("float32", 0, 15000.0), ("float64", 1e8, 3000.0)])
@slow
def test_near_a_value_that_is_far_larger_than_the_gaps(ref, dtype, offset, near):
    mesh = Mesh.box((20, 19))
    V, W = (Space(ceed, mesh, 2) for ceed in (ref, ceedpy.Ceed("/cpu/ref", dtype=dtype)))
    expected, _ = eigen(V.form(laplace), V.form(mass), 2, near=near)
    values, _ = eigen(W.form(laplace) + offset * W.form(mass), W.form(mass), 2, near=near + offset)
    assert values - offset == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("near", "penalty"),
    [(-1e12, 0), (1e300, 0), *(pytest.param(*case, marks=slow) for case in [(-1e6, 0), (100, 1e6), (1e6, 1e6)])],
)
def test_near_a_value_far_from_every_eigenvalue(ref, near, penalty):
    """A penalty opens a wide gap in the spectrum."""
    V = Space(ref, Mesh.box((12,)).transform(lambda x: x + 0.3 * x**2), 2)
    K, M = V.form(laplace) + V.form(lambda u: (penalty * u, 0), boundary="left"), V.form(mass)
    every = eigenvalues(K.assemble(), M.assemble())
    expected = np.sort(every[np.argsort(abs(every - np.clip(near, every[0], every[-1])))[:2]])
    assert eigen(K, M, 2, near=near)[0] == pytest.approx(expected, abs=1e-8 * expected[-1])


@slow
@pytest.mark.parametrize("near", [-1e9, 0])
def test_near_more_equal_values_than_the_block_holds(ref, near):
    V = Space(ref, Mesh.box((4,)), components=6)
    assert eigen(V.form(laplace), V.form(mass), 1, near=near)[0] == pytest.approx([0], abs=1e-9)
    assert eigen(3 * V.form(mass), V.form(mass), 1, near=near)[0] == pytest.approx([3], rel=1e-12)
