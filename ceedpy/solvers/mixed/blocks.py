"""The blocks of a mixed problem's Jacobian."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...forms.arguments import Where, results
from ...forms.form import Summand, WeakForm
from ...forms.integral import Integral
from ...interface.execution.program import Program
from ...interface.ir.index_map import IndexMap
from ...interface.objects.operator_base import program_of
from ...interface.objects.restriction import map_of
from ...interface.passes.draft import Draft, active, nodes_of, with_nodes, with_shape
from ...interface.tracing.derivatives import substitute
from ...interface.tracing.graph import Builder
from ...space.dofmap import Coefficient, DofMap
from ...space.mixed import MixedSpace
from ..linearisation import Linearisation
from ..matrix_free import MatrixFree

Rewrite = Callable[[Mapping[str, Any]], tuple[Any, Any]]
"""From an integrand's results, to the pair (f0, f1) of a new one."""


class Blocks:
    """Each follows the problem's state, fields and parameters."""

    def __init__(self, problem: Linearisation) -> None:
        assert isinstance(problem.space, MixedSpace)
        self.problem, self.space, self.spaces = problem, problem.space, problem.space.spaces
        self.states = self.space.split(problem.state)

    def diagonal(self, name: str) -> list[tuple[Integral, str]]:
        """The integrals in a part's equation that depend on that part, with their geometry. The others are fields."""

        def own(given: Mapping[str, Any]) -> tuple[Any, Any]:
            return given[f"f0 of {name}"], given[f"f1 of {name}"]

        space = self.spaces[name]
        integrals = [(self.rewritten(i, own, space.dofmap, name), geometry) for i, geometry in self.problem.integrals]
        return [(i, geometry) for i, geometry in integrals if i.integrand.needs & space.dofmap.arguments("u").keys()]

    def on_part(self, name: str, integrals: Sequence[tuple[Integral, str]]) -> Linearisation:
        """With that part's state and Dirichlet conditions."""
        space = self.spaces[name]
        form = WeakForm(space, [Summand.on(space, *integral) for integral in integrals])
        block = Linearisation(form, self.problem.dirichlet.of_part(name, space), self.states[name])
        block.is_transposed = self.problem.is_transposed
        block.origin = (space, block.state) if self.problem.origin and not block.is_constant else None
        return block

    def coupling(self, row: str, columns: Collection[str]) -> MatrixFree | None:
        """Those blocks alone, on vectors of the whole space. None if they are zero."""
        space, terms = self.space, []
        for term in program_of(self.problem.jacobian).terms:
            draft = Draft.of(term)
            others = [flow for flow in active(draft.inputs) if self._part_of.get(flow.map) not in columns]
            outputs = [flow for flow in draft.outputs if self._part_of.get(flow.map) == row]
            zeros = dict.fromkeys(nodes_of(others), draft.builder.constant(0))
            terms += draft.terms(with_nodes(outputs, substitute(draft.builder, nodes_of(outputs), zeros)))
        if not space.total(len(terms)):
            return None
        program = Program(space.context, with_shape(space.context, terms, space.size, space.size))
        return MatrixFree(program, self.problem.held)

    def rewritten(self, integral: Integral, rewrite: Rewrite, unknown: DofMap, own: str | None = None) -> Integral:
        """For a space of one part. The part `own` becomes its unknown, and the other parts fields at the state."""
        names, fields = dict[str, str](), dict[str, Coefficient]()
        parts = {name: Coefficient(space.dofmap, self.states[name]) for name, space in self.spaces.items()}
        for number, (name, field) in enumerate({**parts, **integral.fields}.items()):
            new = "u" if name == own else f"field{number}"
            names |= zip(field.dofmap.arguments(name), field.dofmap.arguments(new))
            fields |= {} if name == own else {new: field}
        where = Where(None, None, len(integral.patches[0].sides) > 1)
        shapes = results(unknown, self.space.coordinates.dofmap.components, where)

        def pair(builder: Builder, arguments: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
            return {name: np.broadcast_to(f, shape) for (name, shape), f in zip(shapes.items(), rewrite(given))}

        integrand = integral.integrand.rewritten(pair, names)
        state = frozenset(names[name] for name in integral.state)
        return replace(integral, integrand=integrand, fields=fields, qfunctions={}, state=state)

    @cached_property
    def _part_of(self) -> dict[IndexMap, str]:
        sides = [side for integral, _ in self.problem.integrals for patch in integral.patches for side in patch.sides]
        parts = self.space.dofmap.parts.items()
        return {map_of(side.restriction(self.space.ceed, dofmap)): name for side in sides for name, dofmap in parts}
