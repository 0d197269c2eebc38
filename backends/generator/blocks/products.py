"""A matrix times lines of values, on tensor cores.

A line is spread over a quad of threads, with entry 4 s + quad in register s, so a warp has eight lines in each set of
registers. A product leaves its result spread in the same way, and so feeds the next with no exchange between threads.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...target import Target
from ..syntax.statements import Code, Index, Integer
from ..writer import Writer

QUAD = 4
WARP = 32
MOST_STEPS = {"float64": 2, "tf32": 2, "bf16": 4}
"""The registers of a line that one instruction takes."""


class Operands(NamedTuple):
    """The registers of a line, and an even number for the sums that its product is added to."""

    line: Sequence[str]
    sums: Sequence[str]


def registers(entries: int) -> int:
    return -(-entries // QUAD)


def takes_pairs(target: Target) -> bool:
    """Whether float64 has the shapes m16n8, which take two sets of lines in the time of one."""
    return target.name != "sm_80"


def add_products(
    code: Code, writer: Writer, precision: str, pairs: bool, matrices: np.ndarray, which: Integer, each: list[Operands]
) -> None:
    """`matrices` is [which, register of the result, quad, register of the line, quad]. Only float64 has m8n8."""
    matrices = np.pad(matrices, [(0, 0), (0, matrices.shape[1] % 2), (0, 0), (0, 0), (0, 0)])
    tiles, steps = matrices.shape[1] // 2, matrices.shape[3]
    by_lane = matrices.reshape(-1, tiles, 2, QUAD, steps, QUAD).transpose(0, 4, 1, 3, 2, 5)
    start = Index("thread") % WARP + which * (steps * tiles * WARP) + writer.tables.place(by_lane, WARP)
    groups = [each[i : i + 1 + pairs] for i in range(0, len(each), 1 + pairs)]
    for part in _in_powers_of_two(steps, MOST_STEPS[precision]):
        for tile, group in ((tile, group) for tile in range(tiles) for group in groups):
            sums = [operands.sums[2 * tile : 2 * tile + 2] for operands in group]
            for taken in [part] if len(group) == 2 else [[step] for step in part]:
                left = [[operands.line[step] for step in taken] for operands in group]
                right = [f"tables[{start + (step * tiles + tile) * WARP}]" for step in taken]
                code(writer.dialect.multiply_matrices(precision, sums, left, right))


def _in_powers_of_two(count: int, most: int) -> list[Sequence[int]]:
    parts: list[Sequence[int]] = []
    done = 0
    while done < count:
        size = 1 << min(most, count - done).bit_length() - 1
        parts.append(range(done, done := done + size))
    return parts
