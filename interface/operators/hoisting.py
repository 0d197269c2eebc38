"""Work out once, at each quadrature point, what does not depend on the active input.

Of two things, the smaller is stored: the values that the active part reads, or, where that part is linear or affine,
its matrix. Numbers that are equal or opposite as functions are stored once, and constants and parameters not at all.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from ..constants import VECTOR_ACTIVE
from ..errors import CeedError
from ..tracing.derivatives import CONSTANT, NONLINEAR, Matrix, combination, cone, dependence, substitute
from ..tracing.fingerprints import Fingerprints
from ..tracing.graph import Builder
from .dependent import Dependent
from .draft import Draft, Flow, active, nodes_of, with_nodes, with_shape
from .term import Term

if TYPE_CHECKING:
    from .base import OperatorBase

_CHEAP = ("add", "subtract", "multiply", "negative")
_MOST_ENTRIES = 4096


def hoist(operator: "OperatorBase") -> "OperatorBase":
    """The same operator, which stores that part and follows changes to its passive vectors and parameters."""
    program = operator._program()
    terms = [new for term in program.terms for new in hoisted(term)]
    return operator._derived(with_shape(program.context, terms, program.rows, program.columns))


def hoisted(term: Term) -> list[Term]:
    """One term, or none if it is zero."""
    if term.action.plan.graph.opaque:
        return [term]
    options = [_Values(term)]
    if options[0].is_affine:
        with suppress(CeedError):  # the matrix is too large, for storing or for a graph
            options.append(_Values(term, partial(_rows, most=options[0].count)))
    best = min(options, key=lambda option: (option.count, option.operations))
    return [term] if options[0].is_stored_already and best.count >= options[0].count_in_memory else best.terms()


class _Store:
    """The distinct functions among some nodes."""

    def __init__(self, draft: Draft, prints: Fingerprints) -> None:
        self.draft, self.prints = draft, prints
        self.distinct: dict[int, int] = {}
        self.members: list[int] = []

    def add(self, node: int) -> None:
        self.members.append(node)
        if key := self.prints.signed(node)[0]:
            self.distinct.setdefault(key, node)

    def replacements(self) -> dict[int, int]:
        """Add the stored field to the draft, and say what each member becomes."""
        draft, builder, values = self.draft, self.draft.builder, list(self.distinct.values())
        places = {}
        if values:
            binding = draft.at_points("stored", len(values))
            setup = draft.term([Flow(binding, VECTOR_ACTIVE, values)])
            stored = Dependent(draft.context, draft.elements * draft.points * len(values)).follow_term(setup)
            places = dict(zip(self.distinct, draft.read(binding, stored)))

        def replacement(node: int) -> int:
            key, sign = self.prints.signed(node)
            if not key:
                return builder.constant(0)
            same = sign == self.prints.signed(self.distinct[key])[1]
            return places[key] if same else builder.apply("negative", places[key])

        return {node: replacement(node) for node in self.members}


class _Values:
    """A term's outputs, cut where passive data meets the active input."""

    def __init__(self, term: Term, rewrite: Callable[[Draft], Sequence[int]] | None = None) -> None:
        self.draft = draft = Draft.of(term)
        builder = draft.builder
        self.outputs = rewrite(draft) if rewrite else nodes_of(draft.outputs)
        moving = dependence(builder, self.outputs, nodes_of(active(draft.inputs)))
        self.is_affine = all(moving[node] != NONLINEAR for node in self.outputs)
        self.varying = dependence(builder, self.outputs, builder.inputs)
        met = [i for number, kind in moving.items() if kind for i in builder.nodes[number].operands]
        cut = [node for node in dict.fromkeys([*met, *self.outputs]) if not moving[node] and self.varying[node]]
        self.store = _Store(draft, Fingerprints(builder))
        for node in cut if rewrite else self._fewer(cut):
            self.store.add(node)
        members = set(self.store.members)
        self.count = len(self.store.distinct)
        self.operations = len(cone(builder, self.outputs, lambda node: node not in members))

    @property
    def is_stored_already(self) -> bool:
        """Whether all that it would store is quadrature data, or the weights."""
        ready = nodes_of([flow for flow in self.draft.inputs if not (flow.binding.map and flow.binding.basis)])
        return set(self.store.members) <= set(ready)

    @property
    def count_in_memory(self) -> int:
        """The weights come from a table."""
        return len(set(self.store.members) - set(nodes_of([f for f in self.draft.inputs if not f.binding.map])))

    def _fewer(self, cut: list[int]) -> list[int]:
        """Leave out what is one cheap operation away from the rest, or would be with one more value stored."""
        builder, stored, at_hand = self.draft.builder, dict.fromkeys(cut), set(cut)
        while True:
            lacking = {}
            for node in stored:
                operation, operands, _ = builder.nodes[node]
                if operation in _CHEAP:
                    lacking[node] = {i for i in operands if self.varying[i] and i not in at_hand}
            if free := [node for node, missing in lacking.items() if not missing]:
                for node in free:
                    del stored[node]
                continue
            gains = Counter(next(iter(missing)) for missing in lacking.values() if len(missing) == 1)
            if not gains or (best := gains.most_common(1)[0])[1] < 2:
                return list(stored)
            stored[best[0]] = None
            at_hand.add(best[0])

    def terms(self) -> list[Term]:
        outputs = substitute(self.draft.builder, self.outputs, self.store.replacements())
        return self.draft.terms(with_nodes(self.draft.outputs, outputs))


def _rows(draft: Draft, most: int) -> list[int]:
    """Each output as a row of the matrix times the inputs, plus its value at zero."""
    builder, outputs, inputs = draft.builder, nodes_of(draft.outputs), nodes_of(active(draft.inputs))
    matrix, seen = Matrix(builder, outputs, inputs), _Store(draft, Fingerprints(builder))
    if matrix.count() > _MOST_ENTRIES:
        raise CeedError("the matrix is too dear to apply")
    offsets = substitute(builder, outputs, dict.fromkeys(inputs, builder.constant(0)))
    results = []
    for output, offset in zip(outputs, offsets):
        used = matrix.inputs_of(output)
        row = [matrix.entry(output, input) for input in used]
        for entry in _varying(builder, row):
            seen.add(entry)
        if len(seen.distinct) > most:
            raise CeedError("the matrix is larger than the values")
        results.append(builder.apply("add", combination(builder, row, used), offset))
    return results


def _varying(builder: Builder, nodes: Iterable[int]) -> list[int]:
    candidates = [node for node in nodes if builder.known(node) is None]
    kinds = dependence(builder, candidates, builder.inputs)
    return [node for node in candidates if kinds[node] != CONSTANT]
