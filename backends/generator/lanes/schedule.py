"""The schedule for CPUs: one element in each SIMD lane, and a run of chunks of elements to each task."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ....interface.tracing.counts import code_size
from ...target import Target
from ..dataflow import IDENTITY, Coordinates, Dataflow, Labels, Stream, flat
from ..layout import lanes, plain_store
from ..signature import OperatorKernel, offset_arguments, operator_arguments, targets, two_pass_outputs
from ..sweeps import Sweeps, Tile, is_uniform, share_tiles, tile_name
from ..syntax.kernel import Argument, LanesKernel
from ..syntax.statements import Code, Index, Integer, Store
from ..writer import Writer
from .prefetch import Prefetcher
from .restriction import Restrictor, is_used_in_place

_STACK_BYTES = 192 * 1024
_MOST_POINTS_WHOLE = 7**3
_BY_CHUNK = "runs", "run_starts", "batches"


class _TileShape(NamedTuple):
    """A tile's shape. Partial results after y in 3D are needed for one plane only, which keeps them in L1."""

    is_plane: bool
    P: tuple[int, ...]

    def __str__(self) -> str:
        extents = self.P if len(set(self.P)) > 1 else self.P[:1]
        return ("plane" if self.is_plane else "volume") + "x".join(map(str, extents))


def is_better_whole(flow: Dataflow) -> bool:
    """Each copy would interpolate the shared inputs again. That costs more than larger tiles do, up to a point."""
    shared, own = (
        sum(len(s.paths) * s.components for s in flow.inputs if s.by_copy == by_copy) for by_copy in (False, True)
    )
    return 1 < flow.copies <= 3 and shared > own and flow.plan.points <= _MOST_POINTS_WHOLE


class Lanes(Sweeps):
    unrolls_components = False

    def __init__(self, writer: Writer, target: Target) -> None:
        super().__init__(writer)
        self.target, self.lanes = target, lanes(target, self.flow.plan.dtype)
        self.uniform = [stream for stream in self.flow.inputs if self.flow.plan.points > 1 and is_uniform(stream)]
        self.places, self.counts = share_tiles(self.flow, self._tiles)
        self.stack = self.heap = 0
        self.copy: Integer = 0
        self.prefetcher = Prefetcher()

    def kernel(self) -> OperatorKernel:
        flow, code, two_pass = self.flow, Code(), two_pass_outputs(self.flow)
        arguments = [*operator_arguments(flow, two_pass), Argument("chunk", "index"), Argument("tasks", "index")]
        scattered = [stream for stream in flow.streams if targets(stream) in two_pass]
        for stream in scattered:
            arguments += offset_arguments(stream.restriction)
            arguments += [Argument(f"{stream.vector}_{what}", "index", True) for what in _BY_CHUNK]
        for shape, count in self.counts.items():
            assert isinstance(shape, _TileShape)
            self.array(code, str(shape), count * self._tile_size(shape))
        for stream in flow.direct:
            self.array(code, f"{stream.name}_tile", stream.restriction.nodes * stream.restriction.components)
        code("const int64 chunks = (elements + chunk - 1) / chunk;")
        with code.block("for (int64 part = task * chunks / tasks; part < (task + 1) * chunks / tasks; part++)"):
            for vector in dict.fromkeys(stream.vector for stream in scattered):
                _zero_own_entries(code, vector)
            self._chunk(code)
        if self.heap:
            allocate = f"value *const heap = aligned_alloc(sizeof(value), {self.heap}ULL * sizeof(value));"
            code = Code(allocate, "if (!heap) return 1;", code, "free(heap);")
        kernel = LanesKernel(flow.plan.dtype, list(dict.fromkeys(arguments)), self.writer.functions(), self.lanes, code)
        return OperatorKernel(kernel, self.writer.tables.array(flow.plan.dtype), self.lanes, two_pass)

    def _chunk(self, code: Code) -> None:
        batches = Code("const int64 last = (part + 1) * chunk < elements ? (part + 1) * chunk : elements;")
        self._batch(batch := Code())
        if self.flow.plan.total:  # one partial sum for each chunk; idle lanes may hold anything
            batch = batch.after("value own_total = {0};")
            batch.each("lane", Index("width"), "chunk_total += own_total[lane];", False)
        with batches.block("for (int64 first = part * chunk; first < last; first += LANES)"):
            batches("const int width = elements - first < LANES ? elements - first : LANES;", batch)
        if self.flow.plan.total:
            batches = Code("double chunk_total = 0;", batches, "partials[partials_start + part] = chunk_total;")
        code(batches)

    def _batch(self, code: Code) -> None:
        """Gather, interpolate, physics, integrate, scatter."""
        flow = self.flow
        restrictor = Restrictor(flow, self.target, self.prefetcher, lambda s, c, n: self.read(s, (), c, (n,)))
        in_place = [stream for stream in flow.streams if is_used_in_place(stream)]
        moved = [stream for stream in flow.streams if stream not in in_place]
        for stream in in_place:
            restrictor.point_at(code, stream)
        restrictor.prefetch_next_batch(code)
        for stream in moved:
            if not stream.port.basis and not stream.is_output and not stream.by_copy:
                restrictor.gather(code, stream, self.copy)
        with self.prefetcher.loop(code, "copy", flow.copies) as self.copy:
            for stream in moved:
                if not stream.is_output and (stream.port.basis or stream.by_copy):
                    restrictor.gather(code, stream, self.copy)
            for stream in self.uniform:
                self.evaluate_once(code, stream)
            self._slab(code, ())
            for stream in moved:
                if stream.is_output:
                    restrictor.scatter(code, stream, self.copy)
        for stream in in_place:
            if stream.is_output:
                restrictor.store_last_batch(code, stream)
        self.prefetcher.spread()

    def _slab(self, code: Code, before: Coordinates) -> None:
        """All the work whose first point coordinates are `before`: the element, a plane, or a line."""
        flow = self.flow
        if len(before) == len(flow.Q) - 1:
            sweeps = sum(self._work(stream, len(before)) for stream in (*self.swept, *flow.outputs))
            self.prefetcher.step(code, sweeps + flow.Q[-1] * code_size(flow.graph) // 2)
            self.along_x(code, before)
            return
        for stream in self.swept:
            self._sweep_all(code, stream, before, ())
        with self.prefetcher.loop(code, "qz" if len(flow.Q) - len(before) == 3 else "qy", flow.Q[len(before)]) as point:
            self._slab(code, (*before, point))
        for stream in flow.outputs:
            self._sweep_all(code, stream, before, ())

    def _sweep_all(self, code: Code, stream: Stream, before: Coordinates, after: Coordinates) -> None:
        left = len(self.flow.Q) - 1 - len(before) - len(after)
        if not left:
            self.prefetcher.step(code, self._work(stream, len(before)))
            self.sweep(code, stream, before, after)
            return
        with self.prefetcher.loop(code, "ny" if left == 2 else "nx", stream.P[-left]) as node:
            self._sweep_all(code, stream, before, (*after, node))

    def _work(self, stream: Stream, depth: int) -> int:
        """About how many instructions it takes to bring one line a factor further."""
        P, Q = stream.P[depth], self.flow.Q[depth]
        labels = [label for labels in stream.branches(depth).values() for label in labels]
        return stream.components * sum(P + Q + P * Q // 2 for label in labels if label != IDENTITY)

    def _tile(self, stream: Stream, path: Labels) -> tuple[_TileShape, Labels]:
        return _TileShape(len(path) == 2 and path[1] != IDENTITY, stream.P), tile_name(path)

    def _tiles(self, stream: Stream) -> Iterator[Tile]:
        return (self._tile(stream, path[:depth]) for depth in range(len(self.flow.Q)) for path in stream.paths)

    def _tile_size(self, shape: _TileShape) -> int:
        P, Q = shape.P, self.flow.Q
        return Q[1] * P[2] if shape.is_plane else P[0] if len(P) == 1 else max(P[0], Q[0]) * math.prod(P[1:])

    def read(self, stream: Stream, path: Labels, c: Integer, at: Coordinates) -> str:
        if not stream.port.basis:
            point = flat(at, self.flow.Q) if stream.restriction.nodes > 1 else 0
            row = point * stream.restriction.components + stream.component(c, self.copy)
            return f"{stream.name}_{'data' if is_used_in_place(stream) else 'tile'}[{row}]"
        shape, name = self._tile(stream, path)
        start = (self.places[stream, shape, name] + c) * self._tile_size(shape)
        return f"{shape}[{start + flat(at[1:] if shape.is_plane else at, stream.P)}]"

    def write(self, code: Code, stream: Stream, path: Labels, c: Integer, at: Coordinates, value: str) -> None:
        entry = self.read(stream, path, c, at)
        code(plain_store(stream, entry, value) if is_used_in_place(stream) else Store(entry, value))

    def is_in_a_tile(self, path: Labels) -> bool:
        return True

    def array(self, code: Code, name: str, size: int) -> None:
        if size <= 32 or (self.stack + size) * self.target.vector_bytes <= _STACK_BYTES:
            self.stack += size
            code(f"value {name}[{size}];")
        else:
            code(f"value *const __restrict__ {name} = heap + {self.heap}LL;")
            self.heap += size


def _zero_own_entries(code: Code, vector: str) -> None:
    """Zero the entries that a chunk is the first to write, just before it adds to them."""
    runs, starts = f"{vector}_runs", f"{vector}_run_starts"
    with code.block(f"for (int64 r = {starts}[part]; !{vector}_adds && r < {starts}[part + 1]; r++)"):
        code(f"__builtin_memset(&{vector}[{runs}[2 * r]], 0, {runs}[2 * r + 1] * sizeof(real));")
