"""Copy the data at the points to shared memory in the background, so that it arrives during the interpolation."""

from ...interface.plan import Addressing
from .addressing import layout_of
from .banks import Axes
from .block import Block
from .code import Code, Integer
from .element import Stream, flat
from .sweeps import LONGEST_UNROLLED, Coordinates

_LEAST_BLOCKS = 2
"""Copies are made only if this many blocks still fit on a multiprocessor."""


class AsyncCopies:
    def __init__(self, block: Block, lines: Axes, free: int) -> None:
        """`lines` are the items of the physics, and the tile is unused from `free` on."""
        self.block, element = block, block.element
        self.lines = tuple(sorted(lines, key=lambda axis: axis[0] != "copy"))
        self.row = block.elements * element.Q ** (element.dim - 1)
        self.starts: dict[Stream, int] = {}
        self.end = free
        for stream in element.direct if block.tuning.copies_early and element.inputs else ():
            size = stream.components * element.Q * self.row
            room = min(block.target.shared_bytes, block.target.shared_pool // _LEAST_BLOCKS)
            if (self.end + size) * block.itemsize <= room and self._lies_in_rows(stream):
                self.starts[stream] = self.end
                self.end += size

    def _lies_in_rows(self, stream: Stream) -> bool:
        element = self.block.element
        if stream.is_output or stream.by_copy or stream.restriction.addressing != Addressing.BACKEND:
            return False
        return layout_of(stream, element, self.block.target).line == element.Q <= LONGEST_UNROLLED

    def start(self, code: Code) -> None:
        """Each copy of a line takes a share of the rows."""
        if not self.starts:
            return
        block, element = self.block, self.block.element
        with block.items(code, self.lines, list(self.starts)) as item:
            line = tuple(item[name] for name in "zy" if name in item)
            for stream in self.starts:
                rows = stream.components * element.Q
                with code.loop("k", -(-rows // element.copies), True) as k:
                    row = k * element.copies + item["copy"]
                    entry = block.entry(stream, 0, (*line, row))  # the rows of all components follow each other
                    copy = element.dialect.start_copy(self._in_tile(stream, row, line), entry, block.itemsize)
                    code(f"if ({row} < {rows}) " * bool(rows % element.copies) + copy)

    def finish(self, code: Code) -> None:
        """Must come before the barrier that precedes the physics."""
        if self.starts:
            code(self.block.element.dialect.finish_copies())

    def read(self, stream: Stream, c: Integer, at: Coordinates) -> str:
        return self._in_tile(stream, c * self.block.element.Q + at[-1], at[:-1])

    def _in_tile(self, stream: Stream, row: Integer, line: Coordinates) -> str:
        within = flat((self.block.item["slot"], *line), self.block.element.Q)
        return self.block.tile(within + row * self.row + self.starts[stream])
