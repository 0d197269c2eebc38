"""Kernels with their arguments bound, so that a repeated call does no planning."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..interface.backend import Buffer, Memory, Partials
from ..interface.index_map import IndexMap
from ..interface.locks import Lock
from ..interface.plan import Addressing, Plan, VectorPlan
from . import clearing
from .generator.clearing import ARGUMENTS as CLEARING_ARGUMENTS
from .generator.kernel import Kernel
from .generator.opaque import ADDRESS
from .generator.signature import STRIDES, OperatorKernel, named
from .generator.vectors import second_pass_kernel, task_count
from .mesh_tables import MeshTables, uploaded
from .runtime import Launch
from .target import Target

_CHUNK_WORK = 2**16
_MOST_CHUNKS = 128
_MOST_BLOCKS = 2**22
_SCRATCH_REALS = 2**26


class BoundKernel:
    def __init__(
        self,
        plan: Plan,
        maps: Sequence[IndexMap],
        generated: OperatorKernel,
        load: Callable[[Kernel], Launch],
        memory: Memory,
        target: Target,
        mesh_tables: MeshTables,
    ) -> None:
        self._memory, self._launch = memory, load(generated.kernel)
        dtype, elements, at_once = np.dtype(plan.dtype), maps[0].elements, generated.elements_at_once
        values: dict[str, Any] = {"elements": elements, "tables": uploaded(memory, generated.tables)}
        if target.schedule == "lanes":
            lanes = at_once
            chunk = values["chunk"] = _chunk(elements, max(m.nodes * m.components for m in maps), lanes)
            self._ranges = [(0, -(-elements // chunk))] * bool(elements)
        else:
            lanes, chunk, blocks = 1, 0, -(-elements // at_once)
            step = max(1, min(blocks, _SCRATCH_REALS // generated.scratch if generated.scratch else _MOST_BLOCKS))
            self._ranges = [(first * at_once, min(step, blocks - first)) for first in range(0, blocks, step)]
            if generated.scratch:
                values["scratch"] = memory.allocate(step * generated.scratch, dtype)

        self.partials = sum(count for _, count in self._ranges) if plan.total else 0
        if plan.graph.opaque:
            values[ADDRESS.name] = plan.graph.opaque.address
        for number, index_map in enumerate(maps):
            if index_map.band:
                values[named(index_map.plan(number), "orientation")] = mesh_tables.orientation(index_map, lanes, dtype)
        if target.schedule == "blocks":
            maps = [index_map.spread if index_map.band else index_map for index_map in maps]

        places = {argument.name: i for i, argument in enumerate(generated.kernel.arguments)}
        for number, index_map in enumerate(maps if elements else ()):
            restriction = index_map.plan(number)
            if named(restriction, "offsets") in places:
                table = *mesh_tables.offsets(index_map, lanes), index_map.compstride
                values.update(zip((named(restriction, w) for w in ("offsets", "tablestride", "compstride")), table))
            values.update(zip((named(restriction, f"by_{what}") for what in STRIDES), index_map.strides or ()))

        written = {field.port.vector: maps[field.port.restriction.number] for field in plan.outputs if field.port}
        # Whether the kernel alone overwrites each output. Otherwise it adds to zeros.
        self._covers = [m.addressing != Addressing.OFFSETS and m.entries == m.length for m in written.values()]
        self._second_passes: list[tuple[int, Launch, int, list[Any]]] = []
        for vector in written if elements else ():
            ports = {name: port for name, port in generated.two_pass.items() if port.vector == vector}
            if not ports:
                continue
            scatter = mesh_tables.scatter([maps[port.restriction.number] for port in ports.values()], lanes, chunk)
            slots = values[f"output{vector}_slots"] = memory.allocate(max(scatter.slots, 1), dtype)
            values.update(zip(ports, scatter.targets))
            values.update({f"output{vector}_{name}": table for name, table in scatter.by_chunk.items()})
            self._covers[vector] = scatter.covers
            if count := scatter.shared_entries:
                launch = load(second_pass_kernel(plan.dtype, written[vector].plan(0).wide, target))
                tasks = task_count(target, count)
                self._second_passes.append((vector, launch, tasks, [count, tasks, *scatter.second_pass, slots]))

        self._clearing: tuple[int, int, Buffer] | None = None
        if generated.clears is not None:
            values.update(
                {argument.name: values["tables"] if argument.pointer else 0 for argument in CLEARING_ARGUMENTS}
            )
            numbers = {f.port.restriction.number for f in plan.outputs if f.port and f.port.vector == generated.clears}
            if len(self._ranges) == 1 and (
                stages := clearing.plan_clearing([maps[n] for n in numbers], at_once, dtype.itemsize)
            ):
                done = memory.allocate(stages.stages, np.dtype(np.int32))
                self._clearing = generated.clears, stages.blocks, done
                values.update(stage_shift=stages.shift, stages=stages.stages, clearers_done=done)
                values.update(
                    piece_starts=uploaded(memory, stages.piece_starts), pieces=uploaded(memory, stages.pieces)
                )
                values.update(cleared_length=written[generated.clears].length)

        self._arguments = [values.get(name) for name in places]
        self._inputs = [places[f"input{i}"] for i in range(len({f.port.vector for f in plan.inputs if f.port}))]
        self._outputs = [(places[f"output{i}"], places[f"output{i}_adds"]) for i in range(len(written))]
        self._parameters, self._first = places["parameters"], places.get("first")
        self._total = places.get("partials")
        self._clearers = places.get("clearers", -1)

    def __call__(
        self,
        inputs: Sequence[Buffer],
        outputs: Sequence[Buffer],
        add: Sequence[bool],
        parameters: Buffer,
        total: Partials | None = None,
    ) -> None:
        arguments: list[Any] = self._arguments.copy()
        arguments[self._parameters] = parameters
        if self._total is not None:
            assert total
            arguments[self._total : self._total + 2] = total.buffer, total.start
        for place, buffer in zip(self._inputs, inputs):
            arguments[place] = buffer
        ranges, covered = self._ranges, self._covers
        if self._clearing and not add[self._clearing[0]]:
            vector, blocks, done = self._clearing
            self._memory.zero(done)
            arguments[self._clearers], ranges = clearing.CLEARERS, [(0, blocks)]
            covered = [covers or i == vector for i, covers in enumerate(covered)]
        for (place, flag), buffer, adds, covers in zip(self._outputs, outputs, add, covered):
            if not adds and not covers:
                self._memory.zero(buffer)
            arguments[place], arguments[flag] = buffer, int(adds or not covers)
        for first, count in ranges:
            if self._first is not None:
                arguments[self._first] = first
            self._launch(count, arguments)
        for vector, launch, tasks, tables in self._second_passes:
            launch(tasks, [*tables, outputs[vector]])


def _chunk(elements: int, work: int, lanes: int) -> int:
    """The elements in a task. The thread count has no say, so it cannot change the order of any sum."""
    size = max(-(-_CHUNK_WORK // work), -(-elements // _MOST_CHUNKS))
    return -(-size // lanes) * lanes


class BoundVectorKernel:
    def __init__(self, plan: VectorPlan, launch: Launch, memory: Memory, target: Target) -> None:
        self._plan, self._launch, self._memory, self._target = plan, launch, memory, target
        self._partials: tuple[Buffer, np.ndarray] | None = None
        self._lock = Lock()

    def __call__(
        self, length: int, inputs: Sequence[Buffer], outputs: Sequence[Buffer], scalars: Sequence[float]
    ) -> float:
        tasks = task_count(self._target, length)
        arguments: list[Any] = [length, tasks, *inputs, *outputs, *scalars]
        if not tasks:
            return 0.0
        if self._plan.reduction is None:
            self._launch(tasks, arguments)
            return 0.0
        with self._lock:
            if self._partials is None or self._partials[1].size != tasks:
                dtype = np.dtype(self._plan.dtype)
                self._partials = self._memory.allocate(tasks, dtype), np.empty(tasks, dtype)
            buffer, partials = self._partials
            self._launch(tasks, [*arguments, buffer])
            self._memory.download(buffer, partials)
            if self._plan.reduction == "max":
                return float(partials.max())
            with np.errstate(all="ignore"):
                return float(partials.sum(dtype=np.float64))
