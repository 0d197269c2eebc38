"""Nodes, values at points, probes, and interpolation between spaces."""

import numpy as np
import pytest
from small_meshes import DIMENSION, KINDS, box, scrambled

import ceedpy
from ceedpy import CeedError, Mesh, Mixed, Space
from ceedpy.mesh import search

VECTOR_FAMILIES = ["nedelec", "raviart-thomas"]
SLOPES = np.array([[1.0, -2, 0.5], [3, 0.25, -1], [-1.5, 2, 4]])


def bent(x):
    return x + 0.08 * np.sin(3 * np.roll(x, 1, 0) + 1)


def in_box(dim, count=40, margin=0.0):
    return np.random.default_rng(dim).uniform(margin, 1 - margin, (dim, count))


def affine(x):
    return SLOPES[: len(x), : len(x)] @ x + 1


def noise(V):
    return np.random.default_rng(0).normal(size=V.size)


def assert_close(found, expected, tolerance=1e-11):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_an_affine_function_is_exact_on_curved_cells(ref, kind):
    dim = DIMENSION[kind]
    V = Space(ref, scrambled(kind, 3).transform(bent, degree=3), 3, components=dim)
    x, u = np.hstack([bent(in_box(dim, margin=0.01)), V.nodes[:, ::7]]), V.interpolate(affine)
    assert_close(V.evaluate(u, x).reshape(dim, -1), affine(x))
    gradients = V.evaluate(u, x, lambda du: du).reshape(dim, dim, -1)
    assert_close(gradients, SLOPES[:dim, :dim, None].repeat(x.shape[1], 2), 1e-10)
    assert_close(V.evaluate(None, x, lambda x: x), x)


@pytest.mark.parametrize("kind", KINDS)
def test_each_node_has_its_own_unknown(ref, kind):
    V = Space(ref, scrambled(kind, 2).transform(bent, degree=2), 3, components=2)
    assert_close(V.evaluate(noise(V), V.nodes).ravel(), noise(V))
    with pytest.raises(ValueError, match="read-only"):
        V.nodes[0] = 0


@pytest.mark.parametrize("family", ["lagrange", "discontinuous", *VECTOR_FAMILIES])
@pytest.mark.parametrize("kind", ["mixed", "tetrahedron", "hexahedron"])
def test_values_and_derivatives_agree_with_a_kernel_s(ref, kind, family):
    """A rule of one point has it at each cell's centre, which the node of degree 0 tells."""
    mesh = scrambled(kind, 2).transform(bent, degree=2)
    V, cells = Space(ref, mesh, 2, family=family), Space(ref, mesh, 0, family="discontinuous")
    functions = {
        "nedelec": lambda k, curl_k, x: np.sum(k * x) + np.sum(curl_k) ** 2,
        "raviart-thomas": lambda k, div_k, x: np.sum(k * x) + div_k**2,
    }
    f, fields = functions.get(family, lambda k, dk, x: k + dk @ x), {"k": (V, noise(V))}

    def at_centres(g):
        return np.asarray(cells.form(g, fields=fields, quadrature=1) @ cells.interpolate(0))

    def load(*values):
        return f(*values), 0

    load.__wrapped__ = f
    expected = at_centres(load) / at_centres(lambda: (1.0, 0))
    np.testing.assert_allclose(cells.evaluate(None, cells.nodes, f, fields=fields), expected, 1e-10, 1e-10)


@pytest.mark.parametrize("family", ["lagrange", "discontinuous", *VECTOR_FAMILIES])
@pytest.mark.parametrize("kind", ["mixed", "tetrahedron", "hexahedron"])
def test_a_probe_and_its_transpose(ref, kind, family):
    components, x = 1 if family in VECTOR_FAMILIES else 2, bent(in_box(DIMENSION[kind], 9, 0.02))
    V = Space(ref, scrambled(kind, 2).transform(bent, degree=2), 2, components, family=family)
    P, values = V.probe(x), V.evaluate(noise(V), x).ravel()
    assert_close(P @ noise(V), values)
    assert (P.T @ np.cos(values)) @ noise(V) == pytest.approx(values @ np.cos(values), rel=1e-11)


def test_a_probe_searches_once(ref, monkeypatch):
    V, x = Space(ref, Mesh.box([2, 2])), in_box(2)
    probe = V.probe(x)
    monkeypatch.delattr(search.Locator, "locate")
    monkeypatch.delattr(search.Locator, "batches")
    for axis in range(2):
        assert_close(probe @ V.nodes[axis], x[axis])


def test_a_point_load_gives_green_s_function(ref):
    V = Space(ref, Mesh.box([8]), 2)
    solver = ceedpy.Solver(V.form(lambda du: (0, du)), dirichlet={"all": 0.0})
    u, x = solver.solve(rhs=V.probe([0.25]).T @ np.array([2.0])), np.linspace(0, 1, 11)
    assert_close(V.evaluate(u, x), 2 * np.minimum(0.75 * x, 0.25 * (1 - x)), 1e-8)


def test_a_mixed_space(ref):
    mesh, x = scrambled("mixed", 2, warp=0), in_box(2, 5)
    W = Mixed(q=Space(ref, mesh, 2, family="raviart-thomas"), v=Space(ref, mesh, 2, 2), p=Space(ref, mesh, 1))
    w = W.interpolate({"q": affine, "v": lambda x: x**2, "p": lambda x: x[0]})
    values = W.evaluate(w, x)
    for name, expected in {"q": affine(x), "v": x**2, "p": x[0]}.items():
        assert_close(values[name], expected)
    assert_close(W.evaluate(w, x, lambda div_q, dv, p: div_q + dv[1, 1] * p), 1.25 + 2 * x[1] * x[0])
    assert_close(np.asarray(W.probe(x) @ w), np.concatenate([part.ravel() for part in values.values()]))
    assert W.nodes["p"] is W["p"].nodes
    assert W.dofs("far", "p").tolist() == (W.size - W["p"].size + W["p"].dofs("far")).tolist()
    assert W.dofs("far", 2).tolist() == (W["q"].size + W["v"].dofs("far", 1)).tolist()

    finer = mesh.refine()
    X = Mixed(p=Space(ref, finer, 2), q=Space(ref, finer, 1, 2), v=Space(ref, finer, 2, 2))
    for name, found in X.evaluate(X.interpolate((W, w)), x).items():
        assert_close(found, values[name])
    assert_close(X.evaluate(X.interpolate({"p": (W["p"], W.split(w)["p"]), "q": 2.0}), x)["p"], x[0])


@pytest.mark.parametrize("family", ["lagrange", *VECTOR_FAMILIES])
def test_dofs_are_those_on_the_boundary(ref, family):
    V = Space(ref, box("tetrahedron", 2), 2, 1 if family in VECTOR_FAMILIES else 3, family=family)
    on_top, count = np.flatnonzero(V.nodes[2] > 1 - 1e-12), V.nodes.shape[1]
    assert V.dofs("top").tolist() == [c * count + node for c in range(V.components) for node in on_top]
    assert V.dofs("top", V.components - 1).tolist() == (V.size - count + on_top).tolist()
    assert V.dofs(["top", "left"]).tolist() == np.union1d(V.dofs("top"), V.dofs("left")).tolist()


def test_parameters_fields_arrays_and_h(ref):
    V, x = Space(ref, Mesh.box([2, 8]), 2), in_box(2, 3)

    def f(u, dk, h, *, scale=3.0):
        return [[u * scale, h], [dk[0], 1], [np.where(u > 0.5, u, 0), 0]]

    found = V.evaluate(lambda x: x[0], x, f, fields={"k": lambda x: x[0] * x[1]})
    one = np.ones(3)
    assert_close(found, np.array([[3 * x[0], one / 4], [x[1], one], [x[0] * (x[0] > 0.5), 0 * one]]))


@pytest.mark.parametrize("kind", KINDS)
def test_h_is_what_a_form_sees(ref, kind):
    V = Space(ref, scrambled(kind, 2).transform(lambda x: 1e-9 * bent(x), degree=2), 0, family="discontinuous")
    assert_close(1e9 * V.evaluate(None, V.nodes, lambda h: h), 1e9 * np.asarray(V.project(lambda h: h)[1]))


def test_a_state_and_its_eigenvalues(ref):
    V, x = Space(ref, scrambled("mixed", 2, warp=0), 2, 2), in_box(2, 5)
    F = V.form(lambda du, strain: (0, du, {"strain": du + du.T}), state={"strain": np.zeros((2, 2))})
    F.commit(lambda x: [x[0] * x[1], x[0]])
    strain, (S, values) = np.array([[2 * x[1], x[0] + 1], [x[0] + 1, 0 * x[0]]]), F.state["strain"]
    assert_close(S.evaluate(values, x), strain)
    assert_close(np.asarray(S.probe(x) @ values), strain.ravel())
    found = V.evaluate(None, x, lambda strain: np.linalg.eigvalsh(strain), fields=F.state)
    assert_close(found, np.linalg.eigvalsh(strain.T).T)


def test_a_hole_and_a_bend_do_not_hide_points(ref):
    def spiral(x):
        return (1 + 0.05 * x[1] + 0.2 * x[0]) * np.array([np.cos(12 * x[0]), np.sin(12 * x[0])])

    V, x = Space(ref, Mesh.box([12, 3]).transform(spiral, degree=6), 6), in_box(2, 300, 0.01)
    u = V.interpolate(lambda x: x[0])
    assert_close(V.evaluate(u, spiral(x)), spiral(x)[0])
    assert np.isnan(V.evaluate(u, spiral(x * [[0.4], [0.5]] + [[0], [1.2]]), outside=np.nan)).all()


@pytest.mark.parametrize("kind", ["quadrilateral", "triangle", "hexahedron", "tetrahedron"])
def test_points_beside_a_slanted_stack_try_few_of_its_layers(ref, monkeypatch, kind):
    dim, tried, preimages = DIMENSION[kind], [], search.preimages
    turn = np.linalg.qr(SLOPES[:dim, :dim])[0] * [*[1] * (dim - 1), 1e-3]
    V, x = Space(ref, Mesh.box((*[1] * (dim - 1), 300), kind).transform(lambda x: turn @ x)), in_box(dim)
    x[0, ::2] = 1 + 1e-4
    monkeypatch.setattr(search, "preimages", lambda *given: tried.append(given[1].shape[-1]) or preimages(*given))
    found = V.evaluate(V.interpolate(lambda x: x[0]), turn @ x, outside=np.nan)
    np.testing.assert_allclose(found, np.where(x[0] > 1, np.nan, (turn @ x)[0]), atol=1e-11)
    assert sum(tried) < 30 * x.shape[1]


@pytest.mark.parametrize("kind", KINDS)
def test_the_boxes_alone_find_every_point_of_thin_curved_cells(ref, monkeypatch, kind):
    dim = DIMENSION[kind]
    turn = np.linalg.qr(SLOPES[:dim, :dim])[0] * [1, 0.1, 1e-3][:dim]
    V = Space(ref, scrambled(kind, 3).transform(lambda x: 100 + turn @ bent(x), degree=2), 2)
    monkeypatch.setattr(search, "_LONGEST_WALK", 0)
    assert_close(V.evaluate(u := noise(V), V.nodes), u, 1e-7)


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e7), ([[1], [1e-7]], 0)])
def test_the_mesh_s_size_and_place_do_not_matter(ref, scale, shift):
    mesh, x = scrambled("mixed", 4), np.hstack([in_box(2), [[0, 1, 1], [0, 0.3, 1]]])
    V = Space(ref, mesh.transform(lambda x: x * scale + shift), 1)
    u = V.interpolate(lambda x: ((x - shift) / scale).sum(0))
    assert_close(V.evaluate(u, x * scale + shift), x.sum(0), 1e-8)


def test_a_surface_in_space(ref):
    def lifted(x):
        return np.array([x[0], x[1], x[0] * x[1]])

    V, x = Space(ref, Mesh.box([3, 3], "triangle").transform(lifted, degree=2), 2), lifted(in_box(2))
    u = V.interpolate(lambda x: x[2])
    assert_close(V.evaluate(u, x), x[2])
    normals = np.array([-x[1], -x[0], 1 + 0 * x[0]])
    assert_close(V.evaluate(u, x, lambda du: du), [[0], [0], [1]] - normals / (normals**2).sum(0))
    assert (V.evaluate(u, x + 1e-3 * normals, outside=-1) == -1).all()


def test_bad_input(ref):
    V, D = Space(ref, Mesh.box([2, 2]), 1), Space(ref, Mesh.box([2, 2]), 1, family="discontinuous")
    u, x = V.interpolate(1.0), np.array([[0.5, 1.001, 1e300], [0.5, 0.5, 0]])
    assert V.evaluate(u, x, outside=7).tolist() == [1, 7, 7]
    assert V.evaluate(u, np.zeros((2, 0))).shape == (0,) and V.evaluate(u, [0.5, 0.5]).shape == (1,)
    assert (V.probe(np.zeros((2, 0))).T @ np.zeros(0)).tolist() == [0] * V.size
    faults = {
        r"point 1, at \[1.001, 0.5\], is outside the mesh, and so are 1 more": lambda: V.evaluate(u, x),
        "point 1, at .* is outside the mesh": lambda: V.probe(x),
        r"shape \(2, n\).*transpose": lambda: V.evaluate(u, x.T),
        "point 0 is not finite": lambda: V.evaluate(u, [np.nan, 0]),
        "outside must be a number": lambda: V.evaluate(u, x, outside=[1, 2]),
        "u has length 16": lambda: V.evaluate(D.interpolate(0), x),
        "asks for 'n'": lambda: V.evaluate(u, x, lambda n: n),
        "expected a pointwise function": lambda: V.evaluate(u, x, 0.0),
        "belong to cells": lambda: D.dofs("left"),
        "component must": lambda: V.dofs("left", 1),
        "has 1 components, but the space has 2": lambda: Space(ref, V.mesh, 1, 2).interpolate((V, u)),
        "have 3 coordinates, but the other's have 2": lambda: Space(ref, Mesh.box([1] * 3)).interpolate((V, u)),
        "is mixed; give one part": lambda: V.interpolate((Mixed(a=V, b=V), {})),
    }
    for message, call in faults.items():
        with pytest.raises(CeedError, match=message):
            call()


@pytest.mark.parametrize("kind", ["mixed", "tetrahedron", "hexahedron"])
def test_interpolation_between_families_and_meshes(ref, kind):
    dim, x = DIMENSION[kind], in_box(DIMENSION[kind])
    mesh, other = scrambled(kind, 2, warp=0), box("triangle" if dim == 2 else "hexahedron", 3)
    W = Space(ref, mesh, 1, dim)
    w = W.interpolate(affine)
    for where, family, degree in [
        (mesh, "discontinuous", 2),
        (mesh, "lagrange", 3),
        (mesh, "nedelec", 3),
        (mesh, "raviart-thomas", 2),
        (other, "nedelec", 2),
        (mesh, "discontinuous", 1),
        (other, "raviart-thomas", 2),
        (other, "lagrange", 1),
        (other, "discontinuous", 0),
    ]:
        V = Space(ref, where, degree, 1 if family in VECTOR_FAMILIES else dim, family=family)
        W, w = V, V.interpolate((W, w))
        assert_close(np.asarray(w), np.asarray(V.interpolate(affine)))
        assert_close(V.evaluate(w, x if degree else V.nodes), affine(x if degree else V.nodes))


@pytest.mark.parametrize("family", ["lagrange", "discontinuous", *VECTOR_FAMILIES])
def test_a_refined_mesh_holds_the_same_function(ref, family):
    W, x = Space(ref, scrambled("mixed", 2), 2, family=family), in_box(2)
    V = Space(ref, W.mesh.refine(), 2, family=family)
    assert_close(V.evaluate(V.interpolate((W, noise(W))), x), W.evaluate(noise(W), x), 1e-10)


def test_a_jump_is_averaged_on_one_mesh(ref):
    mesh = Mesh.box([2, 1])
    D, V = Space(ref, mesh, 0, family="discontinuous"), Space(ref, mesh, 1)
    assert_close(np.asarray(V.interpolate((D, lambda x: 1.0 * (x[0] > 0.5)))), V.nodes[0])


def test_nodes_beyond_the_other_mesh(ref):
    def ring(x):
        return (1 + x[0]) * np.array([np.cos(x[1]), np.sin(x[1])])

    W, V = (Space(ref, Mesh.box([n, n]).transform(ring), 1) for n in (3, 7))
    assert np.isnan(W.evaluate(0.0, V.nodes, outside=np.nan)).any()
    assert_close(np.asarray(V.interpolate((W, lambda x: x[0] - x[1]))), V.nodes[0] - V.nodes[1])
    W, V = Space(ref, Mesh.box([4, 4])), Space(ref, Mesh.box([4, 4]).transform(lambda x: 2 * x))
    with pytest.raises(CeedError, match=r"node .* is outside the other mesh.*outside=0.0"):
        V.interpolate((W, 1.0))
    assert_close(np.asarray(V.interpolate((W, 1.0), outside=0)), 1.0 * (V.nodes.max(0) <= 1))
