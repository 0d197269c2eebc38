"""DLPack, in both directions and with no copy.

NumPy makes and frees the capsules that go out, and a producer frees its own, so no C code calls back into Python.
"""

import ctypes
import sys
import weakref
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from .. import checks
from ..backend import Buffer, Memory
from ..errors import CeedError
from .storage import Storage

HOST = 1, 0
CUDA, ROCM = 2, 10
_CUDA_MANAGED = 13
_KINDS = {0: "i", 1: "u", 2: "f"}
_ONE_NUMBER = np.zeros(1)


class DLPackError(CeedError, BufferError):
    """The protocol asks for a BufferError."""


@runtime_checkable
class SharesDevice(Protocol):
    """The memory of a device that DLPack can name."""

    dlpack_device: tuple[int, int]
    dlpack_stream: int

    def hand_over(self, stream: int) -> None:
        """Put what that stream does from now on behind the kernels so far."""


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}
_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _tensor(capsule: Any) -> _Tensor:
    name = _name_of(capsule)
    return _Tensor.from_address(_pointer_of(capsule, name) + _TENSOR_OFFSETS[name])


def device_of(memory: Memory) -> tuple[int, int]:
    if memory.on_host:
        return HOST
    if not isinstance(memory, SharesDevice):
        raise DLPackError("DLPack shares the memory of the host, CUDA and HIP only; on this backend use np.asarray")
    return memory.dlpack_device


def export(
    storage: Storage, released: Callable[[], None], stream: Any, max_version: Any, dl_device: Any, copy: bool | None
) -> Any:
    memory = storage.memory
    options = {"max_version": max_version} if max_version and np.lib.NumpyVersion(np.__version__) >= "2.1.0" else {}
    wanted = device_of(memory) if dl_device is None else tuple(dl_device)
    if wanted == HOST and (copy or (copy is None and not memory.on_host)):
        return storage.host().copy().__dlpack__(**options)
    if wanted != device_of(memory):
        raise DLPackError(f"the Vector is on DLPack device {device_of(memory)}, and cannot be shared with {wanted}")
    if isinstance(memory, SharesDevice):
        if storage.host_is_lent:
            raise DLPackError("the Vector's numbers are in a host array lent with USE_POINTER; share that array")
        stream = 0 if stream is None else checks.integer("stream", stream, -1, 2**64 - 1)
        native = memory.expose(buffer := storage.buffer())
        if copy:
            native = memory.expose(buffer := memory.adopt("the Vector", native, storage.dtype, share=False))
        if stream != -1:
            memory.hand_over(stream)
        array, capsule = _on_device(buffer, storage.dtype, wanted, options)
    else:
        if stream is not None:
            raise DLPackError(f"the host has no streams, so stream must be None, not {checks.describe(stream)}")
        native, array = None, storage.host().view()
        capsule = array.__dlpack__(**options)

    def release(_: object) -> None:
        released()
        storage.exports -= 1

    storage.exports += 1
    storage.buffer_changed()
    weakref.finalize(array, release, native).atexit = False
    return capsule


def gift(buffer: Buffer, dtype: np.dtype, device: tuple[int, int], released: Callable[[], None]) -> Any:
    """A capsule of a device's buffer that no Vector uses any more. The caller orders the streams."""
    array, capsule = _on_device(buffer, dtype, device, {})
    weakref.finalize(array, lambda _: released(), buffer).atexit = False
    return capsule


def _on_device(
    buffer: Buffer, dtype: np.dtype, device: tuple[int, int], options: dict[str, Any]
) -> tuple[np.ndarray, Any]:
    """A host array of the right shape and type, and its capsule, which is pointed at the device."""
    array = np.ndarray(buffer.nbytes // dtype.itemsize, dtype, _ONE_NUMBER, strides=(0,))
    tensor = _tensor(capsule := array.__dlpack__(**options))
    tensor.data, tensor.device[:] = buffer.address, device
    if tensor.strides:
        tensor.strides[0] = 1
    return array, capsule


class _Borrowed:
    """A producer's tensor. The capsule is never marked as used, so it frees the tensor when this goes."""

    def __init__(self, capsule: Any, on_host: bool) -> None:
        self._capsule, tensor = capsule, _tensor(capsule)
        if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits not in (8, 16, 32, 64):
            raise DLPackError(f"the array must hold float32 or float64, not DLPack's type {tensor.code}/{tensor.bits}")
        self.dtype = np.dtype(f"{_KINDS[tensor.code]}{tensor.bits // 8}")
        self.shape = tuple(tensor.shape[: tensor.ndim])
        steps = tuple(n * self.dtype.itemsize for n in tensor.strides[: tensor.ndim]) if tensor.strides else None
        data = (tensor.data or 0) + tensor.byte_offset, False
        interface = {"shape": self.shape, "typestr": self.dtype.str, "strides": steps, "data": data, "version": 3}
        setattr(self, "__array_interface__" if on_host else "__cuda_array_interface__", interface)


def is_immutable(array: Any) -> bool:
    """JAX hands out its arrays through DLPack with no sign that they must never be written."""
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(array, jax.Array)


def borrow(array: Any, memory: Memory) -> Any:
    """A NumPy array or a device array over the same memory, which kernels can use at once."""
    if not (hasattr(array, "__dlpack__") and hasattr(array, "__dlpack_device__")):
        raise DLPackError(f"the array must have __dlpack__ and __dlpack_device__, but it is {checks.describe(array)}")
    kind, number = map(int, array.__dlpack_device__())
    options = {}
    if kind != HOST[0]:
        if not isinstance(memory, SharesDevice) or (CUDA if kind == _CUDA_MANAGED else kind, number) != device_of(
            memory
        ):
            raise DLPackError(f"the array is on DLPack device {kind, number}, which is not this Ceed's")
        options["stream"] = memory.dlpack_stream
    try:
        capsule = array.__dlpack__(**options)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise DLPackError(f"the array cannot be shared: {error}") from error
    borrowed = _Borrowed(capsule, kind == HOST[0])
    if kind != HOST[0]:
        return borrowed
    return np.asarray(borrowed) if all(borrowed.shape) else np.empty(borrowed.shape, borrowed.dtype)
