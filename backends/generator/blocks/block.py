"""What the two kinds of Blocks kernel share: threads, the tile, and the way to and from global memory."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from ....interface.ir.plan import Addressing
from ...target import Target
from ..dataflow import Coordinates, Stream, flat
from ..layout import Locator, locator, plain_store
from ..signature import OperatorKernel, index_type, named, operator_arguments, targets, two_pass_outputs
from ..syntax.dialect import BarrierDialect
from ..syntax.kernel import Argument, BlocksKernel, Private
from ..syntax.statements import Code, Index, Integer, Statement, Store, guarded
from ..totals import fold
from ..writer import Writer
from . import zeroing
from .banks import Axes
from .heuristics import Tuning

IS_REAL = "wanted < elements"
"""Past the last element, a thread repeats that one and stores nothing."""


def most_threads(target: Target) -> int:
    return min(target.threads, 512)


class OneBatch:
    """How a block goes through its batches of elements. async_copies.py has a subclass for more than one."""

    most = 1
    count: Integer = 1
    current: Integer = 0
    arguments: Sequence[Argument] = ()

    def once(self, statement: Statement) -> Statement:
        """The statement, for the first batch alone."""
        return statement

    def summed(self, entry: str, value: str) -> Store:
        """Leave in `entry` the sum of `value` over the batches."""
        return Store(entry, value)

    def repeat(self, kernel: BlocksKernel, end: int) -> None:
        """Make the phases before `end` run for each batch."""


class ThreadBlock:
    """Each phase spreads its own items (lines, nodes or points) over the threads, so idle threads are whole warps."""

    def __init__(self, writer: Writer, target: Target, tuning: Tuning, two_pass: bool, items: int, tile: int) -> None:
        """One copy of one element has about `items` items in a phase, and needs about `tile` reals."""
        self.writer, self.dialect, self.target, self.tuning = writer, writer.dialect, target, tuning
        flow = self.flow = writer.flow
        self.two_pass = two_pass_outputs(flow) if two_pass else {}
        self.itemsize = np.dtype(flow.plan.dtype).itemsize
        fit = min(target.shared_bytes, 48 * 1024) * 4 // 5 // max(1, tile * flow.copies * self.itemsize)
        self.elements = max(1, tuning.threads // (items * flow.copies))
        if fit < self.elements and tuning.registers > 168:  # a block's last warp may be nearly idle, and there are few
            self.elements = max(range(max(fit, 1), 0, -1), key=lambda count: self._busy(count * items * flow.copies))
        self.elements = max(1, min(self.elements, fit))
        self.threads = min(self.elements * flow.copies * items, most_threads(target))
        self.private: list[Private] = []
        self.arguments: list[Argument] = []
        self.batches, self.adds_atomically = OneBatch(), False
        self.shared = self.scratch = self.totals_start = 0
        self.zeroed: Stream | None = None
        self.item: dict[str, Integer] = {}
        self._locators: dict[Stream, Locator] = {}

    def _busy(self, threads: int) -> int:
        """A multiprocessor's threads that have work, in blocks of this size."""
        return threads * self._blocks_by_registers(threads)

    def _blocks_by_registers(self, threads: int) -> int:
        return self.target.registers // ((threads + -threads % self.target.warp) * self.tuning.registers)

    def reserve(self, size: int) -> None:
        if self.flow.plan.total:
            self.totals_start, size = size, size + self.threads
        fits = size * self.itemsize <= self.target.shared_bytes
        self.shared, self.scratch = (size, 0) if fits else (0, size)
        added = [s for s in self.flow.outputs if s.restriction.addressing == Addressing.OFFSETS and not self.two_pass]
        if added and fits and self.tuning.zeroes and self.target.lets_blocks_wait and self.threads >= zeroing.WARP:
            self.zeroed = added[0]
            if any(s.is_output and s.vector == added[0].vector for s in self.flow.direct):
                self.zeroed = None  # that one is written before the last barrier
        if self.zeroed and not self.target.ordered_blocks:
            self.shared = max(self.shared, 1)  # for the task that a block claims

    @property
    def number(self) -> Index:
        """The block's number among those of one launch that take elements."""
        return Index("worker" if self.zeroed else "block")

    def tile(self, index: Integer) -> str:
        return f"scratch[{Index('block') * self.scratch + index}]" if self.scratch else f"tile[{index}]"

    def axes(self, **extents: int) -> Axes:
        """An extent of 0 stands for all the block's copies, or all its elements."""
        whole = {"copy": self.flow.copies, "slot": self.elements}
        return tuple((name, extent or whole[name]) for name, extent in extents.items())

    @contextmanager
    def items(
        self, code: Code, axes: Axes, streams: Sequence[Stream], start: int = 0, number: Integer | None = None
    ) -> Iterator[dict[str, Integer]]:
        """Code for one item, which may reach the vectors of these streams. Thread `start` takes the first.

        With a `number`, each thread takes the item that it names.
        """
        left = count = math.prod(extent for _, extent in axes)
        if number is not None:
            head = ""
        elif count > self.threads:
            head, number = f"for (int item = thread; item < {count}; item += {self.threads})", Index("item")
        elif start:
            head, number = f"if (thread >= {start} && thread < {start + count})", Index("thread") - start
        else:
            head, number = f"if (thread < {count})" if count < self.threads else "", Index("thread")
        with code.block(head):
            self.item = {}
            for name, extent in axes:
                digit = number // (left // extent)
                self.item[name] = code.let(name, 0 if extent == 1 else digit if left == count else digit % extent)
                left //= extent
            if streams or (self.flow.plan.total and "slot" in self.item):
                batch = self.number * self.batches.count + self.batches.current
                code.let("wanted", Index("first") + batch * self.elements + self.item["slot"], "int64")
                e = code.let("e", "wanted < elements ? wanted : elements - 1", "int64")
                strided = (s for s in streams if s.restriction.addressing != Addressing.OFFSETS)
                self._locators = {s: locator(code, s, self.flow, self.target, e) for s in strided}
            yield self.item

    def entry(self, stream: Stream, c: Integer, at: Coordinates) -> str:
        """An entry of a vector that needs no offsets."""
        return self._locators[stream](stream.component(c, self.item["copy"]), at)

    def offset(self, stream: Stream, c: Integer, at: Coordinates) -> str:
        restriction = stream.restriction
        table = Index(named(restriction, "tablestride")) * stream.component(c, self.item["copy"])
        first = table + Index("e") * restriction.nodes + stream.node((0, *at[1:]))
        return f"(&{named(restriction, 'offsets')}[{first}])[{flat((at[0], *[0] * len(at[1:])), stream.P)}]"

    def target_of(self, stream: Stream, c: Integer, at: Coordinates) -> str:
        """The entry or slot that a two-pass scatter writes."""
        row = Index("elements") * stream.component(c, self.item["copy"]) + Index("e")
        return f"{targets(stream)}[{row * stream.restriction.nodes + stream.node(at)}]"

    def load(self, stream: Stream, c: Integer, at: Coordinates, offset: str | None = None) -> str:
        if stream.restriction.band:
            plain, terms = spread(stream, at)
            return f"({' + '.join(f'{factor} * {self.load(plain, c, (node,))}' for factor, node in terms)})"
        restriction = stream.restriction
        if self.flow.is_constant(stream):
            return self.entry(stream, c, (0,))
        if restriction.addressing != Addressing.OFFSETS:
            entry = self.entry(stream, c, at)
            alone = self.flow.copies == 1 or stream.by_copy or self.tuning.copies_adjacent
            once = restriction.addressing == Addressing.BACKEND and self.flow.is_factored and alone
            return self.dialect.load_once(entry) if once else entry
        offset = offset or self.offset(stream, c, at)
        entry = self.by_offset(stream, c, offset)
        return f"({offset} < 0 ? (real)0 : {entry})" if restriction.masked else entry

    def store(
        self, code: Code, stream: Stream, c: Integer, at: Coordinates, value: str, offset: str | None = None
    ) -> None:
        if stream.restriction.band:
            plain, terms = spread(stream, at)
            for factor, node in terms:
                self.store(code, plain, c, (node,), f"{factor} * ({value})")
            return
        restriction = stream.restriction
        with code.when(IS_REAL):
            if restriction.addressing != Addressing.OFFSETS:
                code(plain_store(stream, self.entry(stream, c, at), value))
            elif targets(stream) in self.two_pass:
                code.let("to", offset or self.target_of(stream, c, at), index_type(restriction))
                code(f"if (to >= 0) {{ {plain_store(stream, f'{stream.vector}[to]', value)} }}")
                code(f"else if (to < -1) {stream.vector}_slots[-2 - to] = {value};")
            else:
                code.let("to", offset or self.offset(stream, c, at), index_type(restriction))
                add = self.dialect.atomic_add(self.by_offset(stream, c, "to"), value)
                code(guarded("to >= 0" if restriction.masked else None, add))
                self.adds_atomically = True

    def by_offset(self, stream: Stream, c: Integer, offset: str) -> str:
        start = Index(named(stream.restriction, "compstride")) * stream.component(c, self.item["copy"])
        if start and not stream.restriction.wide:  # the sum fits in one register
            return f"{stream.vector}[(int)({start}) + {offset}]"
        return f"(&{stream.vector}[{start}])[{offset}]" if start else f"{stream.vector}[{offset}]"

    def kernel(self, phases: list[Code]) -> OperatorKernel:
        """One phase is named "physics"."""
        writer, dtype, phases = self.writer, self.flow.plan.dtype, [phase for phase in phases if phase]
        arguments = [*operator_arguments(self.flow, self.two_pass), Argument("first", "index")]
        if self.scratch:
            arguments.append(Argument("scratch", "real", True, True, restrict=False))
        arguments += [*self.batches.arguments, *dict.fromkeys(self.arguments)]
        if self.zeroed:
            assert isinstance(self.dialect, BarrierDialect)
            arguments += zeroing.ARGUMENTS
            self.private += zeroing.PRIVATE
            clearers = zeroing.Clearers(self.dialect, self.zeroed.vector, self.threads, self.target.ordered_blocks)
            phases[-2] = phases[-2].after(self.batches.once(clearers.wait_until_zeroed()))
            phases[0] = phases[0].after(clearers.zero_or_go_on())
        of_a_batch = len(phases)
        if self.flow.plan.total:
            self._add_up_total(phases)
        kernel = BlocksKernel(dtype, arguments, writer.functions(), self.threads, phases, self.shared, self.private)
        kernel.resident_blocks = self._resident_blocks()
        kernel.coefficients, kernel.adds_atomically = list(writer.contractions.coefficients), self.adds_atomically
        self.batches.repeat(kernel, of_a_batch)
        zeroed = self.zeroed.port.vector if self.zeroed else None
        tables = writer.tables.array(dtype)
        return OperatorKernel(kernel, tables, self.elements, self.two_pass, self.scratch, zeroed, self.batches.most)

    def _resident_blocks(self) -> int:
        occupied = self.threads + -self.threads % self.target.warp
        by_tile = self.target.shared_pool // (self.shared * self.itemsize) if self.shared else 32
        return max(1, min(self._blocks_by_registers(self.threads), by_tile, 2048 // occupied, 32))

    def _add_up_total(self, phases: list[Code]) -> None:
        """A block's part of the Plan's total rides on the barriers after the physics, or follows the last batch."""
        physics = [phase.name for phase in phases].index("physics")
        folding = len(phases) if self.batches.most > 1 else physics + 1
        phases += [Code(name="total") for _ in range(folding + 2 - len(phases))]

        def entry(thread: Integer) -> str:
            return self.tile(thread + self.totals_start)

        def store(total: str) -> None:
            number = Index("first") // (self.batches.count * self.elements) + self.number
            phases[folding + 1](Store(f"partials[partials_start + {number}]", total))

        phases[physics] = phases[physics].after("value own_total = 0;")
        phases[physics](self.batches.summed(entry(Index("thread")), "own_total"))
        fold(phases[folding], phases[folding + 1], entry, self.threads, store)


def spread(stream: Stream, at: Coordinates) -> tuple[Stream, list[tuple[str, Integer]]]:
    """A thread has only some of an element's nodes, so an oriented restriction goes through its map's `spread`.

    The result is the stream of that map, and the coefficient and node there of each term.
    """
    old = stream.restriction
    new = replace(old, nodes=old.nodes * old.band, masked=old.masked or old.band > 1, band=0)
    nodes = [stream.node(at) * old.band + k for k in range(old.band)]
    terms = [(f"{named(old, 'orientation')}[{Index('e') * new.nodes + node}]", node) for node in nodes]
    return replace(stream, port=replace(stream.port, restriction=new), first=0), terms
