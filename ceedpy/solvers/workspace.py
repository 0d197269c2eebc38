"""What the solvers do to their own vectors, which need none of the checks that a user's get."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import numpy as np

from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.execution.program import Program
from ..interface.ir.plan import Plan, VectorPlan
from ..interface.memory.entrywise import ROUGH, Entrywise
from ..interface.memory.vector import Vector, state_of

_SIGNED = Entrywise(lambda x: np.where(x < 1, x - 1.75, x - 0.25))
ROUGHENING = ROUGH, _SIGNED
QUOTIENT = Entrywise(lambda x, y: np.where(y == 0, 0, x / y))


class Linear(Protocol):
    """An operator or a preconditioner."""

    def apply(self, u: Vector, v: Vector, /) -> None: ...


class IndefiniteError(CeedError):
    """CG cannot go on, though GMRES could."""


class NotFiniteError(CeedError):
    """The operator or its preconditioner gave an infinity or a NaN."""


class SingularError(CeedError):
    """A matrix cannot be factorised."""


def like(vector: Vector) -> Vector:
    return Vector(Context.of(vector), len(vector))


def weighted_norm(r: Vector, weights: Vector | None) -> float:
    return (r if weights is None else like(r).pointwise_mult(r, weights)).norm()


def run(operation: Entrywise, inputs: Sequence[Vector], output: Vector, *scalars: float) -> None:
    """As `compute`, for one output and no reduction."""
    kernel, state = Context.of(output).backend.vector_kernel(operation.plan(output.dtype)), state_of(output)
    sources = [state_of(x).storage.buffer() for x in inputs]
    state.will_change()
    kernel(state.length, sources, [state.storage.reserve()], scalars)
    state.buffer_changed()


def compile_ahead(context: Context, programs: Iterable[Program], operations: Iterable[Entrywise] = ()) -> None:
    """Start on these kernels side by side, with those that fill the programs' stored values."""
    plans: list[Plan | VectorPlan] = [plan for program in programs for plan in program.plans()]
    for operation in operations:
        is_weighted = operation.reduction and context.sharing
        plans.append((operation.weighted_plan if is_weighted else operation.plan)(context.dtype))
    context.backend.compile_ahead(plans)


def rough(model: Vector, seed: int = 0) -> Vector:
    """Like `model`, with all frequencies in it and magnitudes near 1. It is the same in every run."""
    vector, sharing = like(model), Context.of(model).sharing
    run(ROUGH, [], vector, 1 + seed + (16 * sharing.comm.rank if sharing else 0), 1.0)
    run(_SIGNED, [vector], vector)
    if sharing:
        vector.pointwise_mult(vector, sharing.weights(vector))
        sharing.start_sum(vector)
        sharing.finish_sum(vector)
    return vector


class Fixed:
    """Some of a vector's entries, which one small kernel overwrites."""

    def __init__(self, context: Context, entries: np.ndarray) -> None:
        self._copy: Callable[..., None] | None = None
        if len(entries):
            places = np.arange(len(entries) + 1)
            self._copy = context.backend.indexed_sum(context.dtype, entries, places, places[:-1])
            self._zeros = Vector(context.local, len(entries))

    def clear(self, v: Vector) -> Vector:
        return self.assign(v, self._zeros) if self._copy else v

    def assign(self, v: Vector, values: Vector) -> Vector:
        if self._copy:
            self._copy(state_of(values).storage.buffer(), state_of(v).storage.buffer())
            state_of(v).buffer_changed()
        return v
