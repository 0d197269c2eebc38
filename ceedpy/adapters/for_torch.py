"""A model as a function in PyTorch's graph.

On a GPU, DLPack's handshake puts our stream behind PyTorch's current one for each input, and that behind ours for each
result. A result on the host has waited for our kernels. Until then a pass keeps its arrays, since PyTorch would use a
temporary one's memory again.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

import numpy as np
import torch

from ..interface import checks
from ..interface.errors import CeedError
from ..interface.memory.vector import Vector
from .calls import SECOND_DERIVATIVE, Call, Gift, on_host
from .models import Model
from .settings import tickets


def wrapped(model: Model) -> Callable[..., torch.Tensor]:
    dtype = getattr(torch, model.context.dtype.name)

    def function(*arguments: Any, guess: Any = None) -> torch.Tensor:
        tensors = [_tensor(argument, dtype) for argument in arguments]
        start = None if guess is None else _tensor(guess, dtype).detach()
        model.check([tuple(tensor.shape) for tensor in tensors], None if start is None else tuple(start.shape))
        return _Forward.apply(Call(model), next(tickets), start, *tensors)

    return function


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(call: Call, ticket: int, guess: torch.Tensor | None, *tensors: torch.Tensor) -> torch.Tensor:
        device = _device(tensors if guess is None else [*tensors, guess])
        with _current(device):
            arrays, start = [_array(call, t) for t in tensors], None if guess is None else _array(call, guess)
            return _result(call, call.forward(ticket, arrays, start), device)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.call, ctx.ticket, _, *tensors = inputs
        ctx.save_for_backward(output, *tensors)

    @staticmethod
    def backward(ctx: Any, seed: torch.Tensor) -> tuple[Any, ...]:
        wanted = [number for number, is_wanted in enumerate(ctx.needs_input_grad[3:]) if is_wanted]
        slopes = dict(zip(wanted, _Backward.apply(ctx.call, ctx.ticket, wanted, seed, *ctx.saved_tensors)))
        return None, None, None, *map(slopes.get, range(len(ctx.call.model.inputs)))

    @staticmethod
    def jvp(ctx: Any, *directions: Any) -> NoReturn:
        raise CeedError(SECOND_DERIVATIVE)


class _Backward(torch.autograd.Function):
    """A node of its own, so that a second derivative raises. With `once_differentiable` it could be zero in silence."""

    @staticmethod
    def forward(
        call: Call, ticket: int, wanted: Sequence[int], seed: torch.Tensor, value: torch.Tensor, *tensors: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        with _current(value.device):
            result, direction, *arrays = (_array(call, tensor) for tensor in (value, seed, *tensors))
            slopes = call.backward(ticket, arrays, result, direction, wanted)
            return tuple(_result(call, s, tensors[n].device).reshape(tensors[n].shape) for n, s in zip(wanted, slopes))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """Nothing is kept."""

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> NoReturn:
        raise CeedError(SECOND_DERIVATIVE)

    jvp = backward


def _tensor(value: Any, dtype: torch.dtype) -> torch.Tensor:
    if not isinstance(value, torch.Tensor):
        return torch.from_numpy(np.array(checks.real_array("an argument that is no tensor", value))).to(dtype)
    if value.is_complex():
        raise CeedError(f"an argument must be real, not {value.dtype}")
    return value.to(dtype)


def _array(call: Call, tensor: torch.Tensor) -> Any:
    dense = tensor.detach().resolve_neg().contiguous()
    return dense if call.is_on_gpu and not dense.is_cpu else dense.cpu().numpy()


def _result(call: Call, value: Vector | np.ndarray, device: torch.device) -> torch.Tensor:
    if isinstance(value, Vector) and call.is_on_gpu and device.type != "cpu":
        return torch.from_dlpack(Gift(value))
    return torch.from_numpy(on_host(value, call.memory)).to(device)


def _device(tensors: Sequence[torch.Tensor]) -> torch.device:
    """A GPU, if any of them is on one."""
    return next((tensor.device for tensor in tensors if not tensor.is_cpu), torch.device("cpu"))


def _current(device: torch.device) -> AbstractContextManager[Any]:
    """PyTorch exports only from its current GPU."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()
