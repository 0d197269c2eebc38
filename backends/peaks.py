"""Kernels that do nothing but arithmetic, to measure how fast a device can."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .generated import GeneratedBackend
from .generator.blocks.products import takes_pairs
from .generator.layout import lanes
from .generator.syntax.kernel import Argument, BlocksKernel, Kernel, LanesKernel
from .generator.syntax.statements import Code

_SUMS = [f"sum{i}" for i in range(12)]
"""Sums that do not wait for each other."""
_STEPS = 4096
_THREADS = 256
_ARGUMENTS = [Argument("factor", "real"), Argument("result", "real", True, True)]


class Shape(NamedTuple):
    """One instruction of the tensor cores: the product of a `rows` x `depth` and a `depth` x 8 matrix."""

    precision: str
    rows: int
    depth: int

    def __str__(self) -> str:
        return f"{self.precision} m{self.rows}n8k{self.depth}"


def shapes(backend: GeneratedBackend) -> list[Shape]:
    if not (backend.target.tensor_cores and backend.dialect.has_matrix_products):
        return []
    tall = [Shape("float64", 16, depth) for depth in (4, 8, 16) if takes_pairs(backend.target)]
    return [Shape("float64", 8, 4), *tall, Shape("tf32", 16, 8), Shape("bf16", 16, 16)]


def arithmetic(backend: GeneratedBackend) -> tuple[Callable[[], None], int]:
    """A call, and the operations that it does in float64."""
    return _repeated(backend, "float64", [f"{name} = {name} * term + term;" for name in _SUMS], 1)


def matrix_products(backend: GeneratedBackend, shape: Shape) -> tuple[Callable[[], None], int]:
    """A call, and the operations that it does on tensor cores."""
    lines, entries = shape.rows // 8, ["term"] * (shape.depth // 4)
    products = [
        backend.dialect.multiply_matrices(shape.precision, sums, [entries] * lines, entries)
        for sums in np.reshape(_SUMS, (-1, lines, 2)).tolist()
    ]
    return _repeated(backend, "float64" if shape.precision == "float64" else "float32", products, shape.depth)


def _repeated(backend: GeneratedBackend, dtype: str, step: list[str], terms: int) -> tuple[Callable[[], None], int]:
    """In a step, each sum gets that many terms."""
    code = Code(f"const value term = {backend.dialect.broadcast('factor')};")
    code(*(f"value {name} = term * {i + 2}.0;" for i, name in enumerate(_SUMS)))
    with code.loop("step", _STEPS):
        code(*step)
    code(f"const value total = {' + '.join(_SUMS)};")
    kernel: Kernel
    if backend.target.schedule == "lanes":
        tasks, width = 1024, lanes(backend.target, dtype)
        code("*(unaligned *)&result[task * LANES] = total;")
        kernel = LanesKernel(dtype, _ARGUMENTS, [], width, code)
    else:
        tasks, width = 4096 if backend.resource.startswith("/gpu") else 32, min(_THREADS, backend.target.threads)
        code(f"result[block * {width} + thread] = total;")
        kernel = BlocksKernel(dtype, _ARGUMENTS, [], width, [code])
    launch, result = backend.load(kernel), backend.memory.allocate(tasks * width, np.dtype(dtype))
    return lambda: launch(tasks, [0.3, result]), 2 * terms * len(_SUMS) * _STEPS * tasks * width
