"""The L2 projection of a pointwise function."""

from collections.abc import Callable, Mapping
from typing import Any

from ..elements.point_values import PointValues
from ..interface.errors import CeedError
from ..interface.memory.vector import Vector
from ..interface.objects.operator_base import DerivedOperator, program_of
from ..space.dofmap import Coefficient
from ..space.space import DiscreteSpace
from .arguments import Where
from .integral import integral, state_points
from .integrand import Integrand

Inverse = Callable[[Vector], Vector]

_inverse_of: Callable[[Any], Inverse]


def invert_with(inverse_of: Callable[[Any], Inverse]) -> None:
    """The solvers lie above the forms, so they hand down the way from a form M to the function that solves M(u) = b."""
    global _inverse_of
    _inverse_of = inverse_of


class MassSolvers:
    """Of one Space, by the rule. Each holds a dozen vectors, so it is kept only from its second use on."""

    def __init__(self, space: Any) -> None:
        self._space, self._kept = space, dict[Any, Inverse | None]()

    def solve(self, quadrature: Any, b: Vector) -> Vector:
        is_repeated, inverse = quadrature in self._kept, self._kept.pop(quadrature, None)  # so no other thread has it
        inverse = inverse or _inverse_of(self._space.form(lambda u: (u, 0), quadrature=quadrature))
        u, self._kept[quadrature] = inverse(b), inverse if is_repeated else None
        return u


def default_degree(space: DiscreteSpace, integrand: Integrand, fields: Mapping[str, Coefficient]) -> int:
    """The space's, or as much of it as a state's points can tell."""
    return min(space.degree, (state_points(integrand, fields) or space.degree + 1) - 1)


def projection(
    space: DiscreteSpace,
    integrand: Integrand,
    fields: Mapping[str, Coefficient],
    target: DiscreteSpace,
    solvers: MassSolvers,
    quadrature: Any,
) -> Vector:
    """`fields` include the function of `space` that the integrand reads. `solvers` are the target's.

    Both sides have one rule, so that a function of the target comes back exactly, on curved cells too.
    """
    if len(target.dofmap.parts) > 1:
        raise CeedError('onto is mixed; project onto each part, as in onto=W["u"]')
    if integrand.size != target.value_size:
        raise CeedError(
            f"{integrand.name} returns shape {integrand.results['f0']}, but onto has values of shape "
            f"{target.dofmap.shape}"
        )
    if quadrature is None and isinstance(element := target.dofmap.elements[0], PointValues):
        quadrature = element.rule.size
    elif quadrature is None:
        points = state_points(integrand, fields) or 0
        quadrature = points if points > target.degree else max(space.degree, target.degree) + 2
    elif quadrature == "lobatto":
        space = target  # whose degree decides the rule
    load = integral(space, integrand, fields, Where(None, None, False), quadrature, 0)
    if load.rule.size <= target.degree:
        raise CeedError(f"a projection onto degree {target.degree} needs a quadrature of at least {target.degree + 1}")
    terms = [term for patch in load.patches for term in program_of(load.tested(patch, target.dofmap)).terms]
    (zero := target.unset()).set_value(0)
    DerivedOperator(target.context, terms).apply(zero, b := target.unset())
    if not b.norm() < float("inf"):
        raise CeedError(f"cannot project {integrand.name}: it is not finite everywhere")
    return solvers.solve(quadrature, b)
