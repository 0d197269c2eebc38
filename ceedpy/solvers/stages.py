"""The two ways to take a time method's stage: by a Solver, or explicitly with the inverse of the mass matrix."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from ..forms.api import Form, times, weak_form
from ..interface.errors import CeedError
from ..interface.memory.entrywise import Entrywise
from ..interface.memory.vector import Vector
from ..interface.parameters import Weight
from ..space.parameters import SharedParameters
from .explicit_sum import ExplicitSum, pays_to_divide
from .linearisation import Linearisation
from .preconditioners.cellwise import MassInverse
from .solver import Solver
from .time_methods import Stage, TimeMethod
from .workspace import like, rough, run

_IS_ZERO = Entrywise(lambda a, b: 1.0 * ((a == 0) & (b == 0)))


@dataclass
class State:
    t: float
    u: Vector
    mass: Vector | None = None
    """M(u), once it has been needed."""


def set_time(parameters: SharedParameters, t: float) -> None:
    if "t" in parameters:
        parameters["t"] = t


class SolvedStages:
    """For any M and any method."""

    def __init__(self, M: Form, F: Form, method: TimeMethod, dirichlet: Any, options: Mapping[str, Any]) -> None:
        self._M, self._F, self._weight, self._is_multistep = M, F, Weight(0), method.memory > 1
        self._solver = Solver(M if method.is_explicit else M + times(F, self._weight), dirichlet, **options)
        self.parameters = SharedParameters([self._solver.parameters, F.parameters])

    def begin_step(self) -> None:
        """The Solver notices changes by itself."""

    def take(self, stage: Stage, known: Sequence[State], t: float, dt: float) -> State:
        last = known[-1]
        set_time(self.parameters, last.t)
        reached, last.mass = last.mass, self._M @ last.u
        if reached is not None:  # if u or M was changed between steps, that jump must not count as a rate of change
            for state in known[:-1]:
                state.mass = last.mass - reached + state.mass
        rhs = stage.weights[-1] * last.mass
        for weight, state in zip(stage.weights, known[:-1]):
            if weight and state.mass:
                rhs.axpy(weight, state.mass)
        if stage.explicit:
            rhs.axpy(-stage.explicit * dt, self._F @ last.u)
        if self._weight["value"] != stage.implicit * dt:
            self._weight["value"] = stage.implicit * dt
        set_time(self.parameters, t)
        u = self._solver.solve(last.u, rhs)
        return State(t, u, self._M @ u if self._is_multistep else None)


class ExplicitStages:
    """For a linear M that is symmetric, positive definite and does not read t. Nothing here waits for the device."""

    def __init__(self, mass: Linearisation, F: Form, rtol: float) -> None:
        self._mass, self._F, self._inverse = mass, F, MassInverse(mass, rtol)
        self._version: list[object] | None = None
        self._sum = cache(partial(ExplicitSum, mass.form, weak_form(F)))
        self._sums: list[ExplicitSum] = []
        self.parameters = SharedParameters([mass.dirichlet.parameters, weak_form(F).parameters])

    @staticmethod
    def can_serve(mass: Linearisation) -> bool:
        if not mass.is_constant or "t" in mass.form.parameters:
            return False
        x, y = (mass.held.clear(rough(mass.state, seed)) for seed in (0, 1))
        there, back = (x.dot(mass.response(y)), y.dot(mass.response(x)))
        energy = x.dot(mass.response(x))
        return energy > 0 and math.isclose(there, back, abs_tol=energy * (1e-12 if x.dtype == "float64" else 1e-5))

    def begin_step(self) -> None:
        if self._mass.space.total((version := self._mass.version()) != self._version):
            if not self._inverse.update():
                raise CeedError(
                    "an explicit method needs the inverse of M, but M is singular, indefinite or ill-conditioned; "
                    'use an implicit method, such as "bdf2"'
                )
            space, inverse = self._mass.space, self._inverse
            ways = (False, True) if space.context.backend.is_precompiling else (pays_to_divide(space),)
            self._sums = [self._sum(inverse.is_lumped, may_divide) for may_divide in ways]
            for each in self._sums:
                each.use(inverse.diagonal)
            self._version = version

    def take(self, stage: Stage, known: Sequence[State], t: float, dt: float) -> State:
        mass, last, states, h = self._mass, known[-1].u, [state.u for state in known], stage.explicit * dt
        for less in self._sums:  # a bundle needs the kernels of each
            set_time(self.parameters, known[-1].t)
            (less.cells or self._F).apply(last, force := less.force)
            if mass.is_held and not self._inverse.is_lumped:  # M ties the boundary's motion to its neighbours'
                set_time(self.parameters, t)
                u = less(stage.weights, states, 0.0, force, last)
                force.axpy(1 / h, mass.response(mass.impose(u.copy()).axpy(-1, u)))
            u = less(stage.weights, states, h, self._inverse.before_diagonal(force), last)
        set_time(self.parameters, t)
        return State(t, mass.impose(u))


def check_is_invertible(mass: Linearisation) -> None:
    """By its rows, which show a part that has no time derivative. A zero diagonal is not enough: i M has one."""
    run(_IS_ZERO, [mass.jacobian.diagonal(), mass.response(rough(mass.state))], zeros := like(mass.state))
    if count := round(mass.held.clear(zeros).dot(zeros)):
        raise CeedError(
            f"an explicit method needs the inverse of M, but M leaves out {count:,} of the unknowns; "
            'use an implicit method, such as "bdf2"'
        )
