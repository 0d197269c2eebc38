"""The sparse matrix, and the matrix at each quadrature point.

One kernel gives a column of all element matrices at once: it is the term's own, with each element reading the same
unit vector. That keeps the sum factorisation, and serves every kind of basis, restriction and QFunction.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from .. import checks
from ..constants import VECTOR_ACTIVE, VECTOR_NONE
from ..context import Context
from ..errors import CeedError
from ..execution.action import Action, Binding, by_offsets
from ..execution.program import Program
from ..execution.term import Term
from ..ir.index_map import MASKED, IndexMap, index_dtype
from ..memory.vector import Vector, state_of
from ..threads import in_parallel
from ..tracing.derivatives import Matrix
from ..tracing.graph import Builder
from .draft import Draft, Flow, active, nodes_of

NO_OWN_PART = (
    "a form on interior facets couples the unknowns of different ranks, so no rank has a part of its matrix to "
    "assemble or to give to PETSc; apply the operator, or use ceedpy's solvers"
)


class Assembly:
    """The entries lie as [term][column of the element matrix][element][row], and those in one place add."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self._parts: list[ElementMatrices] = []
        self.count = 0
        for term in terms:
            if (part := ElementMatrices(term, self.count)).count:
                if part.ghosts:
                    raise CeedError(NO_OWN_PART)
                self._parts.append(part)
                self.count += part.count

    def pattern(self, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        checks.index_table(2 * self.count, index_dtype(max(shape)).itemsize)
        rows, columns = np.empty((2, self.count), index_dtype(max(shape)))
        for part in self._parts:
            part.fill_pattern(rows, columns)
        return rows, columns

    def fill(self, values: Vector) -> None:
        for part in self._parts:
            part.prepare(values)
        values.set_value(0)
        for part in self._parts:
            part.add_to(values)


class ElementMatrices:
    def __init__(self, term: Term, start: int = 0) -> None:
        self._term, self._start, self._context = term, start, term.action.context
        self._reads, self._writes = (
            {b.map: by_offsets(b.map, self._context) for b in bindings if b.map and slots[b.vector] is VECTOR_ACTIVE}
            for bindings, slots in ((term.action.inputs, term.inputs), (term.action.outputs, term.outputs))
        )
        self._elements = next(iter(self._writes)).elements
        self._width, self._height = (sum(m.components * m.nodes for m in maps) for maps in (self._reads, self._writes))
        self.count = self._width * self._elements * self._height
        self.ghosts = [m.ghosts for m in self._reads | self._writes if m.ghosts]

    def fill_pattern(self, all_rows: np.ndarray, all_columns: np.ndarray) -> None:
        """An entry that a constraint has removed is a zero in the first row or column."""
        rows, columns = (np.maximum(unknowns, 0) for unknowns in self.unknowns())
        for target, source in (all_rows, rows), (all_columns, columns.T[:, :, None]):
            target[self._start : self._start + self.count].reshape(self._width, *rows.shape)[:] = source

    def prepare(self, values: Vector) -> None:
        """Do all that can fail before `values` changes."""
        self.column.prepare(values)
        for action in self._placers:
            action.prepare()

    def add_to(self, values: Vector) -> None:
        for placer, column in zip(self._placers, self._columns()):
            placer.run([column], [values], [True])

    def unknowns(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the rows and of the columns, each as [element, place]."""

        def joined(maps: dict[IndexMap, IndexMap]) -> np.ndarray:
            return np.hstack([m.indices().reshape(self._elements, -1) for m in maps.values()])

        rows = joined(self._writes)
        return rows, rows if list(self._reads) == list(self._writes) else joined(self._reads)

    def components_apart(self) -> int:
        """The number of components, if the term is on one restriction and none reads another. Otherwise 1."""
        if len(self._reads) > 1 or list(self._reads) != list(self._writes):
            return 1
        count, draft = next(iter(self._reads)).components, Draft.of(self._term)
        inputs, outputs = (nodes_of(active(flows)) for flows in (draft.inputs, draft.outputs))
        matrix, component = Matrix(draft.builder, outputs, inputs), {node: i % count for i, node in enumerate(inputs)}
        is_apart = all(component[i] == o % count for o, node in enumerate(outputs) for i in matrix.inputs_of(node))
        return count if is_apart else 1

    def to_host(self, apart: int = 1) -> np.ndarray:
        """As [column, element and row]. The columns of that many components that are `apart` are added up."""
        values = np.empty((self._width // apart, self._elements * self._height), self._context.dtype)
        in_parallel(lambda row: row.fill(0), values)  # or else the copies would fault in each page, on one core
        for row, column in zip(values, self._columns(apart)):
            self._context.backend.memory.download(state_of(column).storage.buffer(), row)
        return values

    def _columns(self, apart: int = 1) -> Iterator[Vector]:
        unit, column = Vector(self._context, self._width), Vector(self._context, self._elements * self._height)
        for j in range(count := self._width // apart):
            unit.set_array(np.arange(self._width) % count == j)
            self.column.run(unit, column, False)
            yield column

    @cached_property
    def column(self) -> Program:
        """From a unit vector to that column of every element's matrix."""
        reads = _numbered_locally(self._reads, self._width, 0)
        writes = _numbered_locally(self._writes, self._height, self._height)
        return Program(self._context, [self._term.remapped(reads.__getitem__, writes.__getitem__)])

    @cached_property
    def _placers(self) -> list[Action]:
        size = self._elements * self._height
        return [_placer(self._context, size, self._start + j * size) for j in range(self._width)]


def _numbered_locally(maps: dict[IndexMap, IndexMap], size: int, stride: int) -> dict[IndexMap, IndexMap]:
    """The maps, with their masks and orientations, into a vector where element e has `size` entries from e * stride."""
    results, start = {}, 0
    for key, m in maps.items():
        count, length = m.components * m.nodes, (m.elements - 1) * stride + size
        if len(maps) == 1 and not m.masked and not m.band:
            results[key] = IndexMap(m.elements, m.nodes, m.components, length, strides=(1, m.nodes, stride))
            continue
        first = np.arange(m.elements, dtype=index_dtype(length))[:, None, None] * stride
        places = first + np.arange(start, start + count, dtype=first.dtype).reshape(-1, m.nodes)
        places = np.where(m.indices() == MASKED, MASKED, places) if m.masked else places
        results[key] = replace(m, length=length).with_indices(places)
        start += count
    return results


def _placer(context: Context, size: int, start: int) -> Action:
    """Add a vector into another from `start` on.

    Strides have no origin, so the target is taken as two components that lie `start` apart, and the first gets zeros.
    Where the two would overlap, offsets do it.
    """
    builder = Builder(1)
    source = Binding("column", 1, IndexMap(size, 1, 1, size, strides=(0, 0, 1)))
    if start >= size:
        target = IndexMap(size, 1, 2, start + size, strides=(0, start, 1))
    elif start:
        offsets = np.arange(start, start + size, dtype=index_dtype(start + size))
        target = IndexMap(size, 1, 1, start + size, offsets.reshape(1, -1, 1))
    else:
        target = IndexMap(size, 1, 1, size, strides=(0, 0, 1))
    graph = builder.finish([builder.constant(0), *builder.inputs][-target.components :])
    return Action(context, graph, [source], [Binding("values", target.components, target)], 1)


def pointwise_matrix(term: Term) -> tuple[Vector, IndexMap]:
    """D, as [element][active input][active output][point]."""
    draft = Draft.of(term)
    inputs, outputs = nodes_of(active(draft.inputs)), nodes_of(active(draft.outputs))
    matrix, points, size = Matrix(draft.builder, outputs, inputs), draft.points, len(inputs) * len(outputs)
    layout = IndexMap(draft.elements, points, size, draft.elements * points * size, strides=(1, points, points * size))
    entries = [matrix.entry(output, input) for input in inputs for output in outputs]
    values = Vector(draft.context, layout.length)
    writer = draft.term([Flow(Binding("matrix", size, layout), VECTOR_ACTIVE, entries)])
    Program(draft.context, [writer]).run(VECTOR_NONE, values, False)
    return values, layout
