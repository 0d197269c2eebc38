"""A block's elements share most of their nodes, so it adds up a node's addends itself, for one atomic addition.

Each node of each element has a *place* in the tile, and places are sorted by offset. So one entry's addends are a *run*
of neighbouring places, and neighbouring runs go to neighbouring entries. launch/runs.py makes the tables.
"""

from ..dataflow import Stream
from ..signature import index_type, named, table_type
from ..sweeps import MOST_UNROLLED_COMPONENTS
from ..syntax.kernel import Argument
from ..syntax.statements import Code, Index, Integer, Store
from .block import ThreadBlock, spread

PLACE_BITS = 15
"""A table's entry holds the places of two nodes, and a run's *span* its first place and its length."""
LONGEST_RUN = 8
TABLES = "places", "first_runs", "run_offsets", "run_spans", "batchstride"
_FEWEST_ELEMENTS = 8
_AHEAD = 2
"""The runs that a thread asks for at once."""


class Runs:
    """One output's part of the tile, from `start` on."""

    def __init__(self, block: ThreadBlock, stream: Stream, start: int) -> None:
        self.block, self.stream, self.start = block, stream, start
        restriction = stream.restriction
        self.nodes = restriction.nodes * max(restriction.band, 1)
        self.size = self.nodes * block.elements
        self.end = start + self.size * restriction.components
        self.places, self.first_runs, self.offsets, self.spans, self.stride = (named(restriction, t) for t in TABLES)

    @property
    def pays(self) -> bool:
        """Whether the block has elements enough to share nodes, and leaves room for a second block."""
        block = self.block
        room = min(block.target.shared_bytes, block.target.shared_pool // 2) // block.itemsize - block.threads
        return block.elements >= _FEWEST_ELEMENTS and self.size < 2**PLACE_BITS and self.end <= room

    def put(self, code: Code, c: int, node: int, value: str) -> None:
        """Leave an addend of the element in hand at its place."""
        block, stream = self.block, self.stream
        component = stream.component(c, block.item["copy"])
        first = self._batch(component) * (-(-self.nodes // 2) * block.elements) + block.item["slot"]
        for factor, term in spread(stream, (node,))[1] if stream.restriction.band else [("", node)]:
            pair = Index(f"(&{self.places}[{first}])[{term // 2 * block.elements}]")
            place = pair // 2**PLACE_BITS if term % 2 else pair % 2**PLACE_BITS
            code(Store(self._entry(component, place), f"{factor} * ({value})" if factor else value))

    def scatter(self, code: Code) -> None:
        block, restriction, threads = self.block, self.stream.restriction, self.block.threads
        block.arguments += (
            Argument(self.places, "int", True),
            Argument(self.first_runs, "index", True),
            Argument(self.spans, "int", True),
            Argument(self.offsets, table_type(restriction), True),
            Argument(self.stride, "index"),
        )
        block.adds_atomically = True
        with code.loop("c", restriction.components, restriction.components <= MOST_UNROLLED_COMPONENTS) as c:
            first = code.let("first_run", f"{self.first_runs}[{self._batch(c)}]", "int64")
            code.let("runs", f"{self.first_runs}[{self._batch(c) + 1}] - {first}")
            with code.block(f"for (int run = thread; run < runs; run += {_AHEAD * threads})"):
                code(f"{index_type(restriction)} to[{_AHEAD}];", f"int span[{_AHEAD}];")
                with code.loop("j", _AHEAD, True) as j:
                    own = first + code.let("own", f"run + {j * threads} < runs ? run + {j * threads} : run")
                    code(Store(f"to[{j}]", f"{self.offsets}[{own}]"), Store(f"span[{j}]", f"{self.spans}[{own}]"))
                with code.loop("j", _AHEAD, True) as j, code.when(f"run + {j * threads} < runs"):
                    self._add_up(code, c, Index(f"span[{j}]"), f"to[{j}]")

    def _add_up(self, code: Code, c: Integer, span: Index, offset: str) -> None:
        place, length = code.let("place", span % 2**PLACE_BITS), code.let("length", span // 2**PLACE_BITS)
        code(f"value sum = {self._entry(c, place)};")
        code.each("k", LONGEST_RUN - 1, f"if (k + 1 < {length}) sum += {self._entry(c, place + Index('k') + 1)};")
        start = Index(named(self.stream.restriction, "compstride")) * c
        code(self.block.dialect.atomic_add(f"(&{self.stream.vector}[{start}])[{offset}]", "sum"))

    def _batch(self, component: Integer) -> Integer:
        return Index("first") // self.block.elements + self.block.number + Index(self.stride) * component

    def _entry(self, component: Integer, place: Integer) -> str:
        return self.block.tile(place + component * self.size + self.start)
