"""The values of a model's fields and parameters at one moment, which can be put in place again for a while.

Nothing is copied into a user's Vector: another one stands in for it. A stand-in brings its own count of changes, so
the stored values and the preconditioner of a forward pass still serve its backward pass.
"""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ..interface.locks import Lock
from ..interface.memory.vector import Vector, standing_in, state_of
from ..interface.parameters import Parameters
from ..space.parameters import are_equal

Result = TypeVar("Result")

tickets = itertools.count(1)
"""Each names one set of values. Its negative is their count of changes, which no Vector of a user's reaches."""

_lock = Lock()
"""JAX and PyTorch call from threads of their own, and models may share fields."""


class Settings(NamedTuple):
    vectors: Sequence[tuple[Vector, Vector]]
    """Each with its stand-in."""
    parameters: Sequence[tuple[Parameters, Mapping[str, Any]]]

    def run(
        self, work: Callable[[], Result], vectors: Sequence[tuple[Vector, Vector]], parameters: Mapping[str, Any]
    ) -> Result:
        """With these in place, and over them some more stand-ins and other parameters."""
        with _lock, standing_in([*self.vectors, *vectors]):
            before = [(group, dict(group)) for group, _ in self.parameters]
            try:
                for group, values in self.parameters:
                    _assign(group, {name: parameters.get(name, value) for name, value in values.items()})
                return work()
            finally:
                for group, values in before:
                    _assign(group, values)


class Recorder:
    """It copies a Vector only when that has changed, so a chain of calls shares one copy."""

    def __init__(self, vectors: Iterable[Vector], parameters: Iterable[Parameters]) -> None:
        self._vectors, self._parameters = _distinct(vectors), _distinct(filter(len, parameters))
        self._copies: dict[int, Vector] = {}

    def now(self) -> Settings:
        with _lock:
            vectors = [(vector, self._copy(vector)) for vector in self._vectors]
            return Settings(vectors, [(group, dict(group)) for group in self._parameters])

    def _copy(self, vector: Vector) -> Vector:
        state, copy = state_of(vector), self._copies.get(id(vector))
        version = -next(tickets) if state.changes_unseen else state.version
        if copy is None or state_of(copy).version != version:
            copy = vector.copy()
            state_of(copy).version, self._copies[id(vector)] = version, copy
        return copy


def _assign(group: Parameters, values: Mapping[str, Any]) -> None:
    group.update({n: value for n, value in values.items() if value is not None and not are_equal(value, group[n])})


def _distinct(objects: Iterable[Any]) -> list[Any]:
    return list({id(each): each for each in objects}.values())
