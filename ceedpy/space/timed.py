"""Values that are functions of `x` and of a keyword-only time `t`."""

import numbers
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.memory.vector import Vector
from ..interface.parameters import Parameters
from .dofmap import Coefficient
from .parameters import are_equal
from .space import DiscreteSpace
from .values import declared, functions_in


def has_positional_time(value: Any) -> bool:
    return any(a.name == "t" and a.kind != a.KEYWORD_ONLY for f in functions_in(value) for a in declared(f)[1:])


def at_time(value: Any, t: Any) -> Any:
    """The value, with that time given to each of its functions that has one."""
    if isinstance(value, Mapping):
        return {name: at_time(part, t) for name, part in value.items()}
    if not (functions := functions_in(value)):
        return value
    if not callable(value):
        return [at_time(entry, t) for entry in value]
    return partial(value, t=t) if _default_times(functions) else value


def field_in_time(space: DiscreteSpace, what: str, value: Any) -> Coefficient:
    """As `space.field`. If the value takes a time, its Vector is a `TimedField`."""
    field = space.field(what, value)
    if _default_times(functions_in(value)) or has_positional_time(value):
        return field._replace(vector=TimedField(space, what, value, field.vector))
    return field


class TimedField(Vector):
    """It is interpolated again when `parameters["t"]` is set. A positional `t` is no parameter."""

    def __init__(self, space: DiscreteSpace, what: str, value: Any, first: Vector) -> None:
        super().__init__(Context.of(first), len(first))
        self.copy_from(first)
        self.what, self.value, self._space = what, value, space
        times = _default_times(functions_in(value))
        self.parameters = _Time(times[0], weakref.WeakMethod(self._interpolate)) if times else Parameters([], {})

    def _interpolate(self, t: Any) -> None:
        if len(now := self._space.field(self.what, at_time(self.value, t)).vector) != len(self):
            raise CeedError(f"{self.what} has another number of components at t = {t} than it had at first")
        self.copy_from(now)


class _Time(Parameters):
    """It refers to its field weakly, or that one's memory would linger."""

    def __init__(self, default: Any, follower: Callable[[], Callable[[Any], None] | None]) -> None:
        super().__init__(["t"], {})
        super().__setitem__("t", default)
        self._follower, self._is_followed = follower, False  # the field's functions may differ in their defaults

    def __setitem__(self, name: str, value: Any) -> None:
        t = Parameters(["t"], {"t": 0.0})
        t[name] = value  # for its checks, before anything changes
        if not (self._is_followed and are_equal(t[name], self[name])) and (interpolate := self._follower()):
            interpolate(t[name])
        super().__setitem__(name, value)
        self._is_followed = True


def _default_times(functions: list[Callable[..., Any]]) -> list[Any]:
    times = (a.default for f in functions for a in declared(f) if a.name == "t" and a.kind == a.KEYWORD_ONLY)
    return [t for t in times if isinstance(t, numbers.Real)]
