"""The inside of a Vector: its numbers, moved between host and device only when stale, and who has them open."""

from collections.abc import Collection
from typing import Any

import numpy as np

from .. import checks
from ..backend import Buffer, Memory
from ..constants import MemType
from ..errors import CeedError


class Storage:
    """Where the backend runs on the host, both sides are the same memory."""

    whole: "Storage | None" = None
    """The storage in which a part's numbers lie."""

    def __init__(self, memory: Memory, length: int, dtype: np.dtype) -> None:
        self.memory, self.length, self.dtype = memory, length, dtype
        self._host: np.ndarray | None = None
        self._buffer: Buffer | None = None
        self._host_is_current = self._buffer_is_current = False
        # The lender of an array may change or read it at any time, so the other side is never taken to be current.
        self._host_is_lent = self._buffer_is_lent = False
        self.exports = 0
        """The arrays of other libraries that share the buffer through DLPack. They count as lenders."""

    @property
    def host_is_lent(self) -> bool:
        return self._host_is_lent

    @property
    def is_set(self) -> bool:
        return self._buffer_is_current or self._host_is_current

    def borrow_host(self, array: np.ndarray) -> None:
        if self.memory.on_host:
            self.own_buffer(self.memory.adopt("the array", array, self.dtype, share=True))
        else:
            self._host, self._host_is_current, self._host_is_lent = array, True, True

    def own_buffer(self, buffer: Buffer, lent: bool = False) -> None:
        self._buffer, self._buffer_is_current, self._buffer_is_lent = buffer, True, lent

    @property
    def span(self) -> tuple["Storage", range]:
        """The storage that has these numbers, and their places in it. A part's lie in its whole."""
        return self, range(self.length)

    def overlaps(self, other: "Storage") -> bool:
        a, b = self.whole or self, other.whole or other
        if a is b:
            ours, theirs = self.span[1], other.span[1]
            return max(ours.start, theirs.start) < min(ours.stop, theirs.stop)
        if a._host_is_lent and b._host_is_lent and np.may_share_memory(a._host, b._host):
            return True
        return self.reserve().overlaps(other.reserve())

    def reserve(self) -> Buffer:
        """The device's memory, whatever it holds."""
        if self._buffer is None:
            self._buffer = self.memory.allocate(self.length, self.dtype)
        return self._buffer

    def buffer(self) -> Buffer:
        """The device's memory, with the current numbers, or with zeros if there are none yet."""
        buffer = self.reserve()
        if self._buffer_is_current:
            return buffer
        if self._host_is_current:
            assert self._host is not None
            self.memory.upload(buffer, self._host)
        else:
            self.memory.zero(buffer)
        self._buffer_is_current = not self._host_is_lent
        return buffer

    def host(self) -> np.ndarray:
        """As `buffer`, on the host."""
        if self.memory.on_host:
            return self.buffer().handle
        if self._host is None:
            with checks.enough_memory("for a Vector on the host"):
                self._host = np.zeros(self.length, self.dtype)
        if self._buffer_is_current and not self._host_is_current:
            self.memory.download(self.reserve(), self._host)
        self._host_is_current = not (self._buffer_is_lent or self.exports)
        return self._host

    def buffer_will_change(self) -> None:
        if self._buffer_is_current:
            self._host_is_current = False

    def buffer_changed(self) -> None:
        if self._host_is_lent:
            assert self._host is not None
            self.memory.download(self.reserve(), self._host)
        else:
            self._buffer_is_current, self._host_is_current = True, False

    def host_changed(self) -> None:
        if self.memory.on_host:
            return
        if self._buffer_is_lent or self.exports:
            assert self._host is not None
            self.memory.upload(self.reserve(), self._host)
        else:
            self._host_is_current, self._buffer_is_current = True, False


class VectorState:
    """A Vector's storage, and the count of its changes. `state_of(vector)` gives it."""

    relatives: Collection["VectorState"] = ()
    """Its parts, or the whole that it is a part of. An open array of theirs counts as its own."""
    read_only = ""
    """Why it cannot be changed."""

    def __init__(self, memory: Memory, length: int, dtype: np.dtype) -> None:
        self.length, self.storage = length, Storage(memory, length, dtype)
        self.lent: Any = None
        self.readers = self.version = 0
        self.reading_blocks: set[object] = set()
        """A token for each `with` block, which can give up its own twice with no harm."""
        self.open_for_writing: MemType | None = None

    def new_storage(self) -> Storage:
        return Storage(self.storage.memory, self.length, self.storage.dtype)

    def check_readable(self, what: str) -> None:
        for state in self, *self.relatives:
            if state.open_for_writing is not None:
                raise CeedError(f"{what} is open for writing; call restore_array or leave its `with` block first")
        if not self.storage.is_set and self.length:
            raise CeedError(f"{what} has no values yet; call set_value or set_array first")

    def check_writable(self, what: str) -> None:
        if self.read_only:
            raise CeedError(f"{what} is read-only: {self.read_only}")
        for state in self, *self.relatives:
            if state.readers or state.reading_blocks or state.open_for_writing is not None:
                restore = "restore_array_read" if state.open_for_writing is None else "restore_array"
                raise CeedError(
                    f"{what} cannot change while its array is open; call {restore} or leave its `with` block"
                )

    @property
    def changes_unseen(self) -> bool:
        """Whether someone else holds the memory, and can write it without moving `version`."""
        return self.lent is not None or self.storage.exports > 0

    def will_change(self) -> None:
        """Call it before a kernel writes the buffer. An interrupt may come before `buffer_changed`."""
        self.version += 1
        self.storage.buffer_will_change()

    def replace(self, storage: Storage, lent: Any) -> None:
        self.version += 1
        self.storage, self.lent = storage, lent
        self.version += 1

    def buffer_changed(self) -> None:
        self.storage.buffer_changed()
        self.version += 1
