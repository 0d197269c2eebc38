"""Affine cells have one geometry each, and parallelepipeds the smallest exact rule. No result may show it."""

import gc
import json
import runpy
import weakref
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from ranks import mpiexec
from small_meshes import box, scrambled
from solid_meshes import solids

import ceedpy
from ceedpy import BackendUnavailableError, Ceed, Mesh, Space
from ceedpy.backends.compilers.cuda import Nvrtc, cuda_target
from ceedpy.backends.generator import stages
from ceedpy.backends.target import COSTS
from ceedpy.cli import main
from ceedpy.interface.context import Context
from ceedpy.interface.execution.action import Action
from ceedpy.interface.objects.operator_base import program_of

SHEAR = np.array([[1.0, 0.3, -0.2], [0.1, 0.8, 0.4], [-0.3, 0.2, 1.3]])


def with_costs(resource, costs):
    ceed = Ceed(resource)
    Context.of(ceed).backend.costs = costs
    return ceed


@cache
def by_point():
    return with_costs("/cpu/ref", COSTS["lanes"]._replace(by_cell=False))


def sheared(kind):
    """Each cell has a size of its own, and is turned at random."""
    if kind in ("prism", "pyramid"):
        return solids(kind, warp=0).transform(lambda x: SHEAR @ x)
    return scrambled(kind, 2, warp=0).transform(lambda x: SHEAR[: len(x), : len(x)] @ (x + x**2))


def wavy(V):
    (u := V.ceed.Vector(V.size)).set_array(0.02 * np.sin(np.arange(V.size) ** 2.0))
    return u


def rubber(du):
    F = np.eye(len(du)) + du
    return 0, F + (np.log(np.linalg.det(F)) - 1) * np.linalg.inv(F).T


def stiffening(du):
    return 0, np.sqrt(1 + np.sum(du * du)) * du


def laplace(du):
    return 0, du


def stored(operator):
    """The numbers in each cell, and at each point."""
    (term,) = program_of(operator).terms
    sizes = {binding.name: binding.size for binding in term.action.inputs}
    return sizes.get("stored by cell", 0), sizes.get("stored", 0)


def points(operator):
    return program_of(operator).terms[0].action.plan.points


def assert_close(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert np.abs(np.asarray(ours) - np.asarray(theirs)).max() <= 2e-13 * np.abs(np.asarray(theirs)).max()


def forms(V, geometry):
    if V.family == "nedelec":
        return [V.form(lambda u, curl_u: (u, curl_u), geometry=geometry)]
    if V.family == "raviart-thomas":
        return [V.form(lambda u, div_u: (u, div_u), geometry=geometry)]
    if V.family == "discontinuous":

        def flux(u, du, n, h):
            jump = (u[0] - u[1]) / h[0] + (du[0] + 2 * du[1]) @ n
            return [jump, -jump], [n * u[1], n * u[0]]

        return [V.form(flux, interior=True, geometry=geometry)]
    k = Space(V.ceed, V.mesh, 0, family="discontinuous")
    return [
        V.form(lambda u, du, k: (u - 1, (1 + k) * du), fields={"k": (k, wavy(k))}, geometry=geometry),
        V.form(lambda u, du, x: (x[0] * u, du), region="near", geometry=geometry),
        V.form(lambda u, du, x: (np.sin(x[0]), (1 + u**2) * du), geometry=geometry),
        V.form(lambda u, du, n: (u + du @ n, 0), boundary="all", geometry=geometry),
        V.form(lambda u: (u, 0), boundary="all", geometry=geometry),
    ]


def results(ceed, mesh, family, geometry):
    V = Space(ceed, mesh, 1 if mesh.dim == 3 else 2, family=family)
    u, change = wavy(V), wavy(Space(ceed, mesh, 1, components=mesh.dim))
    for F in forms(V, geometry):
        J = F.jacobian(u)
        yield from (F @ u, J @ u, J.T @ u, J.diagonal(), F.jacobian(u, wrt="x") @ change)


@pytest.mark.parametrize("geometry", ["stored", pytest.param("recomputed", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("kind", "family"),
    [
        ("quadrilateral", "lagrange"),
        *(pytest.param(kind, "lagrange", marks=pytest.mark.slow) for kind in ("line", "mixed", "prism", "pyramid")),
        *((kind, "discontinuous") for kind in ("triangle", "hexahedron")),
        *(
            (kind, family)
            for kind in ("quadrilateral", "tetrahedron", "hexahedron")
            for family in ("nedelec", "raviart-thomas")
        ),
    ],
)
def test_results_are_those_of_a_geometry_for_each_point(ref, kind, family, geometry):
    mesh = sheared(kind)
    assert_close(results(ref, mesh, family, geometry), results(by_point(), mesh, family, "recomputed"))


def each_way(ceed, kind):
    """By cell, both by cell and by point, and recomputed."""
    mesh = sheared(kind)
    V, W = Space(ceed, mesh, 2), Space(ceed, mesh, 2, 3)
    operators = [V.form(laplace, geometry="stored"), W.form(stiffening, geometry="stored").jacobian(wavy(W))]
    return zip([*operators, V.form(laplace, geometry="recomputed")], map(wavy, (V, W, V)))


@pytest.mark.parametrize(
    ("resource", "kind"),
    [
        ("/cpu/self", "quadrilateral"),
        *(pytest.param("/cpu/self", kind, marks=pytest.mark.slow) for kind in ("hexahedron", "tetrahedron")),
        *(("/gpu/cuda", kind) for kind in ("hexahedron", "tetrahedron")),
        *(pytest.param("/cpu/opencl", kind, marks=pytest.mark.slow) for kind in ("quadrilateral", "triangle")),
    ],
    indirect=["resource"],
)
def test_generated_kernels(resource, kind):
    ceed = Ceed(resource)
    ours = list(each_way(ceed, kind))
    assert stored(ours[0][0]) in [(3, 0), (6, 0)] and all(stored(ours[1][0]))
    assert_close([A @ u for A, u in ours], [A @ u for A, u in each_way(by_point(), kind)])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["hexahedron", "tetrahedron"])
def test_nvrtc_builds_kernels_that_store_by_cell(kind):
    try:
        compiler = Nvrtc(cuda_target("sm_90"))
    except BackendUnavailableError as error:
        pytest.skip(str(error))
    ceed = with_costs("/cpu/ref", COSTS["blocks"])
    for plan in (plan for A, _ in each_way(ceed, kind) for plan in program_of(A).plans()):
        kernel = stages(plan, compiler.target, compiler.dialect).scheduled.kernel
        assert compiler.compile(compiler.dialect.render(kernel)).startswith(b"\x7fELF")


@pytest.mark.parametrize(("kind", "fewer", "more"), [("hexahedron", 27, 64), ("tetrahedron", 4, 4)])
def test_one_entry_of_the_costs_turns_it_off(ref, kind, fewer, more):
    gpu, switched = (with_costs("/cpu/ref", c) for c in (COSTS["blocks"], COSTS["blocks"]._replace(by_cell=False)))
    found = [Space(ceed, sheared(kind), 2).form(laplace) for ceed in (ref, gpu, switched)]
    assert [(stored(F), points(F)) for F in found] == [((6, 0), fewer), ((6, 0), fewer), ((0, 0), more)]


def with_one_point_moved(side, by, scale=1.0, shift=0.0):
    def move(x):
        return SHEAR @ (x + by * (x == 1).all(0)) * scale + shift

    return box("hexahedron", side).transform(move)


@pytest.mark.parametrize(
    ("mesh", "is_affine"),
    [
        (lambda: with_one_point_moved(9, 0), True),
        (lambda: with_one_point_moved(3, 0, scale=1e-30), True),
        (lambda: with_one_point_moved(9, 1e-13), False),
        (lambda: with_one_point_moved(3, 1e-13, scale=1e-30), False),
        (lambda: with_one_point_moved(3, 0, shift=1e6), False),  # there rounding bends the cells
        (lambda: Mesh.box([2, 2]).transform(lambda x: x**20), True),
        (lambda: Mesh.box([2, 2]).transform(lambda x: x**20 + 1e-15 * (x == 0).all(0)), False),  # in a tiny cell
    ],
)
def test_every_cell_has_to_be_affine_but_for_rounding(ref, mesh, is_affine):
    assert bool(stored(Space(ref, mesh(), 1).form(laplace, geometry="stored"))[0]) == is_affine


def test_a_rule_that_the_user_chose_is_kept(ref):
    F = Space(ref, sheared("hexahedron"), 1).form(laplace, quadrature=4)
    assert (stored(F), points(F)) == ((6, 0), 64)


def test_one_kernel_fills_both_stores_and_follows_changes(ref, monkeypatch):
    V, W = (Space(ceed, sheared("hexahedron"), 1, 3) for ceed in (ref, by_point()))
    u, runs, run = ref.Vector(V.size), [], Action.run
    u.set_array(values := np.zeros(V.size), cmode=ceedpy.USE_POINTER)
    J, expected = V.form(rubber, geometry="recomputed").jacobian(u), W.form(rubber).jacobian(wavy(W)) @ wavy(W)
    assert all(stored(J))
    J @ wavy(V)
    values[:] = np.asarray(wavy(V))
    monkeypatch.setattr(Action, "run", lambda *given: runs.append(run(*given)))
    assert_close([J @ wavy(V)], [expected])
    assert len(runs) == 2
    monkeypatch.undo()

    gc.collect()
    gc.disable()
    try:
        vectors = [weakref.ref(vector) for vector in program_of(J).terms[0].inputs[-2:]]
        del J
        assert [vector() is None for vector in vectors] == [True, True]
    finally:
        gc.enable()


SCRIPT = """
import sys, ceedpy
def area(resource, bend):
    mesh = ceedpy.Mesh.box([2, 2]).transform(lambda x: x + bend * x.prod(0))
    V = ceedpy.Space(ceedpy.Ceed(resource), mesh, 2)
    return (u := V.interpolate(lambda x: x[0])).dot(V.form(lambda du: (0, du)) @ u)
if __name__ == "__main__":
    area("/cpu/self", float(sys.argv[1]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("resource", ["/cpu/self"], indirect=True)
@pytest.mark.parametrize("recorded", [0, 0.1])
def test_a_bundle_serves_affine_and_bent_cells_alike(resource, recorded, tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    folder = tmp_path / "bundle"
    assert main(["precompile", "--resource", resource, "--output", str(folder), str(script), str(recorded)]) == 0
    area = runpy.run_path(str(script))["area"]
    assert [area(f"{resource}:modules={folder}:jit=0", bend) for bend in (0, 0.1)] == pytest.approx([1, 1.1], 1e-13)


@pytest.mark.slow
def test_ranks_may_differ_in_whether_their_cells_are_affine():
    alone, spread = (json.loads(mpiexec(n, Path(__file__).with_name("affine_program.py")).stdout) for n in (1, 2))
    assert (alone.pop("points"), spread.pop("points")) == ([16], [9, 16])
    assert spread == pytest.approx(alone, rel=1e-8)
