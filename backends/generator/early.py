"""Ask for the data at the points before the gather, so that it arrives during the interpolation."""

from ...interface.plan import Addressing
from .addressing import layout_of
from .banks import Axes
from .block import Block
from .code import Code, Integer
from .element import Stream, flat
from .sweeps import LONGEST_UNROLLED, Coordinates


class EarlyLoads:
    """The data waits in registers, in shared memory (by asynchronous copies), or in the last cache."""

    def __init__(self, block: Block, lines: Axes, free: int) -> None:
        """`lines` are the items of the physics, and the tile is unused from `free` on."""
        self.block, self.lines, self.place = block, lines, block.tuning.early
        element = block.element
        self.streams = [
            stream
            for stream in element.direct
            if self.place
            and not (stream.is_output or stream.by_copy)
            and stream.restriction.addressing == Addressing.BACKEND
            and layout_of(stream, element, block.target).line == element.Q <= LONGEST_UNROLLED
            and element.inputs
            and block.is_one_round(lines)
        ]
        self.row = block.elements * element.Q ** (element.dim - 1)
        self.starts, self.end = {}, free
        for stream in self.streams if self.place == "shared" else ():
            self.starts[stream] = self.end
            self.end += stream.components * element.Q * self.row

    def start(self, code: Code) -> None:
        if not self.streams:
            return
        block, Q, dialect = self.block, self.block.element.Q, self.block.element.dialect
        # Unless the data is for its own registers, each copy takes a share of the rows.
        shares = 1 if self.place == "registers" else block.element.copies
        lines = self.lines if shares == 1 else tuple(sorted(self.lines, key=lambda axis: axis[0] != "copy"))
        with block.items(code, lines, self.streams) as item:
            line = tuple(item[name] for name in "zy" if name in item)
            for stream in self.streams:
                rows = stream.components * Q
                if self.place == "registers":
                    block.private.append(f"real {stream.name}_line[{rows}]")
                with code.loop("k", -(-rows // shares), True) as k:
                    row = k * shares + (item["copy"] if shares > 1 else 0)
                    entry = block.entry(stream, 0, (*line, row))  # the rows of all components follow each other
                    if self.place == "registers":
                        statement = f"{stream.name}_line[{row}] = {block.load(stream, 0, (*line, row))};"
                    elif self.place == "shared":
                        statement = dialect.start_copy(self._in_tile(stream, row, line), entry, block.itemsize)
                    else:
                        statement = dialect.prefetch(entry)
                    code(f"if ({row} < {rows}) " * bool(rows % shares) + statement)

    def finish(self, code: Code) -> None:
        """Must come before the barrier that precedes the physics."""
        if self.starts:
            code(self.block.element.dialect.finish_copies())

    def read(self, stream: Stream, c: Integer, at: Coordinates) -> str | None:
        if stream not in self.streams or self.place == "cache":
            return None
        row = c * self.block.element.Q + at[-1]
        return f"{stream.name}_line[{row}]" if self.place == "registers" else self._in_tile(stream, row, at[:-1])

    def _in_tile(self, stream: Stream, row: Integer, line: Coordinates) -> str:
        within = flat((self.block.item["slot"], *line), self.block.element.Q)
        return self.block.tile(within + row * self.row + self.starts[stream])
