"""A form's derivative with its Dirichlet conditions, on its own space and on coarser ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..elements.quadrature import Rule
from ..forms.form import WeakForm
from ..forms.geometry import with_geometry
from ..forms.integral import Integral
from ..interface.context import Context
from ..interface.execution.action import Binding
from ..interface.execution.program import Program
from ..interface.execution.term import Term
from ..interface.memory.vector import Vector, state_of
from ..interface.objects.operator_base import DerivedOperator, OperatorBase, program_of
from ..interface.parameters import flattened
from ..interface.passes import autodiff
from ..interface.passes.draft import Draft, Flow
from ..space.dirichlet import Dirichlet
from ..space.patches import Patch
from ..space.space import DiscreteSpace
from .jumps import needs_jumps
from .matrix_free import MatrixFree
from .workspace import Fixed, like

Fact = TypeVar("Fact")


class Derivative:
    """Of a form's integrals at `state`, which it follows. It knows nothing of the fixed unknowns but their numbers."""

    is_transposed = False
    origin: tuple[DiscreteSpace, Vector] | None = None
    """The space and u of a nonlinear problem with history. Every level has the tangents of that u at its points. A
    coarser u, or other points, would not go with the state, and would seem to yield everywhere."""

    def __init__(
        self, space: DiscreteSpace, integrals: Sequence[tuple[Integral, str]], fixed: np.ndarray, state: Vector
    ) -> None:
        self.space, self.integrals, self.fixed, self.state = space, integrals, fixed, state

    def on(self, integral: Integral, patch: Patch, dtype: np.dtype) -> OperatorBase:
        """With the geometry recomputed."""
        F = integral.tested(patch, self.space.dofmap)
        if integral.state and self.origin and self.origin[0] is not self.space:
            fine = program_of(integral.tested(patch, self.origin[0].dofmap))
            terms = [_between(term, F) for term in autodiff.jacobian(fine, self.origin[1], store=False)]
        else:
            terms = autodiff.jacobian(program_of(F), self.state, store=False)
        A = DerivedOperator(Context.of(F), terms)
        return (A.T if self.is_transposed else A).astype(dtype)

    def operator(self, dtype: np.dtype, geometry: str | None = None) -> OperatorBase:
        """By default, each integral stores or recomputes as its own `geometry` says."""
        parts = (with_geometry(part.astype(dtype), geometry or own, site) for part, own, site in self._parts)
        return DerivedOperator(self.context(dtype), [term for part in parts for term in program_of(part).terms])

    def context(self, dtype: np.dtype) -> Context:
        return self.space.context if dtype == self.state.dtype else replace(self.space.context, dtype=dtype)

    def for_smoothing(self, space: DiscreteSpace, fixed: np.ndarray, state: Vector) -> "Derivative":
        """On that space, with no more points in each direction than it has nodes."""

        def lowered(integral: Integral) -> Integral:
            rule = Rule(min(integral.rule.size, space.degree + 1), integral.rule.mode)
            return integral if integral.state and self.origin else replace(integral, rule=rule)

        integrals = [(lowered(integral), geometry) for integral, geometry in self.integrals]
        if space.dofmap.family == "lagrange" and self.space.dofmap.family == "discontinuous":
            integrals = [(i, geometry) for i, geometry in integrals if not needs_jumps(i)] or integrals
        derivative = Derivative(space, integrals, fixed, state)
        derivative.is_transposed, derivative.origin = self.is_transposed, self.origin
        return derivative

    @cached_property
    def _parts(self) -> list[tuple[OperatorBase, str, tuple[Integral, Patch]]]:
        return [
            (self.on(i, patch, self.state.dtype), geometry, (i, patch))
            for i, geometry in self.integrals
            for patch in i.patches
        ]


class Linearisation(Derivative):
    """The problem that Newton's method solves."""

    def __init__(self, form: WeakForm, dirichlet: Dirichlet, state: Vector) -> None:
        super().__init__(form.space, [(s.integral, s.geometry) for s in form.summands], dirichlet.fixed, state)
        self.form, self.dirichlet, self.held = form, dirichlet, Fixed(form.space.context, dirichlet.fixed)
        self.is_held = bool(form.space.total(len(self.fixed)))
        self.is_floating = not self.is_held and not form.reads("u")
        """Whether nothing holds u, so that a constant can be added to it."""
        self.function = Program(form.space.context, form.terms)
        self.is_constant = not form.space.total(not autodiff.is_affine(self.function))
        """Whether the form is linear or affine."""
        self.origin = (form.space, state) if self.has_history else None
        self._values: tuple[Any, Vector] = None, Vector(form.space.context.local, len(self.fixed))
        self._facts: dict[object, tuple[list[object], Any]] = {}

    @property
    def has_history(self) -> bool:
        """Whether it is nonlinear and has a state."""
        return bool(self.form.histories) and not self.is_constant

    @cached_property
    def jacobian(self) -> OperatorBase:
        """With no regard to the fixed unknowns. An affine form's reads the values that the form has stored."""
        if self.is_constant:
            A = DerivedOperator(self.space.context, autodiff.jacobian(self.function, self.state, store=False))
            return A.T if self.is_transposed else A
        return self.operator(self.state.dtype)

    @cached_property
    def constrained(self) -> MatrixFree:
        """The Jacobian on the free unknowns."""
        return MatrixFree(program_of(self.jacobian), self.held)

    def to_smooth(self, dtype: np.dtype) -> OperatorBase:
        """The Jacobian for a preconditioner's finest level. In its own precision, sharing it saves storage."""
        if dtype == self.state.dtype:
            return self.jacobian
        return self.for_smoothing(self.space, self.fixed, self.state).operator(dtype)

    def response(self, x: Vector) -> Vector:
        """The Jacobian times x, at the free unknowns."""
        return self.held.clear(self.jacobian @ x)

    def residual(self, u: Vector, less: Vector | None = None) -> Vector:
        """Of the free unknowns."""
        self.function.run(u, r := like(u), False)
        return self.held.clear(r if less is None else r.axpy(-1, less))

    def impose(self, u: Vector) -> Vector:
        """Overwrite the fixed unknowns with their present values."""
        if (values := self.dirichlet.values()) is not self._values[0]:
            self._values[1].set_array(values)
            self._values = values, self._values[1]
        return self.held.assign(u, self._values[1])

    def version(self) -> list[object]:
        """It changes when the Jacobian may have, and not with a field or a parameter that only the load reads."""
        return [mark for term in self._terms for mark in _marks(term)]

    def found(self, find: Callable[["Linearisation"], Fact]) -> Fact:
        """`find(self)`, which is kept until the Jacobian changes. It must not refer to this, or memory would linger."""
        version = self.version()
        if self.space.total(find not in self._facts or self._facts[find][0] != version):
            self._facts[find] = version, find(self)
        return self._facts[find][1]

    @cached_property
    def _terms(self) -> list[Term]:
        return [term for part, *_ in self._parts for term in program_of(part).terms]


def _between(term: Term, model: OperatorBase) -> Term:
    """The term on the functions of another space, on which `model` is the same integral."""
    (theirs,), draft = program_of(model).terms, Draft.of(term)

    def moved(flows: list[Flow], bindings: Sequence[Binding]) -> list[Flow]:
        named = {binding.name: binding for binding in bindings}
        return [flow._replace(binding=named[flow.binding.name]) if flow.is_active else flow for flow in flows]

    draft.inputs = moved(draft.inputs, theirs.action.inputs)
    return draft.term(moved(draft.outputs, theirs.action.outputs))


def _marks(term: Term) -> Iterator[object]:
    for state in (state_of(slot) for slot in term.inputs if isinstance(slot, Vector)):
        yield object() if state.changes_unseen else state.version
    if used := [node.value for node in term.action.plan.graph.nodes if node.operation == "parameter"]:
        yield flattened(term.action.parameters)[used].tobytes()
