"""A model as a function that JAX can compile, map and differentiate in reverse mode.

Plain arrays are passed on at once. Traced ones reach the model through a callback on XLA's own buffers, or on
copies in the host's memory if the Ceed cannot reach those.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jax.experimental.buffer_callback import buffer_callback

from ..interface import checks
from ..interface.errors import CeedError
from ..interface.memory.vector import Vector
from .calls import SECOND_DERIVATIVE, Call, Work, fill, on_host, plain
from .models import Model
from .settings import tickets

_TICKET = jax.ShapeDtypeStruct((), np.uint32)
"""It travels with the values that it names, since one compiled call runs many times."""


def wrapped(model: Model) -> Callable[..., jax.Array]:
    dtype = model.context.dtype

    def function(*arguments: Any, guess: Any = None) -> jax.Array:
        if jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise CeedError(
                'the Ceed computes in float64, which JAX has off: call jax.config.update("jax_enable_x64", True), '
                'or make the Ceed with dtype="float32"'
            )
        arrays = [_array(argument, dtype) for argument in arguments]
        start = None if guess is None else jax.lax.stop_gradient(_array(guess, dtype))
        model.check([array.shape for array in arrays], None if start is None else start.shape)
        return _differentiable(Call(model))(start, *arrays)

    return function


def _differentiable(call: Call) -> Callable[..., jax.Array]:
    results = [jax.ShapeDtypeStruct(call.model.shape, call.model.context.dtype), _TICKET]

    def evaluate(guess: Any, *arrays: Any) -> list[Any]:
        ticket = next(tickets)
        return [call.forward(ticket, arrays, guess), np.array(ticket, _TICKET.dtype)]

    @jax.custom_vjp
    def function(*arrays: Any) -> jax.Array:
        return _run(evaluate, results, call, arrays)[0]

    def forward(guess: Any, *primals: Any) -> tuple[jax.Array, Any]:
        arrays = [primal.value for primal in primals]
        value, ticket = _run(evaluate, results, call, [guess and guess.value, *arrays])
        wanted = {number: None for number, primal in enumerate(primals) if primal.perturbed}  # keys are not traced
        return value, (wanted, ticket, value, arrays)

    def backward(kept: Any, seed: Any) -> tuple[Any, ...]:
        wanted, ticket, value, arrays = kept

        def pull_back(ticket: Any, value: Any, seed: Any, *arrays: Any) -> list[Any]:
            return call.backward(int(on_host(ticket, call.memory)), arrays, value, seed, list(wanted))

        shapes = [jax.ShapeDtypeStruct(arrays[number].shape, arrays[number].dtype) for number in wanted]
        slopes = [] if isinstance(seed, SymbolicZero) else _run(pull_back, shapes, call, [ticket, value, seed, *arrays])
        return None, *map(dict(zip(wanted, slopes)).get, range(len(arrays)))

    function.defvjp(forward, backward, symbolic_zeros=True)
    return function


def _run(work: Work, results: Sequence[Any], call: Call, arrays: Sequence[Any]) -> list[jax.Array]:
    """`arrays` may have None among them."""

    @jax.custom_jvp
    def once(*arrays: Any) -> list[jax.Array]:
        is_traced = any(isinstance(array, jax.core.Tracer) for array in arrays)
        return (_staged if is_traced else _at_once)(work, results, call, arrays)

    @once.defjvp
    def refuse(*_: Any) -> NoReturn:
        raise CeedError(SECOND_DERIVATIVE)

    return once(*arrays)


def _at_once(work: Work, results: Sequence[Any], call: Call, arrays: Sequence[Any]) -> list[jax.Array]:
    """JAX does not tell its stream here, and uses memory again once it is dropped. So the host waits on both sides."""
    arrays = jax.block_until_ready([None if array is None else jnp.asarray(array) for array in arrays])
    device = _device([array for array in arrays if array is not None])
    values = work(*map(plain if call.gpu else _on_host, arrays))
    call.memory.synchronize()
    return [
        jax.dlpack.from_dlpack(value).reshape(result.shape)
        if isinstance(value, Vector) and call.gpu and device and device.platform != "cpu"
        else jax.device_put(on_host(value, call.memory).reshape(result.shape), device)
        for value, result in zip(values, results)
    ]


def _device(arrays: Sequence[jax.Array]) -> Any:
    """Of the results. As in JAX, an array that was put on a device outweighs those that are on the default one."""
    devices = [device for array in [a for a in arrays if a.committed] or arrays for device in array.devices()]
    return next((device for device in devices if device.platform != "cpu"), devices[0] if devices else None)


def _staged(work: Work, results: Sequence[Any], call: Call, arrays: Sequence[Any]) -> list[jax.Array]:
    def on_buffers(context: Any, targets: Sequence[Any], *buffers: Any) -> None:
        fill(targets, work, buffers, call.memory, lambda: context.stream)  # only a GPU's context has one

    def on_copies(*copies: Any) -> list[np.ndarray]:
        values = work(*map(_on_host, copies))
        return [on_host(value, call.memory).reshape(result.shape) for value, result in zip(values, results)]

    shared = buffer_callback(on_buffers, list(results), vmap_method="sequential")
    if call.gpu:
        return shared(*arrays)
    copied = partial(jax.pure_callback, on_copies, list(results), vmap_method="sequential")
    # Outside `jit`, the platform would be taken for the default one, wherever the arrays are.
    return jax.jit(lambda *arrays: jax.lax.platform_dependent(*arrays, cpu=shared, default=copied))(*arrays)


def _on_host(array: jax.Array | None) -> np.ndarray | None:
    return None if array is None else np.asarray(array)


def _array(value: Any, dtype: np.dtype) -> jax.Array:
    if not isinstance(value, jax.Array):
        value = np.array(checks.real_array("an argument that is not one of JAX's arrays", value), dtype)
    if jnp.iscomplexobj(value):
        raise CeedError(f"an argument must be real, not {value.dtype}")
    return jnp.asarray(value, dtype)
