"""The de Rham sequence: maps into a Nédélec or Raviart-Thomas space, from another degree or from its potentials."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..ceed import Ceed
from ..elements.de_rham import nedelec
from ..elements.element import Family, FiniteElement
from ..elements.lagrange import lagrange
from ..elements.quadrature import Rule
from ..elements.vector import VectorElement
from ..interface.constants import BASIS_NONE, EVAL_INTERP, GAUSS, GAUSS_LOBATTO, EvalMode
from ..interface.context import Context
from ..interface.execution.term import Term
from ..interface.ir.basis_plan import BasisPlan
from ..interface.ir.index_map import IndexMap
from ..interface.ir.projection import tidy
from ..interface.memory.vector import Vector
from ..interface.objects.basis import ProductBasis, tabulation_of
from ..interface.objects.operator import level_transfer
from ..interface.objects.operator_base import DerivedOperator, OperatorBase, program_of
from ..interface.objects.restriction import Restriction, map_of
from ..mesh.triangulation import Triangulation
from .directions import functionals, once_for_each
from .dofmap import DofMap
from .patches import Patch


class Field(NamedTuple):
    """What an element's function stands for in a vector family: itself, or its derivative."""

    mode: EvalMode
    components: list[tuple[int, int]]
    """Each as a sign, and one of the mode's directions."""

    @classmethod
    def of(cls, source: FiniteElement, target: FiniteElement) -> "Field":
        mode = EVAL_INTERP if source.family == target.family else source.modes[1]
        if mode != EVAL_INTERP and target.cell.dim == 2 and target.family == "raviart-thomas":
            return cls(mode, [(1, 1), (-1, 0)])  # the curl of a scalar
        return cls(mode, [(1, axis) for axis in range(target.cell.dim)])


def potentials(element: FiniteElement) -> Family:
    """The family whose derivatives lie in the element's, and have no curl or no divergence."""
    return nedelec if element.family == "raviart-thomas" and element.cell.dim == 3 else lagrange


def cell_matrix(source: FiniteElement, target: VectorElement) -> np.ndarray:
    """The target's unknowns of each of the source's `Field`s, as [target's unknown, source's]."""
    field = Field.of(source, target)
    tables = source.tabulate(target.points)[0 if field.mode == EVAL_INTERP else max(source.value_shape, default=1) :]
    signs, directions = np.transpose(field.components)
    return tidy(np.einsum("uc,cuf->uf", signs * target.directions, tables[directions]))


def derivative_rows(source: DofMap, target: DofMap) -> tuple[np.ndarray, np.ndarray]:
    """At degree 1, the matrix that takes potentials to fields: its columns and values, as [unknown, place]."""
    return _rows(source, target, cell_matrix, is_signed=True)


def vector_rows(mesh: Triangulation, vertices: DofMap, target: DofMap) -> tuple[np.ndarray, np.ndarray]:
    """Likewise from a vector at each vertex. The values are [unknown, place, coordinate]."""
    columns, values = _rows(vertices, target, lambda low, high: low.tabulate(high.points)[0], is_signed=False)
    return columns, values[..., None] * functionals(mesh, target)[1].T[:, None]


def _rows(
    source: DofMap, target: DofMap, matrix: Callable[[FiniteElement, Any], np.ndarray], is_signed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Any one of an unknown's cells has its whole row. At degree 1 an orientation is a sign."""
    matrices = list(map(matrix, source.elements, target.elements))
    width = max(np.count_nonzero(T, 1).max() for T in matrices)
    columns, values = np.zeros((target.count, width), np.int64), np.zeros((target.count, width))
    places = [np.argsort(T == 0, 1, kind="stable")[:, :width] for T in matrices]

    def fill(block: int, cells: np.ndarray, own: np.ndarray) -> None:
        used, unknowns = places[block][own], target.tables[block][cells, own]
        entries = matrices[block][own[:, None], used]
        if is_signed:
            entries *= target.orientations[block][cells, own, :1]
            entries *= source.orientations[block][cells[:, None], used, 0] if source.orientations else 1
        columns[unknowns], values[unknowns] = source.tables[block][cells[:, None], used], entries

    once_for_each(target, fill)
    return columns, values


def interpolation(ceed: Ceed, context: Context, source: DofMap, target: DofMap) -> OperatorBase:
    """Of the source's `Field`. The cells round an unknown agree on it, and each adds its share."""
    cells = np.sum([np.bincount(table.ravel(), minlength=target.count) for table in target.tables], 0)
    cells = context.sharing.combine(cells, np.add) if context.sharing else cells
    (shares := Vector(context.local, target.size)).set_array(1 / np.maximum(cells, 1))
    terms: list[Term] = []
    for block, (low, high) in enumerate(zip(source.elements, target.elements)):
        assert isinstance(high, VectorElement)
        reads, writes = (map_of(Patch(block).restriction(ceed, dofmap)) for dofmap in (source, target))
        writes = replace(writes, orientation=_dual_orientation(high, target.orientations[block]))
        for theirs, plan, ours in _bases(context, low, high):
            maps = _of_nodes(reads, theirs), (written := _of_nodes(writes, ours)), replace(written, orientation=None)
            E, signed, plain = (Restriction(context.local, index_map) for index_map in maps)
            basis = ProductBasis(context.local, plan, 1)
            terms += program_of(level_transfer((E, basis), (signed, BASIS_NONE), (plain, shares))).terms
    return DerivedOperator(context, terms)


def _dual_orientation(element: VectorElement, orientation: np.ndarray) -> np.ndarray:
    """The inverse's transpose. A scatter transposes it again, and so undoes the orientation."""
    inverse = element.inverted(orientation)
    inverse[..., 1] = inverse[:, element.partners, 1]
    return element.banded(inverse, may_mix=element.cell.dim == 3)


def _of_nodes(whole: IndexMap, nodes: np.ndarray) -> IndexMap:
    assert whole.offsets is not None
    if len(nodes) == whole.nodes:
        return whole
    orientation = None if whole.orientation is None else whole.orientation.take(nodes, 1)
    return replace(whole, nodes=len(nodes), offsets=whole.offsets.take(nodes, 2), orientation=orientation)


def _bases(
    context: Context, source: FiniteElement, target: VectorElement
) -> Iterator[tuple[np.ndarray, BasisPlan, np.ndarray]]:
    """Some of the source's unknowns, and the basis that takes them to some of the target's.

    On a tensor cell each of the target's components has a grid of its own, on which that is sum-factorised.
    """
    dim = target.cell.dim
    if not target.cell.is_tensor:
        plan = BasisPlan.dense(dim, {EVAL_INTERP: cell_matrix(source, target)})
        yield np.arange(source.size), plan, np.arange(target.size)
        return
    rules = Rule(target.degree + 1, GAUSS_LOBATTO), Rule(target.degree, GAUSS)
    plans = closed, _ = [tabulation_of(source.basis(context.local, 1, rule)).plan for rule in rules]
    field = Field.of(source, target)
    for component, (sign, direction) in enumerate(field.components):
        is_open = [target.is_open(component, axis) for axis in reversed(range(dim))]
        paths, parts = closed.directions(field.mode)[direction], []
        for path in paths:
            factors = [plans[k].parts[path.part][i] for i, k in enumerate(is_open)]
            # A basis lies on [-1, 1], and the unknowns on [0, 1].
            parts.append([f.of((1 + k) * f.matrices[t]) for f, t, k in zip(factors, path.tables, is_open)])
        ours = [path._replace(tables=(0,) * dim, part=k, sign=sign * path.sign) for k, path in enumerate(paths)]
        theirs = np.concatenate([np.arange(closed.first_node(p.part), closed.first_node(p.part + 1)) for p in paths])
        yield theirs, BasisPlan.of(dim, parts, {EVAL_INTERP: [ours]}), np.flatnonzero(target.directions[:, component])
