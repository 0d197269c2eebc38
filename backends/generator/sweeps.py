"""Sum factorisation, line by line. A schedule says who takes each line, and where the partial results lie."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from ...interface.ir.basis_plan import kronecker
from ...interface.tracing.counts import code_size
from .contraction import nearly_equal
from .dataflow import GRAD, IDENTITY, INTERP, Coordinates, Dataflow, Labels, Stream, flat
from .syntax.statements import Array, Code, Index, Integer, Store
from .writer import Writer

Tile = tuple[Hashable, Labels]
"""A shape and a `tile_name`."""
Places = dict[tuple[Stream, Hashable, Labels], int]

LONGEST_UNROLLED = 24
MOST_UNROLLED_COMPONENTS = 9
_UNROLLED_OPERATIONS = 6000


def tile_name(path: Labels) -> Labels:
    """Interpolation works in place, so a partial result needs a tile of its own only where a derivative starts."""
    return tile_name(path[:-1]) if path and path[-1] in (IDENTITY, INTERP) else path


def share_tiles(flow: Dataflow, wanted: Callable[[Stream], Iterable[Tile]]) -> tuple[Places, dict[Hashable, int]]:
    """Number the tiles of each shape. A line of points is read before it is written, so outputs reuse inputs' tiles.

    The result is each tile's place, which its other components follow, and the count for each shape.
    """
    places: Places = {}
    counts: dict[Hashable, int] = {}
    for side in (flow.inputs, flow.outputs):
        used: dict[Hashable, int] = {}
        for stream in side:
            for shape, name in dict.fromkeys(wanted(stream)):
                places[stream, shape, name] = used.get(shape, 0)
                used[shape] = used.get(shape, 0) + stream.components
                counts[shape] = max(counts.get(shape, 0), used[shape])
    return places, counts


class Line(NamedTuple):
    """One component of a stream, with all coordinates fixed but the one between `before` and `after`."""

    stream: Stream
    c: Integer
    before: Coordinates
    after: Coordinates = ()


class Sweeps(ABC):
    """The gradient is B B G, B G B and G B B on the nodes, with common beginnings shared.

    Against differentiating at the points, that is a few more operations but fewer trips through memory, half the
    barriers, and no need for Q ≥ P. The last direction, the physics and its transpose stay in registers.
    """

    unrolls_components: bool
    is_real: str | None = None
    """As in `Writer.at_point`."""
    uniform: Collection[Stream] = ()
    """The inputs that go through `evaluate_once`, and through no sweep."""
    as_differences: Collection[Stream] = ()
    """The inputs whose second node along x is read as its difference from the first, times their `slope_of`."""
    has_fences = False
    """Whether an unrolled line has a `Writer.fence` before each point."""
    has_literal_weights = False
    """Whether the weights along an unrolled line go into the code."""

    def __init__(self, writer: Writer) -> None:
        self.writer, self.flow = writer, writer.flow

    @abstractmethod
    def read(self, stream: Stream, path: Labels, c: Integer, at: Coordinates) -> str: ...

    @abstractmethod
    def write(self, code: Code, stream: Stream, path: Labels, c: Integer, at: Coordinates, value: str) -> None: ...

    @abstractmethod
    def is_in_a_tile(self, path: Labels) -> bool: ...

    def array(self, code: Code, name: str, size: int) -> None:
        code(f"value {name}[{size}];")

    @property
    def swept(self) -> list[Stream]:
        return [stream for stream in self.flow.inputs if stream not in self.uniform]

    def evaluate_once(self, code: Code, stream: Stream) -> None:
        """Before the loops over the points, so that the compiler moves all that follows from it out of them too."""
        for path in stream.paths:
            row = kronecker([matrices[label][0] for matrices, label in zip(stream.matrices, path)])
            nodes = ([self.read(stream, (), c, (n,)) for n in range(stream.nodes)] for c in range(stream.components))
            sums = [self.writer.contractions.combination(list(zip(row, each))) for each in nodes]
            code(Array("const value", _name(stream, path), sums))

    def steps(self, stream: Stream, depth: int) -> dict[Labels, list[str]]:
        """The stream's branches, less identities whose result already lies in its tile."""
        steps = {}
        for path, labels in stream.branches(depth).items():
            moved = [label for label in labels if label != IDENTITY or not self.is_in_a_tile(path)]
            if moved:
                steps[path] = labels if stream.is_output else moved
        return steps

    def sweep(self, code: Code, stream: Stream, before: Coordinates, after: Coordinates) -> None:
        """Take one line a factor further: towards the points for an input, towards the nodes for an output."""
        P, Q = stream.P[len(before)], self.flow.Q[len(before)]
        for path, labels in self.steps(stream, len(before)).items():
            with self._components(code, stream) as c:
                line = Line(stream, c, before, after)
                if stream.is_output:
                    for label in labels:
                        self.array(code, f"from_{label}", Q)
                        self._load(code, line, (*path, label), f"from_{label}", Q)
                    self._integrate(code, line, path, {label: f"from_{label}" for label in labels})
                    continue
                self.array(code, "nodes", P)
                self.array(code, "points", Q)
                self._load(code, line, path, "nodes", P)
                for label in labels:
                    self.writer.contractions.emit(code, label, [(stream.matrix((*path, label)), "nodes")], "points")
                    self._store(code, line, (*path, label), "points", Q)

    def along_x(self, code: Code, line: Coordinates) -> None:
        """Finish the inputs on one line of points, run the physics there, and start the outputs."""
        flow, Q = self.flow, self.flow.Q[-1]
        for stream in self.swept:
            if is_of_low_degree(flow, stream):
                self._load_differences(code, stream, line)
            else:
                self._interpolate(code, stream, line)
        for stream in flow.outputs:
            for path in stream.paths:
                self.array(code, _name(stream, path), stream.components * Q)
        unroll = Q <= LONGEST_UNROLLED and Q * code_size(flow.graph) <= _UNROLLED_OPERATIONS
        with code.loop("i", Q, unroll) as i:
            if unroll and self.has_fences:
                self.writer.fence(code, flat((*(x for x in line if isinstance(x, int)), i), flow.Q))

            def get(stream: Stream, path: Labels, c: int) -> str:
                if not path:
                    return self.read(stream, path, c, (*line, i))
                if stream in self.uniform:
                    return f"{_name(stream, path)}[{c}]"
                if is_of_low_degree(flow, stream):
                    return self._evaluate(stream, path, c, i)
                return f"{_name(stream, path)}[{c * Q + i}]"

            def put(stream: Stream, path: Labels, c: int, value: str) -> None:
                if path:
                    code(Store(f"{_name(stream, path)}[{c * Q + i}]", value))
                else:
                    self.write(code, stream, path, c, (*line, i), value)

            self.writer.at_point(code, (*line, i), get, put, self.is_real, unroll and self.has_literal_weights)
        for stream in flow.outputs:
            for path, labels in stream.branches(len(line)).items():
                with self._components(code, stream) as c:
                    lines = {label: f"&{_name(stream, (*path, label))}[{c * Q}]" for label in labels}
                    self._integrate(code, Line(stream, c, line), path, lines)

    def _interpolate(self, code: Code, stream: Stream, line: Coordinates) -> None:
        P, Q = stream.P[-1], self.flow.Q[-1]
        for path, labels in stream.branches(len(line)).items():
            for label in labels:
                self.array(code, _name(stream, (*path, label)), stream.components * Q)
            with self._components(code, stream) as c:
                self.array(code, "nodes", P)
                self._load(code, Line(stream, c, line), path, "nodes", P)
                for label in labels:
                    result = f"&{_name(stream, (*path, label))}[{c * Q}]"
                    matrix = self._table(stream, label) if stream in self.as_differences else stream.matrices[-1][label]
                    self.writer.contractions.emit(code, label, [(matrix, "nodes")], result)

    def _integrate(self, code: Code, line: Line, path: Labels, lines: dict[str, str]) -> None:
        stream, P = line.stream, line.stream.P[len(path)]
        self.array(code, "nodes", P)
        terms = [(stream.matrix((*path, label)).T, array) for label, array in lines.items()]
        self.writer.contractions.emit(code, "_".join([*lines, "transposed"]), terms, "nodes")
        self._store(code, line, path, "nodes", P)

    # A field of low degree keeps its few nodes in registers, and is evaluated at each point as that comes up.

    def _load_differences(self, code: Code, stream: Stream, line: Coordinates) -> None:
        dialect, P = self.writer.dialect, stream.P[-1]
        for path in stream.branches(len(line)):
            name = _name(stream, path)
            self.array(code, name, stream.components * P)
            with code.loop("c", stream.components, True) as c:
                self._load(code, Line(stream, c, line), path, name, P, c * P)
                if stream not in self.as_differences:
                    code(*(f"{name}[{c * P + j}] -= {name}[{c * P}];" for j in range(1, P)))
        for label in dict.fromkeys(path[-1] for path in stream.paths):
            entries = [dialect.literal(x, self.flow.plan.dtype) for x in self._table(stream, label).flat]
            code(Array("const real", f"{stream.name}_table_{label}", entries))

    def _table(self, stream: Stream, label: str) -> np.ndarray:
        matrix = stream.matrices[-1][label]
        return on_scaled_differences(stream, matrix) if stream in self.as_differences else on_differences(matrix)

    def _evaluate(self, stream: Stream, path: Labels, c: int, i: Integer) -> str:
        terms, P = [], stream.P[-1]
        for j, column in enumerate(self._table(stream, path[-1]).T):
            node = f"{_name(stream, path[:-1])}[{c * P + j}]"
            varying = f"{stream.name}_table_{path[-1]}[{i * P + j}] * {node}"
            terms.append((column[0], node) if (column == column[0]).all() else (1.0, varying))
        return self.writer.contractions.combination(terms)

    def _components(self, code: Code, stream: Stream) -> AbstractContextManager[Integer]:
        return code.loop(
            "c", stream.components, self.unrolls_components and stream.components <= MOST_UNROLLED_COMPONENTS
        )

    def _load(self, code: Code, line: Line, path: Labels, array: str, count: int, start: Integer = 0) -> None:
        stream, c, before, after = line
        value = self.read(stream, path, c, (*before, Index("l"), *after))
        code.each("l", count, Store(f"{array}[{start + Index('l')}]", value), count <= LONGEST_UNROLLED)

    def _store(self, code: Code, line: Line, path: Labels, array: str, count: int) -> None:
        stream, c, before, after = line
        with code.loop("l", count, count <= LONGEST_UNROLLED) as place:
            self.write(code, stream, path, c, (*before, place, *after), f"{array}[{place}]")


def is_uniform(stream: Stream) -> bool:
    """Whether it has the same values at all of an element's points."""
    used = (matrices[label] for path in stream.paths for matrices, label in zip(stream.matrices, path))
    return all((matrix == matrix[0]).all() for matrix in used)


def is_of_low_degree(flow: Dataflow, stream: Stream) -> bool:
    return flow.is_factored and stream.P[-1] <= 3 and 2 * stream.P[-1] - 1 <= flow.Q[-1] <= LONGEST_UNROLLED


def _name(stream: Stream, path: Labels) -> str:
    return f"{stream.name}_{''.join(path) or 'nodes'}"


def on_differences(matrix: np.ndarray) -> np.ndarray:
    """The matrix for the first node and the others' differences from it. Its first column is usually 1 or 0."""
    sums = sum(matrix.T, np.zeros(len(matrix)))
    exact, plain = (np.column_stack([first, matrix[:, 1:]]) for first in (np.rint(sums), sums))
    return exact if nearly_equal(plain, exact) else plain


def on_scaled_differences(stream: Stream, matrix: np.ndarray) -> np.ndarray:
    """`on_differences`, for two nodes whose difference has been multiplied by `slope_of`."""
    return on_differences(matrix) / [1, slope_of(stream)]


def slope_of(stream: Stream) -> float:
    """Differences are scaled by this, so that a Lagrange basis's derivative costs nothing more."""
    slope = float(stream.matrices[-1][GRAD][0, 1]) if GRAD in stream.matrices[-1] else 1.0
    return slope if 0.1 < np.abs(slope) < 10 else 1.0
