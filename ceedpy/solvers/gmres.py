"""Restarted GMRES."""

import math
from collections.abc import Callable

from ..interface import checks
from ..interface.operators.base import OperatorBase
from ..interface.vector import Vector
from .krylov import MAX_ITERATIONS, Convergence, checked_system
from .preconditioned import Linear, gmres_cycle, like

_STAGNATION = 0.999
"""A whole cycle that leaves this share of the residual would only be repeated."""


def gmres(
    A: OperatorBase,
    b: Vector,
    *,
    preconditioner: Linear | None = None,
    rtol: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    monitor: Callable[[int, float], None] | None = None,
    restart: int = 30,
) -> tuple[Vector, Convergence]:
    """As `cg`, for any square linear operator. It keeps up to `restart` vectors, or twice that if preconditioned."""
    is_default, restart = rtol is None, checks.integer("restart", restart, 1, 2000)
    rtol, max_iterations, scale = checked_system(A, b, preconditioner, rtol, max_iterations)
    x, r = like(b), like(b)
    x.set_value(0)
    r.copy_from(b)
    iterations, residual, before = 0, float(scale > 0), math.inf
    while rtol < residual < _STAGNATION * before and iterations < max_iterations:
        for norm in gmres_cycle(A, preconditioner, x, r, scale, rtol, min(restart, max_iterations - iterations)):
            iterations += 1
            if monitor:
                monitor(iterations, norm)
        A.apply(x, r)
        before, residual = residual, r.axpby(1, -1, b).norm() / scale
    enough = math.sqrt(rtol) if is_default and iterations < max_iterations else rtol
    return x, Convergence(iterations, residual, residual <= enough)
