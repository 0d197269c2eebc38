"""What an integral can be differentiated by: a field, a parameter, or the mesh's coordinates."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..elements.lagrange import lagrange
from ..elements.quadrature import Rule
from ..interface import checks
from ..interface.constants import EVAL_INTERP, VECTOR_ACTIVE
from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.execution.action import Binding
from ..interface.ir.index_map import IndexMap, index_dtype
from ..interface.memory.vector import Vector, are_one
from ..interface.objects.basis import tabulation_of
from ..interface.objects.restriction import map_of
from ..interface.parameters import shapes_of
from ..interface.passes.draft import Draft, Flow
from ..interface.tracing.trace import Shape
from ..parallel.halo import replicated
from ..space.dofmap import Coefficient, DofMap
from ..space.parameters import SharedParameters, as_argument
from ..space.patches import Patch
from ..space.ranks import NodeHalo
from ..space.space import DiscreteSpace
from .integral import Integral
from .physics import FormField

Moves = dict[int, int]
"""For some of a draft's nodes, their change in the direction that the active vector gives."""

_shape_spaces: WeakKeyDictionary[DiscreteSpace, DiscreteSpace] = WeakKeyDictionary()


class Site(NamedTuple):
    """Where one kernel integrates."""

    integral: Integral
    patch: Patch
    rule: Rule

    def inputs(self, draft: Draft, names: Collection[str]) -> Iterator[tuple[str, Patch, Flow]]:
        """Those of the draft that are these arguments, each with the cells that it is read from."""
        sides = {
            FormField(name, (), EVAL_INTERP, None, side).key: (name, cells)
            for name in names
            for side, cells in enumerate(self.patch.sides)
        }
        return iter([(*sides[flow.binding.name], flow) for flow in draft.inputs if flow.binding.name in sides])


class Variable(ABC):
    @abstractmethod
    def directions(self, space: DiscreteSpace) -> tuple[Context, int]:
        """The context and the length of a vector of its changes. On ranks this is collective."""

    @abstractmethod
    def moves(self, space: DiscreteSpace, site: Site, draft: Draft) -> Moves:
        """Add the active inputs to the draft."""


@dataclass(frozen=True)
class Field(Variable):
    name: str
    layout: tuple[Any, ...]
    dofmap: DofMap = field(compare=False)

    def directions(self, space: DiscreteSpace) -> tuple[Context, int]:
        piece = space.mesh.piece
        sharing = NodeHalo(space.mesh, piece, self.dofmap) if piece else None
        return replace(space.context, sharing=sharing), self.dofmap.size

    def moves(self, space: DiscreteSpace, site: Site, draft: Draft) -> Moves:
        flows = site.inputs(draft, self.dofmap.arguments(self.name) if self.name in site.integral.fields else ())
        return {a: b for *_, flow in flows for a, b in zip(flow.nodes, draft.read(flow.binding, VECTOR_ACTIVE))}


@dataclass(frozen=True)
class Parameter(Variable):
    name: str
    shape: Shape
    bins: int = 1
    """The vector has that many copies of each entry, which take the cells in turn. A transpose's sum over the cells
    then loses few digits, and a GPU's threads do not queue for one address."""

    def directions(self, space: DiscreteSpace) -> tuple[Context, int]:
        size = self.bins * math.prod(self.shape)
        sharing = replicated(space.sharing.comm, size) if space.sharing else None
        return replace(space.context, sharing=sharing), size

    def moves(self, space: DiscreteSpace, site: Site, draft: Draft) -> Moves:
        (integral, patch, rule), size = site, math.prod(self.shape)
        shapes = shapes_of(integral.integrand.parameters)
        if self.name not in shapes or not size:
            return {}
        start = sum(map(math.prod, list(shapes.values())[: list(shapes).index(self.name)]))
        constant = patch.basis(space.ceed, lagrange(patch.element(space.coordinates.dofmap).cell, 0), size, rule)
        entries = one_entry_each(np.arange(draft.elements) % self.bins, self.bins, size)
        binding = Binding("the parameter", size, entries, EVAL_INTERP, tabulation_of(constant).plan)
        return dict(zip(draft.builder.parameters[start:], draft.read(binding, VECTOR_ACTIVE)))


@dataclass(frozen=True)
class Geometry(Variable):
    """The coordinates, with `h` held. Measures, normals and Piola maps all follow from their gradient."""

    def directions(self, space: DiscreteSpace) -> tuple[Context, int]:
        return shape_space(space).context, shape_space(space).size

    def moves(self, space: DiscreteSpace, site: Site, draft: Draft) -> Moves:
        builder, moves = draft.builder, {}
        for name, cells, flow in site.inputs(draft, ("x", "dx")):
            binding = replace(flow.binding, map=map_of(cells.restriction(space.ceed, shape_space(space).dofmap)))
            scale = builder.constant(1 / space.coordinates.unit if name == "dx" else 1)
            for node, move in zip(flow.nodes, draft.read(binding, VECTOR_ACTIVE)):
                moves[node] = builder.apply("multiply", scale, move)
        return moves


def shape_space(space: DiscreteSpace) -> DiscreteSpace:
    """Of the mesh's displacements. It numbers the nodes as a user's Space does, and not as the mesh does its points."""
    if space not in _shape_spaces:
        points = space.coordinates.dofmap
        _shape_spaces[space] = DiscreteSpace(
            space.ceed, space.mesh, lagrange, points.degree, points.components, space.coordinates
        )
    return _shape_spaces[space]


def one_entry_each(places: np.ndarray, count: int, components: int = 1) -> IndexMap:
    """For elements with one node, which lies at those places among `count`."""
    offsets = places.astype(index_dtype(count * components)).reshape(1, -1, 1)
    return IndexMap(len(places), 1, components, count * components, offsets, count if components > 1 else 0)


def variable_named(
    name: Any, space: DiscreteSpace, integrals: Sequence[Integral], parameters: SharedParameters
) -> Variable:
    """All the integrals' fields with one name are one variable, and so are all the parameters."""
    name = as_argument(checks.instance("a name to differentiate by", name, str))
    fields = [integral.fields[name] for integral in integrals if name in integral.fields]
    if fields and name in parameters:
        raise CeedError(f"{name!r} is both a field and a parameter; rename one of them to differentiate by it")
    if fields:
        layouts = {(tuple(k.dofmap.elements), k.dofmap.components) for k in fields}
        if len(layouts) > 1:
            raise CeedError(f"the fields named {name!r} lie in different spaces; give them two names")
        _check_has_no_other_name(name, fields, integrals)
        _check_has_one_value(name, space, integrals)
        return Field(name, layouts.pop(), fields[0].dofmap)
    for timed in (k for integral in integrals for k in integral.timed_fields if name in k.parameters):
        raise CeedError(
            f"cannot differentiate by {name!r}, since the function for {timed.what} reads it; "
            "move that into the pointwise function"
        )
    if name in parameters:
        if np.iscomplexobj(parameters[name]):
            raise CeedError(
                f"cannot differentiate by the complex parameter {name!r}; make it two real ones, as a + 1j * b"
            )
        return Parameter(name, np.shape(parameters[name]))
    if name == "x":
        return Geometry()
    known = list(dict.fromkeys(name for integral in integrals for name in integral.fields))
    raise CeedError(
        f"cannot differentiate by {name!r}: the fields are {known}, the parameters {list(parameters)}, "
        'and "x" is the mesh'
    )


def check_has_no_state(integrals: Sequence[Integral]) -> None:
    """Committed values depend on the variables too, so a total derivative that held them would be wrong."""
    if names := sorted(name for integral in integrals for name in integral.state):
        raise CeedError(
            f"cannot differentiate through a form with the state {names}, since earlier commits are not recorded; "
            "F.jacobian(u, wrt=) gives the partial derivatives with the state held"
        )


def vectors_named(name: str, integrals: Sequence[Integral]) -> list[Vector]:
    """The distinct ones."""
    return list({id(k.vector): k.vector for i in integrals if (k := i.fields.get(name))}.values())


def _check_has_one_value(name: str, space: DiscreteSpace, integrals: Sequence[Integral]) -> None:
    """An array or a function that is given to two forms becomes two Vectors, which is no harm while they are equal."""
    first, *others = vectors_named(name, integrals)
    if any(space.total((first - other).norm()) for other in others):
        raise CeedError(f"the fields named {name!r} have different values; give them one Vector, or two names")


def _check_has_no_other_name(name: str, fields: Sequence[Coefficient], integrals: Sequence[Integral]) -> None:
    for other, (_, vector) in (item for integral in integrals for item in integral.fields.items()):
        if other != name and any(are_one(vector, k.vector) for k in fields):
            raise CeedError(
                f"the fields {name!r} and {other!r} are one Vector, so neither can change alone; "
                "give them one name, or give one of them a copy"
            )
