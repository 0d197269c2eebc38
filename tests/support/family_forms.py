"""Forms for the tests of discontinuous and vector spaces."""

import numpy as np
import pytest
from small_meshes import DIMENSION

SOLIDS_SLOW = [pytest.param(kind, marks=[pytest.mark.slow] if dim == 3 else []) for kind, dim in DIMENSION.items()]


def interior_penalty(D, load=lambda x: 0, wall=lambda x: 0, **options):
    """The symmetric method for -Δu = load, with u = wall on the boundary."""
    penalty = 3.0 * (D.degree + 1) ** 2

    def inside(u, du, n, h):
        jump = u[0] - u[1]
        flux = penalty * (1 / h[0] + 1 / h[1]) / 2 * jump - (du[0] + du[1]) @ n / 2
        return [flux, -flux], [-jump * n / 2] * 2

    def outside(u, du, x, n, h):
        return 2 * penalty / h * (u - wall(x)) - du @ n, (wall(x) - u) * n

    cells = D.form(lambda du, x: (-load(x), du), **options)
    return cells + D.form(inside, interior=True, **options) + D.form(outside, boundary="all", **options)


def upwind(D, wind):
    """Advection, with nothing at the boundary."""

    def flux(u, n):
        through = np.where(wind @ n > 0, u[0], u[1]) * (wind @ n)
        return [through, -through], 0

    return D.form(lambda u: (0, -u * wind)) + D.form(flux, interior=True)


def definite(V, load=lambda x: 0, **options):
    """Curl-curl or div-div, plus mass."""
    if V.family == "nedelec":
        return V.form(lambda u, curl_u, x: (u - load(x), curl_u), **options)
    return V.form(lambda u, div_u, x: (u - load(x), div_u), **options)


def two_conductors(V, load, sigma=1.0):
    """As `definite`, with mass and load only in two boxes inside the unit square or cube."""

    def mass(u, x):
        is_inside = (abs(abs(x[0] - 0.5) - 0.25) < 0.125) & (np.max(abs(x[1:] - 0.5)) < 0.25)
        return np.where(is_inside, sigma, 0) * (u - load(x))

    if V.family == "nedelec":
        return V.form(lambda u, curl_u, x: (mass(u, x), curl_u))
    return V.form(lambda u, div_u, x: (mass(u, x), div_u))


def direct(F):
    """The root of an affine form, by SciPy."""
    from scipy.sparse.linalg import spsolve

    zero = np.zeros(F.space.size)
    return spsolve(F.jacobian(zero).assemble().tocsc(), -(F @ zero))


def eigenvalues(A, M):
    from scipy.linalg import eigh

    return eigh(A.toarray(), M.toarray(), eigvals_only=True)
