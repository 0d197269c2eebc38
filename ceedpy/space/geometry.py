"""Whether a form stores what does not depend on the unknown, or computes it in each application."""

from ..interface.constants import VECTOR_ACTIVE
from ..interface.errors import CeedError
from ..interface.operators.base import OperatorBase
from ..interface.operators.hoisting import hoist
from ..interface.tracing.graph import BINARY_FUNCTIONS, UNARY_FUNCTIONS

GEOMETRIES = ("auto", "stored", "recomputed")

_OPERATIONS_IN_A_BYTE = {True: 1.0, False: 4.1}
"""How many take as long as reading one byte, on the host and on a GPU."""
_OPERATIONS = dict.fromkeys(UNARY_FUNCTIONS + BINARY_FUNCTIONS, 40) | {"divide": 10, "sqrt": 10, "absolute": 1}
_OPERATIONS |= dict.fromkeys(["input", "parameter", "constant", "negative"], 0)


def with_geometry(recomputing: OperatorBase, geometry: str) -> OperatorBase:
    if not isinstance(geometry, str) or geometry not in GEOMETRIES:
        raise CeedError(f"geometry must be one of {', '.join(GEOMETRIES)}, not {geometry!r}")
    if geometry == "recomputed":
        return recomputing
    storing = hoist(recomputing)  # this computes and allocates nothing until it is applied
    return storing if geometry == "stored" else min(storing, recomputing, key=_cost)


def chosen_geometry(recomputing: OperatorBase) -> str:
    """What "auto" stands for."""
    return "recomputed" if with_geometry(recomputing, "auto") is recomputing else "stored"


def _cost(operator: OperatorBase) -> float:
    """The time for one quadrature point, in operations: the physics, and reading and interpolating each input."""
    on_host = operator._context.backend.memory.on_host
    per_byte, cost = _OPERATIONS_IN_A_BYTE[on_host], 0.0
    for term in operator._program().terms:
        action = term.action
        cost += sum(_OPERATIONS.get(node.operation, 1) for node in action.plan.graph.nodes)
        # On a GPU, interpolated coefficients compete for registers with each of the unknown's components.
        crowding = 1 if on_host else max((field.map.components for field in action.outputs if field.map), default=1)
        for field in action.inputs:
            if field.map:
                cost += per_byte * operator.dtype.itemsize * field.map.components * field.map.nodes / action.plan.points
                weight = 1 if term.inputs[field.vector] is VECTOR_ACTIVE else crowding
                cost += 2 * weight * field.basis.P * field.size if field.basis else 0
    return cost
