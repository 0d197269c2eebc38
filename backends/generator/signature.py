"""An operator kernel's arguments. `BoundKernel` supplies them by these names."""

from dataclasses import dataclass

import numpy as np

from ...interface.ir.plan import Addressing, Port, RestrictionPlan
from .dataflow import Dataflow, Stream
from .opaque import ADDRESS
from .syntax.kernel import Argument, Kernel

STRIDES = "node", "component", "element"


@dataclass(frozen=True)
class OperatorKernel:
    kernel: Kernel
    tables: np.ndarray
    elements_at_once: int
    """The elements of one block, or of one batch of lanes."""
    two_pass: dict[str, Port]
    """The outputs with a two-pass scatter, by the name of their table of targets."""
    scratch: int = 0
    """Blocks: the reals of global memory that each block needs, because its tiles outgrew shared memory."""
    zeroes: int | None = None
    """Blocks: the output vector that the kernel is able to zero itself."""
    turns: int = 1
    """Blocks: the most batches of `elements_at_once` that a block should take. Above 1, `turns` is an argument."""


def named(restriction: RestrictionPlan, what: str) -> str:
    return f"map{restriction.number}_{what}"


def targets(stream: Stream) -> str:
    return f"{stream.port_name}_targets"


def index_type(restriction: RestrictionPlan) -> str:
    return "int64" if restriction.wide else "int"


def table_type(restriction: RestrictionPlan) -> str:
    """Of an argument that holds its indices."""
    return "index" if restriction.wide else "int"


def two_pass_outputs(flow: Dataflow) -> dict[str, Port]:
    return {targets(s): s.port for s in flow.streams if s.is_output and s.restriction.addressing == Addressing.OFFSETS}


def offset_arguments(restriction: RestrictionPlan) -> list[Argument]:
    table = Argument(named(restriction, "offsets"), table_type(restriction), True)
    return [table, *(Argument(named(restriction, what), "index") for what in ("tablestride", "compstride"))]


def operator_arguments(flow: Dataflow, two_pass: dict[str, Port]) -> list[Argument]:
    arguments = [Argument("elements", "index"), Argument("tables", "real", True)]
    calls = flow.plan.graph.opaque is not None  # a C QFunction's context stands in for the parameters
    arguments += [Argument("parameters", "real", True, calls), *([ADDRESS] if calls else [])]
    for stream in flow.streams:
        restriction, vector = stream.restriction, stream.vector
        arguments.append(Argument(vector, "real", True, stream.is_output))
        if stream.is_output:
            arguments.append(Argument(f"{vector}_adds", "index"))
        if restriction.band:
            arguments.append(Argument(named(restriction, "orientation"), "real", True))
        if targets(stream) in two_pass:
            arguments.append(Argument(targets(stream), table_type(restriction), True))
            arguments.append(Argument(f"{vector}_slots", "real", True, True))
        elif restriction.addressing == Addressing.OFFSETS:
            arguments += offset_arguments(restriction)
        elif restriction.addressing == Addressing.STRIDES:
            arguments += [Argument(named(restriction, f"by_{what}"), "index") for what in STRIDES]
    if flow.plan.total:
        arguments += [Argument("partials", "real", True, True), Argument("partials_start", "index")]
    return list(dict.fromkeys(arguments))
