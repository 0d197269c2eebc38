"""The choices that change a Blocks kernel's speed and not its result."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..target import Target
from .element import Element


@dataclass(frozen=True)
class Tuning:
    threads: int
    """A block takes as many elements as have about this many lines of points."""
    registers: int
    """What a thread may use."""
    early: Literal["registers", "shared", "cache", None] = None
    """Where data at the points waits, if it is asked for before the gather."""
    splits: bool = True
    """Components that are alike and apart get threads of their own."""
    constant_memory: bool = True
    keeps_offsets: bool = True
    """The gather's offsets wait in registers for the scatter."""
    rows_first: bool = False
    """In the gather and the scatter, a warp takes one row of nodes from several elements."""
    copies_adjacent: bool = True
    """At the points, the copies of one line are neighbouring threads, and share their loads."""


def default_tuning(element: Element, target: Target) -> Tuning:
    if not element.is_tensor:
        return Tuning(256, 128)
    words = np.dtype(element.plan.dtype).itemsize // 4
    line = element.Q * words * sum(len(s.paths) * s.components for s in element.inputs)
    return Tuning(128, min(255, 48 + 2 * line))
