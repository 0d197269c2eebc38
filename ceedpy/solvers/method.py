"""What the Krylov methods share: their vectors, and restarts from the true residual."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from contextlib import closing
from typing import NamedTuple

from ..interface.memory.vector import Vector
from .matrix_free import MatrixFree
from .preconditioners.cycle import Inverse
from .workspace import like, weighted_norm

Watch = Callable[[int, float], bool]
"""From an iteration's number and relative residual, to whether the solve should give up."""
Norms = Generator[float, None, None]
"""Of the residual after each iteration, over that of b."""


class Outcome(NamedTuple):
    iterations: int
    residual: float
    """Relative to b."""


class Method(ABC):
    """It keeps its vectors and its recordings from one solve to the next."""

    progress: float
    """A cycle that leaves this share of the residual is not followed by another."""

    def __init__(self, A: MatrixFree, M: Inverse | None, model: Vector) -> None:
        self.A, self.M, self.x, self.r = A, M, like(model), like(model)

    def solve(
        self,
        b: Vector,
        scale: float,
        rtol: float,
        most: int,
        watch: Watch,
        weights: Vector | None = None,
        verifies: bool = True,
    ) -> Outcome:
        """Overwrite x, starting from zero. `scale` is the norm of b.

        `weights` multiply a residual before its norm is taken, must leave that of b as it is, and need a
        preconditioner. Unless it `verifies`, a recurrence that has converged is believed.
        """
        self.x.set_value(0)
        self.r.copy_from(b)
        iterations, residual, before = 0, float(scale > 0), math.inf
        while rtol < residual < self.progress * before and iterations < most:
            norm = math.inf
            with closing(self._cycle(scale, residual, rtol, most - iterations, weights)) as norms:
                for norm in norms:
                    iterations += 1
                    if watch(iterations, norm) and norm > rtol:
                        return Outcome(iterations, norm)
            if norm <= rtol and not verifies:
                return Outcome(iterations, norm)
            before, residual = residual, weighted_norm(self._true_residual(b), weights) / scale
        return Outcome(iterations, residual)

    def _true_residual(self, b: Vector) -> Vector:
        self.A.prepare()
        self.A.apply(self.x, self.r)
        return self.r.axpby(1, -1, b)

    @abstractmethod
    def _cycle(self, scale: float, residual: float, rtol: float, most: int, weights: Vector | None) -> Norms:
        """Improve x up to `most` times. Its residual is r, whose norm is `residual` times `scale`."""
