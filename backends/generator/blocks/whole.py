"""Blocks for small elements with no tensor structure: a thread takes a whole element, one point after another."""

from dataclasses import replace
from functools import partial

from ....interface.ir.plan import Addressing
from ....interface.tracing.counts import inlined_size
from ...target import Target
from ..dataflow import Labels, Stream
from ..signature import OperatorKernel
from ..syntax.statements import Array, Code, Integer, Store
from ..writer import Writer
from .block import IS_REAL, ThreadBlock
from .combining import Runs
from .heuristics import Tuning

_UNROLLED_OPERATIONS = 1500


class WholeElements:
    def __init__(self, writer: Writer, target: Target, tuning: Tuning, two_pass: bool) -> None:
        self.writer, self.flow, self.code = writer, writer.flow, Code(name="physics")
        block = self.block = ThreadBlock(writer, target, replace(tuning, zeroes=False), two_pass, 1, 0)
        self.runs: dict[Stream, Runs] = {}
        free = 0
        for stream in self.flow.outputs if tuning.combines and not two_pass else ():
            if stream.restriction.addressing == Addressing.OFFSETS and (runs := Runs(block, stream, free)).pays:
                self.runs[stream], free = runs, runs.end
        block.reserve(free)

    def kernel(self) -> OperatorKernel:
        flow, block, code, Q = self.flow, self.block, self.code, self.flow.plan.points
        with block.items(code, block.axes(copy=0, slot=0), flow.streams):
            for stream, c in _components(flow.inputs):
                code(Array("const value", _name(stream, c), [block.load(stream, c, (n,)) for n in range(stream.nodes)]))
            code(*(f"value {_name(stream, c)}[{stream.nodes}] = {{0}};" for stream, c in _components(flow.outputs)))
            if Q * (flow.products + inlined_size(flow.graph)) <= _UNROLLED_OPERATIONS:
                for number in range(Q):
                    with code.block():
                        self._at_point(number)
            else:
                with code.loop("point", Q) as point:
                    self._at_point(point)
            for stream, c in _components(flow.outputs):
                for node in range(stream.nodes):
                    if stream in self.runs:
                        with code.when(IS_REAL):
                            self.runs[stream].put(code, c, node, f"{_name(stream, c)}[{node}]")
                    else:
                        block.store(code, stream, c, (node,), f"{_name(stream, c)}[{node}]")
        scatter = Code(name="combine")
        for runs in self.runs.values():
            runs.scatter(scatter)
        return block.kernel([code, scatter])

    def _at_point(self, point: Integer) -> None:
        get, put = partial(self._get, point), partial(self._put, point)
        self.writer.at_point(self.code, (point,), get, put, IS_REAL, isinstance(point, int))

    def _get(self, point: Integer, stream: Stream, path: Labels, c: int) -> str:
        if not path:
            return self.block.load(stream, c, (point,))
        terms = [self._term(stream, path, point, n, f"{_name(stream, c)}[{n}]") for n in range(stream.nodes)]
        return f"({self.writer.contractions.combination(terms)})"

    def _put(self, point: Integer, stream: Stream, path: Labels, c: int, value: str) -> None:
        if not path:
            self.block.store(self.code, stream, c, (point,), value)
            return
        for node in range(stream.nodes):
            if (term := self._term(stream, path, point, node, f"({value})"))[0]:
                entry = f"{_name(stream, c)}[{node}]"
                self.code(Store(entry, self.writer.contractions.combination([(1.0, entry), term])))

    def _term(self, stream: Stream, path: Labels, point: Integer, node: int, value: str) -> tuple[float, str]:
        """A basis function at the point, times the value."""
        matrix = stream.matrix(path)
        if isinstance(point, int):
            return matrix[point, node], value
        if (matrix[:, node] == matrix[0, node]).all():
            return matrix[0, node], value
        return 1.0, f"tables[{point * stream.nodes + node + self.writer.tables.place(matrix)}] * {value}"


def _components(streams: tuple[Stream, ...]) -> list[tuple[Stream, int]]:
    return [(stream, c) for stream in streams for c in range(stream.components)]


def _name(stream: Stream, c: int) -> str:
    return f"{stream.name}_nodes{c}"
