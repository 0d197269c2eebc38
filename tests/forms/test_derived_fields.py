"""What is worked out from a solution: cellwise fields, integrals of arrays, projections and reactions."""

import weakref

import numpy as np
import pytest
from small_meshes import scrambled

import ceedpy
from ceedpy import CeedError, Mesh, Mixed, Space


def two_regions(kind="quadrilateral"):
    box = Mesh.box((4, 2), kind)
    is_left = box.points[box.cells].mean(1)[:, 0] < 0.5
    regions = {"soft": np.flatnonzero(is_left), "hard": np.flatnonzero(~is_left)}
    return Mesh(box.points, box.cells, regions=regions, boundaries={b: box.facets(b) for b in ("left", "right")})


@pytest.mark.parametrize("kind", ["quadrilateral", "triangle"])
def test_a_cellwise_jump_gives_the_exact_flux(ref, kind):
    V = Space(ref, mesh := two_regions(kind))
    by_cell = np.where(mesh.points[mesh.cells].mean(1)[:, 0] < 0.5, 1.0, 9.0)
    for values in by_cell, {"soft": 1.0, "hard": 9.0}, lambda x: np.where(x[0] < 0.5, 1.0, 9.0):
        F = V.form(lambda du, k: (0, k * du), fields={"k": V.cellwise(values)})
        u = ceedpy.solve(F, {"left": 0.0, "right": 1.0}, preconditioner="lu")
        assert F.reaction(u, "right") == pytest.approx(1 / (0.5 + 0.5 / 9), rel=1e-12)
    assert F.reaction(u, ["left", "right"]) == pytest.approx(0, abs=1e-12)


def test_cellwise_follows_the_order_of_the_cells_and_keeps_a_shape(ref):
    mesh = scrambled("mixed", 3, warp=0)
    V = Mixed(a=Space(ref, mesh, family="nedelec"), b=Space(ref, mesh))
    centres = np.concatenate([mesh.points[rows].mean(1) for rows in mesh.cells.values()])
    k = V.cellwise(centres[:, :, None] * [1, 2, 3])
    assert V.integrate(lambda k, x: k[:, 2] - 3 * x, fields={"k": k}) == pytest.approx([0, 0], abs=1e-14)
    np.testing.assert_allclose(k[0].evaluate(k[1], centres.T)[:, 1], 2 * centres.T)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.ones(7), "a row for each of the 8 cells"),
        (2.0, "a row for each"),
        ({"soft": 1.0}, "4 cells lie in none of the regions"),
        ({"steel": 1.0}, "no region 'steel'"),
        ({"soft": [1, 2], "hard": [1, 2, 3]}, "one shape"),
        ({"soft": 1.0, "hard": np.nan}, "4 of the cellwise values are not finite"),
        (["a"] * 8, "real numbers"),
    ],
)
def test_cellwise_refuses(ref, values, message):
    with pytest.raises(CeedError, match=message):
        Space(ref, two_regions()).cellwise(values)


@pytest.mark.parametrize("kind", ["triangle", "hexahedron", "mixed"])
def test_integrals_of_arrays(ref, kind):
    V = Space(ref, mesh := scrambled(kind, 2, warp=0), 2)
    u, dim = V.interpolate(lambda x: x[0] ** 2), mesh.dim
    np.testing.assert_allclose(V.integrate(lambda x: np.outer(x, x)), 0.25 + np.eye(dim) / 12)
    np.testing.assert_allclose(V.integrate(lambda x, n: np.outer(x, n), boundary="all"), np.eye(dim), atol=1e-14)
    np.testing.assert_allclose(V.integrate(lambda u, du: [u, du[0], 2], u), [1 / 3, 1, 2])
    assert type(V.integrate(lambda u: u, u)) is type(V.integrate(lambda u: [u], u)) is float


@pytest.mark.parametrize("kind", ["tetrahedron", "mixed"])
def test_a_projection_keeps_a_gradient(ref, kind):
    V = Space(ref, mesh := scrambled(kind, 2, warp=0), 2, 2)
    u, x = V.interpolate(lambda x: [x[0] * x[1], x[1] ** 2]), np.random.default_rng(0).random((mesh.dim, 5))
    S, slopes = V.project(lambda du: du[:, :2], u)
    assert (S.family, S.degree, S.components) == ("discontinuous", 2, 4)
    np.testing.assert_allclose(S.evaluate(slopes, x), [[x[1], x[0]], [0 * x[0], 2 * x[1]]], atol=1e-10)


@pytest.mark.parametrize("family", ["lagrange", "discontinuous", "nedelec", "raviart-thomas"])
def test_the_error_of_a_projection_is_orthogonal_to_its_space(ref, family):
    mesh = scrambled("mixed", 2)
    W = Mixed(q=Space(ref, mesh, 2, family="raviart-thomas"), u=Space(ref, mesh, 2))
    w = W.interpolate({"q": lambda x: np.sin(3 * x), "u": lambda x: x[0] ** 3})
    onto = Space(ref, mesh, 1, 2 if family in ("lagrange", "discontinuous") else 1, family=family)
    S, p = W.project(lambda q, du, div_q, k: k * q + div_q * du, w, onto, fields={"k": lambda x: 1 + x[1]})
    test = np.random.default_rng(1).random(onto.size)
    fields = {"p": (S, p), "v": (S, test), "k": lambda x: 1 + x[1]}
    error, size = W.integrate(lambda q, du, div_q, k, p, v: [(k * q + div_q * du - p) @ v, p @ v], w, fields=fields)
    assert S is onto
    assert abs(error) < 1e-10 * abs(size)


@pytest.mark.parametrize("is_default", [True, False])
def test_a_loop_of_projections_keeps_its_solver(ref, monkeypatch, is_default):
    V, made, make = Space(ref, Mesh.box((2, 2)), 2), [], ceedpy.Solver.__init__
    monkeypatch.setattr(
        ceedpy.Solver, "__init__", lambda self, *a, **k: made.append(weakref.ref(self)) or make(self, *a, **k)
    )
    onto = None if is_default else V
    found = [V.project(lambda u: u, V.interpolate(k), onto)[1] for k in range(5)]
    np.testing.assert_allclose([np.asarray(u)[3] for u in found], range(5), atol=1e-11)
    assert [solver() is not None for solver in made] == [False, True]
    S, lumped = V.project(lambda x: x[0] ** 3, None, onto, quadrature="lobatto")
    np.testing.assert_allclose(lumped, S.nodes[0] ** 3, atol=1e-11)
    del V, S, onto
    assert not any(solver() for solver in made)


def test_project_refuses(ref):
    V = Space(ref, Mesh.box((2, 2)))
    for options, message in [
        ({"onto": V}, r"returns shape \(2,\), but onto has values of shape \(\)"),
        ({"onto": Mixed(a=V, b=V)}, "onto is mixed"),
        ({"onto": Space(ref, Mesh.box((2, 2)), 1, 2)}, "another mesh"),
        ({"onto": 3}, "onto must be of type Space"),
        ({"quadrature": 1}, "at least 2"),
    ]:
        with pytest.raises(CeedError, match=message):
            V.project(lambda x: x, **options)
    with pytest.raises(CeedError, match="asks for 'du'"):
        V.project(lambda du: du)
    with np.errstate(all="ignore"), pytest.raises(CeedError, match="not finite"):
        V.project(lambda x: np.log(x[0] - 0.5))


def test_reactions_of_mixed_and_vector_families(ref):
    mesh = Mesh.box((3, 2), "triangle")
    W = Mixed(q=Space(ref, mesh, 2, family="raviart-thomas"), p=Space(ref, mesh, 1, family="discontinuous"))
    F = W.form(lambda q, div_q, p: {"q": (q, -p), "p": (-div_q, 0)})
    w = W.interpolate({"q": [-2.0, 0.0], "p": lambda x: 1 + 2 * x[0]})  # Darcy's q = -∇p, which leaves -∫ p v·n
    found = F.reaction(w, "right")
    assert list(found) == ["q"]
    np.testing.assert_allclose(found["q"], [-3, 0], atol=1e-13)
    E = Space(ref, mesh, 1, family="nedelec")
    curl = E.form(lambda curl_u: (0, curl_u))
    np.testing.assert_allclose(curl.reaction(lambda x: [-x[1], x[0]], "right"), [0, 2], atol=1e-13)
    with pytest.raises(CeedError, match="no unknowns on a boundary"):
        W["p"].form(lambda u: (u, 0)).reaction(0.0, "left")
    with pytest.raises(CeedError, match="no boundary"):
        curl.reaction(0.0, {"left": 1})


@pytest.mark.parametrize("cells", [2, 3, 13])
def test_tensors_as_constants_and_functions(ref, cells):
    """However many cells or nodes there are, their axis is not taken for one of the tensor's."""
    V, matrix = Space(ref, Mesh.box([cells])), np.arange(6.0).reshape(2, 3)
    for value in (
        (lambda x: matrix),
        (lambda x: 2 * matrix[..., None] * x[0]),
        (lambda x: [[0, 2 * x[0], 2], matrix[1]]),
    ):
        S, k = V.cellwise(value)
        np.testing.assert_allclose(S.integrate(lambda u: u, k), matrix)
        np.testing.assert_allclose(S.interpolate(value), k)
    np.testing.assert_allclose(S.integrate(lambda u: u, S.interpolate(matrix)), matrix)


def test_a_reaction_names_a_bad_boundary(ref):
    with pytest.raises(CeedError, match="has no boundary"):
        Space(ref, Mesh.box([2])).form(lambda du: (0, du)).reaction(0.0, [["left"]])
