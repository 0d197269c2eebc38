"""From a Plan to a kernel, in four stages. Each is a pure function of those before it, and none needs a device.

1. Dataflow: the Plan as streams of values, with the line contractions that each goes through.
2. Tuning: for Blocks, the choices that change only the speed.
3. Schedule: who takes each line, and where partial results lie. It gives a tree of statements.
4. Source: a dialect prints the tree.
"""

from dataclasses import replace
from typing import NamedTuple

from ...interface.ir.plan import Plan
from ..target import Target
from .blocks import heuristics
from .blocks.block import most_threads
from .blocks.dense import dense_kernel
from .blocks.heuristics import Tuning
from .blocks.schedule import Blocks
from .blocks.slices import Slices
from .blocks.tensor_cores import Quads
from .blocks.whole import WholeElements
from .dataflow import Dataflow, with_constants_in_place
from .lanes.schedule import Lanes, is_better_whole
from .signature import OperatorKernel
from .syntax.dialect import Dialect
from .syntax.kernel import BlocksKernel
from .writer import Writer


class Stages(NamedTuple):
    """Printing it shows them all."""

    dataflow: Dataflow
    tuning: Tuning | None
    scheduled: OperatorKernel
    dialect: Dialect

    def __str__(self) -> str:
        kernel = self.scheduled.kernel
        phases = " | ".join(phase.name for phase in kernel.phases) if isinstance(kernel, BlocksKernel) else None
        stages = self.dataflow, self.tuning, phases, self.dialect.render(kernel)
        return "\n\n".join(str(stage) for stage in stages if stage)


def stages(
    plan: Plan, target: Target, dialect: Dialect, deterministic: bool = False, tuning: Tuning | None = None
) -> Stages:
    flow = Dataflow.of(plan := with_constants_in_place(plan))
    if target.schedule == "lanes":
        flow = Dataflow.of(plan, splits=False) if is_better_whole(flow) else flow
        return Stages(flow, None, Lanes(Writer(flow, dialect), target).kernel(), dialect)
    target, two_pass = _within_reach(target, dialect), deterministic or not target.atomics
    tuning = tuning or heuristics.default_tuning(flow, target)
    if not tuning.splits and flow.copies > 1:
        flow = Dataflow.of(plan, splits=False)
    writer = Writer(flow, dialect, tuning.constant_memory)
    return Stages(flow, tuning, _scheduled(writer, target, tuning, two_pass), dialect)


def _scheduled(writer: Writer, target: Target, tuning: Tuning, two_pass: bool) -> OperatorKernel:
    if tuning.held_factors == 3 and writer.flow.copies > most_threads(target):
        tuning = replace(tuning, held_factors=1)  # a thread has registers for the results of only one copy
    given = writer, target, tuning, two_pass
    if writer.flow.is_factored:
        return (Blocks if tuning.held_factors == 1 else Slices)(*given).kernel()
    if tuning.whole:
        return WholeElements(*given).kernel()
    return Quads(*given).kernel() if tuning.tensor_cores else dense_kernel(*given)


def alternatives(plan: Plan, target: Target, dialect: Dialect) -> tuple[Tuning, dict[str, tuple]]:
    """The default Tuning, and the values of each choice that are worth trying. Any mixture of them is valid."""
    target, flow = _within_reach(target, dialect), Dataflow.of(with_constants_in_place(plan))
    return heuristics.default_tuning(flow, target), heuristics.choices(flow, target, dialect)


def _within_reach(target: Target, dialect: Dialect) -> Target:
    """The target, less what the dialect cannot spell."""
    if not dialect.spells_nvidia_features:
        target = replace(target, async_copies=False, ordered_blocks=False)
    if not dialect.has_claims:
        target = replace(target, counters=False)
    if not dialect.has_matrix_products:
        target = replace(target, tensor_cores=False)
    return target
