"""Bases that are products of unequal factors, against the same bases written out as dense tables."""

from functools import reduce

import numpy as np
import pytest
from kernel_checks import alike, check_energy
from oracle import (
    Element,
    Field,
    Layout,
    Problem,
    assert_close,
    backend_strided,
    direct,
    grad,
    helmholtz,
    interp,
    non_tensor,
    random,
    scrambled,
    strided,
    vector,
    weight,
    with_offsets,
)

import ceedpy
from ceedpy import EVAL_CURL, EVAL_GRAD, EVAL_INTERP
from ceedpy.backends.generator.blocks import heuristics
from ceedpy.backends.generator.blocks.heuristics import Tuning
from ceedpy.backends.generator.dataflow import Dataflow
from ceedpy.backends.launch import arguments
from ceedpy.interface.ir.basis_plan import BasisPlan, Factor, Path
from ceedpy.interface.objects.basis import ProductBasis
from ceedpy.interface.objects.operator_base import program_of


def kron(*tables):
    return reduce(np.kron, tables)


def element_of(plan, dense, weights):
    matrices = {mode: [(np.eye(1), table) for table in tables] for mode, tables in dense.items()}
    return Element(lambda ceed, components: ProductBasis(ceed, plan, components), matrices, kron(*weights))


def scalar(*shapes, collocated=None):
    """A shape is a factor's P, Q and dimension."""
    tables = [random(1 + dim, Q, P, seed=i) for i, (P, Q, dim) in enumerate(shapes)]
    if collocated is not None:
        tables[collocated][0] = np.eye(shapes[collocated][0])
    weights, values = [random(Q, seed=i) + 2 for i, (_, Q, _) in enumerate(shapes)], [each[0] for each in tables]
    slopes = [kron(*values[:i], slope, *values[i + 1 :]) for i in range(len(tables))[::-1] for slope in tables[i][1:]]
    plan = BasisPlan.h1([Factor.of(*each) for each in tables], weights)
    return element_of(plan, {EVAL_INTERP: [kron(*values)], EVAL_GRAD: slopes}, weights)


def nedelec(P, Q):
    """On a hexahedron. Each component has one node fewer along its own axis, and no derivative there."""
    (B, G), b, weights = random(2, Q, P), random(Q, P - 1), [random(Q) + 2] * 3
    whole, short = Factor.of(B, G), Factor.of(b)
    x, y, z = range(3)
    d_dx, d_dy, d_dz = (0, 0, 1), (0, 1, 0), (1, 0, 0)
    curl = [
        [Path(d_dy, z), Path(d_dz, y, -1)],
        [Path(d_dz, x), Path(d_dx, z, -1)],
        [Path(d_dx, y), Path(d_dy, x, -1)],
    ]
    modes = {EVAL_INTERP: [[Path((0, 0, 0), part)] for part in (x, y, z)], EVAL_CURL: curl}
    plan = BasisPlan.of(3, [(whole, whole, short), (whole, short, whole), (short, whole, whole)], modes, weights)
    O = 0 * kron(B, B, b)  # noqa: E741
    dense = {
        EVAL_INTERP: [[kron(B, B, b), O, O], [O, kron(B, b, B), O], [O, O, kron(b, B, B)]],
        EVAL_CURL: [
            [O, -kron(G, b, B), kron(b, G, B)],
            [kron(G, B, b), O, -kron(b, B, G)],
            [-kron(B, G, b), kron(B, b, G), O],
        ],
    }
    return element_of(plan, {mode: map(np.hstack, rows) for mode, rows in dense.items()}, weights)


SCALAR = {
    "by-axis": scalar((3, 5, 1), (4, 2, 1), (5, 6, 1)),
    "facet": scalar((4, 1, 1), (4, 5, 1), (4, 5, 1)),
    "prism": scalar((3, 4, 1), (6, 7, 2)),
    "one-point-along-x": scalar((2, 3, 1), (4, 4, 1), (3, 1, 1), collocated=1),
    "triangle-first": scalar((10, 6, 2), (2, 5, 1)),
}
MARKS = {"by-axis": pytest.mark.core, "one-point-along-x": pytest.mark.slow, "triangle-first": pytest.mark.slow}


def points_of(problem):
    """By factor, as the generator takes them."""
    return Dataflow.of(program_of(problem.operator).terms[0].action.plan).Q


def maxwell(ceed, element, layout, physics=None):
    both = [interp(layout, element), Field(EVAL_CURL, layout, element)]
    return Problem(ceed, [*both, weight(element)], both, physics)


def linear(*fields):
    """Of the first two fields, with every output depending on every input."""
    x = [*fields[0], *fields[1]]
    y = [fields[-1][0] * sum(a * b for a, b in zip(x, row)) for row in random(len(x), len(x))]
    return y[: len(fields[0])], y[len(fields[0]) :]


def matrix_of(problem):
    return np.column_stack([problem.expected(unit)[None] for unit in np.eye(len(problem.x))])


@pytest.mark.parametrize("name", [pytest.param(n, marks=MARKS.get(n, ())) for n in SCALAR])
def test_scalar_elements(ceed, name):
    element = SCALAR[name]
    problem = helmholtz(ceed, element, scrambled(ceed, 21, element.nodes, 2))
    assert len(points_of(problem)) > 1
    problem.check()


@pytest.mark.slow
@pytest.mark.parametrize("geometry", ["stored", "linear"])
def test_components_that_are_split(ceed, geometry):
    element, mapping = scalar((5, 6, 1), (4, 7, 1), (6, 8, 1)), scalar((2, 6, 1), (2, 7, 1), (2, 8, 1))
    layout = scrambled(ceed, 21, element.nodes, 3)
    stored = direct(backend_strided(ceed, 21, element.points, 4), "data")
    data = stored if geometry == "stored" else grad(scrambled(ceed, 21, 8, 2, seed=1), mapping, "data")
    check_energy(Problem(ceed, [grad(layout, element), data], [grad(layout, element)], alike(3)))


def test_double_buffering(resource, monkeypatch):
    ceed = ceedpy.Ceed(resource)
    if ceed.resource != "/gpu/cuda" or not ceed._context.backend.target.async_copies:
        pytest.skip("it needs CUDA's asynchronous copies")
    monkeypatch.setattr(heuristics, "default_tuning", lambda *_: Tuning(64, 255, turns=3, point_buffers=2))
    monkeypatch.setattr(arguments, "LEAST_BLOCKS", 2)
    element = scalar((5, 6, 1), (3, 6, 1), (4, 6, 1))
    problem = helmholtz(ceed, element, scrambled(ceed, 37, element.nodes))
    assert "cp.async.cg" in problem.operator.source()
    problem.check()


@pytest.mark.parametrize(
    ("P", "Q", "restriction"),
    [
        pytest.param(3, 4, scrambled, marks=pytest.mark.core),
        (2, 3, strided),
        pytest.param(3, 3, backend_strided, marks=pytest.mark.slow),
    ],
)
def test_a_part_for_each_component(ceed, P, Q, restriction):
    element = nedelec(P, Q)
    problem = maxwell(ceed, element, restriction(ceed, 19, element.nodes, 2))
    assert points_of(problem) == (Q, Q, Q)
    problem.check()


@pytest.mark.slow
def test_parts_with_a_two_pass_scatter(make_ceed):
    ceed, element = make_ceed(deterministic=True), nedelec(3, 4)
    check_energy(maxwell(ceed, element, scrambled(ceed, 19, element.nodes)))


@pytest.mark.parametrize("band", [1, 3])
def test_parts_with_orientations(ceed, band):
    element, generator = nedelec(3, 2), np.random.default_rng(0)
    offsets = np.arange(11 * element.nodes).reshape(11, -1)
    rows = generator.choice(np.array([-1, 1], np.int8), (*offsets.shape, band))
    sizes = *offsets.shape, 1, 1, offsets.size, offsets
    if band == 1:
        restriction = ceed.OrientedElemRestriction(*sizes, rows[..., 0] < 0)
    else:
        restriction = ceed.CurlOrientedElemRestriction(*sizes, rows)
    T = sum(rows[..., k, None] * np.eye(element.nodes, k=k - band // 2) for k in range(band))
    problem = maxwell(ceed, element, Layout(restriction, offsets[None], offsets.size))
    assert points_of(problem) == (2, 2, 2)
    unoriented = problem.expected(np.einsum("eij,ej->ei", T, problem.x[offsets]).ravel())[None]
    assert_close(problem.operator @ problem.x, np.einsum("eij,ei->ej", T, unoriented[offsets]).ravel())


def test_a_part_that_no_path_reaches_is_written_as_zero(ceed):
    B, weights = random(3, 2), [np.ones(3)] * 2
    plan = BasisPlan.of(2, [[Factor.of(B)] * 2] * 2, {EVAL_INTERP: [[Path((0, 0), 1, -1)]]}, weights)
    element = element_of(plan, {EVAL_INTERP: [np.hstack([0 * kron(B, B), -kron(B, B)])]}, weights)
    field = interp(strided(ceed, 9, 8, 1), element)
    Problem(ceed, [field], [field]).check()


def test_beside_a_dense_basis(ceed):
    element, other = nedelec(2, 2), non_tensor(3, 5, 8)
    inputs = [Field(EVAL_CURL, scrambled(ceed, 9, element.nodes), element), weight(element)]
    problem = Problem(ceed, inputs, [grad(scrambled(ceed, 9, other.nodes), other)])
    assert points_of(problem) == (8,)
    problem.check()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["prism", "nedelec", "facet"])
def test_diagonals_and_the_matrix(ceed, name):
    element = nedelec(2, 3) if name == "nedelec" else SCALAR[name]
    offsets = np.add.outer([0, 3], np.arange(element.nodes))
    offsets[1, -1] = offsets[1, 0]
    layout = with_offsets(ceed, offsets, element.nodes + 3, 2, interlaced=True)
    problem = maxwell(ceed, element, layout, linear) if name == "nedelec" else helmholtz(ceed, element, layout, linear)
    A, diagonal, blocks = matrix_of(problem), ceed.Vector(layout.length), ceed.Vector(2 * layout.length)
    problem.operator.linear_assemble_diagonal(diagonal)
    assert_close(diagonal, A.diagonal())
    problem.operator.linear_assemble_point_block_diagonal(blocks)
    assert_close(blocks, np.ravel([A[i : i + 2, i : i + 2] for i in range(0, len(A), 2)]))
    assert_close(problem.operator.assemble().toarray(), A)


def test_fast_diagonalisation_by_axis(ref):
    element = scalar((3, 5, 1), (2, 2, 1), (4, 6, 1))
    layout = strided(ref, 3, element.nodes, 1)
    both = [interp(layout, element), grad(layout, element)]
    scales = np.array([2.0, 3.0, 5.0])
    physics = lambda u, du, w: (u * w[0], [k * slope * w[0] for k, slope in zip(scales, du)])  # noqa: E731
    problem = Problem(ref, [*both, weight(element)], both, physics)
    inverse = problem.operator.create_fdm_element_inverse()
    assert_close(inverse @ problem.expected()[None], problem.x, digits_lost=8)


def test_projection_by_axis(ref):
    low, high = scalar((2, 5, 1), (3, 4, 1)), scalar((4, 5, 1), (3, 4, 1))
    x, y = random(low.nodes), ref.Vector(high.nodes)
    low.make(ref, 1).create_projection(high.make(ref, 1)).apply(1, EVAL_INTERP, vector(ref, x), y)
    source, target = (element.matrices[EVAL_INTERP][0][1] for element in (low, high))
    assert_close(y, np.linalg.lstsq(target, source @ x, rcond=None)[0], digits_lost=5)


def test_a_facet_costs_a_fraction_of_its_cell(ref):
    V = ceedpy.Space(ref, ceedpy.Mesh.box([1, 1, 1]), 8)
    cell = V.form(lambda du: (0, du), geometry="recomputed")
    sides = V.form(lambda du, n: (du @ n, 0), boundary="all", geometry="recomputed")
    assert sides.get_flops_estimate() / 6 < cell.get_flops_estimate() / 5
