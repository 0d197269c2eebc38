"""A multigrid cycle. Halving the degree, the low-order-refined matrix and algebraic coarsening only make its levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ...interface.memory.entrywise import OfProduct
from ...interface.memory.vector import Vector
from ..replay import Stamp, joined
from ..workspace import like
from .smoothers import Operand, Smoother

RESIDUAL = OfProduct(lambda Ax, b: b - Ax)


class Inverse(Protocol):
    """An approximate inverse, for a solver's own vectors."""

    def prepare(self) -> Stamp:
        """Before a solve, or any other run of applications."""

    def apply(self, b: Vector, x: Vector, /) -> None: ...


class Below(NamedTuple):
    """The way to a coarser level, and two of its vectors."""

    restriction: Operand
    prolongation: Operand
    inverse: Inverse
    b: Vector
    x: Vector
    visits: int = 1
    """Two make a W-cycle."""

    def prepare(self) -> Stamp:
        return joined(part.prepare() for part in (self.restriction, self.prolongation, self.inverse))

    def solve(self, residual: Vector) -> Vector:
        self.restriction.apply(residual, self.b)
        self.inverse.apply(self.b, self.x)
        for _ in range(self.visits - 1):
            assert isinstance(self.inverse, Level)
            self.inverse.apply(self.b, self.x, from_zero=False)
        return self.x

    def apply(self, b: Vector, x: Vector) -> None:
        """With no smoothing around it."""
        self.prolongation.apply(self.solve(b), x)


class Smoothed:
    """A smoother alone, as an inverse."""

    def __init__(self, smoother: Smoother) -> None:
        self._smoother, self._spare = smoother, like(smoother.inverse)

    def prepare(self) -> Stamp:
        return joined([[self], self._smoother.prepare()])

    def apply(self, b: Vector, x: Vector) -> None:
        ends_in_first = len(self._smoother.steps) % 2
        self._smoother.smooth(b, *((x, self._spare) if ends_in_first else (self._spare, x)), from_zero=True)


@dataclass(eq=False)
class Level:
    smoother: Smoother
    below: Below | None
    beside: Sequence[Below] = ()
    """Other spaces, which correct x both before and after the one below."""

    def __post_init__(self) -> None:
        self._spare = like(self.smoother.inverse)

    def prepare(self) -> Stamp:
        others = [*self.beside, self.below] if self.below else self.beside
        return joined([[self], self.smoother.prepare(), *(other.prepare() for other in others)])

    def apply(self, b: Vector, x: Vector, from_zero: bool = True) -> None:
        x, spare = (self._spare, x) if from_zero else (x, self._spare)  # so that the swaps end in x
        x, spare = self.smoother.smooth(b, x, spare, from_zero)
        for other in (*self.beside, self.below, *reversed(self.beside)):
            if other:
                self.smoother.operator.fused(RESIDUAL, [x, b], spare)
                other.prolongation.apply_add(other.solve(spare), x)
        self.smoother.smooth(b, x, spare, from_zero=False)


class Twice(NamedTuple):
    """Two cycles, which square the share of an error that one leaves."""

    level: Level

    def prepare(self) -> Stamp:
        return self.level.prepare()

    def apply(self, b: Vector, x: Vector) -> None:
        self.level.apply(b, x)
        self.level.apply(b, x, from_zero=False)
