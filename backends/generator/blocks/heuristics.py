"""The choices that change a Blocks kernel's speed and not its result, and their defaults.

A default follows from the registers that a thread's line takes, and from what was measured on the architecture.
"""

from dataclasses import dataclass

import numpy as np

from ....interface.tracing.counts import code_size, inlined_size
from ...target import Target
from ..dataflow import IDENTITY, Dataflow
from ..layout import lies_in_runs
from ..sweeps import is_of_low_degree
from ..syntax.dialect import Dialect
from .measured import SHORT_PHYSICS, Dense, Measured, measured_on

_MOST_REGISTERS = 255
_SMALL_BLOCK = 64


@dataclass(frozen=True)
class Tuning:
    threads: int
    """A block takes as many elements as have about this many lines of points."""
    registers: int
    """What a thread may use."""
    turns: int = 1
    """A block takes up to this many batches of elements, and gathers the next one in the background."""
    point_buffers: int = 0
    """Data at the points is copied in the background to this many buffers in shared memory. Two need `turns`."""
    keeps_indices: bool = True
    """A scatter's indices are read with the gather's, not after the physics."""
    zeroes: bool = True
    """The kernel zeroes a large output itself."""
    splits: bool = True
    """Components that are alike and apart get threads of their own."""
    copies_adjacent: bool = True
    """At the points, the copies of one line are neighbouring threads, and share their loads."""
    tensor_cores: bool = False
    """They take the contractions of a basis with one factor."""
    two_elements: bool = False
    """On tensor cores, four threads take two elements, so that even a scalar field fills the largest shapes."""
    whole: bool = False
    """With one factor, a thread takes a whole element. That goes before `tensor_cores`."""
    combines: bool = True
    """With `whole`, a block adds up its own addends to each entry."""
    held_factors: int = 1
    """With 1 a thread keeps a line of points in its registers, with 2 a plane, and with 3 a whole hexahedron."""
    fences: bool = False
    """The compiler may not overlap the work at different points, which would take more registers."""
    constant_memory: bool = True
    """Float64 coefficients are read from there, where the dialect has it, and are not literals."""


def default_tuning(flow: Dataflow, target: Target) -> Tuning:
    """`flow` has its components split, if they can be."""
    measured = measured_on(target)
    if not flow.is_factored:
        return _DenseWork(flow, target, measured.dense).tuning
    work = _Work(flow, target, measured)
    if tuning := work.in_slices():
        return tuning
    return Tuning(
        threads=work.threads,
        registers=work.registers,
        turns=2 if work.gathers_ahead else 1,
        point_buffers=int(work.copies_early),
        keeps_indices=work.keeps_indices,
        # It pays where the output is a fair share of the traffic, and there are registers and phases to hide it in.
        zeroes=len(flow.Q) == 3 and all(max(stream.P) > 2 for stream in flow.outputs) and not work.is_heavy,
        splits=work.splits,
        copies_adjacent=not work.copies_early or measured.adjacent_copies >= work.Q,
        fences=work.fences,
    )


class _Work:
    """What a thread has to do on a tensor element, and the choices that suit it. Registers have 32 bits."""

    def __init__(self, flow: Dataflow, target: Target, measured: Measured) -> None:
        self.flow, self.target, self.measured, self.Q = flow, target, measured, flow.Q[-1]
        words, linear = np.dtype(flow.plan.dtype).itemsize // 4, flow.linear
        passive = [stream for stream in flow.inputs if stream not in linear and flow.is_passive(stream)]
        curved = [stream for stream in passive if is_of_low_degree(flow, stream)]
        swept = [stream for stream in flow.inputs if stream not in linear + curved]
        fewer, values = sorted(sum(len(s.paths) * s.components for s in side) for side in (swept, flow.outputs))
        self.has_linear, self.is_collocated = bool(linear), all(IDENTITY in m for s in swept for m in s.matrices)
        self.held = sum(len(s.branches(len(flow.Q) - 1)) * s.components * s.P[-1] * words for s in curved)
        """The registers for fields of low degree, which stay as nodes."""
        # Copies repeat the work on indices and on geometry, so they are only for lines that would crowd the registers.
        stored, recomputed, in_whole_warps = self.measured.whole_line
        roomy = stored if not linear else recomputed if flow.lines % target.warp else in_whole_warps
        self.splits = flow.copies > 1 and values * self.Q * words * flow.copies + self.held > roomy
        self.line = (2 * values + fewer) * self.Q * words * (1 if self.splits else flow.copies) // 3
        """The registers for one line of points. Its results take the place of its inputs, point by point."""
        self.stored = sum(stream.components for stream in flow.direct if not flow.is_constant(stream))
        self.operations = code_size(flow.graph if self.splits else flow.plan.graph)
        light, heavy = measured.light_and_heavy
        self.is_light = values == 1 and self.operations < light and not curved
        self.is_heavy = self.operations + 2 * self.stored > heavy
        self.is_curved = any(max(stream.P) > 1 for stream in curved)
        self.for_physics = words * (30 + 5 * self.stored // 2) if self.is_heavy else 0
        """The registers for heavy physics and its data."""

    def in_slices(self) -> Tuning | None:
        """Where a plane or an element fits a thread's registers. Data at the points is read better by lines."""
        flow, measured = self.flow, self.measured
        if len(flow.Q) != 3 or not flow.outputs or self.stored > 1:
            return None
        P = max(max(stream.P) for stream in flow.inputs + flow.outputs)
        values = sum(len(stream.paths) * stream.components for stream in flow.outputs)
        for splits in False, True:
            own = values * flow.copies if not splits else values
            operations = inlined_size(flow.graph if splits else flow.plan.graph)
            for (most_values, most_operations), registers in measured.whole_hexahedra.get((P, max(flow.Q)), {}).items():
                if own <= most_values and operations <= most_operations:
                    return Tuning(_SMALL_BLOCK, registers, zeroes=False, splits=splits, held_factors=3)
        most_values, registers = measured.planes.get((P, max(flow.Q)), (0, 0))
        is_scalar = flow.copies == 1 and all(stream.components == 1 for stream in flow.outputs)
        if self.has_linear and is_scalar and values <= most_values and inlined_size(flow.graph) <= SHORT_PHYSICS:
            return Tuning(128, registers, keeps_indices=False, zeroes=False, held_factors=2, constant_memory=False)
        return None

    @property
    def threads(self) -> int:
        is_long = self.Q in self.measured.large_block_linear if self.has_linear else self.measured.large_block <= self.Q
        if self.is_light and self.flow.copies == 1 and is_long:
            return 256
        return _SMALL_BLOCK if self._suits_a_small_block else 128

    @property
    def kind(self) -> str:
        """What else than its line takes a thread's registers."""
        if self.is_heavy:
            return "heavy"
        if self.is_curved:
            return "curved"
        if self.is_light and self.has_linear:
            return "light, linear, short" if self.measured.short_line >= self.Q else "light, linear"
        if self.is_light:
            return "light"
        if self.has_linear and len(self.flow.Q) == 2:
            return "linear, 2D"
        return "copied" if self.splits and self.copies_early else "linear" if self.has_linear else "plain"

    @property
    def registers(self) -> int:
        steps, taken = self.measured.registers[self.kind], self.line + self.held + self.for_physics
        count = next((count for most, count in steps.items() if taken <= most), _MOST_REGISTERS)
        return count if self.operations <= SHORT_PHYSICS else max(count, 128)

    @property
    def copies_early(self) -> bool:
        """Without copies to share with, or arithmetic to hide behind, it only costs shared memory."""
        hides = self.Q in self.measured.hide_copies and self.flow.copies == 1 and not self.is_collocated
        pays = not (self.splits or self.is_collocated) if self.has_linear else self.splits or hides
        return self._has_data_to_copy and (self.is_heavy or pays)

    @property
    def gathers_ahead(self) -> bool:
        pays = self.is_heavy or ((self.splits or self.flow.copies == 1) and not self.has_linear)
        suits = self.Q in self.measured.gather_ahead and not (self.is_collocated or self.held)
        return self._has_data_to_copy and pays and suits

    @property
    def fences(self) -> bool:
        reads_ahead = self.copies_early and self.stored <= self.measured.little_data and not self.is_heavy
        return self.has_linear and not (self.is_collocated or self.is_light or reads_ahead) and self.registers >= 128

    @property
    def _has_data_to_copy(self) -> bool:
        in_runs = (stream for stream in self.flow.direct if lies_in_runs(stream, self.flow, self.target))
        return self.target.async_copies and sum(stream.components for stream in in_runs) > 1

    @property
    def keeps_indices(self) -> bool:
        is_scalar = all(s.components == 1 for s in self.flow.outputs) and (self.splits or self.flow.copies == 1)
        return is_scalar and (self.is_light or self.measured.keep_indices[self.copies_early] >= self.Q)

    @property
    def _suits_a_small_block(self) -> bool:
        """Whole elements fill one exactly, and have little but the geometry's arithmetic between their barriers."""
        recomputes = self.is_collocated and (self.has_linear or self.held > 0)
        fills = len(self.flow.Q) == 3 and _SMALL_BLOCK % self.flow.lines == 0
        return recomputes and fills and not (self.splits or self.is_heavy)


class _DenseWork:
    """The same for an element with one factor."""

    def __init__(self, flow: Dataflow, target: Target, measured: Dense) -> None:
        self.flow, self.measured, points = flow, measured, flow.plan.points
        self.at_nodes = sum(stream.components * stream.nodes for stream in flow.inputs + flow.outputs)
        self.has_point_data = not all(map(flow.is_constant, flow.direct))
        # On tensor cores, four threads hold an element's nodes: 256 of them take half of each one's registers.
        fits = self.at_nodes <= 256 and flow.products <= 1024 and flow.copies <= 16
        self.nodes = min((stream.nodes for stream in flow.outputs), default=0)
        self.suits_tensor_cores = target.tensor_cores and fits and min(points, self.nodes) >= 4
        has_few_points = points <= measured.few_points
        self.suits_a_thread = (
            bool(flow.outputs) and self.at_nodes <= measured.whole[-1] and (has_few_points or not self.has_point_data)
        )
        """Neighbouring threads would read data at many points from far apart."""
        is_small = has_few_points or self.nodes <= 4 or points * flow.products <= measured.small_product
        self.is_whole = self.suits_a_thread and (is_small or not self.suits_tensor_cores)

    @property
    def tuning(self) -> Tuning:
        measured, operations = self.measured, code_size(self.flow.plan.graph)
        unsplit, (on_tensor_cores, without) = self.at_nodes * self.flow.copies, measured.operations
        if self.is_whole:
            registers = 128 if self.at_nodes <= measured.whole[0] else _MOST_REGISTERS
            return Tuning(128, registers, splits=unsplit > measured.whole[0], whole=True)
        if not self.suits_tensor_cores:
            return Tuning(256, 128 if operations < without else _MOST_REGISTERS)
        splits = unsplit > measured.quad[-1]
        is_light = (self.at_nodes if splits else unsplit) <= measured.quad[0] and operations < on_tensor_cores
        is_light &= not self.has_point_data
        is_scalar = (splits or self.flow.copies == 1) and all(s.components == 1 for s in self.flow.outputs)
        two_elements = is_light and is_scalar and self.flow.products <= measured.two_elements
        registers = 128 if is_light else 168
        return Tuning(128, registers, splits=splits, tensor_cores=True, two_elements=two_elements, fences=True)


def choices(flow: Dataflow, target: Target, dialect: Dialect) -> dict[str, tuple]:
    """The values that a search may give to each field, the weightiest field first."""
    either, default = (False, True), default_tuning(flow, target)
    found: dict[str, tuple] = {"registers": (64, 80, 96, 128, 168, _MOST_REGISTERS), "threads": (64, 128, 192, 256)}
    if flow.is_factored:
        if default.held_factors > 1:
            found["held_factors"] = 1, default.held_factors
        if target.async_copies:
            found |= {"turns": (1, 2, 4), "point_buffers": (0, 1, 2)}
        found["keeps_indices"] = either
    else:
        work = _DenseWork(flow, target, measured_on(target).dense)
        if work.suits_a_thread:
            found |= {"whole": either, "combines": either}
        if work.suits_tensor_cores:
            found |= {"tensor_cores": either, "two_elements": either}
    if target.lets_blocks_wait:
        found["zeroes"] = either
    if flow.copies > 1:
        found |= {"splits": either, "copies_adjacent": either} if flow.is_factored else {"splits": either}
    if dialect.trap:
        found["fences"] = either
    if dialect.constant_space:
        found["constant_memory"] = either
    return found
