"""Total derivatives through a solve.

With the Jacobian A, the adjoint λ solves Aᵀλ = ∂J/∂u at the free unknowns. Then for Dirichlet values g,
dJ/dp = ∂J/∂p − λ·∂F/∂p + (∂J/∂u − Aᵀλ)·∂g/∂p.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..forms.functional import Functional, integrals_on
from ..forms.integral import Integral
from ..forms.partials import Partials
from ..forms.variables import (
    Field,
    Geometry,
    Parameter,
    Variable,
    check_has_no_state,
    shape_space,
    variable_named,
    vectors_named,
)
from ..interface import checks
from ..interface.errors import CeedError
from ..interface.memory.vector import Vector
from ..space import dirichlet_slopes
from ..space.parameters import SharedParameters, as_argument
from .adjoint import Adjoint
from .newton import Step


class Gradients:
    """It keeps the derivatives of the form, and those of each functional while that lives."""

    def __init__(self, adjoint: Adjoint) -> None:
        self._adjoint, self.problem = adjoint, adjoint.problem
        self.integrals = [integral for integral, _ in self.problem.integrals]
        self._functionals: WeakKeyDictionary[Functional, Partials] = WeakKeyDictionary()

    def of(self, J: Any, u: Any, wrt: Any, history: list[Step]) -> dict[str, Any]:
        check_has_no_state(self.integrals)
        space, own = self.problem.space, self._integrals_of(J)
        integrals = [*self.integrals, *own]
        variables = {name: self.variable(name, own) for name in names_in("wrt", wrt)}
        self.problem.state.copy_from(space.function("u", u))
        if isinstance(J, Functional) and J not in self._functionals:
            self._functionals[J] = Partials(space, own, self.problem.state, is_tested=False)
        direct = self._functionals[J] if own else None
        load = direct.pulled_back(None, 1.0) if direct else space.function("J", J)
        multiplier = self._adjoint.solve(load, history)

        @cache
        def reactions() -> np.ndarray:
            return np.asarray(load - self._adjoint.transposed.jacobian @ multiplier, np.float64)[self.problem.fixed]

        def total(variable: Variable) -> Any:
            result = self._form.pulled_back(variable, multiplier)
            result *= -1
            if direct:
                result += direct.pulled_back(variable, 1.0)
            if (more := self._through_conditions(variable, integrals, reactions)) is not None:
                result += more
            return result if isinstance(result, Vector) else result[()]

        return {name: multiplier if variable is None else total(variable) for name, variable in variables.items()}

    def variable(self, name: str, more: Sequence[Integral] = ()) -> Variable | None:
        """None for the right-hand side. `more` are a functional's integrals."""
        integrals = [*self.integrals, *more]
        parameters = SharedParameters([self.problem.dirichlet.parameters, *(i.parameters for i in integrals)])
        if as_argument(name) == "rhs" and "rhs" not in parameters and not vectors_named("rhs", integrals):
            return None
        return variable_named(name, self.problem.space, integrals, parameters)

    def _integrals_of(self, J: Any) -> Sequence[Integral]:
        if isinstance(J, Functional):
            return integrals_on(self.problem.space, J, "the solver's form")
        if not (isinstance(J, Vector) or (isinstance(J, np.ndarray) and J.size == self.problem.space.size)):
            raise CeedError(
                "J must be a functional, as V.functional makes, or a Vector of a function's derivatives by the "
                f"{self.problem.space.size} entries of u, not {checks.describe(J)}"
            )
        return []

    def _through_conditions(
        self, variable: Variable, integrals: Sequence[Integral], reactions: Callable[[], np.ndarray]
    ) -> Any:
        """None if the Dirichlet values do not depend on the variable."""
        dirichlet, space = self.problem.dirichlet, self.problem.space
        if isinstance(variable, Parameter) and variable.name in dirichlet.parameters:
            return dirichlet_slopes.by_parameter(dirichlet, space, variable.name, reactions())
        if isinstance(variable, Geometry) and dirichlet_slopes.follows_geometry(dirichlet):
            return dirichlet_slopes.by_geometry(dirichlet, shape_space(space), reactions())
        vectors = vectors_named(variable.name, integrals) if isinstance(variable, Field) else []
        if dirichlet_slopes.reads(dirichlet, vectors):
            (result := space.ceed.Vector(len(vectors[0]))).set_array(
                dirichlet_slopes.by_vector(dirichlet, space, vectors, reactions())
            )
            return result
        return None

    @cached_property
    def _form(self) -> Partials:
        return Partials(self.problem.space, self.integrals, self.problem.state, is_tested=True)


def names_in(what: str, given: Any) -> list[str]:
    if not isinstance(given, Iterable):
        raise CeedError(f"{what} must be a name or a list of names, not {checks.describe(given)}")
    return [checks.instance(f"a name in {what}", name, str) for name in ([given] if isinstance(given, str) else given)]
