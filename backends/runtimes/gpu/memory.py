"""A GPU's memory. Its arrays are all objects with `__cuda_array_interface__`, which ROCm's libraries use too."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ....interface import checks
from ....interface.backend import Buffer
from ....interface.errors import CeedError
from ....interface.memory import dlpack
from ...host import out_of_memory
from ..device_memory import DeviceBuffer, DeviceMemory, NativeArray, Owner
from ..recording import Recorder
from .api import Gpu, canonical_stream

_QUEUED_BYTES, _MOST_QUEUED = 4096, 256
"""An upload as small as a kernel's parameters does not wait for the device, unless that many have not."""


class GpuMemory(DeviceMemory):
    def __init__(self, gpu: Gpu, recorder: Recorder, fill: Callable[[DeviceBuffer], object]) -> None:
        """`fill` zeroes with a kernel."""
        self.gpu, self._recorder, self._fill = gpu, recorder, fill
        self._queued: list[np.ndarray] = []
        """Copies of the arrays that the device may still have to read."""
        is_cuda = gpu.resource == "/gpu/cuda"
        self.dlpack_device = dlpack.CUDA if is_cuda else dlpack.ROCM, gpu.device_id
        self.dlpack_stream = gpu.stream or int(is_cuda)  # DLPack numbers CUDA's default stream 1, and ROCm's 0

    def hand_over(self, stream: int) -> None:
        self._order(self.gpu.stream, stream)

    def take_back(self, stream: int) -> None:
        self._order(stream, self.gpu.stream)

    def _order(self, first: int | None, then: int | None) -> None:
        if first is not None and then is not None and canonical_stream(first) != canonical_stream(then):
            self.gpu.call(self.gpu.order, canonical_stream(first), canonical_stream(then))

    def allocate(self, length: int, dtype: np.dtype) -> Buffer:
        try:
            return DeviceBuffer(*self.gpu.call(self.gpu.allocate, length * dtype.itemsize), length, dtype)
        except MemoryError:
            raise out_of_memory(self.gpu.name, length, dtype) from None

    def part(self, buffer: Buffer, start: int, length: int) -> Buffer:
        assert isinstance(buffer, DeviceBuffer)
        return DeviceBuffer(buffer, buffer.address + start * buffer.dtype.itemsize, length, buffer.dtype)

    def pinned(self, nbytes: int) -> tuple[object, int]:
        """The owner of some page-locked memory of the host, and its address."""
        gpu = self.gpu
        try:
            address = gpu.call(gpu.allocate_pinned, nbytes)
        except CeedError as error:
            raise CeedError(f"{nbytes:,} bytes of the host's memory could not be pinned: {error}") from error

        def free() -> None:
            gpu.call(gpu.synchronize)  # a copy may still be reading it
            gpu.call(gpu.free_pinned, address)

        return Owner(free), address

    def zero(self, buffer: Buffer) -> None:
        assert isinstance(buffer, DeviceBuffer)
        gpu, steps = self.gpu, self._recorder.steps
        if not buffer.nbytes:
            return
        if steps is None:
            gpu.call(gpu.zero, buffer.address, buffer.nbytes)
        elif gpu.captures_memsets or buffer.dtype.kind != "f":  # only NVIDIA's kernels have counters to zero
            steps.append(lambda stream: gpu.zero(buffer.address, buffer.nbytes, stream))
        else:
            self._fill(buffer)

    def upload(self, buffer: Buffer, array: np.ndarray) -> None:
        nbytes = min(array.nbytes, buffer.nbytes)
        # A lender may read the buffer on any stream, as soon as this returns.
        if nbytes and array.nbytes <= _QUEUED_BYTES and len(self._queued) < _MOST_QUEUED and not self.gpu.loans:
            self.gpu.call(self.gpu.copy, buffer.address, (own := array.copy()).ctypes.data, nbytes)
            self._queued.append(own)
        else:
            self.gpu.call(self._copy_and_wait, buffer.address, array.ctypes.data, nbytes)

    def download(self, buffer: Buffer, array: np.ndarray) -> None:
        self.gpu.call(self._copy_and_wait, array.ctypes.data, buffer.address, min(array.nbytes, buffer.nbytes))

    def _copy_and_wait(self, target: int, source: int, nbytes: int) -> None:
        if nbytes:
            earlier, self._queued = self._queued, []
            self.gpu.copy(target, source, nbytes)
            self.gpu.synchronize()
            del earlier

    def copy(self, target: Buffer, source: Buffer) -> None:
        self.gpu.call(self.gpu.copy, target.address, source.address, target.nbytes)

    def is_native(self, array: object) -> bool:
        try:
            return hasattr(array, "__cuda_array_interface__")
        except RuntimeError:  # PyTorch, for a tensor that tracks gradients
            return True

    def describe(self, what: str, array: Any) -> NativeArray:
        try:
            interface = array.__cuda_array_interface__
            shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
            address, read_only = interface["data"]
        except (AttributeError, KeyError, TypeError, ValueError, RuntimeError):
            raise CeedError(
                f"{what} must be a device array with __cuda_array_interface__, not {checks.describe(array)}"
            ) from None
        if interface.get("mask") is not None:
            raise CeedError(f"{what} must hold real numbers and have no mask")
        gpu, size = self.gpu, math.prod(shape)
        if size and (device := gpu.call(gpu.device_of, address)) != gpu.device_id:
            where = "not in a GPU's own memory" if device is None else f"on device {device}"
            raise CeedError(f"{what} is {where}, but this Ceed runs on device {gpu.device_id}")
        self._order(interface.get("stream"), gpu.stream)
        # JAX names no stream, and uses the memory again once it is dropped. So the host waits, before and after.
        if is_unordered := hasattr(array, "block_until_ready"):
            array.block_until_ready()
        loan = self._loan(array, waits=is_unordered)

        def download(start: int, span: np.ndarray) -> None:
            self.download(Buffer(loan, address + start, span.nbytes), span)

        place = "it is not aligned" if address % dtype.itemsize else DeviceBuffer(loan, address, size, dtype)
        return NativeArray(shape, dtype, interface.get("strides"), download, place, read_only)

    def copy_of(self, array: Any, native: NativeArray, dtype: np.dtype) -> Buffer:
        size, converted = math.prod(native.shape), None
        if size and isinstance(native.as_buffer(dtype), str):
            try:
                converted = self.gpu.call(self.gpu.convert, array, dtype)
            except MemoryError:
                raise out_of_memory(self.gpu.name, size, dtype) from None
        buffer = DeviceBuffer(*converted, size, dtype) if converted else super().copy_of(array, native, dtype)
        self._order(self.gpu.stream, array.__cuda_array_interface__.get("stream"))  # its owner may now change it
        return buffer

    def expose(self, buffer: Buffer) -> Any:
        assert isinstance(buffer, DeviceBuffer)
        return self.gpu.call(self.gpu.array, buffer, buffer.dtype, self._loan(buffer))

    def _loan(self, lent: object, waits: bool = False) -> Owner:
        """While it lives, the caller can reach memory that kernels use, so the two streams are kept in order."""
        token = object()

        def end(_: object = lent) -> None:
            try:
                (self.synchronize if waits else self.expect_writes)()
            finally:
                self.gpu.loans.discard(token)

        self.gpu.loans.add(token)
        return Owner(end)

    def expect_writes(self) -> None:
        """During a loan, any call puts each of the two streams behind the other."""
        self.gpu.call(lambda: None)

    def synchronize(self) -> None:
        self.gpu.call(self.gpu.synchronize)
