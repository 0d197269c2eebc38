"""The inverse of a mass matrix, with no sum over the unknowns, so that the host never waits for it.

A discontinuous space's is applied cell by cell: the reference cell's inverse, scaled to the operator's diagonal. That
is exact where a cell is affine and its density constant, as the diagonal alone is for a lumped mass. Chebyshev's
iteration does the rest.
"""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from ...elements.cells import Cell
from ...elements.discontinuous import discontinuous
from ...elements.quadrature import Rule
from ...interface.constants import BASIS_NONE, EVAL_INTERP, EVAL_NONE, GAUSS, VECTOR_ACTIVE
from ...interface.context import Context
from ...interface.execution.program import Program
from ...interface.execution.term import Term, identity_on
from ...interface.ir.basis_plan import BasisPlan, Factor, Path
from ...interface.memory.device_scalar import DOT, DeviceScalar
from ...interface.memory.entrywise import PRODUCT, Entrywise
from ...interface.memory.vector import Vector
from ...interface.objects.basis import ProductBasis
from ...interface.objects.operator import operator_with
from ...interface.objects.operator_base import program_of
from ...interface.objects.qfunction import QFunction
from ...space.dofmap import DofMap
from ...space.patches import Patch
from ...space.space import DiscreteSpace
from ..linearisation import Linearisation
from ..replay import Stamp, joined
from ..workspace import like, rough, run
from .base import Preconditioner
from .smoothers import ChebyshevStep, DiagonalSmoother, chebyshev

_MOST_STEPS = 400

_BEFORE = Entrywise(lambda r, inverse: np.sqrt(abs(inverse)) * r)
_RESIDUAL_BEFORE = Entrywise(lambda Ax, b, inverse: np.sqrt(abs(inverse)) * (b - Ax))


def _after(y: Any, inverse: Any, *, weight: Any) -> Any:
    return weight * np.sign(inverse) * np.sqrt(abs(inverse)) * y


def _advance(y: Any, inverse: Any, x: Any, before: Any, *, weight: Any, growth: Any, momentum: Any) -> Any:
    return growth * x - momentum * before + _after(y, inverse, weight=weight)


_AFTER, _ADVANCE = Entrywise(_after), Entrywise(_advance)


def has_cell_blocks(space: DiscreteSpace) -> bool:
    return any(_is_by_cell(part) for part in space.dofmap.parts.values())


class CellSmoother(DiagonalSmoother):
    """Jacobi's on the parts of a mixed space that are not discontinuous."""

    def __init__(self, problem: Linearisation, steps: list[ChebyshevStep]) -> None:
        super().__init__(problem.jacobian, problem.held, steps)
        self._cells = _reference_inverse(problem.space, _inverse_mass)
        self._scaled, self._solved = like(self.inverse), like(self.inverse)

    def prepare(self) -> Stamp:
        return joined([super().prepare(), self._cells.prepare()])

    def _start(self, b: Vector, x: Vector, weight: float) -> None:
        run(_BEFORE, [b, self.inverse], self._scaled)
        self._cells.launch(self._scaled, self._solved, False)
        run(_AFTER, [self._solved, self.inverse], x, weight)

    def _step(self, b: Vector, x: Vector, other: Vector, has_before: bool, weight: float, momentum: float) -> None:
        self.operator.apply(x, self._solved)
        run(_RESIDUAL_BEFORE, [self._solved, b, self.inverse], self._scaled)
        self._cells.launch(self._scaled, self._solved, False)
        inputs = [self._solved, self.inverse, x, other if has_before else x]
        run(_ADVANCE, inputs, other, weight, 1 + momentum, momentum if has_before else 0.0)

    def _finish(self, r: Vector, z: Vector, into: DeviceScalar) -> None:
        self._start(r, z, 1.0)
        into.table.run(DOT, [r, z], [], into=into)


class Cellwise(Preconditioner):
    """Block Jacobi for a form that is mostly a mass matrix."""

    def __init__(self, problem: Linearisation) -> None:
        self._smoother = CellSmoother(problem, [ChebyshevStep(1, 0)])

    def update(self, thorough: bool) -> None:
        self._smoother.update(thorough=False)

    def prepare(self) -> Stamp:
        return self._smoother.prepare()

    def apply(self, r: Vector, z: Vector) -> None:
        self._smoother.smooth(r, z, z, from_zero=True)


class MassInverse:
    """Of a symmetric positive definite `problem`, on its free unknowns: `diagonal` times `before_diagonal`.

    That last product is left to the caller, who has a pass over the vectors to make anyway.
    """

    def __init__(self, problem: Linearisation, rtol: float) -> None:
        self._problem, self._rtol = problem, max(rtol, 200 * float(np.finfo(problem.state.dtype).eps))
        self._smoother = self._jacobi = DiagonalSmoother(problem.jacobian, problem.held, [])
        self._x, self._spare, self.diagonal = like(problem.state), like(problem.state), self._jacobi.inverse
        self._by_cell: Program | None = None
        self.is_lumped = False
        """Whether the diagonal is all."""

    @property
    def steps(self) -> int:
        """Of Chebyshev's iteration. A direct inverse has none."""
        return len(self._smoother.steps)

    def update(self) -> bool:
        """Find the fewest steps that recover a rough vector to `rtol`. The result is whether any number does."""
        problem = self._problem
        b = problem.response(x := problem.held.clear(rough(problem.state)))
        enough = self._rtol * x.norm()

        def serves(steps: list[ChebyshevStep]) -> bool:
            self._smoother.steps = steps
            run(PRODUCT, [self.before_diagonal(b), self.diagonal], self._spare)
            return self._spare.axpy(-1, x).norm() <= enough

        self._smoother, self._by_cell, self.diagonal = self._jacobi, None, self._jacobi.inverse
        self._jacobi.update(thorough=False)
        self.is_lumped = serves([])
        if self.is_lumped:
            return True
        if has_cell_blocks(problem.space):
            self._by_cell = self._reference
            if serves([]):
                return True
            self._smoother = CellSmoother(problem, [])
            self._smoother.update(thorough=False)
        self.diagonal = like(x)
        self.diagonal.set_value(1)
        self._smoother.estimate()
        count = 2
        while count <= _MOST_STEPS:
            # The lowest eigenvalue for which that many steps reach rtol.
            if serves(chebyshev(count, math.tanh(math.acosh(1 / self._rtol) / count / 2) ** 2)):
                return True
            count += 1 + count // 6
        return False

    def before_diagonal(self, b: Vector) -> Vector:
        """The result may be b, or is overwritten by the next call."""
        if self.steps:
            self._smoother.prepare()
            return self._smoother.smooth(b, self._x, self._spare, from_zero=True)[0]
        if self._by_cell:
            self._by_cell.run(b, self._x, False)
            return self._x
        return b

    @cached_property
    def _reference(self) -> Program:
        return _reference_inverse(self._problem.space, _diagonal_over_mass)


def _is_by_cell(part: DofMap) -> bool:
    return part.family == "discontinuous" and part.degree > 0


def _reference_inverse(space: DiscreteSpace, matrix: Callable[[Cell, int], np.ndarray]) -> Program:
    context, terms, others = Context.of(space.ceed), list[Term](), np.ones(space.size, bool)
    for part in filter(_is_by_cell, space.dofmap.parts.values()):
        others[part.start :][: part.size] = False
        qf = QFunction(context, np.positive)
        qf.add_input("r", part.components, EVAL_INTERP)
        qf.add_output("z", part.components, EVAL_NONE)
        for block, element in enumerate(part.elements):
            factors = [Factor.of(matrix(cell, part.degree)) for cell in element.cell.factors]
            plan = BasisPlan.of(element.cell.dim, [factors], {EVAL_INTERP: [[Path((0,) * len(factors))]]})
            nodes, basis = Patch(block).restriction(space.ceed, part), ProductBasis(context, plan, part.components)
            fields = {"r": (nodes, basis, VECTOR_ACTIVE), "z": (nodes, BASIS_NONE, VECTOR_ACTIVE)}
            terms += program_of(operator_with(qf, fields, "", context)).terms
    return Program(context, [*terms, identity_on(context, others)] if others.any() else terms)


def _reference_mass(cell: Cell, degree: int) -> np.ndarray:
    points, weights = Rule(degree + 1, GAUSS).on(cell)
    values = discontinuous(cell, degree).tabulate(points)[0]
    return values.T @ (weights[:, None] * values)


@cache
def _inverse_mass(cell: Cell, degree: int) -> np.ndarray:
    """Of the reference cell's mass matrix, once that is scaled to have ones on its diagonal."""
    roots = np.sqrt(np.diag(mass := _reference_mass(cell, degree)))
    return np.linalg.inv(mass / np.outer(roots, roots))


@cache
def _diagonal_over_mass(cell: Cell, degree: int) -> np.ndarray:
    """It is the same for any multiple of the reference cell's mass matrix, and so in every affine cell."""
    roots = np.sqrt(np.diag(_reference_mass(cell, degree)))
    return roots[:, None] * _inverse_mass(cell, degree) / roots
