"""Runs of one operator's kernels on its real mesh, with vectors of their own, to check them and to time them."""

import math
import time
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from ...interface.backend import BoundOperator, Buffer, Partials
from ...interface.errors import CeedError
from ...interface.ir.index_map import IndexMap
from ...interface.ir.plan import Field, Plan
from ...interface.memory.entrywise import Entrywise
from ..generator.vectors import rough_kernel, task_count

if TYPE_CHECKING:
    from ..generated import GeneratedBackend

_BATCH_SECONDS = 0.003
"""Long enough to hide the wait for the device."""
_SMALL = 1e-3, 1e-6


def vector_lengths(fields: Sequence[Field], maps: Sequence[IndexMap]) -> list[int]:
    lengths: dict[int, int] = {}
    for port in (field.port for field in fields if field.port):
        lengths[port.vector] = max(lengths.get(port.vector, 0), maps[port.restriction.number].length)
    return [lengths[vector] for vector in range(len(lengths))]


def _is_telling(x: Any, largest: Any) -> Any:
    return (abs(x) > 0) & (abs(x) <= largest)


def _differs(x: Any, y: Any, *, largest: Any, tolerance: Any, typical: Any) -> Any:
    is_close = abs(x - y) <= tolerance * (abs(x) + typical)
    return np.where(abs(x) <= largest, np.where(is_close, 0, 1), np.where(abs(y) <= largest, 1, 0))


class Trial:
    """The user's vectors may be unset or all zeros when a kernel is bound, so it never looks at them."""

    # Not globals, which every bundle would get.
    _TELLING = Entrywise(lambda x, *, largest: np.where(_is_telling(x, largest), 1, 0), 0, "sum")
    _NOT_FINITE = Entrywise(lambda x, *, largest: np.where(abs(x) <= largest, 0, 1), 0, "sum")
    _LOGARITHMS = Entrywise(lambda x, *, largest: np.log(np.where(_is_telling(x, largest), abs(x), 1)), 0, "sum")
    _DIFFERING = Entrywise(_differs, 0, "sum")

    def __init__(self, backend: "GeneratedBackend", plan: Plan, maps: Sequence[IndexMap], default: BoundOperator):
        self._backend, self._memory, self._dtype = backend, backend.memory, np.dtype(plan.dtype)
        self._largest, self._tolerance = float(np.finfo(self._dtype).max), float(np.finfo(self._dtype).eps) ** (1 / 3)
        self._fill = backend.load(rough_kernel(plan.dtype, backend.target))
        self._fills = 0
        self._inputs = [self._rough(length) for length in vector_lengths(plan.inputs, maps)]
        self._outputs = [self._rough(length) for length in vector_lengths(plan.outputs, maps)]
        self._parameters = self._rough(plan.graph.parameters + 1)
        # A law such as hyperelasticity has no finite answer unless one input, the displacement, is small.
        for amplitude, small in (1.0, None), *product(_SMALL, self._inputs):
            for buffer in self._inputs if small else ():
                self._roughen(buffer, amplitude if buffer is small else 1.0)
            self._total = self._answer(default)
            counts = [self._sum(self._TELLING, [output], self._largest) for output in self._outputs]
            if sum(counts) > sum(self._sum(self._NOT_FINITE, [output], self._largest) for output in self._outputs):
                break
        else:
            raise CeedError(
                "it gives only zeros, or mostly NaNs, for made-up inputs, so other kernels cannot be checked"
            )
        # A geometric mean, since made-up geometry is nearly singular here and there.
        logarithms = [self._sum(self._LOGARITHMS, [output], self._largest) for output in self._outputs]
        self._typical = [math.exp(total / count) if count else 0 for total, count in zip(logarithms, counts)]
        self._expected, self._outputs = self._outputs, [self._rough(self._length(each)) for each in self._outputs]

    def agrees(self, kernel: BoundOperator) -> bool:
        """Whether it gives the default's answer, in every entry."""
        (total, _), (expected, scale) = self._answer(kernel), self._total
        if math.isfinite(scale) and not abs(total - expected) <= self._tolerance * scale:
            return False
        return not any(
            self._sum(self._DIFFERING, [x, y], self._largest, self._tolerance, typical)
            for x, y, typical in zip(self._expected, self._outputs, self._typical)
        )

    def seconds(self, kernel: BoundOperator) -> float:
        """The time of one run."""
        total = self._partials(kernel)

        def mean(repeats: int) -> float:
            self._memory.synchronize()
            start = time.perf_counter()
            for _ in range(repeats):
                self._run(kernel, total)
            self._memory.synchronize()
            return (time.perf_counter() - start) / repeats

        once = mean(1)
        return once if once > _BATCH_SECONDS else mean(math.ceil(_BATCH_SECONDS / once))

    def _answer(self, kernel: BoundOperator) -> tuple[float, float]:
        """Leaves it in the outputs. The result is the Plan's total, and the sum of its parts' magnitudes."""
        for buffer in self._outputs:
            self._roughen(buffer)  # or a kernel that wrote nothing would pass with the last one's answer
        total, parts = self._partials(kernel), np.zeros(kernel.partials, self._dtype)
        self._run(kernel, total)
        if total:
            self._memory.download(total.buffer, parts)
        with np.errstate(all="ignore"):
            return float(parts.sum(dtype=np.float64)), float(abs(parts).sum(dtype=np.float64))

    def _run(self, kernel: BoundOperator, total: Partials | None) -> None:
        kernel(self._inputs, self._outputs, [False] * len(self._outputs), self._parameters, total)

    def _partials(self, kernel: BoundOperator) -> Partials | None:
        return Partials(self._rough(kernel.partials), 0, kernel.partials) if kernel.partials else None

    def _sum(self, operation: Entrywise, inputs: list[Buffer], *scalars: float) -> float:
        return self._backend.vector_kernel(operation.plan(self._dtype))(self._length(inputs[0]), inputs, [], scalars)

    def _rough(self, length: int) -> Buffer:
        buffer = self._memory.allocate(length, self._dtype)
        self._roughen(buffer)
        return buffer

    def _roughen(self, buffer: Buffer, amplitude: float = 1.0) -> None:
        self._fills += 1
        length = self._length(buffer)
        if blocks := task_count(self._backend.target, length):
            self._fill(blocks, [length, blocks, buffer, self._fills, amplitude])

    def _length(self, buffer: Buffer) -> int:
        return buffer.nbytes // self._dtype.itemsize
