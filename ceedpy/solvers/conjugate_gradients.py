"""CG's iterations, with every scalar on the device. With a preconditioner it is flexible CG, so that may be inexact.

The kernels test for convergence and breakdown themselves, and then leave x and r alone. So the host can queue many
iterations, and read afterwards how many of them counted.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from ..interface.context import Context
from ..interface.memory.device_scalar import DOT, SUMMING, DeviceScalar, Queued, ScalarTable
from ..interface.memory.vector import Vector, state_of
from .matrix_free import MatrixFree
from .method import Method, Norms
from .preconditioners.cycle import Inverse
from .replay import Replay, joined
from .workspace import IndefiniteError, compile_ahead, like

_SMALL = 2**21
"""Up to this many unknowns, the time to launch an iteration matters."""
_SMALL_BATCH, _LARGE_BATCH = 16, 8

# The table has a row for each iteration of a batch: r·r, p·Ap, p·r and z·Ap. Two constants follow the rows.
_COLUMNS = _SQUARES, _CURVATURE, _SLOPE, _OVERLAP = range(4)


def _alpha(slope: Any, curvature: Any, squares: Any, enough: Any) -> Any:
    goes_on = (squares > enough) & (slope > 0) & (curvature > 0) & (curvature < math.inf)
    return np.where(goes_on, slope / curvature, 0)


def _reduced(r: Any, v: Any, alpha: Any) -> Any:
    return np.where(alpha == 0, r, r - alpha * v)  # after a breakdown, v may not be finite


# With no preconditioner the slope is r·r, and x moves in the pass that turns p.


def _reduce(r: Any, v: Any, *, squares: Any, curvature: Any, enough: Any) -> Any:
    r = _reduced(r, v, _alpha(squares, curvature, squares, enough))
    return r, r * r


def _reduce_and_clear(r: Any, v: Any, *, squares: Any, curvature: Any, enough: Any) -> Any:
    r, square = _reduce(r, v, squares=squares, curvature=curvature, enough=enough)
    return r, 0, square


def _advance(x: Any, p: Any, r: Any, *, after: Any, squares: Any, curvature: Any, enough: Any, scale: Any) -> Any:
    alpha = _alpha(squares, curvature, squares, enough)
    return x + alpha * scale * p, r + np.where(alpha == 0, 0, after / squares) * p


def _begin_pair(p: Any, r: Any, *, after: Any, squares: Any, curvature: Any, enough: Any, scale: Any) -> Any:
    return _advance(0, p, r, after=after, squares=squares, curvature=curvature, enough=enough, scale=scale)[1]


def _end_pair(
    x: Any, p: Any, q: Any, r: Any, *, after: Any, squares: Any, curvature: Any, enough: Any, scale: Any,
    first_squares: Any, first_curvature: Any,
) -> Any:  # fmt: skip
    x = x + _alpha(first_squares, first_curvature, first_squares, enough) * scale * p
    return _advance(x, q, r, after=after, squares=squares, curvature=curvature, enough=enough, scale=scale)


# With one, p turns first, so that the last iteration does not apply it in vain.


def _turn(p: Any, z: Any, r: Any, *, overlap: Any, curvature: Any) -> Any:
    p = z - np.where(curvature > 0, overlap / curvature, 0) * p
    return p, p * r


def _step(x: Any, r: Any, p: Any, v: Any, *, slope: Any, curvature: Any, squares: Any, enough: Any, scale: Any) -> Any:
    alpha = _alpha(slope, curvature, squares, enough)
    r = _reduced(r, v, alpha)
    return _reduced(x, p, -alpha * scale), r, r * r


def _weighted_step(
    x: Any, r: Any, p: Any, v: Any, w: Any, *, slope: Any, curvature: Any, squares: Any, enough: Any, scale: Any
) -> Any:
    x, r, _ = _step(x, r, p, v, slope=slope, curvature=curvature, squares=squares, enough=enough, scale=scale)
    return x, r, (w * r) ** 2


_REDUCE, _REDUCE_AND_CLEAR = Queued(_reduce, 1, "sum"), Queued(_reduce_and_clear, 2, "sum")
_ADVANCE, _BEGIN_PAIR, _END_PAIR = Queued(_advance, 2), Queued(_begin_pair), Queued(_end_pair, 2)
_TURN, _STEP, _WEIGHTED_STEP = Queued(_turn, 1, "sum"), Queued(_step, 2, "sum"), Queued(_weighted_step, 2, "sum")


class ConjugateGradients(Method):
    """Rounding lets the recurrence's residual drift from the true one, so CG too is restarted while that helps."""

    progress = 0.5

    def __init__(self, A: MatrixFree, M: Inverse | None, model: Vector, is_cheap: bool = False) -> None:
        """`is_cheap` says that M costs no more than A, so that a few iterations too many matter less than waiting."""
        super().__init__(A, M, model)
        self._p, self._v, self._z = like(model), like(model), like(model)
        context, is_small = Context.of(model), len(model) <= _SMALL
        waits = context.backend.memory.on_host or context.sharing or not (M is None or is_cheap)
        self._batch = 1 if waits else _SMALL_BATCH if is_small else _LARGE_BATCH
        self._clears = M is None and is_small and not waits  # the update of r zeroes v, which saves a launch
        self._pairs = self._batch > 1 and not is_small  # with z as a second direction, x moves once in two iterations
        # Plain CG enters the new r·r while other blocks of that kernel still read the old one, hence two rows at least.
        self._rows = self._batch if M else max(self._batch, 2)
        self._table = ScalarTable(context, self._rows * len(_COLUMNS) + 2)
        self._enough, self._scale = (self._table[self._rows * len(_COLUMNS) + i] for i in range(2))
        self._replay = Replay(context.backend.record if self._rows == self._batch else None)

    @staticmethod
    def compile_ahead(A: MatrixFree) -> None:
        compile_ahead(A.program.context, [A.energy.program], [DOT, _TURN, _STEP, *SUMMING])

    def _cycle(self, scale: float, residual: float, rtol: float, most: int, weights: Vector | None) -> Norms:
        """x may be some iterations ahead of what has been yielded, until the end. r and p are kept divided by `scale`,
        so that their squares can neither overflow nor underflow."""
        r, real = self.r.scale(1 / scale), self.r.dtype.type
        squares, enough = real(residual**2), real(max(min(rtol, 1) ** 2, float(np.finfo(real).eps) ** 4))
        stamp = joined([self.A.energy.program.prepare(), self.M.prepare() if self.M else [], [weights]])
        self._p.copy_from(r)
        self._v.set_value(0)
        self._table.write([squares, 0, 0, 0] * self._rows + [enough, scale])
        for start in range(0, most if squares > enough else 0, self._batch):
            numbers = range(start, min(start + self._batch, most))
            self._replay.run(partial(self._queue, numbers, weights), stamp if len(numbers) == self._batch else None)
            for vector in self.x, r:
                state_of(vector).buffer_changed()
            values = self._table.read()
            for k in numbers:
                slope, curvature = (values[self._at(k, column).place] for column in (_SLOPE, _CURVATURE))
                _check(curvature, None if self.M is None else slope)
                yield math.sqrt(squares := values[self._at(k + 1, _SQUARES).place])
                if not squares > enough:
                    return

    def _at(self, iteration: int, column: int) -> DeviceScalar:
        return self._table[iteration % self._rows * len(_COLUMNS) + column]

    def _queue(self, numbers: range, weights: Vector | None) -> None:
        for k in numbers:
            if self.M is None:
                self._plain(k, self._pairs and k < numbers.stop - len(numbers) % 2)
            else:
                self._preconditioned(k, self.M, weights)
        self._table.settle()

    def _plain(self, k: int, is_paired: bool) -> None:
        x, r, p, q, v, run = self.x, self.r, self._p, self._z, self._v, self._table.run
        after, row = self._at(k + 1, _SQUARES), (self._at(k, _SQUARES), self._at(k, _CURVATURE), self._enough)
        self.A.apply_with_energy(q if is_paired and k % 2 else p, v, self._clears, into=row[1])
        run(_REDUCE_AND_CLEAR if self._clears else _REDUCE, [r, v], [r, v] if self._clears else [r], *row, into=after)
        if not is_paired:
            run(_ADVANCE, [x, p, r], [x, p], after, *row, self._scale)
        elif k % 2:
            first = self._at(k - 1, _SQUARES), self._at(k - 1, _CURVATURE)
            run(_END_PAIR, [x, p, q, r], [x, p], after, *row, self._scale, *first)
        else:
            run(_BEGIN_PAIR, [p, r], [q], after, *row, self._scale)

    def _preconditioned(self, k: int, M: Inverse, weights: Vector | None) -> None:
        x, r, p, z, v, run = self.x, self.r, self._p, self._z, self._v, self._table.run
        squares, curvature, slope, overlap = (self._at(k, column) for column in _COLUMNS)
        M.apply(r, z)
        run(DOT, [z, v], [], into=overlap)
        run(_TURN, [p, z, r], [p], overlap, self._at(k - 1, _CURVATURE), into=slope)
        self.A.apply_with_energy(p, v, False, into=curvature)
        scalars = slope, curvature, squares, self._enough, self._scale
        step, inputs = (_STEP, [x, r, p, v]) if weights is None else (_WEIGHTED_STEP, [x, r, p, v, weights])
        run(step, inputs, [x, r], *scalars, into=self._at(k + 1, _SQUARES))


def _check(curvature: float, slope: float | None) -> None:
    if not (0 < curvature < math.inf and (slope is None or 0 < slope < math.inf)):
        needed, found = ("", "") if slope is None else (" and preconditioner", f" and r·Mr = {slope:g}")
        raise IndefiniteError(f"CG needs a positive definite operator{needed}, but it met p·Ap = {curvature:g}{found}")
