"""One term of an operator: an action, and the vectors that it reads and writes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..action import Action, Binding, by_offsets, transfer
from ..constants import VECTOR_ACTIVE, Marker
from ..context import Context
from ..index_map import IndexMap, index_dtype
from ..vector import Vector

Slot = Vector | Marker
"""A passive vector, or VECTOR_ACTIVE."""


@dataclass(frozen=True)
class Term:
    action: Action
    inputs: Sequence[Slot]
    outputs: Sequence[Slot]

    def without(self, dropped: np.ndarray) -> "Term":
        """The term with zeros in the rows and columns at which `dropped` is true."""
        action = self.action

        @cache
        def mask(index_map: IndexMap) -> IndexMap:
            return by_offsets(index_map, action.context).without(dropped)

        def masked(bindings: Sequence[Binding], slots: Sequence[Slot]) -> list[Binding]:
            return [replace(b, map=mask(b.map)) if b.map and slots[b.vector] is VECTOR_ACTIVE else b for b in bindings]

        inputs, outputs = masked(action.inputs, self.inputs), masked(action.outputs, self.outputs)
        plan = action.plan
        return replace(self, action=Action(action.context, plan.graph, inputs, outputs, plan.points, action.parameters))


def identity_on(context: Context, chosen: np.ndarray) -> Term:
    """The term that copies the entries at which `chosen` is true."""
    offsets = np.flatnonzero(chosen).astype(index_dtype(chosen.size))
    binding = Binding("constrained", 1, IndexMap(offsets.size, 1, 1, chosen.size, offsets.reshape(1, -1, 1)))
    return Term(transfer(context, binding, binding, 1), [VECTOR_ACTIVE], [VECTOR_ACTIVE])
