"""Forms on a pressure's space that stand for its Schur complement, with coefficients from each cell's mean Symbol.

Viscosity makes it a mass matrix, and inertia a Laplacian; with both, the inverses add (Cahouet and Chabard, 1988).
Wind adds a source to the Laplacian's problem, as in the pressure convection-diffusion preconditioner of Kay, Loghin and
Wathen (2002). The pressure's own block is added to both forms.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...elements.discontinuous import discontinuous
from ...forms.arguments import Where, arguments, results
from ...forms.form import Summand, WeakForm
from ...forms.integral import Integral, integral
from ...forms.integrand import Integrand
from ...interface.execution.program import Program
from ...interface.memory.entrywise import Entrywise
from ...interface.memory.parts import Window
from ...interface.memory.vector import Vector, part_of
from ...space.dofmap import Coefficient
from ...space.space import DiscreteSpace
from ..linearisation import Linearisation
from ..matrix_free import MatrixFree
from ..workspace import QUOTIENT, like, run
from .blocks import Blocks
from .constants import floating_parts, responses
from .constraints import Constraint, Symbol

_CELLS, _INTERIOR, _BOUNDARY = Where(None, None, False), Where(None, None, True), Where("all", None, False)
_ABOVE = Entrywise(lambda x, *, least: 1.0 * (abs(x) > least))
_LEAST_VISCOSITY = 1e-4
"""Of the inertia times h², for regions that have no viscosity."""
_LEAST_FREEDOM = 0.05
"""It keeps the mass matrix definite where the interpolant of zeros and ones swings below zero."""
_WHEN_CLOSED, _WHEN_CLOSED_WITH_WIND = 1.5, 2.0
"""In a closed box, the mass matrix over the viscosity nearly bounds the Schur complement from above. This factor puts
the velocity's eigenvalues among the pressure's, and not at their end. A free boundary raises the latter by itself."""


class SchurForms:
    """`mass`, `laplacian` and `convection` are None where the constraint needs none."""

    def __init__(self, blocks: Blocks, constraint: Constraint) -> None:
        self._constraint, self._blocks, has = constraint, blocks, constraint.has
        self._space = space = self._blocks.spaces[constraint.pressure]
        velocities = self._blocks.spaces[constraint.velocity]
        cells = DiscreteSpace(space.ceed, space.mesh, discontinuous, 0, int(has.flat().sum()), space.coordinates)
        self._means, self._volumes, self._is_open = cells.unset(), cells.unset(), velocities.unset()
        self._fields = {"k": Coefficient(cells.dofmap, self._means), "m": Coefficient(velocities.dofmap, self._is_open)}
        self._means.set_value(0)
        mass: Callable[..., Any] = self._mass
        if velocities.dofmap.family == "lagrange":
            self._fields["free"], mass = _freedom(blocks, constraint.velocity), self._mass_between_walls
        self._viscosities = Window(cells.context, 0, cells.dofmap.count)
        _program(cells, [_integral(cells, lambda: (1.0, 0), {}, _CELLS)]).run(self._means, self._volumes, False)
        self._loads = _program(cells, constraint.integrals(blocks, cells.dofmap))

        own, is_continuous = self._blocks.diagonal(constraint.pressure), space.dofmap.family == "lagrange"
        has_wind = has.viscosity and has.wind.any() and is_continuous
        self.mass = self._problem(own, {mass: _CELLS}) if has.viscosity else None
        self.laplacian = self.convection = None
        if has.inertia.diagonal().all() or has_wind:
            terms = {self._diffusion: _CELLS, self._outlets: _BOUNDARY}
            self.laplacian = self._problem(own, terms if is_continuous else terms | {self._jumps: _INTERIOR})
        if self.laplacian and has_wind:
            convection = _integral(space, self._convection, self._fields, _CELLS)
            self.convection = MatrixFree(_program(space, [convection], "auto"), self.laplacian.held)

    def update(self) -> None:
        self._loads.run(self._volumes, integrals := like(self._means), False)
        run(QUOTIENT, [integrals, self._volumes], self._means)
        if self.mass and self._constraint.pressure in self._blocks.problem.found(floating_parts):
            part_of(self._means, self._viscosities).scale(_WHEN_CLOSED_WITH_WIND if self.convection else _WHEN_CLOSED)
        if self.laplacian:
            pushed, size = responses(self._blocks.problem, self._constraint.pressure)[self._constraint.velocity]
            run(_ABOVE, [pushed], self._is_open, np.finfo(pushed.dtype).eps ** 0.5 * size)

    def _problem(self, own: list[tuple[Integral, str]], terms: Mapping[Any, Where]) -> Linearisation:
        added = [(_integral(self._space, f, self._fields, where), "auto") for f, where in terms.items()]
        return self._blocks.on_part(self._constraint.pressure, [*added, *own])

    def _viscosity(self, symbol: Symbol, h: Any) -> Any:
        return symbol.viscosity + _LEAST_VISCOSITY * np.trace(symbol.inertia) * h**2

    def _mobility(self, k: Any, width: Any) -> Any:
        """Viscosity holds back the widest motions as some inertia would, so this is finite where there is none."""
        symbol = self._constraint.unpacked(k)
        drag = symbol.inertia + symbol.viscosity / width**2 * np.eye(self._constraint.dim)
        size = np.trace(drag)
        return _over(symbol.dilation.T @ np.linalg.inv(drag / size) @ symbol.push, size)

    def _mass(self, u: Any, k: Any, h: Any) -> tuple[Any, Any]:
        symbol = self._constraint.unpacked(k)
        coupling = np.sum(symbol.push * symbol.dilation) / self._constraint.dim
        return -_over(coupling, self._viscosity(symbol, h)) * u, 0

    def _mass_between_walls(self, u: Any, k: Any, h: Any, free: Any) -> tuple[Any, Any]:
        """A pressure moves little where few velocities are free. Without this weight, the cells in a box's edges and
        corners have the smallest eigenvalues, which on tetrahedra are then five times as small."""
        return self._mass(np.clip(free, _LEAST_FREEDOM, 1) * u, k, h)

    def _diffusion(self, du: Any, k: Any, *, width: Any) -> tuple[Any, Any]:
        return 0, -self._mobility(k, width) @ du

    def _convection(self, u: Any, k: Any, h: Any, *, width: Any) -> tuple[Any, Any]:
        symbol = self._constraint.unpacked(k)
        wind = -symbol.wind if self._blocks.problem.is_transposed else symbol.wind
        return 0, self._mobility(k, width) @ _over(wind, self._viscosity(symbol, h)) * u

    def _outlets(self, u: Any, du: Any, k: Any, m: Any, n: Any, h: Any, *, width: Any) -> tuple[Any, Any]:
        """Nitsche's terms hold the pressure wherever a constant one would push on u."""
        through = (m @ n) ** 2 if self._fields["m"].dofmap.orientations else np.sum((m * n) ** 2)
        along = np.where(through > 1e-6 * np.sum(m**2), 1, 0) * (n @ self._mobility(k, width))
        return along @ du - 2 * self._penalty * (along @ n) / h * u, along * u

    def _jumps(self, u: Any, du: Any, k: Any, n: Any, h: Any, *, width: Any) -> tuple[Any, Any]:
        """The symmetric interior penalty method, weighted so that the mobility may jump."""
        along = [n @ self._mobility(side, width) for side in k]
        first, second, jump = along[0] @ n / h[0], along[1] @ n / h[1], u[0] - u[1]
        along = [along[0] * _over(second, first + second), along[1] * _over(first, first + second)]
        flux = along[0] @ du[0] + along[1] @ du[1] - 2 * self._penalty * (along[0] @ n) / h[0] * jump
        return [flux, -flux], [along[0] * jump, along[1] * jump]

    @property
    def _penalty(self) -> int:
        return (self._space.degree + 1) ** 2


def _freedom(blocks: Blocks, velocity: str) -> Coefficient:
    """A scalar that is 0 at the nodes where all of the velocity is fixed, and otherwise 1. A slip wall is a mirror."""
    space, is_free = blocks.spaces[velocity], np.ones(blocks.space.size, bool)
    is_free[blocks.problem.fixed] = False
    at_nodes = is_free[blocks.space.windows[velocity].start :][: space.size].reshape(space.components, -1).any(0)
    (vector := Vector(space.context.local, at_nodes.size)).set_array(at_nodes.astype(space.context.dtype))
    return Coefficient(space.dofmap.with_components(1), vector)


def _over(numerator: Any, denominator: Any) -> Any:
    return np.where(denominator == 0, 0, numerator / denominator)


def _width(space: DiscreteSpace) -> float:
    points = space.mesh.parts.points
    low, high = points.min(0), points.max(0)
    largest = space.sharing.largest if space.sharing else float
    return max(largest(b) + largest(-a) for a, b in zip(low, high))


def _integral(space: DiscreteSpace, f: Callable[..., Any], fields: Mapping[str, Coefficient], where: Where) -> Integral:
    dim, functions = space.coordinates.dofmap.components, {name: k.dofmap for name, k in fields.items()}
    offered = arguments(f, {"u": space.dofmap, **functions}, dim, where)
    integrand = Integrand(f, offered, results(space.dofmap, dim, where), ["u"])
    if "width" in integrand.parameters:
        integrand.parameters["width"] = _width(space)
    return integral(space, integrand, fields, where, space.degree + 1, 0)


def _program(space: DiscreteSpace, integrals: list[Integral], geometry: str = "recomputed") -> Program:
    return Program(space.context, WeakForm(space, [Summand.on(space, i, geometry) for i in integrals]).terms)
