"""CG's iterations on several ranks, with one exchange and two sums over the ranks in each."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..interface.entrywise import Entrywise
from ..interface.errors import CeedError
from ..interface.operators.base import ConstrainedOperator, OperatorBase
from ..interface.operators.energy import Energy, pairs
from ..interface.vector import Vector, compute


def _reduce(r: Any, v: Any, *, alpha: Any) -> Any:
    r = r - alpha * v
    return r, r * r


_REDUCE = Entrywise(_reduce, 1, "sum")
_ADVANCE = Entrywise(lambda x, p, r, *, alpha, beta: (x + alpha * p, r + beta * p), 2)


def iterate(
    A: OperatorBase, x: Vector, r: Vector, p: Vector, v: Vector, scale: float, rtol: float, most: int
) -> Iterator[float]:
    """As `fused_cg.iterate`."""
    sharing, terms = A._context.sharing, A._program().terms
    assert sharing
    if isinstance(A, ConstrainedOperator):  # solve for the constrained unknowns, so that r and p stay zero there
        *terms, identity = terms
        A._derived([identity]).apply(r, v)
        x.axpy(1, v)
        r.axpy(-1, v)
    p.copy_from(r.scale(1 / scale))
    squares, enough = r.dot(r), max(min(rtol, 1) ** 2, float(np.finfo(r.dtype).eps) ** 4)
    rim, interior = sharing.split(terms)
    first, *rest = parts = [Energy(part, p, v) for part in (rim, interior) if part]
    is_paired = all(pairs(term) is not None for term in terms)
    for _ in range(most):
        if not squares > enough:
            return
        first.run(add=False)
        v._buffer_changed()
        sharing.start_sum(v)
        for part in rest:
            part.run(add=True)
        sharing.finish_sum(v)
        curvature = sharing.total(sum(_value(part, v) for part in parts)) if is_paired else p.dot(v)
        if not 0 < curvature < math.inf:
            raise CeedError(f"CG needs a positive definite operator, but it met a direction with p·Ap = {curvature:g}")
        alpha = squares / curvature
        before, squares = squares, compute(_REDUCE, [r, v], [r], alpha)
        compute(_ADVANCE, [x, p, r], [x, p], alpha * scale, squares / before)
        yield math.sqrt(squares)


def _value(energy: Energy, model: Vector) -> float:
    buffer, start, length = energy.sum.addends
    addends = np.empty(buffer.nbytes // model.dtype.itemsize, model.dtype)
    model._context.backend.memory.download(buffer, addends)
    return float(addends[start : start + length].sum(dtype=np.float64))
