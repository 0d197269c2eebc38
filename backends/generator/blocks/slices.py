"""Sum factorisation for small elements: a thread keeps a whole plane of points in its registers, or the whole element.

Against a line for each thread, that halves the trips through shared memory or ends them, and the work on indices and
on geometry serves more points. It takes many registers, so a thread goes through its slice one row at a time.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from ...target import Target
from ..dataflow import IDENTITY, Coordinates, Labels, Stream, flat
from ..signature import OperatorKernel
from ..sweeps import on_differences, on_scaled_differences
from ..syntax.kernel import Private
from ..syntax.statements import Code, Integer, Store
from ..writer import Writer
from .banks import Axes, padded_strides
from .gather import Nodes
from .heuristics import Tuning
from .schedule import Blocks, Shape


class Slices(Blocks):
    def __init__(self, writer: Writer, target: Target, tuning: Tuning, two_pass: bool) -> None:
        self._in_registers: set[tuple[Stream, Labels]] = set()
        super().__init__(writer, target, replace(tuning, turns=1, point_buffers=0), two_pass)

    def kernel(self) -> OperatorKernel:
        flow, block = self.flow, self.block
        inward, physics, outward = Code(name="interpolate z"), Code(name="physics"), Code(name="integrate z")
        if self.depth:
            self._along_z(inward, self.inputs)
            self.linear.gather(inward, self.gather.read)
        reached = flow.direct if self.depth else [*flow.direct, *self.inputs]
        with block.items(physics, self._lines(Shape(flow.Q, flow.copies), 1), reached) as item:
            self._slice(physics, (item["z"],) if self.depth else ())
        if self.depth:
            self._along_z(outward, flow.outputs)
            return block.kernel(self.gather.around([inward], physics, [outward]))
        for stream in flow.outputs:
            block.private.append(Private("value", _name(stream, ()), stream.components * stream.nodes))
            with block.items(outward, self._lines(self._shape(stream), 0), [stream]):
                for c, at in _entries(stream, 0):
                    self.gather.scatter(outward, stream, c, at, _entry(stream, (), c, at))
        gather, physics, scatter = self.gather.around([inward], physics, [outward])
        return block.kernel([physics.after(gather), scatter])

    def _threads(self, shapes: Iterable[Shape]) -> int:
        return max(self.flow.Q[0], *(P[-1] for P, _ in shapes)) if self.depth else 1

    def _rough_size(self, shape: Shape, threads: int) -> int:
        return self.flow.Q[0] * math.prod(shape.P[1:])

    def _lines(self, shape: Shape, depth: int) -> Axes:
        if not self.depth:
            return self.block.axes(copy=shape.copies, slot=0)
        if depth and self.tuning.copies_adjacent:
            return self.block.axes(slot=0, z=self.flow.Q[0], copy=shape.copies)
        return self.block.axes(copy=shape.copies, slot=0, **({"z": self.flow.Q[0]} if depth else {"x": shape.P[-1]}))

    def _strides(self, shape: Shape) -> tuple[dict[str, int], int]:
        if not self.depth:
            return {}, 0
        axes = self.block.axes(copy=shape.copies, slot=0, z=self.flow.Q[0], y=shape.P[1], x=shape.P[2])
        return padded_strides(axes, (self._lines(shape, 0), self._lines(shape, 1)), self.block.itemsize)

    def _shape(self, stream: Stream) -> Shape:
        """With no tiles, each copy gathers all that it reads."""
        return super()._shape(stream) if self.depth else Shape(stream.P, self.flow.copies)

    def _nodes(self, streams: Sequence[Stream]) -> list[Nodes]:
        own = self.directions[:-1] if self.depth else self.directions
        return [
            Nodes(self.block, stream, lines, (("c", stream.components), *zip(own, stream.P)), start)
            for stream, lines, start in self._first_threads(streams, 0)
        ]

    def _along_z(self, code: Code, streams: Sequence[Stream]) -> None:
        for stream, lines, start in self._first_threads(streams, 0):
            with self.block.items(code, lines, [stream], start) as item, code.loop("y", stream.P[1], True) as y:
                self.sweep(code, stream, (), (y, item["x"]))

    def _slice(self, code: Code, before: Coordinates) -> None:
        """All that happens at the points whose first coordinates are these."""
        flow, depth = self.flow, len(before)
        if depth == len(flow.Q) - 1:
            self.along_x(code, before)
            return
        borders = [(s, path) for s in (*flow.inputs, *flow.outputs) for path in s.branches(depth)]
        # What an identity takes from a tile, or gives to one, needs no registers beyond its own row.
        held = [
            (s, path)
            for s, path in borders
            if depth == self.depth and not (path and s.branches(depth)[path] == [IDENTITY])
        ]
        for stream, path in held:
            if path or not stream.is_output:
                self._declare(code, stream, path)
            for c, at in () if stream.is_output else _entries(stream, depth):
                code(Store(_entry(stream, path, c, at), super().read(stream, path, c, (*before, *at))))
        self._in_registers.update(held)
        begun: set[str] = set()
        for row in range(flow.Q[depth]):
            with code.block():
                for stream, path in borders:
                    for label in stream.branches(depth)[path]:
                        self._declare(code, stream, (*path, label))
                        self._in_registers.add((stream, (*path, label)))
                        if not stream.is_output:
                            self._interpolate_row(code, stream, (*path, label), before, row)
                self._slice(code, (*before, row))
                for stream, path in borders:
                    if stream.is_output:
                        self._integrate_row(code, stream, path, before, row, begun)
        self._in_registers.difference_update(held)
        for stream, path in held:
            for c, at in _entries(stream, depth) if stream.is_output and path else ():
                super().write(code, stream, path, c, (*before, *at), _entry(stream, path, c, at))

    def _interpolate_row(self, code: Code, stream: Stream, path: Labels, before: Coordinates, row: int) -> None:
        matrix, has_differences = stream.matrix(path), stream in self.as_differences
        takes_differences = not has_differences and matrix.shape[1] == 2 and path[-1] != IDENTITY
        if has_differences:
            matrix = on_scaled_differences(stream, matrix)
        elif takes_differences:
            matrix = on_differences(matrix)
        factors = matrix[row]
        for c, at in _entries(stream, len(path)):
            nodes = [self.read(stream, path[:-1], c, (*before, j, *at)) for j in range(len(factors))]
            if takes_differences:
                nodes[1] = f"({nodes[1]} - {nodes[0]})"
            code(Store(_entry(stream, path, c, at), self.writer.contractions.combination(list(zip(factors, nodes)))))

    def _integrate_row(
        self, code: Code, stream: Stream, path: Labels, before: Coordinates, row: int, begun: set[str]
    ) -> None:
        """Add the row to its slice. `begun` has the entries that earlier rows have written."""
        depth, is_last = len(before), row == self.flow.Q[len(before)] - 1
        paths = [(*path, label) for label in stream.branches(depth)[path]]
        for c, (j, *at) in _entries(stream, depth):
            terms = [(stream.matrix(each)[row, j], _entry(stream, each, c, tuple(at))) for each in paths]
            entry = _entry(stream, path, c, (j, *at))
            if any(factor for factor, _ in terms) or (is_last and entry not in begun):
                total = self.writer.contractions.combination([(float(entry in begun), entry), *terms])
                self.write(code, stream, path, c, (*before, j, *at), total)
                begun.add(entry)

    def _declare(self, code: Code, stream: Stream, path: Labels) -> None:
        self.array(code, _name(stream, path), stream.components * math.prod(stream.P[len(path) :]))

    def read(self, stream: Stream, path: Labels, c: Integer, at: Coordinates) -> str:
        if (stream, path) in self._in_registers:
            return _entry(stream, path, c, at[len(path) :])
        return super().read(stream, path, c, at)

    def write(self, code: Code, stream: Stream, path: Labels, c: Integer, at: Coordinates, value: str) -> None:
        if (stream, path) in self._in_registers:
            code(Store(_entry(stream, path, c, at[len(path) :]), value))
        else:
            super().write(code, stream, path, c, at, value)


def _name(stream: Stream, path: Labels) -> str:
    return f"{stream.name}_slice{''.join(path)}"


def _entries(stream: Stream, depth: int) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The component and the nodes' coordinates of each entry of a slice."""
    return product(range(stream.components), product(*map(range, stream.P[depth:])))


def _entry(stream: Stream, path: Labels, c: Integer, at: Coordinates) -> str:
    return f"{_name(stream, path)}[{flat((c, *at), (1, *stream.P[len(path) :]))}]"
