"""The sizes of the Jacobian's rows, by which a residual becomes a change of u. A penalty's rows are far the largest."""

import math
from functools import cached_property

import numpy as np

from ..interface.memory.entrywise import Entrywise
from ..interface.memory.vector import Vector
from .linearisation import Linearisation
from .workspace import NotFiniteError, like, rough, run, weighted_norm

_WEIGHT = Entrywise(lambda a, b: np.where((a == 0) & (b == 0), 1, 2 / (abs(a) + abs(b))))
_TIMES_ROOT = Entrywise(lambda x, w: np.sqrt(w) * x)
_SIZE = Entrywise(lambda w: 1 / w)
PROBING = _WEIGHT, _TIMES_ROOT, _SIZE


class RowScales:
    """Found from the Jacobian's response to rough vectors, so that a zero on its diagonal does no harm."""

    def __init__(self, problem: Linearisation) -> None:
        self._problem, self.weights = problem, like(problem.state)
        """The reciprocals."""
        self.size = 0.0
        """Their norm."""

    def update(self) -> None:
        run(_WEIGHT, [self._problem.jacobian @ self.rough(seed) for seed in range(2)], self.weights)
        self.size = self._problem.held.clear(self.weights).norm()
        if math.isnan(self.size):
            raise NotFiniteError("the operator gives numbers that are not finite")

    def rough(self, seed: int = 0) -> Vector:
        """Zero at the fixed unknowns."""
        return self._problem.held.clear(rough(self.weights, seed))

    def norm(self, r: Vector) -> float:
        return weighted_norm(r, self.weights)

    def is_symmetric(self) -> bool:
        """By a trial with two vectors, which are scaled so that every row counts alike."""
        x, y = self.rough(), self.rough(1)
        for vector in x, y:
            run(_TIMES_ROOT, [vector, self.weights], vector)
        Ax, Ay = self._problem.jacobian @ x, self._problem.jacobian @ y
        return abs(y.dot(Ax) - x.dot(Ay)) <= math.sqrt(np.finfo(x.dtype).eps * self.count)

    def smooth_load(self) -> Vector:
        """The residual that is 1 in every weighted row."""
        run(_SIZE, [self.weights], load := like(self.weights))
        return self._problem.held.clear(load)

    @cached_property
    def count(self) -> float:
        """Of the free unknowns."""
        space = self._problem.space
        owned = space.sharing.owned if space.sharing else np.broadcast_to(True, space.size)
        return max(space.total((owned.sum() if space.sharing else space.size) - owned[self._problem.fixed].sum()), 1)
