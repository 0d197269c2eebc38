"""Which terms between cells the continuous levels below a discontinuous space leave out."""

import numpy as np
import pytest

import ceedpy
from ceedpy.forms.api import discrete_space, weak_form
from ceedpy.solvers.linearisation import Linearisation
from ceedpy.space.dirichlet import Dirichlet


def penalty(u, du, n, h):
    jump, k = u[0] - u[1], 1 + u[0] * u[1]
    flux = k * (9 * jump / h[0] - (du[0] + du[1]) @ n / 2)
    return [flux, -flux], [-jump * n / 2] * 2


def upwind_with_a_source(u, n, x):
    flux = np.where(n[0] > 0, u[0], u[1]) * n[0]
    return [flux + x[0], -flux], 0


def absorbing(u):
    return [2 * u[0] - u[1], u[1] - u[0]], 0


def on_kinks(du, n):
    kink = (du[0] - du[1]) @ n
    return 0, [kink * n, -kink * n]


@pytest.mark.parametrize(("f", "kept"), [(penalty, 1), (upwind_with_a_source, 1), (absorbing, 2), (on_kinks, 2)])
def test_the_continuous_level_is_the_same_without_them(ref, f, kept):
    mesh = ceedpy.Mesh.box((2, 2))
    D, V = ceedpy.Space(ref, mesh, 1, family="discontinuous"), ceedpy.Space(ref, mesh, 1)
    F, whole = (S.form(lambda du: (0, du)) + S.form(f, interior=True, quadrature=2) for S in (D, V))
    problem = Linearisation(weak_form(F), Dirichlet(discrete_space(D), None), D.interpolate(0.0))
    level = problem.for_smoothing(discrete_space(V), problem.fixed, u := V.interpolate(lambda x: x[0] * x[1]))
    assert len(level.integrals) == kept
    assert np.allclose(level.operator(u.dtype).assemble().toarray(), whole.jacobian(u).assemble().toarray())
