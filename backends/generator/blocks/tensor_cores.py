"""Blocks for elements with no tensor structure, on tensor cores: a quad of threads keeps an element in its registers.

Points go in rounds of four, one for each thread. A round has a register for each component of each path, and two rounds
are a band. The results wait in shared memory, since atomic additions are faster where neighbouring threads have
neighbouring nodes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from ....interface.tracing.counts import inlined_size
from ...target import Target
from ..dataflow import Labels, Stream
from ..signature import OperatorKernel
from ..sweeps import is_uniform
from ..syntax.statements import Code, Index, Integer, Store
from ..writer import Writer
from .block import IS_REAL, ThreadBlock
from .heuristics import Tuning
from .products import QUAD, WARP, Operands, add_products, registers, takes_pairs

_ROUNDS = 2
_UNROLLED_OPERATIONS = 400


class Quads:
    def __init__(self, writer: Writer, target: Target, tuning: Tuning, two_pass: bool) -> None:
        self.writer, self.flow = writer, writer.flow
        flow = self.flow
        is_square = not all(map(flow.is_passive, flow.inputs))  # transfers and set-up keep all their digits
        self.precision = target.contractions if flow.plan.dtype == "float32" and is_square else "float64"
        self.pairs = takes_pairs(target)
        self.lines = 2 if tuning.two_elements or self.precision != "float64" else 1
        """The elements, or copies of one, that a quad takes."""
        tuning = replace(tuning, threads=tuning.threads + -tuning.threads % (WARP * flow.copies), zeroes=False)
        block = self.block = ThreadBlock(writer, target, tuning, two_pass, QUAD // self.lines, 0)
        self.starts, size = {}, 0
        for stream in flow.outputs:
            self.starts[stream] = size
            size += flow.copies * stream.components * block.elements * stream.nodes
        block.reserve(size)
        self.uniform = [stream for stream in flow.inputs if is_uniform(stream)]
        self.constants = [stream for stream in flow.direct if flow.is_constant(stream)]

    def kernel(self) -> OperatorKernel:
        flow, code = self.flow, Code(f"const int quad = thread % {QUAD};", name="physics")
        self._gather(code)
        for stream in self.uniform:
            self._declare_points(code, stream)
            self._contract(code, stream, self._matrices(stream, 0, 1, 1), 0)
        bands, rest = divmod(registers(flow.plan.points), _ROUNDS)
        if bands:
            self._bands(code, 0, bands, _ROUNDS)
        if rest:
            self._bands(code, bands * _ROUNDS * QUAD, 1, rest)
        for stream in flow.outputs:
            with self._each_node(code, stream, []) as (line, c, s), code.when(f"quad + {s * QUAD} < {stream.nodes}"):
                item = self.block.item
                row = (item["copy"] * stream.components + c) * self.block.elements + item["slot"]
                place = row * stream.nodes + Index("quad") + s * QUAD + self.starts[stream]
                code(Store(self.block.tile(place), f"(value){self._at_node(stream, line, c, s)}"))
        return self.block.kernel([code, self._scatter()])

    def _gather(self, code: Code) -> None:
        """Past the last node a thread repeats that one, which meets zeros in the matrix."""
        for stream in self.flow.inputs + self.flow.outputs:
            code(
                f"{self._type(stream)} {stream.name}_nodes[{self.lines * stream.components * _pitch(stream)}] = {{0}};"
            )
        for stream in self.flow.inputs:
            with self._each_node(code, stream, [stream]) as (line, c, s):
                node = _clamped(code, "node", Index("quad") + s * QUAD, stream.nodes)
                code(Store(self._at_node(stream, line, c, s), self.block.load(stream, c, (node,))))
        for stream in self.constants:
            code(f"value {stream.name}_constants[{self.lines * stream.components}];")
            with self._each_line(code, [stream]) as line, code.loop("c", stream.components, True) as c:
                code(Store(_constant(stream, line, c), self.block.load(stream, c, (0,))))

    def _bands(self, code: Code, first: int, bands: int, rounds: int) -> None:
        """Interpolate, run the physics and integrate, at the points from `first` on."""
        flow, Q = self.flow, self.flow.plan.points
        varying = [stream for stream in flow.inputs if stream not in self.uniform]
        with code.loop("band", bands, bands * inlined_size(flow.graph) <= _UNROLLED_OPERATIONS) as band:
            if self.block.tuning.fences:
                self.writer.fence(code, band + first)
            for stream in [*varying, *flow.outputs]:
                self._declare_points(code, stream)
            for stream in varying:
                self._contract(code, stream, self._matrices(stream, first, bands, rounds), band)
            with self._each_line(code, flow.direct) as line, code.loop("j", rounds, True) as j:
                unclamped = code.let("unclamped", Index("quad") + (band * rounds + j) * QUAD + first)
                point = _clamped(code, "point", unclamped, Q)
                get, put = partial(self._get, line, j, point), partial(self._put, code, line, j, point)
                self.writer.at_point(code, (point,), get, put, f"{IS_REAL} && unclamped < {Q}")
            for stream in flow.outputs:
                self._contract(code, stream, self._matrices(stream, first, bands, rounds), band)

    def _get(self, line: Integer, j: Integer, point: Integer, stream: Stream, path: Labels, c: int) -> str:
        if not path:
            return _constant(stream, line, c) if stream in self.constants else self.block.load(stream, c, (point,))
        slot = (0 if stream in self.uniform else j * len(stream.paths)) + stream.paths.index(path)
        return f"(value){_at_point(stream, line, c, slot)}"

    def _put(
        self, code: Code, line: Integer, j: Integer, point: Integer, stream: Stream, path: Labels, c: int, value: str
    ) -> None:
        if path:
            code(Store(_at_point(stream, line, c, j * len(stream.paths) + stream.paths.index(path)), value))
            return
        with code.when(f"unclamped < {self.flow.plan.points}"):
            self.block.store(code, stream, c, (point,), value)

    def _scatter(self) -> Code:
        block, code = self.block, Code(name="scatter")
        for stream, start in self.starts.items():
            axes = block.axes(copy=0, c=stream.components, slot=0, node=stream.nodes)
            count = int(np.prod([extent for _, extent in axes]))
            with code.loop("turn", -(-count // block.threads), True) as turn:
                number = code.let("number", Index("thread") + turn * block.threads)
                with code.when(f"number < {count}"), block.items(code, axes, [stream], number=number) as item:
                    block.store(code, stream, item["c"], (item["node"],), block.tile(number + start))
        return code

    def _matrices(self, stream: Stream, first: int, bands: int, rounds: int) -> np.ndarray:
        """[band, round and path, quad, register of the nodes, quad]. The physics sees only real points."""
        Q, points = self.flow.plan.points, first + np.arange(bands * rounds * QUAD)
        rows = np.array([stream.matrix(path) for path in stream.paths])[:, np.minimum(points, Q - 1)]
        rows = rows * (points < Q)[:, None] if stream.is_output else rows
        rows = np.pad(rows, [(0, 0), (0, 0), (0, -stream.nodes % QUAD)])
        rows = rows.reshape(len(stream.paths), bands, rounds, QUAD, -1, QUAD).transpose(1, 2, 0, 3, 4, 5)
        return rows.reshape(bands, rounds * len(stream.paths), QUAD, -1, QUAD)

    def _contract(self, code: Code, stream: Stream, matrices: np.ndarray, band: Integer) -> None:
        slots, each = matrices.shape[1], []
        for line, c in np.ndindex(self.lines, stream.components):
            nodes = [self._at_node(stream, line, c, s) for s in range(_pitch(stream))]
            points = [_at_point(stream, line, c, slot) for slot in range(slots + slots % 2)]
            each.append(Operands(points, nodes) if stream.is_output else Operands(nodes, points))
        matrices, precision = (
            matrices.transpose(0, 3, 4, 1, 2) if stream.is_output else matrices,
            self._precision(stream),
        )
        add_products(code, self.writer, precision, self.pairs or precision != "float64", matrices, band, each)

    def _declare_points(self, code: Code, stream: Stream) -> None:
        size = self.lines * stream.components * _ROUNDS * len(stream.paths)
        code(f"{self._type(stream)} {stream.name}_points[{size}] = {{0}};")

    def _precision(self, stream: Stream) -> str:
        return "float64" if self.flow.is_passive(stream) else self.precision

    def _type(self, stream: Stream) -> str:
        return "double" if self._precision(stream) == "float64" else "float"

    def _at_node(self, stream: Stream, line: Integer, c: Integer, s: Integer) -> str:
        return f"{stream.name}_nodes[{(line * stream.components + c) * _pitch(stream) + s}]"

    @contextmanager
    def _each_line(self, code: Code, streams: tuple[Stream, ...] | list[Stream]) -> Iterator[Integer]:
        thread, quads = Index("thread"), WARP // QUAD
        with code.loop("line", self.lines, True) as line:
            number = (thread // WARP * self.lines + line) * quads + thread % WARP // QUAD
            with self.block.items(code, self.block.axes(slot=0, copy=0), streams, number=number):
                yield line

    @contextmanager
    def _each_node(self, code: Code, stream: Stream, reached: list[Stream]) -> Iterator[tuple[Integer, ...]]:
        with (
            self._each_line(code, reached) as line,
            code.loop("c", stream.components, True) as c,
            code.loop("s", registers(stream.nodes), True) as s,
        ):
            yield line, c, s


def _pitch(stream: Stream) -> int:
    """The registers for one component's nodes. Sums come in pairs."""
    count = registers(stream.nodes)
    return count + count % 2 if stream.is_output else count


def _at_point(stream: Stream, line: Integer, c: Integer, slot: Integer) -> str:
    return f"{stream.name}_points[{(line * stream.components + c) * (_ROUNDS * len(stream.paths)) + slot}]"


def _constant(stream: Stream, line: Integer, c: Integer) -> str:
    return f"{stream.name}_constants[{line * stream.components + c}]"


def _clamped(code: Code, name: str, index: Integer, count: int) -> Integer:
    return code.let(name, f"{index} < {count} ? {index} : {count - 1}")
