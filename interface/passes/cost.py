"""What a term costs: its floating-point operations, and an estimate of its time in the same unit."""

import math
from collections import defaultdict
from collections.abc import Sequence

from ..constants import EvalMode
from ..context import Context
from ..errors import CeedError
from ..execution.action import Action, Binding
from ..execution.term import Term
from ..ir.basis_plan import BasisPlan
from ..ir.plan import Addressing, Field, Port
from ..tracing import counts


def flops(term: Term, per_call: int | None) -> int:
    """The operations of one application, with sum factorisation and no other saving."""
    plan, index_map = term.action.plan, term.action.outputs[0].map
    assert index_map
    if plan.graph.opaque and per_call is None:
        raise CeedError(f"the C QFunction {plan.graph.opaque.name!r} cannot be counted; give c_qfunction_flops")
    at_point = counts.flops(plan.graph, per_call or 0)
    return index_map.elements * (plan.points * at_point + _ports(plan.inputs, False) + _ports(plan.outputs, True))


def _ports(fields: Sequence[Field], are_outputs: bool) -> int:
    modes: dict[Port, set[EvalMode]] = defaultdict(set)
    for field in fields:
        if field.port:
            modes[field.port].add(field.mode)
    count = 0
    for port, used in modes.items():
        restriction = port.restriction
        at_node = max(2 * restriction.band - 1, 0) + (are_outputs and restriction.addressing == Addressing.OFFSETS)
        count += restriction.components * (
            restriction.nodes * at_node + (_basis(port.basis, used) if port.basis else 0)
        )
    return count


def _basis(basis: BasisPlan, modes: set[EvalMode]) -> int:
    """Paths with a common beginning share it."""
    directions = [paths for mode in modes for paths in basis.directions(mode)]
    count = basis.points * sum(len(paths[1:]) for paths in directions)
    for depth in range(len(basis.Q)):
        for part, _ in {(path.part, path.tables[: depth + 1]) for paths in directions for path in paths}:
            count += 2 * math.prod(basis.Q[: depth + 1]) * math.prod(factor.P for factor in basis.parts[part][depth:])
    return count


def number_cost(context: Context) -> float:
    """The time to read one number."""
    return context.backend.costs.byte * context.dtype.itemsize


def field_cost(action: Action, field: Binding, is_active: bool) -> float:
    """The time, at one point, to read and interpolate all of an input's numbers."""
    if not field.map:
        return 0
    reading = number_cost(action.context) * field.map.components * field.map.nodes / action.plan.points
    P = max(factor.P for factors in field.basis.parts for factor in factors) if field.basis else 0
    Q = max(field.basis.Q) if field.basis else 0
    components = max((output.map.components for output in action.outputs if output.map), default=1)
    return reading + 2 * P * field.size * (1 if is_active else action.context.backend.costs.passive(P, Q, components))
