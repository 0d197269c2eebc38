"""Chebyshev's iteration on Jacobi's, for an operator that is matrix-free or assembled."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...interface.constants import VECTOR_NONE
from ...interface.context import Context
from ...interface.memory.device_scalar import DOT, DeviceScalar, Queued, ScalarTable
from ...interface.memory.entrywise import Entrywise, OfProduct
from ...interface.memory.vector import Vector
from ...interface.objects.operator_base import OperatorBase, diagonal_of, program_of
from ..matrix_free import MatrixFree
from ..replay import Stamp, joined
from ..sparse.device import DeviceMatrix
from ..workspace import ROUGHENING, Fixed, NotFiniteError, compile_ahead, like, rough, run

Operand = MatrixFree | DeviceMatrix

_LANCZOS_STEPS = 10
_SAFETY = 1.1
"""Lanczos's estimate of the largest eigenvalue errs on the low side."""

_INVERT = Entrywise(lambda d, *, for_zero: np.where(d == 0, for_zero, 1 / np.where(d == 0, 1, d)))
_START = Entrywise(lambda b, inverse, *, weight: weight * inverse * b)
_RESUME = OfProduct(lambda Ax, x, b, inverse, *, weight, growth: growth * x + weight * inverse * (b - Ax))
_CONTINUE = OfProduct(
    lambda Ax, x, before, b, inverse, *, weight, momentum: x + momentum * (x - before) + weight * inverse * (b - Ax)
)
STEPPING = _RESUME, _CONTINUE


class ChebyshevStep(NamedTuple):
    weight: float
    """For a spectrum that ends at 1."""
    momentum: float


def chebyshev(count: int, lowest: float | None = None) -> list[ChebyshevStep]:
    """They damp the spectrum from `lowest` to 1 evenly. The default suits a multigrid cycle with any count."""
    lowest = lowest or (count + 1) ** -1.55

    def steps(centre: float, radius: float) -> Iterator[ChebyshevStep]:
        rho = radius / centre
        yield ChebyshevStep(1 / centre, 0)
        for _ in range(count - 1):
            before, rho = rho, 1 / (2 * centre / radius - rho)
            yield ChebyshevStep(2 * rho / radius, rho * before)

    return list(steps((1 + lowest) / 2, (1 - lowest) / 2))


class Smoother:
    """`inverse` has the reciprocals of the diagonal, and zeros at the unknowns that are to stay zero."""

    def __init__(self, operator: Operand, inverse: Vector, steps: list[ChebyshevStep]) -> None:
        self.operator, self.inverse, self.steps = operator, inverse, steps
        self.smallest = self.largest = 1.0

    def prepare(self) -> Stamp:
        return joined([[self, self.largest], self.operator.prepare() if self.steps else []])

    def estimate(self) -> None:
        """Bound the eigenvalues' magnitudes. The host waits once, after all of Lanczos's steps."""
        inverse, table = self.inverse, ScalarTable(Context.of(self.inverse), 2 * _LANCZOS_STEPS + 2)
        r, before, z, Az = rough(inverse), like(inverse), like(inverse), like(inverse)
        self.prepare()
        table.write(0)
        table.run(_BEGIN, [r, inverse], [r, z], into=table[1])
        self._finish(r, z, table[1])
        for k in range(_LANCZOS_STEPS):
            earlier, squares, energy, following = (table[max(2 * k + i, 0)] for i in (-1, 1, 2, 3))
            self.operator.apply(z, Az)
            table.run(DOT, [z, Az], [], into=energy)
            table.run(_LANCZOS, [Az, r, before, inverse], [before, z], energy, squares, earlier, into=following)
            r, before = before, r
            self._finish(r, z, following)
        values = table.read()
        sizes = abs(_ritz_values(values[1::2], values[2::2]))
        self.smallest, self.largest = float(sizes.min()), _SAFETY * float(sizes.max(initial=1))

    def smooth(self, b: Vector, x: Vector, spare: Vector, from_zero: bool) -> tuple[Vector, Vector]:
        """The two vectors swap parts in each step that applies the operator. The first of the result has the answer."""
        for k, (weight, momentum) in enumerate(self.steps):
            if from_zero and k == 0:
                self._start(b, x, weight / self.largest)
            else:
                self._step(b, x, spare, k > from_zero, weight / self.largest, momentum)
                x, spare = spare, x
        return x, spare

    def _start(self, b: Vector, x: Vector, weight: float) -> None:
        run(_START, [b, self.inverse], x, weight)

    def _step(self, b: Vector, x: Vector, other: Vector, has_before: bool, weight: float, momentum: float) -> None:
        """`other` gets the next iterate. It may have the one before x; if not, that counts as zero."""
        if has_before:
            self.operator.fused(_CONTINUE, [x, x, other, b, self.inverse], other, weight, momentum)
        else:
            self.operator.fused(_RESUME, [x, x, b, self.inverse], other, weight, 1 + momentum)

    def _finish(self, r: Vector, z: Vector, into: DeviceScalar) -> None:
        """For a smoother that does more than multiply by `inverse`: overwrite Lanczos's z, and r·z."""


class DiagonalSmoother(Smoother):
    """Of a matrix-free operator, whose diagonal it follows."""

    for_zero = 1.0
    """What stands for the reciprocal of a zero there."""

    def __init__(self, A: OperatorBase, fixed: Fixed | None, steps: list[ChebyshevStep]) -> None:
        context, self._diagonal, self._fixed = Context.of(A), diagonal_of(A), fixed
        super().__init__(MatrixFree(program_of(A)), Vector(context, A.shape[0]), steps)
        compile_ahead(context, [self._diagonal], [_INVERT])
        if steps:
            compile_ahead(context, [program_of(A)], [*SMOOTHING, *STEPPING])

    def update(self, thorough: bool) -> None:
        """The eigenvalue bound changes little with the coefficients, so only a `thorough` update renews it."""
        self._invert()
        if thorough and self.steps:
            self.estimate()

    def _invert(self) -> None:
        self._diagonal.run(VECTOR_NONE, self.inverse, False)
        run(_INVERT, [self.inverse], self.inverse, self.for_zero)
        if self._fixed:
            self._fixed.clear(self.inverse)


def _begin(noise: Any, inverse: Any) -> Any:
    z = np.sqrt(abs(inverse)) * noise
    r = np.where(inverse == 0, 0, z / abs(inverse))
    return r, z, r * z


def _lanczos(Az: Any, r: Any, before: Any, inverse: Any, *, energy: Any, squares: Any, earlier: Any) -> Any:
    length = np.sqrt(squares)
    following = (Az - energy / squares * r) / length - np.where(earlier > 0, length / np.sqrt(earlier) * before, 0)
    z = abs(inverse) * following
    return following, z, following * z


_BEGIN, _LANCZOS = Queued(_begin, 2, "sum"), Queued(_lanczos, 2, "sum")
SMOOTHING = *ROUGHENING, _BEGIN, DOT, _LANCZOS, _START
"""All that a smoother runs, besides its `STEPPING`."""


def _ritz_values(squares: list[float], energies: list[float]) -> np.ndarray:
    """From r·z and z·Az in each of Lanczos's steps."""
    diagonal, beside = list[float](), list[float]()
    for norm_squared, z_Az in zip(squares, energies):
        if norm_squared <= (1e-10 if diagonal else 0):  # the space is exhausted
            break
        diagonal.append(z_Az / norm_squared)
        beside.append(math.sqrt(norm_squared))
    lower = np.diag(diagonal) + np.diag(beside[1:], -1) if diagonal else np.ones((1, 1))
    if not np.isfinite(lower).all():
        raise NotFiniteError("the operator gives numbers that are not finite")
    return np.linalg.eigvalsh(lower)
