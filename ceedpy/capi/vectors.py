"""CeedVector."""

from typing import Any

import numpy as np

from ..backends.runtimes.device_memory import DeviceBuffer
from ..interface import checks, constants
from ..interface.backend import Buffer
from ..interface.constants import COPY_VALUES, MEM_HOST, OWN_POINTER, USE_POINTER
from ..interface.errors import CeedError
from ..interface.memory.entrywise import Entrywise
from ..interface.memory.vector import Vector, compute, state_of
from . import pointers
from .handles import CeedHandle, Handle, Marker, offer, offered
from .pointers import REAL, address_of

_FILTER = Entrywise(lambda x, *, threshold: np.where(abs(x) <= threshold, 0, x))


class VectorHandle(Handle):
    """While an array is lent, the state's `lent` is its memory type and its address."""

    inner: Vector

    def __init__(self, ceed: CeedHandle, inner: Vector) -> None:
        super().__init__(ceed)
        self.inner, self.state = inner, state_of(inner)
        self.owned: np.ndarray | None = None

    def text(self) -> str:
        return self.range_text(0, len(self.inner), 1, "%12.8f")

    def range_text(self, start: int, stop: int, step: int, pattern: str | None) -> str:
        length, lines = len(self.inner), []
        if not step or start < 0 or stop < -1:
            raise CeedError(f"start {start}, stop {stop} and step {step} are no range of entries")
        if (start, stop, step) != (0, length, 1):
            lines += [f"start: {start}", f"stop:  {stop}", f"step:  {step}"]
        stop = length if stop == -1 else min(stop, length)
        lines += [pointers.formatted(pattern or "%g", x) for x in np.asarray(self.inner)[start:stop:step].tolist()]
        return "\n  ".join([f"CeedVector length {length}", *lines, *([] if stop == length else ["..."])]) + "\n"

    def check_destroy(self) -> None:
        if self.state.readers or self.state.open_for_writing is not None:
            raise CeedError("the CeedVector cannot be destroyed while its array is open; restore that first")


def optional(vector: VectorHandle | Marker | None) -> Any:
    """An argument that a call may not need."""
    return vector.inner if isinstance(vector, VectorHandle) else constants.VECTOR_NONE


@offered
def CeedVectorSetArray(vec: VectorHandle, mem_type: int, copy_mode: int, address: int) -> None:
    """Some programs lend in every application, so this goes past `set_array`, whose checks a pointer cannot fail."""
    state, ceed = vec.state, vec.ceed
    on_device = ceed.is_on_device(mem_type, copy_mode)
    state.check_writable("the CeedVector")
    if copy_mode == COPY_VALUES:
        return _copy_in(vec, on_device, address)
    storage = state.new_storage() if state.storage.is_set else state.storage  # TakeArray leaves an empty one
    if address and on_device:
        storage.own_buffer(DeviceBuffer(None, address, state.length, REAL), lent=True)
    elif address:
        array = pointers.array_at("array", address, state.length, REAL, copy_mode == OWN_POINTER)
        if ceed.memory.on_host:
            storage.own_buffer(Buffer(array, address, array.nbytes))
        elif copy_mode == USE_POINTER:
            storage.borrow_host(array)
        else:  # nobody else writes to it, so one copy will do
            ceed.memory.upload(storage.reserve(), array)
            storage.buffer_changed()
            vec.owned = array
    state.replace(storage, (mem_type, address) if address and copy_mode == USE_POINTER else None)


def _copy_in(vec: VectorHandle, on_device: bool, address: int) -> None:
    """As in libCEED, an array that is lent stays lent, and gets the values."""
    state, gpu = vec.state, vec.ceed.gpu
    if not address:
        state.storage.buffer()
        return
    target = state.storage.reserve()
    state.will_change()
    if gpu and on_device:
        gpu.copy(target, Buffer(None, address, target.nbytes))
    else:
        vec.ceed.memory.upload(target, pointers.array_at("array", address, state.length, REAL))
    state.buffer_changed()


@offered
def CeedVectorTakeArray(vec: VectorHandle, mem_type: int) -> int:
    """A device pointer comes back at once, in the stream's order. A lent array of the host is always up to date."""
    state = vec.state
    state.check_writable("the CeedVector")
    side, address = state.lent or (None, 0)
    if side != mem_type and state.length:
        raise CeedError("the CeedVector has no array of this memory type that was lent with CEED_USE_POINTER")
    state.replace(state.new_storage(), None)
    return address


def _side(vec: VectorHandle, mem_type: int) -> Any:
    vec.ceed.is_on_device(mem_type)
    return mem_type


def _strided(start: int, stop: int, step: int, length: int) -> slice:
    stop = length if stop == -1 else checks.integer("stop", stop, 0, length)
    return slice(checks.integer("start", start, 0, stop), stop, checks.integer("step", step, 1))


@offered
def CeedVectorSetValueStrided(vec: VectorHandle, start: int, stop: int, step: int, value: float) -> None:
    chosen = _strided(start, stop, step, len(vec.inner))
    with vec.inner.array_write(memtype=MEM_HOST) as array:
        array[chosen] = value


@offered
def CeedVectorCopyStrided(vec: VectorHandle, start: int, stop: int, step: int, target: VectorHandle) -> None:
    if length := min(len(vec.inner), len(target.inner)):
        chosen, values = _strided(start, stop, step, length), np.asarray(vec.inner)
        with target.inner.array_write(memtype=MEM_HOST) as array:
            array[chosen] = values[chosen]


@offered
def CeedVectorPointwiseMult(w: VectorHandle, x: VectorHandle, y: VectorHandle) -> None:
    """`x` and `y` may be longer than `w`."""
    w.inner.pointwise_mult(*(leading(v.inner, len(w.inner)) for v in (x, y)))


def leading(vector: Vector, length: int) -> Vector:
    """A Vector to read in its place: a copy of its first entries, if it has more than `length`."""
    if len(vector) <= length:
        return vector
    shorter = Vector(vector, length)
    shorter.set_array(np.asarray(vector)[:length])
    return shorter


offer(
    "CeedVector",
    Create=lambda ceed, length: VectorHandle(ceed, ceed.inner.Vector(length)),
    GetLength=lambda vec: len(vec.inner),
    GetArray=lambda vec, mem_type: address_of(vec.inner.get_array(_side(vec, mem_type))),
    GetArrayRead=lambda vec, mem_type: address_of(vec.inner.get_array_read(_side(vec, mem_type))),
    GetArrayWrite=lambda vec, mem_type: address_of(vec.inner.get_array_write(_side(vec, mem_type))),
    RestoreArray=lambda vec: vec.inner.restore_array() or 0,
    RestoreArrayRead=lambda vec: vec.inner.restore_array_read() or 0,
    SyncArray=lambda vec, mem_type: vec.inner.sync_array(_side(vec, mem_type)),
    SetValue=lambda vec, value: vec.inner.set_value(value),
    Copy=lambda vec, target: target.inner.copy_from(vec.inner),
    Norm=lambda vec, norm_type: vec.inner.norm(norm_type),
    Scale=lambda x, alpha: x.inner.scale(alpha),
    AXPY=lambda y, alpha, x: y.inner.axpy(alpha, x.inner),
    AXPBY=lambda y, alpha, beta, x: y.inner.axpby(alpha, beta, x.inner),
    Reciprocal=lambda vec: vec.inner.reciprocal(),
    Filter=lambda x, threshold: compute(_FILTER, [x.inner], [x.inner], threshold),
    View=lambda vec, pattern, stream: vec.view(stream, vec.range_text(0, len(vec.inner), 1, pattern)),
    ViewRange=lambda vec, start, stop, step, pattern, stream: vec.view(
        stream, vec.range_text(start, stop, step, pattern)
    ),
)
