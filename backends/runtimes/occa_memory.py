"""An OCCA device's memory. No Python array lives there, so its arrays are handles that only Vectors take."""

import contextlib
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...interface import checks
from ...interface.backend import Buffer
from ...interface.errors import CeedError
from .occa_library import Library, ffi


class OccaBuffer(Buffer):
    """`pointer` is the address of its occaMemory."""

    __slots__ = ("__weakref__", "dtype", "pointer")

    def __init__(self, handle: Any, length: int, dtype: np.dtype) -> None:
        self.handle, self.address, self.nbytes, self.dtype = handle, 0, length * dtype.itemsize, dtype
        self.pointer = int(ffi.cast("uintptr_t", handle))


@dataclass(frozen=True)
class OccaArray:
    shape: tuple[int, ...]
    dtype: np.dtype
    _buffer: OccaBuffer = field(repr=False)
    _memory: "OccaMemory" = field(repr=False)

    def reshape(self, *shape: Any) -> "OccaArray":
        return replace(self, shape=np.broadcast_to(0, self.shape).reshape(*shape).shape)


class OccaMemory:
    on_host = False

    def __init__(self, occa: Library, device: Any, no_float64: str, fill: Callable[[OccaBuffer], None]) -> None:
        """`no_float64` says why the device lacks it, if it does. OCCA has no memset, so `fill` runs a kernel."""
        self._occa, self._device, self._no_float64, self._fill = occa, device, no_float64, fill

    def allocate(self, length: int, dtype: np.dtype) -> Buffer:
        if self._no_float64 and dtype == np.float64:
            raise CeedError(self._no_float64)
        occa, buffer = self._occa, OccaBuffer(self._occa.new_object(), length, dtype)
        doing, nbytes = f"find enough memory for {length} numbers of {dtype}", min(max(buffer.nbytes, 8), 2**62)
        occa.call(doing, occa.calls.ceed_occa_allocate, self._device, nbytes, buffer.handle)
        weakref.finalize(buffer, self._free, buffer.handle).atexit = False
        return buffer

    def _free(self, handle: Any) -> None:
        with contextlib.suppress(CeedError):  # a device that has failed says so at its next use
            self._occa.call("free memory", self._occa.calls.ceed_occa_free, self._device, handle)

    def zero(self, buffer: Buffer) -> None:
        assert isinstance(buffer, OccaBuffer)
        self._fill(buffer)

    def upload(self, buffer: Buffer, array: np.ndarray) -> None:
        self._copy(self._occa.calls.ceed_occa_upload, buffer.handle, ffi.from_buffer(array), array.nbytes)

    def download(self, buffer: Buffer, array: np.ndarray) -> None:
        self._copy(self._occa.calls.ceed_occa_download, ffi.from_buffer(array), buffer.handle, array.nbytes)

    def _copy(self, function: Any, target: Any, source: Any, nbytes: int) -> None:
        if nbytes:
            self._occa.call("copy memory", function, self._device, target, source, nbytes)

    def is_native(self, array: object) -> bool:
        return isinstance(array, OccaArray)

    def to_host(self, array: Any) -> np.ndarray:
        values = np.empty(array.shape, array.dtype)
        array._memory.download(array._buffer, values)
        return values

    def adopt(self, what: str, array: Any, dtype: np.dtype, share: bool) -> Buffer:
        if not self.is_native(array):
            raise CeedError(f"{what} must be a device array from a Vector on OCCA, not {checks.describe(array)}")
        if not share:
            values = self.to_host(array).astype(dtype)
            self.upload(buffer := self.allocate(values.size, dtype), values)
            return buffer
        if not self._can_share(array, dtype):
            raise CeedError(f"USE_POINTER needs an array of {dtype} on the same OCCA device; use COPY_VALUES")
        return array._buffer

    def view(self, what: str, array: Any, dtype: np.dtype) -> Buffer:
        return self.adopt(what, array, dtype, self.is_native(array) and self._can_share(array, dtype))

    def _can_share(self, array: OccaArray, dtype: np.dtype) -> bool:
        return array.dtype == dtype and array._memory._device is self._device

    def expose(self, buffer: Buffer) -> OccaArray:
        assert isinstance(buffer, OccaBuffer)
        return OccaArray((buffer.nbytes // buffer.dtype.itemsize,), buffer.dtype, buffer, self)

    def expect_writes(self) -> None:
        """Only kernels on the device's one stream can write."""

    def synchronize(self) -> None:
        self._occa.call("finish its work", self._occa.calls.ceed_occa_finish, self._device)
