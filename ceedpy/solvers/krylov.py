"""Conjugate gradients and restarted GMRES."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..interface import checks
from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.execution.program import Program
from ..interface.memory.vector import Vector, operand
from ..interface.objects.operator_base import ConstrainedOperator, DerivedOperator, OperatorBase, program_of
from .conjugate_gradients import ConjugateGradients
from .flexible_gmres import FlexibleGmres
from .matrix_free import MatrixFree
from .method import Method, Norms
from .preconditioners.public import Jacobi, as_inverse
from .workspace import Linear

MAX_ITERATIONS = 10_000


@dataclass(frozen=True)
class Convergence:
    iterations: int
    residual: float
    """The norm of b - A x, computed afresh, over that of b."""
    converged: bool


def default_rtol(dtype: Any) -> float:
    return 1e-10 if dtype == "float64" else 1e-5


def check_monitor(monitor: object) -> None:
    if monitor is not None and not callable(monitor):
        raise CeedError(f"monitor must be a function, not {checks.describe(monitor)}")


def _checked_system(A: Any, b: Any, rtol: Any, max_iterations: Any) -> tuple[float, int, float]:
    """`rtol`, `max_iterations` and the norm of b."""
    size = len(checks.instance("b", b, Vector))
    if not isinstance(A, OperatorBase) or A.shape != (size, size):
        found = f"has shape {A.shape}" if isinstance(A, OperatorBase) else f"is {checks.describe(A)}"
        raise CeedError(f"A must be an operator of shape {(size, size)}, to match b, but it {found}")
    if (Context.of(A).sharing is None) != (Context.of(b).sharing is None):
        raise CeedError("on several ranks, A and b must both come from a Space, as F and F @ u or V.interpolate(g) do")
    operand("b", b, Vector(Context.of(A), size))
    rtol = default_rtol(b.dtype) if rtol is None else checks.real("rtol", rtol)
    if not rtol >= 0:
        raise CeedError(f"rtol must be at least 0, not {rtol}")
    max_iterations = checks.integer("max_iterations", max_iterations)
    if not math.isfinite(scale := b.norm()):
        raise CeedError("b has entries that are not finite")
    return rtol, max_iterations, scale


def cg(
    A: OperatorBase,
    b: Vector,
    *,
    preconditioner: Linear | None = None,
    rtol: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    monitor: Callable[[int, float], None] | None = None,
) -> tuple[Vector, Convergence]:
    """Solve A x = b for a symmetric positive definite operator, starting from zero.

    The default `rtol` is 1e-10, or 1e-5 in float32. Rounding can put that out of reach, so with the default a solve
    that can get no further has converged if it has half of those digits. A given `rtol` has to be met.
    `monitor` gets the number and the relative residual of each iteration; on a GPU, a batch of iterations at a time.
    """
    is_default = rtol is None
    rtol, max_iterations, scale = _checked_system(A, b, rtol, max_iterations)
    M = None if preconditioner is None else as_inverse(preconditioner, b)
    if M is None and isinstance(A, ConstrainedOperator):
        method: Method = _OnFreeUnknowns(A, b)
    else:
        method = ConjugateGradients(MatrixFree(program_of(A)), M, b, isinstance(preconditioner, Jacobi))
    return _solved(method, b, scale, rtol, is_default, max_iterations, monitor)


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
    rtol, max_iterations, scale = _checked_system(A, b, rtol, max_iterations)
    M = None if preconditioner is None else as_inverse(preconditioner, b)
    method = FlexibleGmres(MatrixFree(program_of(A)), M, b, restart)
    return _solved(method, b, scale, rtol, is_default, max_iterations, monitor)


def _solved(
    method: Method,
    b: Vector,
    scale: float,
    rtol: float,
    is_default: bool,
    max_iterations: int,
    monitor: Callable[[int, float], None] | None,
) -> tuple[Vector, Convergence]:
    check_monitor(monitor or None)

    def watch(iteration: int, residual: float) -> bool:
        if monitor:
            monitor(iteration, residual)
        return False

    iterations, residual = method.solve(b, scale, rtol, max_iterations, watch)
    enough = math.sqrt(rtol) if is_default and iterations < max_iterations else rtol
    return method.x, Convergence(iterations, residual, residual <= enough)


class _OnFreeUnknowns(ConjugateGradients):
    """Once the constrained unknowns are solved for, r and p stay zero there, and the identity's term is left out."""

    def __init__(self, A: ConstrainedOperator, model: Vector) -> None:
        context, terms = Context.of(A), program_of(A).terms
        super().__init__(MatrixFree(Program(context, terms[:-1])), None, model)
        self._whole, self._identity = A, DerivedOperator(context, terms[-1:])

    def _cycle(self, scale: float, residual: float, rtol: float, most: int, weights: Vector | None) -> Norms:
        self.x.axpy(1, known := self._identity @ self.r)
        return super()._cycle(scale, self.r.axpy(-1, known).norm() / scale, rtol, most, weights)

    def _true_residual(self, b: Vector) -> Vector:
        self._whole.apply(self.x, self.r)
        return self.r.axpby(1, -1, b)
