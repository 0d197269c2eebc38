"""A run of a Vector's entries as a Vector of its own, so that a change to either shows in the other."""

from functools import cached_property
from typing import Any, Protocol, runtime_checkable
from weakref import WeakSet

import numpy as np

from ..backend import Buffer, IndexedSum
from ..context import Context
from ..errors import CeedError
from .entrywise import COPY
from .storage import Storage, VectorState


@runtime_checkable
class Divisible(Protocol):
    """A device's memory, if its kernels can take a buffer that begins inside another."""

    def part(self, buffer: Buffer, start: int, length: int) -> Buffer: ...


class Window:
    """Where a part lies in longer vectors. `context` is the part's."""

    def __init__(self, context: Context, start: int, length: int) -> None:
        self.context, self.start, self.length = context, start, length

    def within(self, buffer: Buffer) -> Buffer | None:
        """None where the device's API allows no such buffer, as OpenCL's does not at every address."""
        memory = self.context.backend.memory
        if memory.on_host:
            return memory.adopt("a part", buffer.handle[self.start :][: self.length], self.context.dtype, share=True)
        return memory.part(buffer, self.start, self.length) if isinstance(memory, Divisible) else None

    @cached_property
    def copies(self) -> tuple[IndexedSum, IndexedSum]:
        """The kernels that copy the part out of a whole vector, and into one."""
        backend, dtype, starts = self.context.backend, self.context.dtype, np.arange(self.length + 1)
        ours, theirs = starts[:-1], self.start + starts[:-1]
        return backend.indexed_sum(dtype, ours, starts, theirs), backend.indexed_sum(dtype, theirs, starts, ours)


class _PartStorage(Storage):
    """The whole's own memory, or else a mirror on the device, which is filled when stale and written back at once."""

    whole: Storage

    def __init__(self, owner: VectorState, window: Window) -> None:
        self.whole, self._owner, self._window = owner.storage, owner, window
        self.memory, self.length, self.dtype = self.whole.memory, window.length, self.whole.dtype
        shared = window.within(self.whole.reserve())
        self._own, self._is_mirror = shared or self.memory.allocate(self.length, self.dtype), shared is None
        self._host = None
        self._mirrored = self._downloaded = -1  # the whole's versions

    @property
    def exports(self) -> int:
        return self.whole.exports

    @exports.setter
    def exports(self, count: int) -> None:
        self.whole.exports = count

    @property
    def host_is_lent(self) -> bool:
        return self.whole.host_is_lent

    @property
    def is_set(self) -> bool:
        return self.whole.is_set

    @property
    def span(self) -> tuple[Storage, range]:
        return self.whole, range(self._window.start, self._window.start + self.length)

    def reserve(self) -> Buffer:
        self.whole.buffer()  # the other parts have to be there too
        return self._own

    def buffer(self) -> Buffer:
        source = self.whole.buffer()
        if self._is_mirror and self._is_stale(self._mirrored):
            self._window.copies[0](source, self._own)
            self._mirrored = self._owner.version
        return self._own

    def host(self) -> np.ndarray:
        if self.memory.on_host:
            return self.buffer().handle
        if self._host is None:
            self._host = np.empty(self.length, self.dtype)
        if self._is_stale(self._downloaded):
            self.memory.download(self.buffer(), self._host)
            self._downloaded = self._owner.version
        return self._host

    def buffer_will_change(self) -> None:
        self.whole.buffer_will_change()

    def buffer_changed(self) -> None:
        if self._is_mirror:
            self._window.copies[1](self._own, self.whole.buffer())
        self.whole.buffer_changed()

    def host_changed(self) -> None:
        if not self.memory.on_host:
            assert self._host is not None
            self.memory.upload(self.reserve(), self._host)
            self.buffer_changed()

    def _is_stale(self, version: int) -> bool:
        return version != self._owner.version or self._owner.changes_unseen


class PartState(VectorState):
    """It has the whole's count of changes, and follows the whole to new memory."""

    def __init__(self, whole: VectorState, window: Window) -> None:
        self._whole, self._window, self._storage = whole, window, _PartStorage(whole, window)
        self.length, self.lent, self.readers, self.open_for_writing = window.length, None, 0, None
        self.reading_blocks, self.relatives = set(), [whole]
        whole.relatives = parts = whole.relatives if isinstance(whole.relatives, WeakSet) else WeakSet(whole.relatives)
        parts.add(self)

    @property
    def storage(self) -> Storage:  # type: ignore[override]
        if self._storage.whole is not self._whole.storage:
            self._storage = _PartStorage(self._whole, self._window)
        return self._storage

    @property
    def version(self) -> int:
        return self._whole.version

    @version.setter
    def version(self, version: int) -> None:
        self._whole.version = version

    @property
    def changes_unseen(self) -> bool:
        return self._whole.changes_unseen

    def replace(self, storage: Storage, lent: Any) -> None:
        if lent is not None:
            raise CeedError("a part shares the memory of its whole Vector, so it cannot take USE_POINTER; copy instead")
        copy, target = self._window.context.backend.vector_kernel(COPY.plan(storage.dtype)), self.storage.reserve()
        self.will_change()
        copy(self.length, [storage.buffer()], [target], ())
        self.buffer_changed()
