"""All that an operator kernel needs to know about one mesh, under the names of generator/signature.py."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...interface.backend import Buffer
from ...interface.ir.index_map import IndexMap
from ...interface.ir.plan import Addressing, Plan
from ..generator import opaque
from ..generator.blocks import combining, zeroing
from ..generator.signature import STRIDES, OperatorKernel, named
from ..target import Target
from .mesh_tables import MeshTables, Scatter, uploaded
from .two_pass import Chunks

_CHUNK_WORK = 2**16
_MOST_CHUNKS = 128
_TASKS_FOR_A_THREAD = 4
_MOST_BLOCKS = 2**22
LEAST_BLOCKS = 2048
"""A block takes several batches only where that leaves this many blocks."""
_SCRATCH_REALS = 2**26


@dataclass
class Output:
    maps: list[IndexMap]
    covered: bool
    """Whether the kernel alone overwrites it. Otherwise it adds to zeros."""
    scatter: Scatter | None = None
    slots: Buffer | None = None


class MeshArguments:
    def __init__(
        self, plan: Plan, maps: Sequence[IndexMap], generated: OperatorKernel, target: Target, tables: MeshTables
    ) -> None:
        self._generated, self._tables, self._memory = generated, tables, tables.memory
        self._dtype, elements = np.dtype(plan.dtype), maps[0].elements
        self.values: dict[str, Any] = {"elements": elements, "tables": uploaded(self._memory, generated.tables)}
        if plan.graph.opaque:
            self.values[opaque.ADDRESS.name] = plan.graph.opaque.address
        on_lanes = target.schedule == "lanes"
        self._lanes = generated.elements_at_once if on_lanes else 1
        self._chunks: Chunks | None = None
        self.ranges = self._tasks(maps) if on_lanes else self._blocks(elements)
        """The first element and the number of tasks or blocks, for each launch."""
        self.partials = -(-elements // self._chunks.elements) if self._chunks else sum(n for _, n in self.ranges)
        """The parts of a total: one for each chunk or block."""
        for number, index_map in enumerate(maps):
            if index_map.band:
                name = named(index_map.plan(number), "orientation")
                self.values[name] = tables.orientation(index_map, self._lanes, self._dtype)
        self._maps = [index_map.spread if index_map.band and not on_lanes else index_map for index_map in maps]
        for number, index_map in enumerate(self._maps if elements else ()):
            self._address(index_map, number)
        written: dict[int, dict[int, IndexMap]] = {}
        for port in (field.port for field in plan.outputs if field.port):
            written.setdefault(port.vector, {})[port.restriction.number] = self._maps[port.restriction.number]
        self.outputs = [self._output(vector, list(written[vector].values())) for vector in range(len(written))]
        self.zeroing_blocks = 0 if generated.zeroes is None else self._zero(self.outputs[generated.zeroes].maps)
        """The size of the one launch that zeroes its output itself, or 0 if there is none."""

    def _tasks(self, maps: Sequence[IndexMap]) -> list[tuple[int, int]]:
        """The thread count has no say in the chunks, nor in the tasks where those could change the order of a sum."""
        elements, work = maps[0].elements, max(m.nodes * m.components for m in maps)
        size = max(-(-_CHUNK_WORK // work), -(-elements // _MOST_CHUNKS))
        chunk = -(-size // self._lanes) * self._lanes
        tasks, threads = -(-elements // chunk), self._tables.threads
        vectors = [port.vector for port in self._generated.two_pass.values()]
        if len(set(vectors)) == len(vectors):
            tasks = min(tasks, 1 if threads == 1 else _TASKS_FOR_A_THREAD * threads)
        self._chunks = Chunks(chunk, tasks)
        self.values.update(chunk=chunk, tasks=tasks)
        return [(0, tasks)] if elements else []

    def _blocks(self, elements: int) -> list[tuple[int, int]]:
        batch, scratch = self._generated.elements_at_once, self._generated.scratch
        self.values["turns"] = max(1, min(self._generated.turns, elements // batch // LEAST_BLOCKS))
        at_once = self._in_block = batch * self.values["turns"]
        blocks = -(-elements // at_once)
        step = max(1, min(blocks, _SCRATCH_REALS // scratch if scratch else _MOST_BLOCKS))
        if scratch:
            self.values["scratch"] = self._memory.allocate(step * scratch, self._dtype)
        return [(first * at_once, min(step, blocks - first)) for first in range(0, blocks, step)]

    def _address(self, index_map: IndexMap, number: int) -> None:
        restriction = index_map.plan(number)
        names = [named(restriction, what) for what in ("offsets", "tablestride", "compstride")]
        if any(argument.name == names[0] for argument in self._generated.kernel.arguments):
            self.values.update(zip(names, (*self._tables.offsets(index_map, self._lanes), index_map.compstride)))
        names = [named(restriction, what) for what in combining.TABLES]
        if any(argument.name == names[0] for argument in self._generated.kernel.arguments):
            self.values.update(zip(names, self._tables.runs(index_map, self._in_block)))
        self.values.update(zip((named(restriction, f"by_{what}") for what in STRIDES), index_map.strides or ()))

    def _output(self, vector: int, maps: list[IndexMap]) -> Output:
        ports = {name: port for name, port in self._generated.two_pass.items() if port.vector == vector}
        if not ports or not self.ranges:
            return Output(maps, maps[0].addressing != Addressing.OFFSETS and maps[0].entries == maps[0].length)
        writers = [self._maps[port.restriction.number] for port in ports.values()]
        scatter = self._tables.scatter(writers, self._lanes, self._chunks)
        slots = self.values[f"output{vector}_slots"] = self._memory.allocate(max(scatter.slots, 1), self._dtype)
        self.values.update(zip(ports, scatter.targets))
        self.values.update({f"output{vector}_{name}": table for name, table in scatter.by_chunk.items()})
        return Output(maps, scatter.covers, scatter, slots)

    def _zero(self, maps: list[IndexMap]) -> int:
        unused = self.values["tables"]
        self.values.update({argument.name: unused if argument.pointer else 0 for argument in zeroing.ARGUMENTS})
        if len(self.ranges) != 1:
            return 0
        planned = self._tables.zeroing(maps, self._in_block, self._dtype.itemsize)
        if planned is None:
            return 0
        stages, piece_starts, pieces = planned
        self.values.update(
            stage_shift=stages.shift,
            stages=stages.stages,
            cleared_length=maps[0].length,
            piece_starts=piece_starts,
            pieces=pieces,
            clearers_done=self._memory.allocate(stages.stages + 1, np.dtype(np.int32)),
        )
        return stages.blocks
