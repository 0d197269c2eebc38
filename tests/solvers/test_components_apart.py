"""Multigrid for a field whose components do not read each other, which it coarsens as scalars."""

import numpy as np
import pytest

import ceedpy
from ceedpy.interface.objects.operator_base import program_of
from ceedpy.solvers.sparse.assembly import DenseCells

RATES = np.array([[1.0], [300.0]])


def iterations(solver):
    return sum(step.iterations for step in solver.history)


@pytest.mark.parametrize(
    ("f", "is_apart"),
    [
        (lambda u, du: (du @ [1, 2] + u, RATES * du), True),
        (lambda du: (0, du + du.T), False),
        (lambda u, du: (u[::-1], du), False),
    ],
)
def test_the_cells_matrices_add_up_to_the_operator(ref, f, is_apart):
    V = ceedpy.Space(ref, ceedpy.Mesh.box((2, 3), "triangle"), 1, 2)
    (cells,), A = DenseCells(program_of(F := V.form(f)))(), np.zeros((V.size, V.size))
    assert cells.is_of_scalars == is_apart and len(cells.values) == (3 if is_apart else 6)
    np.add.at(A, (cells.unknowns, cells.columns.T[:, :, None]), cells.values.reshape(-1, *cells.unknowns.shape))
    assert np.allclose(A, F.assemble().toarray())


@pytest.mark.parametrize("second", [0.0, None])
def test_each_component_is_solved_as_it_would_be_alone(ref, second):
    """With None, the second floats."""
    mesh = ceedpy.Mesh.box((50, 50))
    V, S = ceedpy.Space(ref, mesh, 1, 2), ceedpy.Space(ref, mesh, 1)
    F = V.form(lambda du, x: (x - 0.5, RATES * du))
    both = ceedpy.Solver(F, {"left": [0.0, None], "top": [None, second]}, rtol=1e-8, preconditioner="multigrid")
    first = ceedpy.Solver(S.form(lambda du, x: (x[0] - 0.5, du)), {"left": 0.0}, rtol=1e-8)
    u, v = np.asarray(both.solve()).reshape(2, -1)
    y = S.nodes[1]
    assert np.allclose(u, first.solve(), atol=1e-8) and iterations(both) <= iterations(first) + 3
    assert np.ptp(300 * v - (y**3 / 6 - y**2 / 4)) < 1e-7
