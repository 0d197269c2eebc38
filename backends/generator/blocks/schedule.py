"""Sum factorisation in a block: a thread takes one line in each phase, and shared memory only transposes the lines."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...target import Target
from ..dataflow import Coordinates, Labels, Stream
from ..signature import OperatorKernel
from ..sweeps import LONGEST_UNROLLED, MOST_UNROLLED_COMPONENTS, Sweeps, Tile, share_tiles, tile_name
from ..syntax.statements import Code, Integer, Store
from ..writer import Writer
from .async_copies import gather_for
from .banks import Axes, padded_strides
from .block import IS_REAL, ThreadBlock
from .gather import Nodes
from .heuristics import Tuning
from .linear import LinearFields


class Shape(NamedTuple):
    P: tuple[int, ...]
    copies: int
    """1 for a stream that all the copies read."""


class Blocks(Sweeps):
    unrolls_components, is_real, has_literal_weights = True, IS_REAL, True

    def __init__(self, writer: Writer, target: Target, tuning: Tuning, two_pass: bool) -> None:
        super().__init__(writer)
        flow, Q = self.flow, self.flow.Q
        self.tuning, self.has_fences, self.directions = tuning, tuning.fences, "zyx"[-len(Q) :]
        self.depth = max(0, len(Q) - tuning.held_factors)
        """The factors that are contracted on the way to a tile, or from one."""
        self.as_differences = linear = flow.linear if self.depth else []
        self.inputs = [stream for stream in flow.inputs if stream not in linear]
        self.places, counts = share_tiles(flow, self._tiles)
        shapes = {shape: counts.get(shape, 0) for shape in map(self._shape, [*self.inputs, *flow.outputs])}
        threads = self._threads(shapes)
        rough = sum(count * shape.copies * self._rough_size(shape, threads) for shape, count in shapes.items())
        self.block = ThreadBlock(writer, target, tuning, two_pass, threads, rough // flow.copies)
        self.regions: dict[Shape, tuple[int, dict[str, int], int]] = {}
        start = 0
        for shape, count in shapes.items():
            strides, size = self._strides(shape)
            self.regions[shape], start = (start, strides, size), start + count * size
        self.linear = LinearFields(self.block, linear, start)
        inputs, outputs = [*map(self.linear.nodes, linear), *self._nodes(self.inputs)], self._nodes(flow.outputs)
        self.gather = gather_for(self.block, inputs, outputs, self.linear.end)

    def kernel(self) -> OperatorKernel:
        """Gather and interpolate, a factor to a phase; the physics; integrate and scatter."""
        flow, depths, physics = self.flow, range(len(self.flow.Q) - 1), Code(name="physics")
        inward = [self._phase("interpolate", self.inputs, depth) for depth in depths]
        self.linear.gather(inward[0], self.gather.read)
        with self.block.items(physics, self._lines(Shape(flow.Q, flow.copies), len(depths)), flow.direct) as item:
            self.along_x(physics, tuple(item[name] for name in self.directions[:-1]))
        outward = [self._phase("integrate", flow.outputs, depth) for depth in depths]
        return self.block.kernel(self.gather.around(inward, physics, outward[::-1]))

    def _threads(self, shapes: Iterable[Shape]) -> int:
        """The most that one copy of one element keeps busy in a phase."""
        Q = self.flow.Q
        return max([self.flow.lines, *(math.prod(Q[:i] + P[i + 1 :]) for P, _ in shapes for i in range(len(Q)))])

    def _rough_size(self, shape: Shape, threads: int) -> int:
        return shape.P[-1] * threads

    def _strides(self, shape: Shape) -> tuple[dict[str, int], int]:
        """A tile's strides and size. It holds points along the first factor, nodes along the last, either between."""
        P, Q = shape.P, self.flow.Q
        extents = Q[0], *map(max, P[1:-1], Q[1:-1]), P[-1]
        axes = self.block.axes(copy=shape.copies, slot=0, **dict(zip(self.directions, extents)))
        patterns = [self._lines(shape, depth) for depth in range(len(Q))]
        return padded_strides(axes, tuple(patterns), self.block.itemsize)

    def _shape(self, stream: Stream) -> Shape:
        return Shape(stream.P, self.flow.copies if stream.by_copy else 1)

    def _lines(self, shape: Shape, depth: int) -> Axes:
        """The lines along one direction. Directions before it are already at the points."""
        P, copies = shape
        across = {name: self.flow.Q[i] if i < depth else P[i] for i, name in enumerate(self.directions) if i != depth}
        if depth == len(self.flow.Q) - 1 and self.tuning.copies_adjacent:
            return self.block.axes(slot=0, **across, copy=copies)
        return self.block.axes(copy=copies, slot=0, **across)

    def _first_threads(self, streams: Sequence[Stream], depth: int) -> Iterator[tuple[Stream, Axes, int]]:
        """Streams with few lines go to different threads, so that they work at the same time."""
        for number, stream in enumerate(streams):
            lines = self._lines(self._shape(stream), depth)
            yield stream, lines, max(0, self.block.threads - math.prod(extent for _, extent in lines)) if number else 0

    def _nodes(self, streams: Sequence[Stream]) -> list[Nodes]:
        return [
            Nodes(self.block, stream, lines, (("c", stream.components), (self.directions[0], stream.P[0])), start)
            for stream, lines, start in self._first_threads(streams, 0)
            if stream.P[0] <= LONGEST_UNROLLED and stream.components <= MOST_UNROLLED_COMPONENTS
        ]

    def _phase(self, verb: str, streams: Sequence[Stream], depth: int) -> Code:
        code = Code(name=f"{verb} {self.directions[depth]}")
        for stream, lines, start in self._first_threads(streams, depth):
            with self.block.items(code, lines, [] if depth else [stream], start) as item:
                at = tuple(item.get(name, 0) for name in self.directions)
                self.sweep(code, stream, at[:depth], at[depth + 1 :])
        return code

    def _tiles(self, stream: Stream) -> Iterator[Tile]:
        depths = range(1, self.depth + 1) if stream.is_output or stream in self.inputs else ()
        return ((self._shape(stream), tile_name(path[:depth])) for depth in depths for path in stream.paths)

    def _entry(self, stream: Stream, path: Labels, c: Integer, at: Coordinates) -> str:
        shape = self._shape(stream)
        start, strides, size = self.regions[shape]
        index = start + (self.places[stream, shape, tile_name(path)] + c) * size
        coordinates = self.block.item | dict(zip(self.directions, at)) | ({} if stream.by_copy else {"copy": 0})
        for name, coordinate in coordinates.items():
            index = coordinate * strides[name] + index
        return self.block.tile(index)

    def read(self, stream: Stream, path: Labels, c: Integer, at: Coordinates) -> str:
        if stream in self.linear.starts:
            return self.linear.read(stream, path, c, at)
        return self._entry(stream, path, c, at) if path else self.gather.read(stream, c, at)

    def write(self, code: Code, stream: Stream, path: Labels, c: Integer, at: Coordinates, value: str) -> None:
        if path:
            code(Store(self._entry(stream, path, c, at), value))
        else:
            self.gather.scatter(code, stream, c, at, value)

    def is_in_a_tile(self, path: Labels) -> bool:
        return bool(path)
