"""Conjugate gradients."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ..interface import checks
from ..interface.entrywise import Entrywise
from ..interface.errors import CeedError
from ..interface.operators.base import OperatorBase
from ..interface.vector import Vector, compute

MAX_ITERATIONS = 10_000


def _reduce_residual(r: Any, v: Any, *, alpha: Any) -> Any:
    r = r - alpha * v
    return r, r * r


_REDUCE_RESIDUAL = Entrywise(_reduce_residual, 1, "sum")
_ADVANCE = Entrywise(lambda x, p, r, *, alpha, beta: (x + alpha * p, r + beta * p), 2)


@dataclass(frozen=True)
class Convergence:
    iterations: int
    residual: float
    """The norm of b - A x, computed afresh, over that of b."""
    converged: bool


def default_rtol(dtype: Any) -> float:
    return 1e-10 if dtype == "float64" else 1e-5


def cg(
    A: OperatorBase,
    b: Vector,
    *,
    rtol: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    monitor: Callable[[int, float], None] | None = None,
) -> tuple[Vector, Convergence]:
    """Solve A x = b for a symmetric positive definite operator, starting from zero.

    The default `rtol` is 1e-10, or 1e-5 in float32. Rounding can put that out of reach, so with the default a solve
    that can get no further has converged if it has half of those digits. A given `rtol` has to be met.
    `monitor` gets the number and the relative residual of each iteration.
    """
    size = len(checks.instance("b", b, Vector))
    if not isinstance(A, OperatorBase) or A.shape != (size, size):
        found = f"has shape {A.shape}" if isinstance(A, OperatorBase) else f"is {checks.describe(A)}"
        raise CeedError(f"A must be an operator of shape {(size, size)}, to match b, but it {found}")
    is_default = rtol is None
    rtol = default_rtol(b.dtype) if rtol is None else checks.real("rtol", rtol)
    if not rtol >= 0:
        raise CeedError(f"rtol must be at least 0, not {rtol}")
    max_iterations = checks.integer("max_iterations", max_iterations)
    if not math.isfinite(scale := b.norm()):
        raise CeedError("b has entries that are not finite")

    x, r, p, v = (Vector(b._context, size) for _ in range(4))
    x.set_value(0)
    r.copy_from(b)
    iterations, residual, before = 0, float(scale > 0), math.inf
    # Rounding lets the recurrence's residual drift from the true one, so restart from that while it helps.
    while rtol < residual < before / 2 and iterations < max_iterations:
        for norm in islice(_iterate(A, x, r, p, v, scale), max_iterations - iterations):
            iterations += 1
            if monitor:
                monitor(iterations, norm)
            if norm <= rtol:
                break
        A.apply(x, r)
        before, residual = residual, r.axpby(1, -1, b).norm() / scale
    enough = math.sqrt(rtol) if is_default and iterations < max_iterations else rtol
    return x, Convergence(iterations, residual, residual <= enough)


def _iterate(A: OperatorBase, x: Vector, r: Vector, p: Vector, v: Vector, scale: float) -> Iterator[float]:
    """Improve x, whose residual is r, and yield the residual's norm over `scale`.

    r and p are kept divided by `scale`, so that their squares can neither overflow nor underflow.
    """
    p.copy_from(r.scale(1 / scale))
    squares, negligible = r.dot(r), float(np.finfo(r.dtype).eps) ** 4
    while squares > negligible:
        A.apply(p, v)
        if not 0 < (curvature := p.dot(v)) < math.inf:
            raise CeedError(f"CG needs a positive definite operator, but it met a direction with p·Ap = {curvature:g}")
        alpha = squares / curvature
        before, squares = squares, compute(_REDUCE_RESIDUAL, [r, v], [r], alpha)
        compute(_ADVANCE, [x, p, r], [x, p], alpha * scale, squares / before)
        yield math.sqrt(squares)
