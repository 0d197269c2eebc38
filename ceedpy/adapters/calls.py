"""One call of a model, forwards and backwards, on another library's arrays.

An array here is contiguous and has the model's precision. It is NumPy's, or lies on the Ceed's GPU and speaks
DLPack. In place of the latter, a caller that orders the streams and keeps the array may give `buffer_at` its address.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Protocol, cast

import numpy as np

from ..backends.runtimes.device_memory import DeviceBuffer
from ..interface.backend import Buffer, Memory
from ..interface.memory import dlpack
from ..interface.memory.vector import Vector, state_of
from .models import Model
from .settings import Result

Work = Callable[..., Sequence[Vector | np.ndarray]]
"""From arrays to results."""

SECOND_DERIVATIVE = "ceedpy gives first derivatives in reverse mode, and neither second derivatives nor forward mode"


class GpuMemory(dlpack.SharesDevice, Protocol):
    def take_back(self, stream: int) -> None:
        """Put the kernels from now on behind what that stream has been given so far."""

    def copy(self, target: Buffer, source: Buffer) -> None: ...


def _of_gpu(memory: Memory) -> GpuMemory | None:
    """`isinstance` with a protocol is slow, and the GPU is idle meanwhile."""
    return cast(GpuMemory, memory) if hasattr(memory, "take_back") else None


class Call:
    """It keeps the fields and parameters that are not inputs as they were when it was made.

    Both passes take a ticket that names the arrays' values.
    """

    def __init__(self, model: Model) -> None:
        self.model, self._settings, self.memory = model, model.recorder.now(), model.context.backend.memory
        self.gpu = _of_gpu(self.memory)
        """With none, a GPU's arrays have to come and go through the host."""

    def forward(self, ticket: int, arrays: Sequence[Any], guess: Any) -> Vector | np.ndarray:
        start = None if guess is None else self._vector(guess)
        value = self._run(lambda: self.model.value(start), ticket, arrays)
        return value if isinstance(value, Vector) else np.array(value, self.model.context.dtype)

    def backward(
        self, ticket: int, arrays: Sequence[Any], value: Any, seed: Any, wanted: Sequence[int]
    ) -> list[Vector | np.ndarray]:
        vectors = self._vector(value), self._vector(seed)
        slopes = self._run(lambda: self.model.pulled_back(*vectors, wanted), ticket, arrays)
        return [s if isinstance(s, Vector) else np.array(s, self.model.context.dtype) for s in slopes]

    def _run(self, work: Callable[[], Result], ticket: int, arrays: Sequence[Any]) -> Result:
        vectors, parameters, owners = [], {}, []
        for (name, _, replaced), array in zip(self.model.inputs, arrays):
            if replaced is None:
                parameters[name] = on_host(array, self.memory).reshape(array.shape)
            else:
                state = state_of(stand_in := self._vector(array))
                state.version = -ticket
                if self.gpu and not isinstance(array, DeviceBuffer):
                    owners.append(owner := state.storage.buffer())
                    state.storage.own_buffer(buffer_at(owner.address, len(stand_in), stand_in.dtype))
                vectors += [(vector, stand_in) for vector in replaced]
        return self._settings.run(work, vectors, parameters)

    def _vector(self, array: Any) -> Vector:
        """To be read only. It is over the array's own memory, if kernels can reach that."""
        if isinstance(array, DeviceBuffer):
            state_of(vector := Vector(self.model.context, array.length)).storage.own_buffer(array)
            return vector
        vector, is_on_host = Vector(self.model.context, math.prod(array.shape)), isinstance(array, np.ndarray)
        if is_on_host and not self.memory.on_host:
            vector.set_array(array)
        else:
            native = array if is_on_host else dlpack.borrow(array, self.memory)
            state_of(vector).storage.own_buffer(self.memory.view("an input", native, vector.dtype))
        return vector


@lru_cache(256)
def buffer_at(address: int, length: int, dtype: np.dtype) -> Buffer:
    """The same one each time, since a solver records its iteration anew for any other Buffer. It owns nothing, so a
    recording does not keep the caller's array alive, and the caller's allocator can come back to that address."""
    return DeviceBuffer(None, address, length, dtype)


def on_host(array: Any, memory: Memory) -> np.ndarray:
    if isinstance(array, Vector):
        return state_of(array).storage.host()
    return array if isinstance(array, np.ndarray) else memory.to_host(dlpack.borrow(array, memory))


def is_on_host(array: Any) -> bool:
    return array.__dlpack_device__()[0] == dlpack.HOST[0]


def plain(array: Any) -> Any:
    """As NumPy's, if it is on the host. None stays None."""
    return np.asarray(array) if array is not None and is_on_host(array) else array


def fill(targets: Sequence[Any], work: Work, arrays: Sequence[Any], memory: Memory, stream: Callable[[], int]) -> None:
    """For a library that provides the results' memory, and whose arrays leave it to us to order the streams."""
    gpu = None if is_on_host(targets[0]) else _of_gpu(memory)
    if gpu:
        gpu.take_back(stream())
    try:
        for result, target in zip(work(*map(plain, arrays)), targets):
            _write(result, plain(target), memory)
    finally:
        if gpu:
            gpu.hand_over(stream())


def _write(result: Vector | np.ndarray, target: Any, memory: Memory) -> None:
    if isinstance(target, np.ndarray):
        target[...] = on_host(result, memory).reshape(target.shape)
        return
    buffer = memory.adopt("a result", dlpack.borrow(target, memory), result.dtype, share=True)
    if isinstance(result, Vector):
        cast(GpuMemory, memory).copy(buffer, state_of(result).storage.buffer())
    else:
        memory.upload(buffer, result)


def gift(vector: Vector, gpu: GpuMemory, stream: int) -> Any:
    """A DLPack capsule for a library that may drop it while that stream still reads it. Our later kernels, which may
    get the same memory, then go behind the stream."""
    buffer = state_of(vector).storage.buffer()
    gpu.hand_over(stream)
    return dlpack.gift(buffer, vector.dtype, gpu.dlpack_device, lambda: gpu.take_back(stream))
