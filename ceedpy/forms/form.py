"""`WeakForm`: the inside of a `Form`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from ..interface.execution.term import Term
from ..interface.objects.operator_base import OperatorBase, program_of, weighted
from ..interface.parameters import Weight
from ..space.parameters import SharedParameters
from ..space.space import DiscreteSpace
from .geometry import with_geometry
from .integral import Integral
from .state import History


class Summand(NamedTuple):
    integral: Integral
    geometry: str
    operators: list[OperatorBase]
    """One for each patch."""
    history: History | None = None

    @classmethod
    def on(cls, space: DiscreteSpace, integral: Integral, geometry: str) -> "Summand":
        operators = [
            with_geometry(integral.tested(patch, space.dofmap), geometry, (integral, patch))
            for patch in integral.patches
        ]
        return cls(integral, geometry, operators)

    def times(self, weight: Weight) -> "Summand":
        """It shares this one's parameters, fields and stored values, and follows changes to the weight."""
        integral = replace(self.integral, weights=(*self.integral.weights, weight))
        return self._replace(integral=integral, operators=[weighted(operator, weight) for operator in self.operators])


class WeakForm(NamedTuple):
    space: DiscreteSpace
    summands: Sequence[Summand]

    @property
    def parameters(self) -> SharedParameters:
        return SharedParameters([summand.integral.parameters for summand in self.summands])

    @property
    def terms(self) -> list[Term]:
        return [term for s in self.summands for operator in s.operators for term in program_of(operator).terms]

    @property
    def histories(self) -> list[History]:
        """Each once, though a form may be in a sum twice."""
        return list(dict.fromkeys(summand.history for summand in self.summands if summand.history))

    def reads(self, argument: Literal["u", "du"]) -> bool:
        """Whether any of the pointwise functions depends on the unknown's value, or on its gradient, curl or div."""
        names = {list(dofmap.arguments(name))[argument == "du"] for name, dofmap in self.space.dofmap.parts.items()}
        return any(names & summand.integral.integrand.needs for summand in self.summands)
