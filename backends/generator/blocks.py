"""The schedule for GPUs: a thread takes one line in each phase, and shared memory only turns the lines."""

from collections.abc import Iterator

from ...interface.plan import Addressing, Plan
from ..dialects.dialect import Dialect
from ..target import Target
from .banks import Axes, padded_strides
from .block import Block
from .blocks_dense import dense_kernel
from .code import Code, Index, Integer
from .element import Element, Path, Stream
from .signature import OperatorKernel, index_type, targets
from .sweeps import LONGEST_UNROLLED, Coordinates, Sweeps, Tile, share_tiles, tile_number
from .tuning import Tuning, default_tuning


def blocks_kernel(
    plan: Plan, target: Target, dialect: Dialect, two_pass: bool, tuning: Tuning | None = None
) -> OperatorKernel:
    element = Element(plan, dialect, least_tensor_dim=2)
    tuning = tuning or default_tuning(element, target)
    if element.is_tensor:
        return _Blocks(element, target, tuning, two_pass).kernel()
    return dense_kernel(element, target, tuning, two_pass)


class _Blocks(Sweeps):
    unrolls_components = True

    def __init__(self, element: Element, target: Target, tuning: Tuning, two_pass: bool) -> None:
        super().__init__(element)
        self.tuning, self.directions = tuning, "zyx"[-element.dim :]
        self.places, counts = share_tiles(element, self._tiles)
        degrees = {stream.P: counts[stream.P] for stream in element.inputs + element.outputs}
        lines = max([element.Q, *degrees]) ** (element.dim - 1)
        rough = sum(count * P * lines for P, count in degrees.items())
        self.block = Block(element, target, tuning, two_pass, lines, rough)
        self.regions: dict[int, tuple[int, dict[str, int], int]] = {}
        start = 0
        for P, count in degrees.items():
            extents = dict(zip(self.directions, [element.Q, max(P, element.Q)][: element.dim - 1] + [P]))
            patterns = tuple(self._lines(P, depth) for depth in range(element.dim))
            strides, size = padded_strides(self.block.axes(copy=0, slot=0, **extents), patterns, self.block.itemsize)
            self.regions[P] = start, strides, size
            start += count * size
        self.block.reserve(start)
        self.kept: dict[object, str] = {}

    def kernel(self) -> OperatorKernel:
        """Gather and interpolate, a direction to a phase; the physics; integrate and scatter."""
        element, depths = self.element, range(self.element.dim - 1)
        inward = [self._phase(element.inputs, depth) for depth in depths]
        physics = Code()
        with self.block.items(physics, self._lines(0, element.dim - 1), element.direct) as item:
            self.along_x(physics, tuple(item[name] for name in self.directions[:-1]))
        outward = [self._phase(element.outputs, depth) for depth in reversed(depths)]
        return self.block.kernel([*inward, physics, *outward])

    def _lines(self, P: int, depth: int) -> Axes:
        """The lines along one direction. Directions before it are already at the points."""
        across = {name: self.element.Q if i < depth else P for i, name in enumerate(self.directions) if i != depth}
        if depth == self.element.dim - 1 and self.tuning.copies_adjacent:
            return self.block.axes(slot=0, **across, copy=0)
        if depth == 0 and self.element.dim == 3 and self.tuning.rows_first:
            return self.block.axes(copy=0, y=P, slot=0, x=P)
        return self.block.axes(copy=0, slot=0, **across)

    def _phase(self, streams: list[Stream], depth: int) -> Code:
        code = Code()
        if depth == 0 and streams is self.element.inputs and self.tuning.early_loads:
            self._load_early(code)
        for stream in streams:
            with self.block.items(code, self._lines(stream.P, depth), [stream] * (depth == 0)) as item:
                at = tuple(item.get(name, 0) for name in self.directions)
                if depth == 0 and not stream.is_output:
                    self._keep_offsets(code, stream, at[1:])
                self.sweep(code, stream, at[:depth], at[depth + 1 :])
        return code

    def _keep_offsets(self, code: Code, stream: Stream, after: Coordinates) -> None:
        key, P = self._offsets_key(stream), stream.P
        reused = any(
            self._offsets_key(s) == key and targets(s) not in self.block.two_pass for s in self.element.outputs
        )
        small = stream.components == 1 and P <= LONGEST_UNROLLED and self.block.is_one_round(self._lines(P, 0))
        if self.tuning.keeps_offsets and reused and small and stream.restriction.addressing == Addressing.OFFSETS:
            name = self.kept[key] = f"{stream.name}_offsets"
            self.block.private.append(f"{index_type(stream.restriction)} {name}[{P}]")
            code.each("l", P, f"{name}[l] = {self.block.offset(stream, 0, (Index('l'), *after))};")

    def _offsets_key(self, stream: Stream) -> object:
        return stream.restriction, stream.by_copy

    def _load_early(self, code: Code) -> None:
        Q, lines = self.element.Q, self._lines(0, self.element.dim - 1)
        streams = [stream for stream in self.element.direct if not stream.is_output]
        if not streams or not self.block.is_one_round(lines):
            return
        with self.block.items(code, lines, streams) as item:
            at = (*(item[name] for name in self.directions[:-1]), Index("l"))
            for stream in streams:
                name = self.kept[stream] = f"{stream.name}_line"
                self.block.private.append(f"real {name}[{stream.components * Q}]")
                for c in range(stream.components):
                    code.each("l", Q, f"{name}[{c * Q + Index('l')}] = {self.block.load(stream, c, at)};")

    def _tiles(self, stream: Stream) -> Iterator[Tile]:
        return ((stream.P, tile_number(path[:depth])) for depth in range(1, self.element.dim) for path in stream.paths)

    def _entry(self, stream: Stream, path: Path, c: Integer, at: Coordinates) -> str:
        start, strides, size = self.regions[stream.P]
        index = start + (self.places[stream, stream.P, tile_number(path)] + c) * size
        for name, coordinate in (self.block.item | dict(zip(self.directions, at))).items():
            index = coordinate * strides[name] + index
        return self.block.tile(index)

    def _kept_offset(self, stream: Stream, at: Coordinates) -> str | None:
        name = self.kept.get(self._offsets_key(stream)) if stream.port.basis else None
        return name and f"{name}[{at[0]}]"

    def read(self, stream: Stream, path: Path, c: Integer, at: Coordinates) -> str:
        if path:
            return self._entry(stream, path, c, at)
        if stream in self.kept:
            return f"{self.kept[stream]}[{c * self.element.Q + at[-1]}]"
        return self.block.load(stream, c, at, self._kept_offset(stream, at))

    def write(self, code: Code, stream: Stream, path: Path, c: Integer, at: Coordinates, value: str) -> None:
        if path:
            code(f"{self._entry(stream, path, c, at)} = {value};")
        else:
            self.block.store(code, stream, c, at, value, self._kept_offset(stream, at))

    def is_in_a_tile(self, path: Path) -> bool:
        return bool(path)
