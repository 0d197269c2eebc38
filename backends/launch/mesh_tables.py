"""A kernel's tables of offsets and targets, in its order and on its device. Operators on one restriction share them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ...interface.backend import Buffer, Memory
from ...interface.ir.index_map import IndexMap, index_dtype
from ...interface.threads import in_parallel, shares
from . import two_pass
from .runs import run_tables
from .zeroing import Zeroing, plan_zeroing


@dataclass
class Scatter:
    targets: list[Buffer]
    by_chunk: dict[str, Buffer]
    slots: int
    shared_entries: int
    second_pass: list[Buffer]
    covers: bool


def uploaded(memory: Memory, array: np.ndarray) -> Buffer:
    buffer = memory.allocate(max(array.size, 1), array.dtype)
    if array.size:
        memory.upload(buffer, np.ascontiguousarray(array).reshape(-1))
    return buffer


class MeshTables:
    """The tables of each living index map. `lanes` is 1 for Blocks, where they lie as [component][element][node]."""

    def __init__(self, memory: Memory, threads: int = 1) -> None:
        self.memory, self.threads = memory, threads
        self._known: WeakKeyDictionary[IndexMap, dict[object, Any]] = WeakKeyDictionary()

    def offsets(self, index_map: IndexMap, lanes: int) -> tuple[Buffer, int]:
        """The table, and its stride between components."""
        known, offsets = self._known.setdefault(index_map, {}), index_map.offsets
        assert offsets is not None
        if lanes not in known:
            # A map that shares its output with a longer one has taken that length, and perhaps a wider type.
            table = self._by_lanes(offsets, lanes, index_dtype(index_map.length))
            known[lanes] = table, -(-index_map.elements // lanes) * lanes * index_map.nodes if len(offsets) > 1 else 0
        return known[lanes]

    def runs(self, index_map: IndexMap, slots: int) -> tuple[Buffer | int, ...]:
        """The `RunTables`, and the number of batches from one component's to the next's."""
        known, key = self._known.setdefault(index_map, {}), ("runs", slots)
        if key not in known:
            tables = run_tables(index_map, slots)
            stride = tables.places.shape[1] if len(tables.places) > 1 else 0
            known[key] = *map(self._handed_over, tables), stride
        return known[key]

    def orientation(self, index_map: IndexMap, lanes: int, dtype: np.dtype) -> Buffer:
        known, rows = self._known.setdefault(index_map, {}), index_map.orientation
        assert rows is not None
        if (lanes, dtype) not in known:
            table = rows.reshape(1, index_map.elements, index_map.nodes * index_map.band)
            known[lanes, dtype] = self._by_lanes(table, lanes, dtype)
        return known[lanes, dtype]

    def scatter(self, maps: Sequence[IndexMap], lanes: int, chunks: two_pass.Chunks | None) -> Scatter:
        """The two-pass tables of all the maps that write one vector."""
        known, key = self._known_of(maps), ("scatter", lanes, chunks)
        if key not in known:
            tables = two_pass.by_chunks(maps, lanes, chunks) if chunks else two_pass.by_copies(maps)
            second_pass = tables.second_pass()
            known[key] = Scatter(
                [self._handed_over(table) for table in tables.targets],
                {name: uploaded(self.memory, table) for name, table in tables.by_chunk.items()},
                tables.slot_entries.size,
                second_pass[0].size,
                [self._handed_over(table) for table in second_pass],
                tables.covers,
            )
        return known[key]

    def zeroing(
        self, maps: Sequence[IndexMap], elements_in_block: int, itemsize: int
    ) -> tuple[Zeroing, Buffer, Buffer] | None:
        """For all the maps that write one vector: the plan, with its `piece_starts` and `pieces` on the device."""
        known, key = self._known_of(maps), ("zeroing", elements_in_block, itemsize)
        if key not in known:
            plan = plan_zeroing(maps, elements_in_block, itemsize)
            known[key] = plan and (plan, uploaded(self.memory, plan.piece_starts), uploaded(self.memory, plan.pieces))
        return known[key]

    def _handed_over(self, table: np.ndarray) -> Buffer:
        """As `uploaded`, for a table that nobody else has."""
        if self.memory.on_host and table.size:
            return self.memory.view("a table", table, table.dtype)
        return uploaded(self.memory, table)

    def _known_of(self, maps: Sequence[IndexMap]) -> dict[object, Any]:
        known = self._known.setdefault(maps[0], {})
        for index_map in maps[1:]:  # the tables go when any of their maps does
            known = known.setdefault("with", WeakKeyDictionary()).setdefault(index_map, {})
        return known

    def _by_lanes(self, table: np.ndarray, lanes: int, dtype: np.dtype) -> Buffer:
        """From [component, element, node] to [component, batch, node, lane] on the device. Idle lanes get zeros."""
        if lanes == 1 or not table.size:
            return uploaded(self.memory, table.astype(dtype, copy=False))
        components, elements, nodes = table.shape
        whole, rest = divmod(elements, lanes)
        shape = components, -(-elements // lanes), nodes, lanes
        buffer = self.memory.allocate(math.prod(shape), dtype)
        batches = buffer.handle.reshape(shape) if self.memory.on_host else np.empty(shape, dtype)
        source = table[:, : whole * lanes].reshape(components, whole, lanes, nodes).transpose(0, 1, 3, 2)
        in_parallel(
            lambda part: np.copyto(batches[:, part], source[:, part]), shares(whole, components * nodes * lanes)
        )
        if rest:
            batches[:, whole] = np.pad(table[:, -rest:], ((0, 0), (0, lanes - rest), (0, 0))).transpose(0, 2, 1)
        if not self.memory.on_host:
            self.memory.upload(buffer, batches.reshape(-1))
        return buffer
