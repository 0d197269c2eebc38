"""What a form remembers at its quadrature points, from one commit to the next."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn
from weakref import WeakSet

import numpy as np

from ..elements.discontinuous import discontinuous
from ..elements.point_values import point_values
from ..elements.quadrature import Rule
from ..interface import checks, limits
from ..interface.constants import GAUSS, NORM_MAX, VECTOR_NONE
from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.memory.vector import Vector, state_of
from ..interface.objects.operator_base import DerivedOperator, OperatorBase, program_of
from ..interface.tracing.trace import Shape
from ..space.dofmap import Coefficient, DofMap
from ..space.parameters import as_argument
from ..space.space import DiscreteSpace
from ..space.values import tensor_shape
from .arguments import Where
from .integral import Integral, integral
from .integrand import Integrand, new_state

Pair = Callable[[str, Any], Coefficient | None]
"""From a name and a user's (space, vector) to the field, or None if the value is no such pair."""


def checked_state(state: Any, functions: Mapping[str, DofMap]) -> dict[str, Any]:
    """By the names that a pointwise function has for them, beside those of the unknown and the fields."""
    if state is not None and not isinstance(state, Mapping):
        raise CeedError(f"state must map names to their first values, not {checks.describe(state)}")
    taken, initial = {"x", "dx", "n", *(a for name, f in functions.items() for a in f.arguments(name))}, {}
    for typed, value in (state or {}).items():
        name = as_argument(typed)
        if not (isinstance(name, str) and name.isidentifier()) or taken & {name, f"d{name}"}:
            raise CeedError(f"a state's name must be an identifier, but none of {sorted(taken)}; not {typed!r}")
        taken |= {name, f"d{name}"}
        initial[name] = value
    return initial


class History:
    """The state of one integral. Each field covers the whole mesh, and is zero outside the integral's region.

    `trace` makes the integrand from the state's fields, and the shapes that their new values must have.
    """

    def __init__(
        self,
        space: DiscreteSpace,
        initial: Mapping[str, Any],
        pair: Pair,
        trace: Callable[[Mapping[str, Coefficient], Mapping[str, Shape | None]], Integrand],
        fields: Mapping[str, Coefficient],
        where: Where,
        rule: Rule,
    ) -> None:
        if where.boundary is not None or where.interior:
            raise CeedError("state is not available on facets; a form with state integrates over cells")
        self.space, self.where, self.rule, self._pair, self._fields = space, where, rule, pair, fields
        self.quadrature = rule.size if rule.mode == GAUSS else "lobatto"
        self._family = point_values if rule.mode == GAUSS else discontinuous
        self._scalars = space.with_values(self._family, rule.size - 1, ())
        self.mirrors: WeakSet[_Union] = WeakSet()
        starts = {name: self.given(name, value, None) for name, value in initial.items()}
        shapes = {name: start.dofmap.shape for name, start in starts.items()}
        numbers = {name for name, value in initial.items() if np.isscalar(value)}
        self._allocate(shapes)
        self.integrand = trace(self.fields, {name: None if name in numbers else shapes[name] for name in shapes})
        if (found := {name: self.integrand.results[new_state(name)] for name in shapes}) != shapes:
            self._allocate(found)  # a number fills the shape that the function returns
            self.integrand = trace(self.fields, found)
            starts |= {name: self.given(name, initial[name], found[name]) for name in numbers}
        for name, start in starts.items():
            self.fields[name].vector.copy_from(self.sampled(name, start))

    def integral(self, results: Collection[str]) -> Integral:
        """That of the form, which has no use for the new values."""
        fields = {**self._fields, **self.fields}
        term = integral(self.space, self.integrand.only(results), fields, self.where, self.quadrature, 0)
        return replace(term, state=frozenset(self.fields))

    def _allocate(self, shapes: Mapping[str, Shape]) -> None:
        self.spaces = {name: self._shaped(shape) for name, shape in shapes.items()}
        self.fields = {name: Coefficient(S.dofmap, S.unset()) for name, S in self.spaces.items()}

    def _shaped(self, shape: Shape) -> DiscreteSpace:
        return self.space.with_values(self._family, self.rule.size - 1, shape) if shape else self._scalars

    def given(self, name: str, value: Any, shape: Shape | None) -> Coefficient:
        """A user's value as a field. With no `shape` it has its own."""
        what, scalars = f"state {name!r}", self._scalars
        is_stored = isinstance(value, np.ndarray) and shape is not None and value.ndim == 1 and value.shape != shape
        if (field := self._pair(name, value)) is not None:
            pass
        elif isinstance(value, Vector) or (is_stored and value.size == math.prod(shape or ()) * scalars.size):
            vector, S = scalars.usable(what, value), self._shaped(shape or ())
            if len(vector) != S.size:
                raise CeedError(
                    f"{what} has length {len(vector)}, but its space has size {S.size}; give it as (space, vector)"
                )
            field = Coefficient(S.dofmap, vector)
        elif callable(value) and (tensor := tensor_shape(value, scalars.nodes())):
            S = self._shaped(tensor)
            field = Coefficient(S.dofmap, S.interpolated(what, value, S.value_size))
        elif callable(value) or (isinstance(value, list | tuple) and any(map(callable, value))):
            field = scalars.field(what, value)
        else:
            constant = checks.real_array(what, value)
            checks.integer(f"the size of {what}", constant.size, 1, limits.POINT_VALUES // 8)
            S = self._shaped(constant.shape if constant.ndim or shape is None else shape)
            field = Coefficient(S.dofmap, S.interpolated(what, constant, S.value_size))
        found = field.dofmap.shape
        if shape is None or shape == found:
            return field
        if math.prod(found) != math.prod(shape) or min(len(found), len(shape)) > 1:  # a flat order is unambiguous
            raise CeedError(f"{what} has shape {shape}, but the value has shape {found}")
        return field

    def sampled(self, name: str, field: Coefficient) -> Vector:
        """The values at the points, in a Vector that may be the field's own."""
        S = self.spaces[name]
        if self.where.region is None and list(field.dofmap.elements) == list(S.dofmap.elements):
            return field.vector
        shape, values = field.dofmap.shape, Coefficient(S.dofmap, S.unset())
        same = Integrand(lambda given: given, {"given": shape}, {"f0": shape})
        self._at_points(same, {"given": field}, {"f0": values}).apply(VECTOR_NONE, VECTOR_NONE)
        return values.vector

    def advanced(self, u: Vector) -> dict[str, Vector]:
        """The new values, in Vectors that the next call overwrites."""
        operator, targets = self._update
        operator.apply(u, VECTOR_NONE)
        return {name: targets[new_state(name)].vector for name in self.fields}

    @cached_property
    def cells(self) -> np.ndarray:
        mesh = self.space.mesh
        return np.arange(mesh.cell_count) if self.where.region is None else mesh.cells(self.where.region)

    @cached_property
    def _update(self) -> tuple[OperatorBase, dict[str, Coefficient]]:
        targets = {new_state(name): Coefficient(S.dofmap, S.unset()) for name, S in self.spaces.items()}
        return self._at_points(self.integrand.only(targets), {**self._fields, **self.fields}, targets), targets

    def _at_points(
        self, integrand: Integrand, fields: Mapping[str, Coefficient], targets: Mapping[str, Coefficient]
    ) -> OperatorBase:
        term = integral(self.space, integrand, fields, self.where, self.quadrature, 0)
        operators = [term.at_points(patch, self.space.dofmap, targets) for patch in term.patches]
        return DerivedOperator(Context.of(self.space.ceed), [t for each in operators for t in program_of(each).terms])


def commit(histories: Sequence[History], u: Vector) -> None:
    """All the new values come from the old ones, so that one integral may read another's state."""
    if not histories:
        raise CeedError("the form has no state to commit; make it with state=")
    _keep([(history, name, new) for history in histories for name, new in history.advanced(u).items()])


def _keep(changes: Sequence[tuple[History, str, Vector]]) -> None:
    """All of them, or none."""
    for history, name, new in changes:
        state_of(history.fields[name].vector).check_writable(f"state {name!r}")
        if history.space.total(not math.isfinite(new.norm(NORM_MAX))):
            raise CeedError(f"the new values of state {name!r} are not all finite, so the old state is kept")
    for history, name, new in changes:
        history.fields[name].vector.copy_from(new)
    for union in {union for history, _, _ in changes for union in history.mirrors}:
        union.refresh()


class _Union(Vector):
    """The state of one name in several regions. Their histories keep it up to date."""

    def __init__(self, name: str, histories: Sequence[History]) -> None:
        first = histories[0].spaces[name]
        layouts = {(tuple(S.dofmap.elements), S.dofmap.shape) for S in (h.spaces[name] for h in histories)}
        overlap = first.total(np.bincount(np.concatenate([h.cells for h in histories])).max(initial=0) > 1)
        if overlap or len(layouts) > 1:
            reason = "they share cells" if overlap else "they differ in shape or quadrature"
            raise CeedError(f"several integrals have a state {name!r}, and {reason}; read it from each one's own form")
        super().__init__(first.context, first.size)
        self._addends = [history.fields[name].vector for history in histories]
        self.refresh()
        for history in histories:
            history.mirrors.add(self)

    def refresh(self) -> None:
        state_of(self).read_only = ""
        try:
            self.set_value(0)
            for addend in self._addends:
                self.axpy(1, addend)
        finally:
            state_of(self).read_only = "it is a copy of several regions' states; set them by F.state[name] = value"


class State(MutableMapping[str, Any]):
    """A form's state by name, as fields (space, vector) that follow its commits. Assign to one to set it."""

    def __init__(self, histories: Sequence[History], public: Callable[[DiscreteSpace], Any]) -> None:
        self._histories, self._public = histories, public
        self._known: dict[str, tuple[Any, Vector]] = {}

    def __getitem__(self, name: str) -> tuple[Any, Vector]:
        first, *others = self._having(name := as_argument(name))
        if name not in self._known:
            vector = _Union(name, [first, *others]) if others else first.fields[name].vector
            self._known[name] = self._public(first.spaces[name]), vector
        return self._known[name]

    def __setitem__(self, name: str, value: Any) -> None:
        having = self._having(name := as_argument(name))
        _keep([(h, name, h.sampled(name, h.given(name, value, h.spaces[name].dofmap.shape))) for h in having])

    def __delitem__(self, name: str) -> NoReturn:
        raise CeedError("a state cannot be removed")

    def __contains__(self, name: Any) -> bool:
        return as_argument(name) in list(self)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for history in self._histories for name in history.fields))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __repr__(self) -> str:
        return f"<State of {list(self)}>"

    def _having(self, name: Any) -> list[History]:
        if name not in self:
            raise _UnknownStateError(f"there is no state {checks.describe(name)}; the form has {list(self) or 'none'}")
        return [history for history in self._histories if name in history.fields]


class _UnknownStateError(CeedError, KeyError):
    __str__ = CeedError.__str__
