"""The choices that change a Blocks kernel's speed and not its result."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..target import Target
from .element import IDENTITY, Element, linear_streams


@dataclass(frozen=True)
class Tuning:
    threads: int
    """A block takes as many elements as have about this many lines of points."""
    registers: int
    """What a thread may use."""
    early: Literal["registers", "shared", "cache", None] = None
    """Where data at the points waits, if it is asked for before the gather."""
    clears: bool = True
    """The kernel zeroes a large output itself."""
    linear: bool = True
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
    swept = [s for s in element.inputs if s not in linear_streams(element)]
    line = element.Q * words * max(sum(len(s.paths) * s.components for s in side) for side in (swept, element.outputs))
    recomputes = len(swept) < len(element.inputs)
    splits = element.copies > 1 and line * element.copies > (180 if recomputes else 90)
    if not splits:
        line *= element.copies
    need = 40 + line * 3 // 2 + 32 * recomputes
    registers = next((r for r in (64, 96, 128, 168) if need <= r + 16), 255)
    stored = sum(s.components for s in element.direct if not s.is_output)
    collocated = all(IDENTITY in s.matrices for s in swept)
    waits = (
        target.async_copies and stored > 1 and element.Q > 4 and (splits or (element.copies == 1 and not collocated))
    )
    return Tuning(128, registers, "shared" if waits else None, splits=splits)
