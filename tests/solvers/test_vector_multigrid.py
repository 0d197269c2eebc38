"""Multigrid in H(curl) and H(div)."""

import numpy as np
import pytest
from family_forms import definite, direct, two_conductors
from small_meshes import DIMENSION, scrambled
from solid_meshes import solids

import ceedpy
from ceedpy import Mesh, Space
from ceedpy.forms.api import discrete_space
from ceedpy.space import sequence

FAMILIES = pytest.mark.parametrize("family", ["nedelec", "raviart-thomas"])
slow = pytest.mark.slow


def mesh_of(kind, side, **options):
    return (scrambled if kind in DIMENSION else solids)(kind, side, **options)


def load(x):
    return np.cos(3 * x[::-1]) + x * x


def solved(F, dirichlet=None, most=30, rtol=1e-8):
    u = (solver := ceedpy.Solver(F, dirichlet, rtol=rtol)).solve()
    assert {step.preconditioner for step in solver.history} == {"multigrid"}
    assert solver.history[0].iterations <= most
    return u, [step.iterations for step in solver.history]


@FAMILIES
@pytest.mark.parametrize("kind", ["mixed", "hexahedron", "tetrahedron", pytest.param("layers", marks=slow)])
def test_prolongations_keep_a_field_and_take_a_potentials_derivative(ref, family, kind):
    V, low = (Space(ref, mesh, degree, family=family) for mesh in [mesh_of(kind, 2)] for degree in (3, 2))
    inside, is_flat = discrete_space(V), kind == "mixed"
    potentials = Space(ref, V.mesh, 3, family=sequence.potentials(inside.dofmap.elements[0]).__name__)
    if family == "nedelec" or is_flat:
        turn = np.array([[0, 1], [-1, 0]]) if family != "nedelec" else np.eye(2 if is_flat else 3)
        cases = {potentials: lambda u, dw: np.sum((u - turn @ dw) ** 2)}
    else:
        cases = {potentials: lambda u, curl_w: np.sum((u - curl_w) ** 2)}
    for W, error in (cases | {low: lambda u, w: np.sum((u - w) ** 2)}).items():
        w = np.random.default_rng(0).standard_normal(W.size)
        u = inside.interpolation_from(discrete_space(W)) @ w
        assert V.integrate(error, u, fields={"w": (W, w)}) < 1e-24 * V.integrate(lambda u: u @ u, u)


@FAMILIES
@pytest.mark.parametrize(
    ("kind", "degree", "sides"),
    [
        ("mixed", 2, (32,)),
        pytest.param("quadrilateral", 1, (36, 72), marks=slow),
        pytest.param("triangle", 6, (3,), marks=slow),
        pytest.param("hexahedron", 1, (9, 13), marks=slow),
        pytest.param("hexahedron", 4, (2,), marks=slow),
        pytest.param("tetrahedron", 1, (7, 10), marks=slow),
        pytest.param("tetrahedron", 5, (1,), marks=slow),
        pytest.param("layers", 1, (8,), marks=slow),
    ],
)
def test_iterations_are_few_on_any_mesh(ref, family, kind, degree, sides):
    spaces = (Space(ref, mesh_of(kind, side), degree, family=family) for side in sides)
    counts = [solved(definite(V, load), {"all": 0.0})[1][0] for V in spaces]
    assert counts[-1] <= counts[0] + 3


@slow
@FAMILIES
def test_with_no_boundary_condition_the_answer_is_that_of_lu(ref, family):
    V = Space(ref, scrambled("tetrahedron", 7), family=family)
    F = definite(V, load) + V.form(lambda u: (2 * u, 0), boundary="far")
    assert np.linalg.norm(np.asarray(solved(F, most=15)[0]) - (u := direct(F))) < 1e-7 * np.linalg.norm(u)


@slow
@pytest.mark.parametrize(("nu", "sigma"), [(1e4, 1), (1e-4, 1e-4), (1, 0)])
def test_coefficients_may_jump_and_the_mass_may_vanish(ref, nu, sigma):
    def eddy_currents(u, curl_u, x):
        is_metal = (abs(x[0] - 0.5) < 0.25) & (abs(x[1] - 0.5) < 0.25)
        return np.where(is_metal, 1, sigma) * (u - load(x)), np.where(is_metal, 1, nu) * curl_u

    solved(Space(ref, scrambled("tetrahedron", 8, warp=0), family="nedelec").form(eddy_currents), {"all": 0.0}, 20)


@slow
@FAMILIES
@pytest.mark.parametrize(("kind", "sides"), [("triangle", [128] * 2), ("tetrahedron", [16] * 3), ("prism", [16] * 3)])
def test_the_mass_may_lie_in_islands(ref, family, kind, sides):
    """Between them u is not unique, but it stays near the load's size."""
    V = Space(ref, Mesh.box(sides, kind), family=family)
    for sigma, rtol in (1.0, 1e-8), (1e-4, 1e-5):  # rounding is larger beside a small load
        u, _ = solved(two_conductors(V, load, sigma), {"all": 0.0}, 13, rtol)
        assert 0.1 < V.integrate(lambda u: u @ u, u) / V.integrate(lambda x: load(x) @ load(x), u) < 100


@slow
@pytest.mark.parametrize(("degree", "side"), [(1, 10), (3, 3)])
def test_magnetostatics_has_no_mass_term_at_all(ref, degree, side):
    """The potential is not unique, but its curl is."""
    V = Space(ref, scrambled("hexahedron", side), degree, family="nedelec")

    def field(x):
        return np.pi * np.array(
            [np.sin(np.pi * x[0]) * np.cos(np.pi * x[1]), -np.cos(np.pi * x[0]) * np.sin(np.pi * x[1]), 0]
        )

    A, _ = solved(V.form(lambda curl_u, x: (0, curl_u - field(x))), {"all": 0.0}, rtol=None)
    assert V.integrate(lambda curl_u, x: np.sum((curl_u - field(x)) ** 2), A) < 0.2 / degree**3


@slow
def test_a_nonlinear_problem_is_linearised_on_every_level(ref):
    V = Space(ref, scrambled("mixed", 6), 3, family="nedelec")
    F = V.form(lambda u, curl_u, x: ((1 + u @ u) * u - 9 * load(x), (1 + curl_u**2) * curl_u))
    u, counts = solved(F)
    assert max(counts) <= 15 and np.allclose(u, ceedpy.solve(F, preconditioner="lu"), atol=1e-7)


@slow
@FAMILIES
def test_float32(family):
    spaces = (
        Space(ceedpy.Ceed("/cpu/ref", dtype=t), scrambled("hexahedron", 3), 2, family=family)
        for t in ("float32", "float64")
    )
    single, double = (np.asarray(solved(definite(V, load), {"all": 0.0}, rtol=None)[0]) for V in spaces)
    assert single.dtype == "float32" and np.linalg.norm(single - double) < 1e-3 * np.linalg.norm(double)
