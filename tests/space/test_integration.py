"""The choice of a quadrature rule, and the unit of length."""

import numpy as np
import pytest
from small_meshes import box, scrambled

from ceedpy import Ceed, Mesh, Space
from ceedpy.backends.target import COSTS
from ceedpy.forms.geometry import chosen_geometry
from ceedpy.interface.context import Context
from ceedpy.interface.objects.operator_base import program_of


def points(F):
    return max(term.action.plan.points for term in program_of(F).terms)


RULES = {  # on tetrahedra of degree 2, where the default has 31 points
    "laplace": (lambda du: (-1, du), 4),
    "mass": (lambda u: (u, 0), 11),
    "load": (lambda x: (x[0], 0), 6),
    "field": (lambda du, k: (0, k * du), 11),
    "parameter": (lambda du, *, c=2.0: (0, np.where(c > 1, du / np.sqrt(c), 0)), 4),
    "cubic": (lambda u, du: (0, (1 + u**2) * du), 23),
    "too high": (lambda u: (u**4, 0), 31),
    "quotient": (lambda u, du: (0, du / (3 + u)), 31),
    "kink": (lambda u: (abs(u), 0), 31),
    "jump": (lambda x: (1.0 * (x[0] > 0.3), 0), 31),
}


@pytest.mark.parametrize(("f", "count"), RULES.values(), ids=RULES)
def test_a_straight_simplex_gets_the_smallest_exact_rule(ref, f, count):
    V = Space(ref, scrambled("tetrahedron", 1), 2)
    u, w, k = np.random.default_rng(0).uniform(-1, 1, (3, V.size))
    F, full = (V.form(f, fields={"k": k}, quadrature=rule) for rule in (None, 4))
    assert (points(F), points(full)) == (count, 31)
    assert F @ u == pytest.approx(full @ u, abs=1e-13)
    assert F.jacobian(u) @ w == pytest.approx(full.jacobian(u) @ w, abs=1e-13)


def test_any_function_of_a_linear_gradient_takes_one_point(ceed):
    V = Space(ceed, scrambled("tetrahedron", 2))
    u = np.random.default_rng(0).random(V.size)
    F, full = (V.form(lambda du: (1, du / np.sqrt(1 + du @ du)), quadrature=rule) for rule in (None, 3))
    assert points(F) == 1 and F @ u == pytest.approx(full @ u, abs=1e-13)


@pytest.mark.parametrize("kind", ["mixed", "triangle", "tetrahedron"])
@pytest.mark.parametrize("order", [1, 2])
def test_lowering_the_rule_changes_no_integral(ref, kind, order):
    V = Space(ref, scrambled(kind, 2).transform(lambda x: x + 0.05 * x[::-1] ** 2, order), 3)
    u = np.random.default_rng(0).random(V.size)
    for f, where in (
        (lambda u, du, x: u * du[0] + x[1], None),
        (lambda du, n, u: u * du @ n, "all"),
        (lambda u: u, "all"),
    ):
        expected = V.integrate(f, u, where, quadrature=3 + 2 * order)
        assert V.integrate(f, u, where) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("kind", ["line", "triangle", "hexahedron", "surface"])
@pytest.mark.parametrize(
    ("dtype", "length"), [("float32", 1e-17), ("float32", 1e15), ("float64", 1e-130), ("float64", 1e120)]
)
@pytest.mark.parametrize("geometry", ["stored", "recomputed"])
def test_nothing_depends_on_the_unit_of_length(kind, dtype, length, geometry):
    ceed = Ceed("/cpu/ref", dtype=dtype)
    mesh = box(kind, 2) if kind != "surface" else Mesh.box((2, 2)).transform(lambda x: [*x, x[0] * x[1]])

    def results(unit):
        V, dim = Space(ceed, mesh.transform(lambda x: unit * (x + 0.1 * x**2)), 2), mesh.dim
        u = V.interpolate(lambda x: (x[0] / unit) ** 2)
        forms = {
            dim - 2: V.form(lambda du: (0, du), geometry=geometry),
            dim - 1: V.form(lambda u: (u, 0), boundary="all", geometry=geometry),
        }
        flux = V.form(lambda du, n: (du @ n, 0), boundary="all", geometry=geometry)
        found = [np.asarray(F @ u, float) / unit**power for power, F in [*forms.items(), (dim - 2, flux)]]
        if abs(dim * np.log10(unit)) < 300:
            found.append([V.integrate(lambda u: u, u) / unit**dim])
        return np.concatenate([[V.integrate(1.0, boundary="all") / unit ** (dim - 1)], *found])

    found = results(length)
    assert found == pytest.approx(results(1.0)[: len(found)], abs=2000 * float(np.finfo(dtype).eps))


@pytest.mark.parametrize(
    ("components", "degree", "expected"),
    [(1, 1, "stored"), (1, 2, "stored"), (1, 4, "stored"), (3, 1, "stored"), (3, 2, "stored"), (3, 4, "recomputed")],
)
def test_a_gpu_recomputes_straight_tetrahedra_only_beside_much_other_work(components, degree, expected, monkeypatch):
    ceed = Ceed("/cpu/ref")
    monkeypatch.setattr(Context.of(ceed).backend, "costs", COSTS["blocks"])
    V = Space(ceed, box("tetrahedron", 1), degree, components)
    F = V.form(lambda du: (0, du + du.T + np.trace(du) * np.eye(3) if components > 1 else du), geometry="recomputed")
    assert chosen_geometry(F) == expected
