"""What a solver needs of a preconditioner."""

from abc import ABC, abstractmethod

import numpy as np

from ...interface.memory.device_scalar import SUMMING
from ...interface.memory.entrywise import FILL, RECIPROCAL
from ...interface.memory.vector import Vector, conversion, convert, state_of
from ...interface.objects.operator_base import OperatorBase, program_of
from ..linearisation import Derivative
from ..replay import Stamp
from ..sparse.assembly import Assembled, CellMatrices, DenseCells
from ..workspace import Fixed, Linear, compile_ahead
from .algebraic import factorised
from .cycle import Inverse, Smoothed
from .smoothers import DiagonalSmoother, chebyshev


class Preconditioner(ABC):
    """Making one only starts its kernels' compilation. It is ready after a thorough `update`."""

    is_strong = False
    """Whether it is near the inverse for smooth errors too, so that it shows how large the error is."""

    is_symmetric = True
    """Wherever the operator is, so that CG can use it."""

    restart = 30
    """The directions that GMRES keeps."""

    is_singular = False
    """Whether it leaves out constants or rigid motions, which the operator takes to zero as far as it can tell."""

    @abstractmethod
    def update(self, thorough: bool) -> None:
        """Catch up with the operator. Unless `thorough`, it may keep what is dear to make and still serves."""

    @abstractmethod
    def prepare(self) -> Stamp: ...

    @abstractmethod
    def apply(self, r: Vector, z: Vector, /) -> None: ...


def can_apply(given: object) -> bool:
    """A class such as `Jacobi` has the method too, but has yet to be made for an operator."""
    return callable(getattr(given, "apply", None)) and not isinstance(given, type)


class Foreign(Preconditioner):
    """A user's, which may do anything. Its result at the `fixed` unknowns is dropped."""

    def __init__(self, theirs: Linear, fixed: Fixed | None = None) -> None:
        self._theirs, self._fixed = theirs, fixed

    def update(self, thorough: bool) -> None:
        """That is left to its owner."""

    def prepare(self) -> Stamp:
        return None

    def apply(self, r: Vector, z: Vector) -> None:
        self._theirs.apply(r, z)
        state_of(z).check_readable("the preconditioner's result z")
        if self._fixed:
            self._fixed.clear(z)


class Diagonal(Preconditioner):
    """Jacobi's, or that many steps of Chebyshev's iteration on it."""

    def __init__(self, A: OperatorBase, fixed: Fixed | None, steps: int = 0) -> None:
        self._smoother = DiagonalSmoother(A, fixed, chebyshev(steps, 1 / 11) if steps else [])
        self._smoothed = Smoothed(self._smoother)

    def update(self, thorough: bool) -> None:
        self._smoother.update(thorough)

    def prepare(self) -> Stamp:
        return self._smoother.prepare()

    def apply(self, r: Vector, z: Vector) -> None:
        if self._smoother.steps:
            self._smoothed.apply(r, z)
        else:
            z.pointwise_mult(self._smoother.inverse, r)


class Strong(Preconditioner):
    """An `inverse` that may compute in another precision than its arguments have."""

    is_strong = True
    inverse: Inverse

    def __init__(self, problem: Derivative, dtype: np.dtype) -> None:
        self._problem, self.dtype = problem, dtype
        self._lower = [] if dtype == problem.state.dtype else [problem.space.unset(dtype) for _ in range(2)]
        if self._lower:
            problem.space.context.backend.compile_ahead([conversion(dtype), conversion(problem.state.dtype)])
            compile_ahead(problem.context(dtype), [], [FILL, RECIPROCAL, *SUMMING])

    def _assembled(self, level: Derivative, parts: list[CellMatrices]) -> Assembled:
        assembled = Assembled(level.space, parts, level.fixed, self.dtype)
        self.is_singular = bool(assembled.is_null.any())
        return assembled

    def prepare(self) -> Stamp:
        return self.inverse.prepare()

    def apply(self, r: Vector, z: Vector) -> None:
        if self._lower:
            convert(r, self._lower[0])
            self.inverse.apply(*self._lower)
            convert(self._lower[1], z)
        else:
            self.inverse.apply(r, z)


class Lu(Strong):
    def __init__(self, problem: Derivative) -> None:
        super().__init__(problem, problem.state.dtype)
        self._cells = DenseCells(program_of(problem.operator(self.dtype, "recomputed")))

    def update(self, thorough: bool) -> None:
        if thorough:
            self.inverse = factorised(self._assembled(self._problem, self._cells()))
