"""A C QFunction, as a graph sees it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class OpaqueFunction:
    """It has no derivative. Replay its graph on unit inputs to learn its matrix at a point.

    Its context travels as the action's parameters, so a graph that calls it can have no parameters of its own.
    """

    name: str
    inputs: tuple[int, ...]
    """The size of each field."""
    outputs: tuple[int, ...]
    vlength: int
    """The number of points in a call has to be a multiple of this."""
    source: str | None = field(repr=False)
    """Its file, with the includes written out."""
    no_source: str
    """Why there is none."""
    address: int
    """Of the function as the user compiled it, or 0."""
    owner: Any = field(compare=False, repr=False)
    """What keeps the address valid."""
