"""`Functional`: a number that is an integral of the unknown."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..interface import checks
from ..interface.constants import VECTOR_NONE
from ..interface.errors import CeedError
from ..interface.objects.operator_base import OperatorBase
from ..interface.parameters import Weight
from ..space.pairs import PairSpace
from ..space.parameters import SharedParameters
from ..space.patches import Patch
from ..space.space import DiscreteSpace
from .integral import Integral


class Functional:
    """A sum of integrals of numbers, which `Solver.gradient` differentiates. Make one with `Space.functional`."""

    __array_ufunc__ = None  # so that a NumPy number times it is left to __rmul__

    def __init__(self, space: DiscreteSpace, integrals: Sequence[Integral]) -> None:
        self._space, self._integrals = space, integrals

    @property
    def parameters(self) -> SharedParameters:
        """The keyword-only arguments of the pointwise functions."""
        return SharedParameters([integral.parameters for integral in self._integrals])

    def __repr__(self) -> str:
        return f"<Functional of {', '.join(integral.integrand.name for integral in self._integrals)}>"

    def __call__(self, u: Any) -> float:
        """Its value for a function of the space, with the fields and parameters as they now are."""
        given = self._space.joined if isinstance(self._space, PairSpace) else self._space.function
        vector, total = given("u", u), 0.0
        for integral, patch, operator in self._operators:
            each = self._space.ceed.Vector(operator.shape[0])
            operator.apply(vector if operator.shape[1] else VECTOR_NONE, each)
            factors = [*integral.lengths(patch), *(weight["value"] for weight in integral.weights)]
            total += math.prod(factors, start=float(np.sum(np.asarray(each), dtype=np.float64)))
        return self._space.total(total)

    def __add__(self, other: Any) -> "Functional":
        if not isinstance(other, Functional):
            return NotImplemented
        return Functional(self._space, [*self._integrals, *integrals_on(self._space, other, "the first")])

    def __radd__(self, other: Any) -> "Functional":
        """`sum` starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, factor: Any) -> "Functional":
        if not isinstance(factor, numbers.Number):
            return NotImplemented
        weight = Weight(checks.real("a functional's factor", factor))
        return Functional(self._space, [replace(i, weights=(*i.weights, weight)) for i in self._integrals])

    __rmul__ = __mul__

    def __neg__(self) -> "Functional":
        return self * -1

    def __sub__(self, other: Any) -> "Functional":
        return self + -other if isinstance(other, Functional) else NotImplemented

    @cached_property
    def _operators(self) -> list[tuple[Integral, Patch, OperatorBase]]:
        return [(i, patch, i.by_element(patch, self._space.dofmap)) for i in self._integrals for patch in i.patches]


def space_of(J: Functional) -> DiscreteSpace:
    return J._space


def integrals_on(space: DiscreteSpace, J: Functional, whose: str) -> Sequence[Integral]:
    """The functional's, if its unknown is a function of that space."""
    if space.layout != J._space.layout:
        raise CeedError(f"{J} is on another space than {whose}")
    space.context.check_same_backend("the functional", J._space.context)
    return J._integrals
