"""A model as a function in PyTorch's graph.

On a GPU, a pass puts our stream behind PyTorch's current one, and a result puts that behind ours. A result on the host
has waited for our kernels. Until then a pass keeps its tensors, since PyTorch would use a temporary one's memory again.
Inputs come by their addresses: the GPU is idle between passes, and DLPack's handshake is slow for each tensor.

`torch.compile` is kept out of both passes, or it would trace the whole of ceedpy.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
import torch

from ..interface import checks
from ..interface.errors import CeedError
from ..interface.memory import dlpack
from ..interface.memory.vector import Vector
from .calls import SECOND_DERIVATIVE, Call, buffer_at, gift, on_host
from .models import Model
from .settings import tickets

_GPU = dlpack.ROCM if torch.version.hip else dlpack.CUDA


def wrapped(model: Model) -> Callable[..., torch.Tensor]:
    dtype = getattr(torch, model.context.dtype.name)

    @torch.compiler.disable
    def function(*arguments: Any, guess: Any = None) -> torch.Tensor:
        tensors = [_tensor(argument, dtype) for argument in arguments]
        start = None if guess is None else _tensor(guess, dtype).detach()
        model.check([tuple(tensor.shape) for tensor in tensors], None if start is None else tuple(start.shape))
        if not model.is_solve:
            return _Forward.apply(Call(model), next(tickets), start, *tensors)
        call = _RelayedCall(model)
        return _Relay.apply(call, *_Solve.apply(call, next(tickets), start, *tensors))

    return function


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(call: Call, ticket: int, guess: torch.Tensor | None, *tensors: torch.Tensor) -> torch.Tensor:
        this = _Pass(call, tensors if guess is None else [*tensors, guess])
        arrays, start = this.inputs(tensors), None if guess is None else this.array(guess)
        this.begin()
        return this.result(call.forward(ticket, arrays, start), this.device, call.model.shape)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.call, ctx.ticket, _, *tensors = inputs
        ctx.save_for_backward(output, *tensors)

    @staticmethod
    @torch.compiler.disable
    def backward(ctx: Any, seed: torch.Tensor) -> tuple[Any, ...]:
        wanted = [number for number, is_wanted in enumerate(ctx.needs_input_grad[3:]) if is_wanted]
        slopes = dict(zip(wanted, _Backward.apply(ctx.call, ctx.ticket, wanted, seed, *ctx.saved_tensors)))
        return None, None, None, *map(slopes.get, range(len(ctx.call.model.inputs)))

    @staticmethod
    def jvp(ctx: Any, *directions: Any) -> NoReturn:
        raise CeedError(SECOND_DERIVATIVE)


class _RelayedCall(Call):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.seeds: dict[float, tuple[torch.Tensor, Any]] = {}
        """Each with the stream that it is ready on, by a baton's number. Several backward passes may run at once."""


class _Solve(torch.autograd.Function):
    """Autograd gives a node with results on a GPU to another thread. Ctrl-C would not reach an adjoint solve there,
    and each thread would come back to the solver with cold caches. So this node answers only for a baton on the host,
    and `_Relay` for the solution."""

    @staticmethod
    def forward(*operands: Any) -> tuple[torch.Tensor, torch.Tensor]:
        return _Forward.forward(*operands), _baton(0)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _Forward.setup_context(ctx, inputs, output[0])
        ctx.mark_non_differentiable(output[0])
        ctx.set_materialize_grads(False)

    @staticmethod
    @torch.compiler.disable
    def backward(ctx: Any, _: None, baton: torch.Tensor) -> tuple[Any, ...]:
        seed, stream = ctx.call.seeds.pop(baton.item())
        if stream is None:
            return _Forward.backward(ctx, seed)
        with torch.cuda.stream(stream):
            slopes = _Forward.backward(ctx, seed)
        # Autograd takes the results of a node on the host to be on one of these, depending on its version.
        for assumed in {torch.cuda.current_stream(seed.device), torch.cuda.default_stream(seed.device)} - {stream}:
            assumed.wait_stream(stream)
        return slopes

    jvp = staticmethod(_Forward.jvp)


class _Relay(torch.autograd.Function):
    @staticmethod
    def forward(call: _RelayedCall, value: torch.Tensor, baton: torch.Tensor) -> torch.Tensor:
        return value.detach()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.call = inputs[0]

    @staticmethod
    @torch.compiler.disable
    def backward(ctx: Any, seed: torch.Tensor) -> tuple[None, None, torch.Tensor]:
        number = next(tickets)
        ctx.call.seeds[number] = seed, torch.cuda.current_stream(seed.device) if seed.is_cuda else None
        return None, None, _baton(number)


def _baton(number: int) -> torch.Tensor:
    return torch.full((), number, dtype=torch.float64, device="cpu")


class _Backward(torch.autograd.Function):
    """A node of its own, so that a second derivative raises. With `once_differentiable` it could be zero in silence."""

    @staticmethod
    def forward(
        call: Call, ticket: int, wanted: Sequence[int], seed: torch.Tensor, value: torch.Tensor, *tensors: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        this = _Pass(call, [value])
        arrays, result, direction = this.inputs(tensors), this.array(value), this.array(seed)
        this.begin()
        slopes = call.backward(ticket, arrays, result, direction, wanted)
        return tuple(this.result(s, tensors[n].device, tensors[n].shape) for n, s in zip(wanted, slopes))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Nothing is kept."""

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> NoReturn:
        raise CeedError(SECOND_DERIVATIVE)

    jvp = backward


# `apply` would read the signature anew in each call, to fill in defaults that these do not have.
for _node in _Forward, _Solve, _Relay, _Backward:
    _node.forward.__signature__ = inspect.signature(lambda *_: None)  # type: ignore[union-attr]


def _tensor(value: Any, dtype: torch.dtype) -> torch.Tensor:
    if not isinstance(value, torch.Tensor):
        return torch.from_numpy(np.array(checks.real_array("an argument that is no tensor", value))).to(dtype)
    if value.is_complex():
        raise CeedError(f"an argument must be real, not {value.dtype}")
    return value.to(dtype)


class _Pass:
    """It runs on a GPU, if any of those tensors is on one."""

    def __init__(self, call: Call, tensors: Sequence[torch.Tensor]) -> None:
        self._call, self._kept = call, list[torch.Tensor]()
        self.device = next((tensor.device for tensor in tensors if not tensor.is_cpu), torch.device("cpu"))
        self._gpu = call.gpu if self._is_shared(self.device) else None
        self._stream = torch.cuda.current_stream(self.device).cuda_stream if self._gpu else 0

    def inputs(self, tensors: Sequence[torch.Tensor]) -> list[Any]:
        are_parameters = (each.vectors is None for each in self._call.model.inputs)
        return [_on_host(t) if is_parameter else self.array(t) for t, is_parameter in zip(tensors, are_parameters)]

    def array(self, tensor: torch.Tensor) -> Any:
        if self._is_shared(tensor.device):
            self._kept.append(dense := tensor.resolve_neg().contiguous())
            if address := dense.data_ptr():  # a tensor of zeros may have no memory
                return buffer_at(address, dense.numel(), self._call.model.context.dtype)
        return _on_host(tensor)

    def begin(self) -> None:
        """After the last `array`, which may queue a copy."""
        if self._gpu:
            self._gpu.take_back(self._stream)

    def result(self, value: Vector | np.ndarray, device: torch.device, shape: tuple[int, ...]) -> torch.Tensor:
        if isinstance(value, Vector) and self._gpu and device == self.device:
            tensor = torch.from_dlpack(gift(value, self._gpu, self._stream))
        else:
            tensor = torch.from_numpy(on_host(value, self._call.memory)).to(device)
        return tensor if tensor.shape == shape else tensor.reshape(shape)

    def _is_shared(self, device: torch.device) -> bool:
        if not self._call.gpu or device.type == "cpu":
            return False
        if device.type != "cuda" or (_GPU, device.index) != self._call.gpu.dlpack_device:
            raise CeedError(f"a tensor is on {device}, which is not this Ceed's device")
        return True


def _on_host(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().resolve_neg().contiguous().numpy()
