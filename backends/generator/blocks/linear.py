"""A passive field with two nodes in each factor, such as trilinear coordinates, never goes through tiles of points.

Its few nodes wait in shared memory as differences, and each thread evaluates its own line from them.
"""

from collections.abc import Callable, Sequence
from itertools import product

from ..dataflow import Coordinates, Labels, Stream, flat
from ..sweeps import on_scaled_differences, slope_of
from ..syntax.statements import Array, Code, Integer
from .block import ThreadBlock
from .gather import Nodes


class LinearFields:
    def __init__(self, block: ThreadBlock, streams: Sequence[Stream], free: int) -> None:
        """The tile is unused from `free` on."""
        self.block, self.dim, self.starts, self.end = block, len(block.flow.Q), {}, free
        for stream in streams:
            self.starts[stream] = self.end + self.end % 2  # so that pairs can be read at once
            self.end = self.starts[stream] + block.elements * self._pitch(stream)

    def nodes(self, stream: Stream) -> Nodes:
        block = self.block
        start = max(0, block.threads - stream.components * block.elements)  # the likeliest to be idle
        lines = block.axes(copy=1, slot=0, c=stream.components)
        return Nodes(block, stream, lines, tuple((name, 2) for name in "zyx"[3 - self.dim :]), start)

    def gather(self, code: Code, load: Callable[[Stream, Integer, Coordinates], str]) -> None:
        block, corners = self.block, list(product((0, 1), repeat=self.dim))
        for stream in self.starts:
            nodes = self.nodes(stream)
            with block.items(code, nodes.lines, [stream], nodes.start) as item:
                c, scale = item["c"], slope_of(stream)
                code(Array("value", "nodes", [load(stream, c, corner) for corner in corners]))
                for bit in (1, 2, 4)[: self.dim]:
                    for n in (n for n in range(len(corners)) if n & bit):
                        step = block.writer.contractions.combination([(scale, f"(nodes[{n}] - nodes[{n - bit}])")])
                        code(f"nodes[{n}] = {step};")
                code(*(f"{self._entry(stream, c, at)} = nodes[{n}];" for n, at in enumerate(corners)))

    def read(self, stream: Stream, path: Labels, c: Integer, at: Coordinates) -> str:
        """The value after `path`'s directions, at points along those and at nodes along the others."""
        if not path:
            return self._entry(stream, c, at)
        writer, depth = self.block.writer, len(path) - 1
        matrix = on_scaled_differences(stream, stream.matrix(path))
        terms = []
        for node, column in enumerate(matrix.T):
            value = self.read(stream, path[:-1], c, (*at[:depth], node, *at[depth + 1 :]))
            if (column == column[0]).all():
                terms.append((column[0], value))
            else:
                terms.append((1.0, f"tables[{at[depth] + writer.tables.place(column)}] * {value}"))
        return f"({writer.contractions.combination(terms)})"

    def _pitch(self, stream: Stream) -> int:
        return stream.components * 2**self.dim | 2

    def _entry(self, stream: Stream, c: Integer, at: Coordinates) -> str:
        return self.block.tile(
            self.block.item["slot"] * self._pitch(stream) + flat((c, *at), (1, *stream.P)) + self.starts[stream]
        )
