"""The inverse of a mass matrix, by Chebyshev's iteration on Jacobi's (Wathen and Rees, 2009)."""

import math

from ...interface.memory.vector import Vector
from ..linearisation import Linearisation
from ..replay import Stamp, joined
from .base import Preconditioner
from .cycle import Smoothed
from .smoothers import DiagonalSmoother, chebyshev

_ERROR = 0.05
_SAFETY = 1.3
"""Lanczos's estimate of the smallest eigenvalue errs on the high side."""
_WIDEST = 100
"""The largest condition number that is catered for."""


class MassInverse(Preconditioner):
    """The steps follow the condition number, which is 5 on linear tetrahedra, and 27 on trilinear hexahedra."""

    def __init__(self, problem: Linearisation) -> None:
        self._smoother = DiagonalSmoother(problem.jacobian, problem.held, chebyshev(1))
        self._smoothed = Smoothed(self._smoother)

    def update(self, thorough: bool) -> None:
        smoother = self._smoother
        smoother.update(thorough)
        lowest = max(smoother.smallest / _SAFETY / smoother.largest, 1 / _WIDEST)
        count = math.acosh(1 / _ERROR) / math.acosh((1 + lowest) / (1 - lowest))
        smoother.steps = chebyshev(max(math.ceil(count), 3), lowest)  # so a bundle has each kind of step

    def prepare(self) -> Stamp:
        return joined([[self._smoother.steps], self._smoother.prepare()])

    def apply(self, r: Vector, z: Vector) -> None:
        self._smoothed.apply(r, z)
