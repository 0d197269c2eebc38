"""Vectors."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np

from .. import checks
from ..backend import Buffer
from ..constants import COPY_VALUES, MEM_DEVICE, MEM_HOST, NORM_1, NORM_2, NORM_MAX, CopyMode, MemType, NormType
from ..context import Context, Maker
from ..errors import CeedError
from ..ir.plan import VectorPlan
from . import dlpack, entrywise
from .parts import PartState, Window
from .storage import VectorState


class Vector:
    """A flat array of `size` numbers that live where the backend computes. Make one with `Ceed.Vector`."""

    def __init__(self, ceed: Maker, size: int) -> None:
        self._context = Context.of(ceed)
        self._length = checks.integer("a Vector's size", size)
        self._state = VectorState(self._context.backend.memory, self._length, self.dtype)

    @property
    def dtype(self) -> np.dtype:
        return self._context.dtype

    def __len__(self) -> int:
        return self._length

    def get_length(self) -> int:
        return self._length

    def __repr__(self) -> str:
        return f"<Vector of {self._length} {self.dtype} on {self._context.backend.resource}>"

    def __str__(self) -> str:
        if self._state.open_for_writing is not None or (self._length and not self._state.storage.is_set):
            entries = ["unset" if self._state.open_for_writing is None else "open for writing"]
        else:
            entries = [f"{entry:f}" for entry in np.asarray(self).tolist()]
        return "\n  ".join([f"CeedVector length {self._length}", *entries]) + "\n"

    def copy(self) -> "Vector":
        """A Vector with memory of its own."""
        result = Vector(self._context, self._length)
        if self._state.storage.is_set:
            result.copy_from(self)
        return result

    def __copy__(self, _memo: object = None) -> "Vector":
        return self.copy()

    __deepcopy__ = __copy__

    # Arrays in and out

    def set_array(self, array: Any, memtype: MemType = MEM_HOST, cmode: CopyMode = COPY_VALUES) -> None:
        """Copy `array`, or with USE_POINTER share its memory. Either way, an array lent earlier is let go."""
        on_device = self._side(memtype) == MEM_DEVICE
        share = checks.choice("cmode", cmode, CopyMode) != COPY_VALUES
        self._state.check_writable("the Vector")
        storage, memory = self._state.new_storage(), self._context.backend.memory
        if on_device:
            buffer = memory.adopt("the array", array, self.dtype, share)
            self._check_count(buffer.nbytes // self.dtype.itemsize)
            storage.own_buffer(buffer, lent=share)
        elif share:
            self._check_count(_shareable(array, self.dtype).size)
            storage.borrow_host(np.asarray(array).reshape(-1))
        else:
            values = checks.real_array("the array", array)
            self._check_count(values.size)
            with checks.enough_memory("to convert the array"):
                memory.upload(storage.reserve(), np.ascontiguousarray(values, self.dtype).reshape(-1))
            storage.buffer_changed()
        self._state.replace(storage, array if share else None)

    def take_array(self, memtype: MemType = MEM_HOST) -> Any:
        """Give back the array that was lent with USE_POINTER. The Vector is then unset."""
        self._side(memtype)
        self._state.check_writable("the Vector")
        if self._state.lent is None:
            raise CeedError("take_array gives back an array that was lent with USE_POINTER, and this Vector has none")
        self._context.backend.memory.synchronize()
        array = self._state.lent
        self._state.replace(self._state.new_storage(), None)
        return array

    def get_array_read(self, memtype: MemType = MEM_HOST) -> Any:
        """The numbers, to read until `restore_array_read`."""
        array = self._read_only(memtype)
        self._state.readers += 1
        return array

    def _read_only(self, memtype: MemType) -> Any:
        self._state.check_readable("the Vector")
        array = self._array(self._side(memtype))
        if isinstance(array, np.ndarray):
            array.flags.writeable = False
        return array

    def get_array(self, memtype: MemType = MEM_HOST) -> Any:
        """The numbers, to read and change until `restore_array`."""
        self._state.check_readable("the Vector")
        return self.get_array_write(memtype)

    def get_array_write(self, memtype: MemType = MEM_HOST) -> Any:
        """As `get_array`, but a Vector that is unset starts as zeros."""
        self._state.check_writable("the Vector")
        side = self._side(memtype)
        array, self._state.open_for_writing = self._array(side), side
        return array

    def restore_array(self) -> None:
        if self._state.open_for_writing is None:
            raise CeedError("restore_array needs a get_array or get_array_write before it")
        if self._state.open_for_writing == MEM_HOST:
            self._state.storage.host_changed()
        else:
            self._context.backend.memory.expect_writes()
            self._state.storage.buffer_changed()
        self._state.version += 1
        self._state.open_for_writing = None

    def restore_array_read(self) -> None:
        if not self._state.readers:
            raise CeedError("restore_array_read needs a get_array_read before it")
        self._state.readers -= 1

    def array(self, *shape: int, memtype: MemType = MEM_HOST) -> AbstractContextManager[Any]:
        return opened_to_write(self, lambda: self.get_array(memtype), shape)

    def array_read(self, *shape: int, memtype: MemType = MEM_HOST) -> AbstractContextManager[Any]:
        token, blocks = object(), self._state.reading_blocks

        def get() -> Any:
            blocks.add(token)
            return self._read_only(memtype)

        return _opened(get, lambda: blocks.discard(token), shape)

    def array_write(self, *shape: int, memtype: MemType = MEM_HOST) -> AbstractContextManager[Any]:
        return opened_to_write(self, lambda: self.get_array_write(memtype), shape)

    def sync_array(self, memtype: MemType = MEM_HOST) -> None:
        self._state.check_readable("the Vector")
        self._array(self._side(memtype))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = self._read_only(MEM_HOST)
        return np.array(array, dtype) if copy else np.asarray(array, dtype)

    def __dlpack__(
        self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> Any:
        """The consumer shares the memory, and may write to it."""
        self._state.check_readable("the Vector")

        def released() -> None:
            self._state.version += 1

        return dlpack.export(self._state.storage, released, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.device_of(self._context.backend.memory)

    def _array(self, side: MemType) -> Any:
        if side == MEM_HOST:
            return self._state.storage.host().view()
        return self._context.backend.memory.expose(self._state.storage.buffer())

    # Arithmetic

    def set_value(self, value: float) -> None:
        compute(entrywise.FILL, [], [self], checks.real("the value", value))

    def copy_from(self, vec_source: "Vector") -> None:
        compute(entrywise.COPY, [operand("vec_source", vec_source, self)], [self])

    def scale(self, alpha: float) -> "Vector":
        compute(entrywise.SCALE, [self], [self], checks.real("alpha", alpha))
        return self

    def axpy(self, alpha: float, x: "Vector") -> "Vector":
        """self = alpha x + self"""
        return self.axpby(alpha, 1.0, x)

    def axpby(self, alpha: float, beta: float, x: "Vector") -> "Vector":
        """self = alpha x + beta self"""
        scalars = checks.real("alpha", alpha), checks.real("beta", beta)
        compute(entrywise.AXPBY, [operand("x", x, self), self], [self], *scalars)
        return self

    def pointwise_mult(self, x: "Vector", y: "Vector") -> "Vector":
        """self = x y, entry by entry"""
        compute(entrywise.PRODUCT, [operand("x", x, self), operand("y", y, self)], [self])
        return self

    def reciprocal(self) -> "Vector":
        """Invert each entry whose magnitude is above 1e-16."""
        compute(entrywise.RECIPROCAL, [self], [self])
        return self

    def dot(self, x: "Vector") -> float:
        return compute(entrywise.DOT, [self, operand("x", x, self)], [])

    def norm(self, normtype: NormType = NORM_2) -> float:
        normtype = checks.choice("normtype", normtype, NormType)
        if normtype == NORM_1:
            return compute(entrywise.SUM_OF_MAGNITUDES, [self], [])
        if normtype == NORM_MAX:
            return compute(entrywise.LARGEST_MAGNITUDE, [self], [])
        squares, floats = compute(entrywise.SUM_OF_SQUARES, [self], [], 1.0), np.finfo(self.dtype)
        if float(floats.tiny / floats.eps) < squares < math.inf:
            return math.sqrt(squares)
        largest = self.norm(NORM_MAX)  # the squares overflowed or underflowed
        if not 0 < largest < math.inf:
            return largest
        scale = 1 / max(largest, float(floats.tiny))
        return math.sqrt(compute(entrywise.SUM_OF_SQUARES, [self], [], scale)) / scale

    # Operators. With one of NumPy's arrays or scalars, NumPy does the work and gives an array.

    def __add__(self, other: Any) -> "Vector":
        return self._plus(1.0, other)

    def __sub__(self, other: Any) -> "Vector":
        return self._plus(-1.0, other)

    def __mul__(self, factor: Any) -> "Vector":
        if not _is_plain_number(factor):
            return NotImplemented
        result = Vector(self._context, self._length)
        compute(entrywise.SCALE, [self], [result], checks.real("a Vector's factor", factor))
        return result

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "Vector":
        return self * (1 / divisor) if _is_plain_number(divisor) else NotImplemented

    def __neg__(self) -> "Vector":
        return self * -1

    def __iadd__(self, other: Any) -> "Vector":
        return self.axpy(1, other) if isinstance(other, Vector) else NotImplemented

    def __isub__(self, other: Any) -> "Vector":
        return self.axpy(-1, other) if isinstance(other, Vector) else NotImplemented

    def __imul__(self, factor: Any) -> "Vector":
        return self.scale(factor) if _is_plain_number(factor) else NotImplemented

    def __itruediv__(self, divisor: Any) -> "Vector":
        return self.scale(1 / divisor) if _is_plain_number(divisor) else NotImplemented

    def _plus(self, sign: float, other: Any) -> "Vector":
        if not isinstance(other, Vector):
            return NotImplemented
        other = operand("the second Vector", other, self)
        result = Vector(self._context if self._context.sharing else other._context, self._length)
        compute(entrywise.AXPBY, [other, self], [result], sign, 1.0)
        return result

    # Checks

    def _side(self, memtype: MemType) -> MemType:
        side, backend = checks.choice("memtype", memtype, MemType), self._context.backend
        if side == MEM_DEVICE and backend.memory.on_host:
            raise CeedError(f"{backend.resource} has no device memory; use MEM_HOST")
        return side

    def _check_count(self, count: int) -> None:
        if count != self._length:
            raise CeedError(f"the array has {count} entries, but the Vector has length {self._length}")


state_of: Callable[[Vector], VectorState] = attrgetter("_state")


def part_of(whole: Vector, window: Window) -> Vector:
    """A Vector that shares a run of the entries of `whole`."""
    part = Vector(window.context, window.length)
    part._state = PartState(whole._state, window)
    return part


def are_one(a: Any, b: Any) -> bool:
    """Whether they are Vectors of the very same entries, as is one part from two splits of a whole."""
    return isinstance(a, Vector) and isinstance(b, Vector) and a._state.storage.span == b._state.storage.span


@contextmanager
def standing_in(pairs: Sequence[tuple[Vector, Vector]]) -> Iterator[None]:
    """Within the block, each Vector has the numbers of its partner, and its count of changes. Nothing is copied."""
    own = [(vector, vector._state) for vector, _ in pairs]
    try:
        for vector, other in pairs:
            vector._state = other._state
        yield
    finally:
        for vector, state in own:
            vector._state = state


def usable_vector(what: str, value: object, context: Context) -> Vector:
    """`value`, if it is a Vector with this backend and precision."""
    vector = checks.instance(what, value, Vector)
    if vector._context is not context:
        context.check_same_backend(what, vector._context)
        if vector.dtype != context.dtype:
            raise CeedError(f"{what} holds {vector.dtype}, but {context.dtype} is needed")
    return vector


def operand(what: str, value: object, model: Vector) -> Vector:
    """`value`, if it is a Vector with the backend, precision and length of `model`."""
    vector = usable_vector(what, value, model._context)
    if vector._length != model._length:
        raise CeedError(f"{what} has length {vector._length}, but this Vector has length {model._length}")
    return vector


def compute(
    operation: entrywise.Entrywise, inputs: Sequence[Vector], outputs: Sequence[Vector], *scalars: float
) -> float:
    """Run an entrywise operation on vectors of one length, backend and precision."""
    for vector in inputs:
        vector._state.check_readable("a Vector to be read")
    for vector in outputs:
        vector._state.check_writable("the Vector")
    first = (outputs or inputs)[0]
    sources = [vector._state.storage.buffer() for vector in inputs]
    targets = [vector._state.storage.reserve() for vector in outputs]
    if any(_shifted_overlap(target, source) for target in targets for source in sources):
        raise CeedError("two of the Vectors share part of their memory; copy one of them first")
    plan, sharing = operation.plan, None
    for vector in (*inputs, *outputs) if operation.reduction else ():
        sharing = sharing or vector._context.sharing
    if sharing:
        plan = operation.weighted_plan
        sources.append(operand("the space", sharing.weights(first), first)._state.storage.buffer())
    for vector in outputs:
        vector._state.will_change()
    result = first._context.backend.vector_kernel(plan(first.dtype))(first._length, sources, targets, scalars)
    for vector in outputs:
        vector._state.buffer_changed()
    if sharing:
        return sharing.total(result) if operation.reduction == "sum" else sharing.largest(result)
    return result


@cache
def conversion(dtype: np.dtype) -> VectorPlan:
    """To that precision, from the other."""
    return replace(entrywise.COPY.plan(np.dtype("float64")), narrow="input" if dtype == "float64" else "output")


def convert(source: Vector, target: Vector) -> None:
    """Copy to a vector of the other precision, on the device. The two have one length and backend."""
    source._state.check_readable("a Vector to be read")
    target._state.check_writable("the Vector")
    plan = conversion(target.dtype)
    target._state.will_change()
    source._context.backend.vector_kernel(plan)(
        len(source), [source._state.storage.buffer()], [target._state.storage.reserve()], ()
    )
    target._state.buffer_changed()


def _is_plain_number(value: object) -> bool:
    return isinstance(value, int | float | complex) and not isinstance(value, np.generic)


def _shifted_overlap(a: Buffer, b: Buffer) -> bool:
    return a.address != b.address and a.overlaps(b)


def _shareable(array: Any, dtype: np.dtype) -> np.ndarray:
    if not isinstance(array, np.ndarray):
        fault = f"it is {checks.describe(array)}"
    elif array.dtype != dtype:
        fault = f"its dtype is {array.dtype}"
    elif not (array.flags.c_contiguous and array.flags.aligned):
        fault = "it is not contiguous and aligned"
    elif not array.flags.writeable:
        fault = "it is read-only"
    else:
        return array
    raise CeedError(f"USE_POINTER needs a contiguous, writable NumPy array of {dtype}, but {fault}; use COPY_VALUES")


def opened_to_write(
    vector: Vector | None, get: Callable[[], Any], shape: tuple[Any, ...]
) -> AbstractContextManager[Any]:
    """For a `with` block, around a function that opens the Vector for writing or else raises."""
    was_closed = False

    def get_if_closed() -> Any:
        nonlocal was_closed
        was_closed = vector is not None and vector._state.open_for_writing is None
        return get()

    def close() -> None:
        if was_closed and vector is not None and vector._state.open_for_writing is not None:
            vector.restore_array()

    return _opened(get_if_closed, close, shape)


@contextmanager
def _opened(get: Callable[[], Any], close: Callable[[], None], shape: tuple[Any, ...]) -> Iterator[Any]:
    try:
        yield _shaped(get(), shape)
        close()
    except BaseException:  # also an interrupt inside `get` or `close`
        close()
        raise


def _shaped(array: Any, shape: tuple[Any, ...]) -> Any:
    try:
        return array.reshape(*shape) if shape else array
    except (ValueError, TypeError):
        raise CeedError(f"an array of length {array.size} cannot have shape {shape}") from None
