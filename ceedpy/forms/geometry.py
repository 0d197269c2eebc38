"""Whether a form stores what does not depend on the unknown, or computes it in each application."""

from dataclasses import replace

from ..elements.quadrature import Rule
from ..interface.constants import EVAL_GRAD, GAUSS, VECTOR_ACTIVE
from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.execution.action import Action, Binding
from ..interface.execution.term import Term
from ..interface.objects.basis import tabulation_of
from ..interface.objects.operator_base import DerivedOperator, OperatorBase, hoist, program_of
from ..interface.passes.cost import field_cost, number_cost
from ..interface.passes.storing import BY_CELL, as_at_first_point
from ..interface.tracing.counts import operations
from ..space.patches import Patch
from .integral import Integral
from .physics import FormField

GEOMETRIES = ("auto", "stored", "recomputed")


def check_geometry(geometry: str) -> None:
    if not isinstance(geometry, str) or geometry not in GEOMETRIES:
        raise CeedError(f"geometry must be one of {', '.join(GEOMETRIES)}, not {geometry!r}")


def with_geometry(recomputing: OperatorBase, geometry: str, site: tuple[Integral, Patch] | None = None) -> OperatorBase:
    """`site` is where the operator comes from, if from a form."""
    check_geometry(geometry)
    recomputing = _with_affine_cells(recomputing, *site) if site else recomputing
    if geometry == "recomputed":
        return recomputing
    storing = hoist(recomputing)  # this computes and allocates nothing until it is applied
    return storing if geometry == "stored" else min(storing, recomputing, key=_cost)


def chosen_geometry(recomputing: OperatorBase) -> str:
    """What "auto" stands for."""
    return "recomputed" if with_geometry(recomputing, "auto") is recomputing else "stored"


def _with_affine_cells(operator: OperatorBase, integral: Integral, patch: Patch) -> OperatorBase:
    """The operator with each affine cell's tangents taken at its centre, so that its tables show them to be uniform.

    It is not one to differentiate by the coordinates, since a change of those may bend the cells.
    """
    context, coordinates, centres = Context.of(operator), integral.coordinates, {}
    for side, cells in enumerate(patch.sides if context.backend.costs.by_cell else ()):
        if cells.share == 1 and coordinates.is_affine(cells.block):  # another rank's cells may be bent
            basis = cells.basis(integral.ceed, cells.element(coordinates.dofmap), 1, Rule(1, GAUSS))
            centres[FormField("dx", (), EVAL_GRAD, None, side).key] = tabulation_of(basis).plan
    if not centres:
        return operator

    def moved(binding: Binding) -> Binding:
        if binding.name in centres and binding.basis:
            return replace(binding, basis=as_at_first_point(centres[binding.name], binding.basis.Q))
        return binding

    def with_centres(term: Term) -> Term:
        action, plan = term.action, term.action.plan
        inputs = list(map(moved, action.inputs))
        return replace(
            term, action=Action(action.context, plan.graph, inputs, action.outputs, plan.points, action.parameters)
        )

    return DerivedOperator(context, list(map(with_centres, program_of(operator).terms)))


def _cost(operator: OperatorBase) -> float:
    """The time for one quadrature point, in operations."""
    return sum(max(_work(term), _wait_for_memory(term.action)) for term in program_of(operator).terms)


def _work(term: Term) -> float:
    """The physics, reading and interpolating each input, and the reverse for each output."""
    action = term.action
    fields = sum(_field_cost(action, f, term.inputs[f.vector] is VECTOR_ACTIVE) for f in action.inputs if f.map)
    fields += sum(field_cost(action, field, True) for field in action.outputs)
    return fields + sum(map(operations, action.plan.graph.nodes))


def _wait_for_memory(action: Action) -> float:
    """The roofline of threads that share its bandwidth. An entry comes from there once, however many cells read it."""
    costs, itemsize = action.context.backend.costs, action.context.dtype.itemsize
    maps = [m for side in (action.inputs, action.outputs) for _, m in {(f.vector, f.map) for f in side} if m]
    moved = sum(min(m.entries, m.length) * itemsize for m in maps)
    moved += sum(m.offsets.nbytes for m in set(maps) if m.offsets is not None)
    if not maps[0].elements or moved <= costs.cached_bytes:
        return 0.0
    return costs.contended_byte * moved / (maps[0].elements * action.plan.points)


def _field_cost(action: Action, field: Binding, is_active: bool) -> float:
    """Each of a straight simplex's tangents is one subtraction.

    Where kernels recompute an affine cell's geometry only once, both sides are spared alike, so both count in full.
    """
    if field.name == BY_CELL and action.context.backend.costs.computes_by_cell:
        return number_cost(action.context) * field.size
    is_of_simplex = field.map and field.basis and 2 < field.map.nodes == field.basis.dim + 1
    if is_active or field.mode != EVAL_GRAD or not (field.map and is_of_simplex):
        return field_cost(action, field, is_active)
    return number_cost(action.context) * field.map.nodes * field.map.components / action.plan.points + field.size
