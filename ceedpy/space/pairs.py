"""A complex space as a real, mixed one: the real parts of all the unknowns, and then the imaginary parts."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import numpy as np

from ..interface.errors import CeedError
from ..interface.memory.complex_vector import ComplexVector, vector_halves
from ..interface.memory.vector import Vector
from ..interface.objects.complex_operator import Pairing
from ..interface.tracing.complex_scalar import is_complex
from ..interface.tracing.scalar import Scalar
from .mixed import MixedSpace
from .space import DiscreteSpace, Part

IMAG = "·imag"
"""It ends the name of an imaginary part. The real part has the plain name. Both are identifiers."""


class Half:
    """It takes the real or the imaginary part of any value that a user may give, and leaves its structure as it is."""

    def __init__(self, is_imag: bool) -> None:
        self._is_imag, self.has_met_complex = is_imag, False
        self.if_complex = ""
        """The error to raise then. A field's function is called again at each time."""

    def __call__(self, value: Any) -> Any:
        if isinstance(value, Vector):
            self.has_met_complex |= isinstance(value, ComplexVector)
            return vector_halves(value)[self._is_imag] if self._is_imag or isinstance(value, ComplexVector) else value
        if isinstance(value, Mapping):
            return {name: self(entry) for name, entry in value.items()}
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(self, value))
        if callable(value):
            return self._of_function(value)
        if isinstance(value, np.ndarray) and value.dtype == object:
            return np.frompyfunc(self, 1, 1)(value.view(np.ndarray))
        if not isinstance(value, Scalar | np.ndarray):
            if (array := _as_numbers(value)) is None:
                return value  # None, or what the real space will refuse
            value = array[()]
        self.has_met_complex |= is_complex(value) or (isinstance(value, np.ndarray) and value.dtype.kind == "c")
        if self.has_met_complex and self.if_complex:
            raise CeedError(self.if_complex)
        return value.imag if self._is_imag else value.real

    def _of_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return wraps(function)(lambda *arguments, **parameters: self(function(*arguments, **parameters)))


def _as_numbers(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):
        return None
    return array if array.dtype.kind in "biufc" else (np.asarray(float(value)) if isinstance(value, int) else None)


def halves(value: Any) -> tuple[Any, Any]:
    return Half(False)(value), Half(True)(value)


class PairSpace(MixedSpace):
    """`half` is the real space with the same unknowns, and `parts` are its own. Dirichlet values are complex."""

    def __init__(self, half: DiscreteSpace, parts: Mapping[str, DiscreteSpace]) -> None:
        if any(IMAG in name for name in parts):
            raise CeedError(f"in a complex space, no part's name may contain {IMAG!r}")
        super().__init__({name + suffix: space for suffix in ("", IMAG) for name, space in parts.items()})
        self.half, self.pairing = half, Pairing(half.context, self.context, half.size)

    def by_part(self, what: str, value: Any) -> list[Part]:
        return [
            part._replace(start=start + part.start)
            for start, half in zip((0, self.half.size), halves(value))
            for part in self.half.by_part(what, half)
        ]

    def joined(self, what: str, value: Any) -> Vector:
        """The pairs of a complex or real Vector, array, constant or function of `x`."""
        return self.pairing.joined(what, ComplexVector(*(self.half.function(what, half) for half in halves(value))))
