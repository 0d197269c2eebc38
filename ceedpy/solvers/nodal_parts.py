"""The parts of a mixed problem whose equations are ordinary differential ones, at each node alone.

Lobatto's points are the nodes. So where neither M nor F has a derivative in a part's equation, as in u' = v or in a
reaction, the nodes' weights cancel, and the part needs no pass over the cells.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..elements.quadrature import Rule
from ..forms.form import WeakForm
from ..forms.integral import Integral
from ..interface.constants import GAUSS_LOBATTO
from ..interface.execution.program import Program
from ..interface.ir.index_map import IndexMap
from ..interface.memory.vector import Vector, part_of
from ..interface.objects.restriction import map_of
from ..interface.parameters import flattened
from ..interface.passes.draft import Draft, Flow, active, with_shape
from ..interface.tracing.derivatives import tangents, total
from ..interface.tracing.graph import Builder, Graph
from ..interface.tracing.trace import trace
from ..space.dofmap import DofMap
from ..space.mixed import MixedSpace
from ..space.patches import Patch
from ..space.space import DiscreteSpace

_MOST_PARAMETERS = 64
"""They travel as a kernel's arguments."""


def like_parts(space: DiscreteSpace, name: str) -> list[str]:
    """Those with the same nodes, itself included."""
    parts = space.dofmap.parts
    return [other for other, part in parts.items() if list(part.elements) == list(parts[name].elements)]


def nodal_parts(M: WeakForm, F: WeakForm) -> list[str]:
    """Never all of them. It is the forms' structure that decides, and not the mesh or any value."""
    space = M.space
    if not isinstance(space, MixedSpace):
        return []
    found = [
        name
        for name in space.spaces
        if not space.total(not (_is_nodal(M, name, [name]) and _is_nodal(F, name, like_parts(space, name))))
    ]
    counts = (_parameter_count(integral) for integral in _integrals(F, found))
    return found[: len(space.spaces) - 1] if sum(counts) <= _MOST_PARAMETERS else []


def _integrals(form: WeakForm, names: Collection[str]) -> list[Integral]:
    """Those in these parts' equations."""
    results = {f"{f} of {name}" for name in names for f in ("f0", "f1")}
    return [summand.integral for summand in form.summands if summand.integral.integrand.gives & results]


def _parameter_count(integral: Integral) -> int:
    return sum(np.size(value) * (1 + np.iscomplexobj(value)) for value in integral.integrand.parameters.values())


def _is_nodal(form: WeakForm, name: str, may_read: Collection[str]) -> bool:
    space, part = form.space, form.space.dofmap.parts[name]
    is_idle = bool(space.mesh.piece and space.mesh.piece.is_idle)

    def is_everywhere(patches: Sequence[Patch]) -> bool:
        cells = sum(len(part.tables[p.block] if p.rows is None else p.rows) for p in patches)
        return all(type(p) is Patch for p in patches) and (is_idle or cells == sum(map(len, part.tables)))

    return part.family in ("lagrange", "discontinuous") and all(
        integral.rule == Rule(part.degree + 1, GAUSS_LOBATTO)
        and f"f1 of {name}" not in integral.integrand.gives
        and integral.integrand.only([f"f0 of {name}"]).needs <= {*may_read}
        and is_everywhere(integral.patches)
        for integral in _integrals(form, [name])
    )


class NodalFunction:
    """A form's f0 in the equations of some nodal parts, from the values of the parts that they `read`."""

    def __init__(self, form: WeakForm, names: Sequence[str], read: Sequence[str]) -> None:
        self._integrals, parts = _integrals(form, names), form.space.dofmap.parts
        self._inputs = {name: (parts[name].components,) for name in read}
        self._results = {f"f0 of {name}": (parts[name].components,) for name in names}

    @cached_property
    def graph(self) -> Graph:
        """Its inputs and outputs are components, part by part."""
        counts = [_parameter_count(integral) + 1 for integral in self._integrals]
        builder = Builder(sum(size for (size,) in self._inputs.values()), sum(counts))
        sums, rest = [list[int]() for (size,) in self._results.values() for _ in range(size)], iter(builder.parameters)
        for integral, count in zip(self._integrals, counts):
            *own, weight = (next(rest) for _ in range(count))
            outputs = self._graph_of(integral).evaluate(builder.inputs, own, builder.constant, builder.apply)
            for terms, output in zip(sums, outputs):
                terms.append(builder.apply("multiply", weight, output))
        return builder.finish([total(builder, terms) for terms in sums])

    def parameters(self) -> list[float]:
        """The graph's, as they are now."""
        found: list[float] = []
        for integral in self._integrals:
            found += flattened(integral.integrand.parameters).tolist() if integral.integrand.parameters else []
            found.append(math.prod(weight["value"] for weight in integral.weights))
        return found

    def slopes(self) -> list[float]:
        """Of a linear one that gives the parts that it reads: each output's derivative by its own input."""
        builder = Builder(self.graph.inputs)
        numbers = [builder.constant(value) for value in self.parameters()]
        outputs = self.graph.evaluate(builder.inputs, numbers, builder.constant, builder.apply)
        slopes = (tangents(builder, [y], {x: builder.constant(1)})[0] for x, y in zip(builder.inputs, outputs))
        return [builder.known(slope) or math.nan for slope in slopes]

    def _graph_of(self, integral: Integral) -> Graph:
        def f0(*values: Any, parameters: Any) -> tuple[Any, ...]:
            results = integral.integrand(values[0].flat[0].builder, dict(zip(self._inputs, values)))
            return tuple(np.ravel(results[name]) for name in self._results)

        return trace(f0, list(self._inputs.values()), self._results, {"parameters": (_parameter_count(integral),)})


class CellParts:
    """F's equations for the parts that are not `nodal`, as an operator into their own `space`. It shares F's stored
    values."""

    def __init__(self, F: WeakForm, nodal: Collection[str]) -> None:
        whole = F.space
        assert isinstance(whole, MixedSpace)
        kept = {name: space for name, space in whole.spaces.items() if name not in nodal}
        self.space = MixedSpace(kept) if len(kept) > 1 else next(iter(kept.values()))
        outputs = _moves(F, dict(zip(kept, self.space.dofmap.parts.values())))
        drafts = [Draft.of(term) for term in F.terms]
        terms = [term for draft in drafts for term in draft.terms(_moved(draft.outputs, outputs))]
        # If one part alone is read, the gather and the scatter can share their offsets, as in u' = v, v' = Δu.
        read = {flow.map for term in terms for flow in active(Draft.of(term).inputs)}
        self._window, columns = None, whole.size
        for name, space in whole.spaces.items():
            if space.dofmap is self.space.dofmap and not whole.total(not read <= _maps(F, name).keys()):
                self._window, columns, inputs = whole.windows[name], space.size, _moves(F, {name: space.dofmap})
                terms = [term.remapped(inputs.__getitem__, lambda same: same) for term in terms]
                break
        context = self.space.context
        self._program = Program(context, with_shape(context, terms, self.space.size, columns))

    def apply(self, u: Vector, v: Vector) -> None:
        self._program.run(part_of(u, self._window) if self._window else u, v, False)


def _maps(F: WeakForm, name: str) -> dict[IndexMap, Patch]:
    """A part's index maps in the whole space."""
    sides = [side for summand in F.summands for patch in summand.integral.patches for side in patch.sides]
    return {map_of(side.restriction(F.space.ceed, F.space.dofmap.parts[name])): side for side in sides}


def _moves(F: WeakForm, targets: dict[str, DofMap]) -> dict[IndexMap, IndexMap]:
    """From these parts' index maps in the whole space to those in another."""
    return {
        old: map_of(side.restriction(F.space.ceed, dofmap))
        for name, dofmap in targets.items()
        for old, side in _maps(F, name).items()
    }


def _moved(flows: Sequence[Flow], moves: dict[IndexMap, IndexMap]) -> list[Flow]:
    return [flow._replace(binding=replace(flow.binding, map=moves[flow.map])) for flow in flows if flow.map in moves]
