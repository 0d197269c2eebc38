"""Restarted flexible GMRES, which allows a preconditioner that is slightly inexact. An iteration waits only once."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..interface.context import Context
from ..interface.memory.device_scalar import SUMMING, Queued, ScalarTable
from ..interface.memory.entrywise import COPY, PRODUCT, SCALE
from ..interface.memory.vector import Vector
from .matrix_free import MatrixFree
from .method import Method, Norms
from .preconditioners.cycle import Inverse
from .replay import Replay, joined
from .workspace import QUOTIENT, NotFiniteError, compile_ahead, like, run


def _project(w: Any, earlier: Any, following: Any, *, overlap: Any) -> Any:
    w = w - overlap * earlier
    return w, w * following


def _project_last(w: Any, earlier: Any, *, overlap: Any) -> Any:
    w = w - overlap * earlier
    return w, w * w


_KEEP = Queued(lambda z, w, first: (z, w * first), 1, "sum")
_PROJECT, _PROJECT_LAST = Queued(_project, 1, "sum"), Queued(_project_last, 1, "sum")


class _LeastSquares:
    """The small problem of one cycle. Givens's rotations keep its Hessenberg matrix a triangle."""

    def __init__(self, room: int, residual: float) -> None:
        self.room, self.count, self.below = room, 0, residual
        """`below` is the norm of the next basis vector, or 0 if there is none."""
        self._triangle, self._rotations = np.zeros((room, room)), list[np.ndarray]()
        self._right, self._taken = np.eye(1, room + 1)[0] * residual, np.zeros(room)

    @property
    def residual(self) -> float:
        return float(abs(self._right[self.count]))

    @property
    def has_room(self) -> bool:
        return self.below > 0 and self.count < self.room

    def add(self, column: np.ndarray, eps: float) -> bool:
        """False if the operator is singular on this direction."""
        k, new = self.count, column[-1]
        for i, rotation in enumerate(self._rotations):
            column[i : i + 2] = rotation @ column[i : i + 2]
        rounding, pivot = eps * abs(column).max(), math.hypot(column[k], new)
        self.below = new if new > rounding else 0.0
        if pivot <= rounding:
            return False
        self._rotations.append(rotation := np.array([[column[k], new], [-new, column[k]]]) / pivot)
        self._triangle[: k + 1, k], self._right[k : k + 2] = [*column[:k], pivot], rotation @ self._right[k : k + 2]
        self.count += 1
        return True

    def take(self) -> np.ndarray:
        """The directions' weights, less those that were taken before."""
        known = slice(self.count)
        weights = np.linalg.solve(self._triangle[known, known], self._right[known]) - self._taken[known]
        self._taken[known] += weights
        return weights


class FlexibleGmres(Method):
    progress = 0.999

    def __init__(self, A: MatrixFree, M: Inverse | None, model: Vector, restart: int = 30) -> None:
        super().__init__(A, M, model)
        context, self._restart = Context.of(model), restart
        self._basis: list[Vector] = []
        self._directions = self._basis if M is None else []
        # A recording needs the same vectors each time, so an iteration works from r, through z, to w.
        self._z, self._w = self.r if M is None else like(model), like(model)
        self._table, self._replay = ScalarTable(context, restart + 1), Replay(context.backend.record)
        self._ended: _LeastSquares | None = None
        self.compile_ahead(A)

    @staticmethod
    def compile_ahead(A: MatrixFree) -> None:
        compile_ahead(A.program.context, [], [_KEEP, _PROJECT, _PROJECT_LAST, *SUMMING])

    def go_on(self, rtol: float, show: Callable[[int, float], None]) -> int:
        """Overwrite x with the step that follows the last solve's, and reduces its residual by `rtol`. A restart would
        first have to find the slow modes again. Returns the iterations; with none, x is as it was."""
        if not (small := self._ended) or not small.has_room or not small.residual:
            return 0
        before = small.count
        self.x.set_value(0)
        for norm in self._extend(small, small.residual, rtol, None):
            show(small.count - before, norm)
        return small.count - before

    def _cycle(self, scale: float, residual: float, rtol: float, most: int, weights: Vector | None) -> Norms:
        if weights is None:
            run(COPY, [self.r], self._w)
        else:
            run(PRODUCT, [self.r, weights], self._w)
        return self._extend(_LeastSquares(min(self._restart, most), residual * scale), scale, rtol, weights)

    def _extend(self, small: _LeastSquares, scale: float, rtol: float, weights: Vector | None) -> Norms:
        """From the next basis vector, which w has. x changes only at the end."""
        self._ended, stamp = None, joined([self.A.prepare(), self.M.prepare() if self.M else [], [weights]])
        while small.has_room:
            if (k := small.count) == len(self._basis):
                self._basis.append(like(self.r))
                if self.M:
                    self._directions.append(like(self.r))
            run(SCALE, [self._w], self.r, 1 / small.below)
            self._basis[k].copy_from(self.r)
            self._replay.run(partial(self._multiply, weights), stamp)
            if not small.add(self._orthogonalise(k), float(np.finfo(self.x.dtype).eps)):
                break
            yield (estimate := small.residual / scale)
            if estimate <= rtol:
                break
        for weight, z in zip(small.take(), self._directions):
            self.x.axpy(weight, z)
        self._ended = small if weights is None else None

    def _multiply(self, weights: Vector | None) -> None:
        if weights is not None:
            run(QUOTIENT, [self.r, weights], self.r)  # a fixed unknown has no weight
        if self.M:
            self.M.apply(self.r, self._z)
        self.A.apply(self._z, self._w)
        if weights is not None:
            run(PRODUCT, [self._w, weights], self._w)

    def _orthogonalise(self, k: int) -> np.ndarray:
        """Modified Gram-Schmidt on w. The result is the Hessenberg matrix's column."""
        table, basis, w = self._table, self._basis, self._w
        table.run(_KEEP, [self._z, w, basis[0]], [self._directions[k]], into=table[0])
        for i in range(k):
            table.run(_PROJECT, [w, basis[i], basis[i + 1]], [w], table[i], into=table[i + 1])
        table.run(_PROJECT_LAST, [w, basis[k]], [w], table[k], into=table[k + 1])
        column, floats = np.array(table.read()[: k + 2]), np.finfo(w.dtype)
        column[-1] = math.sqrt(column[-1]) if floats.tiny / floats.eps < column[-1] < math.inf else w.norm()
        if not np.isfinite(column).all():
            raise NotFiniteError("GMRES met numbers that are not finite, from the operator or the preconditioner")
        return column
