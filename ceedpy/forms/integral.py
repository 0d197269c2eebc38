"""One integral over a part of the mesh, and the operators that compute it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..ceed import Ceed
from ..elements.lagrange import lagrange
from ..elements.point_values import PointValues, point_values
from ..elements.pullbacks import CellMap, identity
from ..elements.quadrature import Rule
from ..interface import checks
from ..interface.constants import (
    BASIS_NONE,
    ELEMRESTRICTION_NONE,
    EVAL_GRAD,
    EVAL_INTERP,
    EVAL_NONE,
    GAUSS,
    GAUSS_LOBATTO,
    VECTOR_ACTIVE,
    VECTOR_NONE,
    EvalMode,
)
from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.memory.vector import Vector
from ..interface.objects.basis import tabulation_of
from ..interface.objects.operator import Operator, operator_with
from ..interface.objects.operator_base import OperatorBase, weighted
from ..interface.objects.qfunction import QFunction
from ..interface.parameters import Weight
from ..space.dofmap import Coefficient, Coordinates, DofMap, Unknown
from ..space.interior import interior_patches
from ..space.parameters import SharedParameters
from ..space.patches import Facets, Patch, Sides, patches
from ..space.rank_facets import shared_patches
from ..space.ranks import rim_apart
from ..space.space import DiscreteSpace
from ..space.timed import TimedField
from .arguments import Where, tested_by
from .integrand import Integrand
from .physics import FormField, Signature

MOST_POINTS = 64
"""In each direction."""


class Source(NamedTuple):
    """Where an argument's numbers come from, or where they go."""

    restriction: Any
    basis: Any
    vector: Any = VECTOR_ACTIVE


@dataclass(frozen=True)
class Integral:
    """Nothing here depends on the degree of the unknown, so it serves any space on the mesh."""

    ceed: Ceed
    integrand: Integrand
    coordinates: Coordinates
    fields: Mapping[str, Coefficient]
    patches: list[Patch]
    rule: Rule
    may_lower_rule: bool = False
    """Where a smaller one is exact. A rule that the user chose is kept."""
    sizes: Mapping[Patch, Vector] = field(default_factory=dict)
    """`h` in the cells on each side of each patch, if the integrand needs it."""
    qfunctions: dict[Signature, QFunction] = field(default_factory=dict, repr=False)
    weights: tuple[Weight, ...] = ()
    """Run-time numbers that multiply the `tested` operators."""
    state: frozenset[str] = frozenset()
    """The fields that are its own state."""

    @property
    def timed_fields(self) -> list[TimedField]:
        return [k.vector for k in self.fields.values() if isinstance(k.vector, TimedField)]

    @property
    def parameters(self) -> SharedParameters:
        """The integrand's, and the time of the fields that have one."""
        return SharedParameters([self.integrand.parameters, *(k.parameters for k in self.timed_fields)])

    def tested(self, patch: Patch, unknown: Unknown) -> OperatorBase:
        """The operator from u to the integral of v·f0 + ∇v·f1 for each v, with the geometry recomputed."""
        rule, needs, tests = self.rule_for(unknown), self.integrand.needs, tested_by(unknown)
        own = [argument for name, dofmap in unknown.parts.items() for argument in dofmap.arguments(name)]
        inputs = self._inputs(patch, rule, unknown, needs if needs & {*own} else needs | {own[0]})  # a load is square
        outputs = dict(
            self._field(patch, side, rule, name, *tests[name], VECTOR_ACTIVE)
            for name in [name for name in tests if name in self.integrand.gives] or list(tests)[:1]
            for side in range(len(patch.sides))
        )
        operator: OperatorBase = self._operator(patch, rule, inputs, outputs)
        return reduce(weighted, self.weights, operator)

    def value(self, patch: Patch, unknown: Unknown, u: Vector | None) -> np.ndarray:
        """The integral of each of the integrand's numbers."""
        each = self.each(patch, unknown, u).reshape(self.integrand.size, -1)
        with np.errstate(all="ignore"):
            return reduce(np.multiply, self.lengths(patch), each.sum(1, dtype=np.float64))

    def at_points(self, patch: Patch, unknown: Unknown, targets: Mapping[str, Coefficient]) -> Operator:
        """The operator that writes each result to a field whose nodes are the rule's points."""
        outputs = dict(self._at_points(patch, name, *target) for name, target in targets.items())
        return self._operator(patch, self.rule, self._inputs(patch, self.rule, unknown, self.integrand.needs), outputs)

    def lengths(self, patch: Patch) -> list[float]:
        """Their product is the unit of `each`. It may be out of range where an integral is not."""
        return [self.coordinates.unit] * (self.coordinates.dofmap.elements[0].cell.dim - is_on_facets(patch))

    def by_element(self, patch: Patch, unknown: Unknown) -> Operator:
        """The operator from u to `each`."""
        rule, size = self.rule_for(unknown, is_tested=False), self.integrand.size
        outputs = {FormField("f0", (size,), EVAL_INTERP, None): self._constant(patch, rule, VECTOR_ACTIVE, size)}
        return self._operator(patch, rule, self._inputs(patch, rule, unknown, self.integrand.needs), outputs)

    def each(self, patch: Patch, unknown: Unknown, u: Vector | None) -> np.ndarray:
        """The integral over each element, measured in the coordinates' unit. It comes of testing with a constant."""
        operator = self.by_element(patch, unknown)
        operator.apply(
            VECTOR_NONE if u is None else u, terms := self.ceed.Vector(self.integrand.size * self._count(patch))
        )
        return np.asarray(terms)

    def rule_for(self, unknown: Unknown, is_tested: bool = True) -> Rule:
        """It serves the Jacobian too, whose integrand has no higher degree. Only simplices heed what it `needed`.

        On parallelepipeds the degrees are those in each direction, and the size is lowered.
        """
        if not self.may_lower_rule or self.coordinates.dofmap.degree > 1:
            return self.rule
        functions = {**unknown.parts, **{name: k.dofmap for name, k in self.fields.items()}}
        degree = _degree_along_axes if (are_parallelepipeds := self._are_parallelepipeds()) else _degree
        degrees = {a: degree(f, mode) for name, f in functions.items() for a, mode in f.arguments(name).items()}
        results = self.integrand.degrees({"x": 1, "n": 0, "h": 0} | degrees)
        tests = {name: degree(*test) for name, test in tested_by(unknown).items()} if is_tested else {"f0": 0}
        needed = max((p + tests[name] for name, p in results.items()), default=0)
        if are_parallelepipeds and needed < math.inf:  # a derivative by "x" bends them, which takes one degree more
            return self.rule._replace(size=min(self.rule.size, int(needed + 1) // 2 + 1))
        return self.rule._replace(needed=needed)

    def _are_parallelepipeds(self) -> bool:
        cells = [element.cell for element in self.coordinates.dofmap.elements]
        may_be = Context.of(self.ceed).backend.costs.by_cell and all(cell.is_tensor for cell in cells)
        may_be = may_be and all(patch.share == 1 for patch in self.patches)  # another rank's cells may be bent
        return may_be and all(map(self.coordinates.is_affine, range(len(cells))))

    def _inputs(self, patch: Patch, rule: Rule, unknown: Unknown, needs: set[str]) -> dict[FormField, Source]:
        functions: dict[str, Any] = {name: (dofmap, VECTOR_ACTIVE) for name, dofmap in unknown.parts.items()}
        functions |= {**self.fields, "x": self.coordinates[:3]}
        inputs = dict(
            self._field(patch, side, rule, argument, dofmap, mode, vector)
            for name, (dofmap, *vectors) in functions.items()
            for (argument, mode), vector in zip(dofmap.arguments(name).items(), (vectors[0], vectors[-1]))
            if argument in needs | {"dx"}
            for side in range(1 if name == "x" else len(patch.sides))
        )
        for side, cells in enumerate(patch.sides if self.sizes else ()):
            inputs[FormField("h", (1,), EVAL_INTERP, identity, side)] = self._constant(cells, rule, self.sizes[cells])
        return inputs

    def _field(
        self, patch: Patch, side: int, rule: Rule, name: str, dofmap: DofMap, mode: EvalMode, vector: Any
    ) -> tuple[FormField, Source]:
        cells = patch.sides[side]
        element = cells.element(dofmap)
        if isinstance(element, PointValues) and isinstance(vector, Vector):
            if type(cells) is Patch and mode == EVAL_INTERP and rule == element.rule:
                return self._at_points(cells, name, dofmap, vector)
            if name in self.state:  # a preconditioner has other points
                element = point_values(element.cell, element.degree, takes_nearest=True)
        basis = cells.basis(self.ceed, element, dofmap.components, rule)
        shape = (element.cell.dim, dofmap.components) if mode == EVAL_GRAD else (tabulation_of(basis).size(mode),)
        source = Source(cells.restriction(self.ceed, dofmap), basis, vector)
        return FormField(name, shape, mode, element.pullbacks[mode], side), source

    def _at_points(self, patch: Patch, name: str, dofmap: DofMap, vector: Vector) -> tuple[FormField, Source]:
        source = Source(patch.restriction(self.ceed, dofmap), BASIS_NONE, vector)
        return FormField(name, (dofmap.components,), EVAL_NONE, identity), source

    def _constant(self, patch: Patch, rule: Rule, vector: Any, size: int = 1) -> Source:
        """That many numbers for each element, as [number, element]."""
        count, constant = self._count(patch), lagrange(patch.element(self.coordinates.dofmap).cell, 0)
        each = self.ceed.StridedElemRestriction(count, 1, size, size * count, (1, count if size > 1 else 1, 1))
        return Source(each, patch.basis(self.ceed, constant, size, rule), vector)

    def _count(self, patch: Patch) -> int:
        return len(self.coordinates.dofmap.tables[patch.block] if patch.rows is None else patch.rows)

    def _operator(
        self, patch: Patch, rule: Rule, inputs: dict[FormField, Source], outputs: dict[FormField, Source]
    ) -> Operator:
        if any(a.side and a.pullback is not identity for a in (*inputs, *outputs)):
            dofmap, _, shifted = self.coordinates[:3]
            inputs = inputs | dict([self._field(patch, 1, rule, "dx", dofmap, EVAL_GRAD, shifted)])
        signature = Signature(patch.map, self.coordinates.unit, tuple(inputs), tuple(outputs), patch.share)
        if signature not in self.qfunctions:
            self.qfunctions[signature] = signature.qfunction(self.ceed, self.integrand)
        fields = {argument.key: source for argument, source in inputs.items()}
        fields["the weight"] = Source(ELEMRESTRICTION_NONE, fields["dx"].basis, VECTOR_NONE)
        fields |= {f"the {argument.key}": source for argument, source in outputs.items()}
        return operator_with(self.qfunctions[signature], fields, "", self.ceed)


def _degree(dofmap: DofMap, mode: EvalMode) -> float:
    """On a straight simplex."""
    if isinstance(dofmap.elements[0], PointValues):
        return math.inf
    return max(dofmap.degree - (mode != EVAL_INTERP), 0)


def _degree_along_axes(dofmap: DofMap, mode: EvalMode) -> float:
    """On a parallelepiped. A derivative lowers it along one axis only."""
    return _degree(dofmap, EVAL_INTERP)


def is_on_facets(patch: Patch) -> bool:
    return isinstance(patch, Facets) or patch.map is not CellMap


def integral(
    space: DiscreteSpace,
    integrand: Integrand,
    fields: Mapping[str, Coefficient],
    where: Where,
    quadrature: Any,
    default: int,
) -> Integral:
    """`default` is the rule's size where `quadrature` is None, unless a state is read at its own points."""
    if (points := state_points(integrand, fields)) and (points > space.degree or not integrand.is_tested):
        default = points
    own = [part.elements[0] for part in space.dofmap.parts.values()]
    default = max((element.rule.size for element in own if isinstance(element, PointValues)), default=default)
    rule, mesh = chosen_rule(quadrature, space.degree, default), space.mesh
    functions = {**space.dofmap.parts, **{name: k.dofmap for name, k in fields.items()}}
    needs_sizes = "h" in integrand.needs - functions.keys()
    derivatives = {list(dofmap.arguments(name))[1] for name, dofmap in functions.items()}
    derivatives |= {name for name, (_, mode) in tested_by(space.dofmap).items() if mode != EVAL_INTERP}
    needs_cells = needs_sizes or bool((integrand.needs | integrand.gives) & {"n", *derivatives})
    if where.interior:
        found = interior_patches(mesh, where.boundary, where.region)
    else:
        is_read = {name for name, dofmap in functions.items() if name in integrand.needs or name not in fields}
        may_jump = any(functions[name].family != "lagrange" for name in is_read)
        found = patches(mesh, where.boundary, where.region, one_sided=needs_cells or may_jump)
    kinds = mesh.topology.cells
    cells = [kinds[p.block].bases[p.base].cell if isinstance(p, Sides) else kinds[p.block] for p in found]
    if rule.mode == GAUSS_LOBATTO and not all(cell.is_tensor for cell in cells):
        raise CeedError('quadrature="lobatto" is for lines, quadrilaterals and hexahedra only')
    if not (needs_cells or where.interior) and mesh.dim > 1 and all(f.elements[0].trace() for f in functions.values()):
        found = [patch.trace() if isinstance(patch, Sides) else patch for patch in found]
    found = rim_apart(mesh, found)
    found += shared_patches(mesh, where.boundary, where.region) if where.interior and mesh.piece else []
    sizes = cell_sizes(space, found) if needs_sizes else {}
    # On a prism's or a pyramid's triangle, what comes from the cell is no polynomial of a known degree.
    is_hybrid = any(
        s.map is not CellMap and s.element(space.coordinates.dofmap).cell.is_hybrid for p in found for s in p.sides
    )
    may_lower_rule = quadrature is None and not is_hybrid
    return Integral(space.ceed, integrand, space.coordinates, fields, found, rule, may_lower_rule, sizes)


def state_points(integrand: Integrand, fields: Mapping[str, Coefficient]) -> int | None:
    """The size of the largest rule among the states that the integrand reads."""
    elements = (k.dofmap.elements[0] for name, k in fields.items() if name in integrand.needs)
    return max((element.rule.size for element in elements if isinstance(element, PointValues)), default=None)


def measure(space: DiscreteSpace) -> Integral:
    """Of 1, on no patches of its own."""
    rule = Rule(space.mesh.dim * space.coordinates.dofmap.degree // 2 + 1, GAUSS)
    return Integral(space.ceed, Integrand(lambda: 1.0, {}, {"f0": ()}), space.coordinates, {}, [], rule, True)


def cell_sizes(space: DiscreteSpace, found: list[Patch]) -> dict[Patch, Vector]:
    """`h`: the root of a cell's volume, or on a facet that volume over the facet's area."""
    dim, geometry, one = space.mesh.dim, space.coordinates.dofmap, measure(space)
    sizes = {}
    for patch in found:
        own = one.each(patch, geometry, None)
        for cells in patch.sides:
            h = one.each(cells.cells, geometry, None) / own if is_on_facets(patch) else own ** (1 / dim)
            sizes[cells] = space.ceed.Vector(len(h))
            sizes[cells].set_array(h * space.coordinates.unit)
    return sizes


def chosen_rule(quadrature: Any, degree: int, default: int) -> Rule:
    if isinstance(quadrature, str):
        if quadrature != "lobatto":
            raise CeedError(f'quadrature must be a number of points or "lobatto", not {quadrature!r}')
        return Rule(degree + 1, GAUSS_LOBATTO)
    return Rule(default if quadrature is None else checks.integer("quadrature", quadrature, 1, MOST_POINTS), GAUSS)
