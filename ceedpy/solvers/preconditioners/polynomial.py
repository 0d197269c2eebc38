"""p-multigrid: the degree is halved down to 1, where algebraic multigrid takes over."""

from typing import NamedTuple

import numpy as np

from ...elements.lagrange import lagrange
from ...interface.objects.operator_base import program_of, summed_over
from ...space.space import DiscreteSpace
from ..linearisation import Derivative, Linearisation
from ..matrix_free import MatrixFree
from ..potentials import LinearOnPotentials, OnPotentials
from ..sparse.assembly import DenseCells
from ..workspace import Fixed, compile_ahead
from . import algebraic
from .auxiliary import AuxiliarySpaces, Hiptmair, least_steps
from .base import Strong
from .cycle import RESIDUAL, Below, Inverse, Level
from .schwarz import SchwarzSmoother, leading_integral
from .smoothers import DiagonalSmoother, chebyshev


class Smoothing(NamedTuple):
    """Chebyshev steps before and after each coarser level."""

    finest: int
    lower: int
    quadratic: int
    """At degree 2, unless that is the finest."""
    algebraic: int
    schwarz: bool = False
    repeats: bool = False
    """Whether the algebraic cycle is run twice where the components are coupled."""


JACOBI = Smoothing(2, 3, 3, 2)
SCHWARZ = Smoothing(3, 6, 16, 6, True)
"""For stretched cells. Nothing but smoothing helps there, and steps on the lower levels cost little."""


class PolynomialMultigrid(Strong):
    """No level's operator is constrained. Its smoother leaves the fixed unknowns zero, and so does the prolongation."""

    def __init__(
        self, problem: Linearisation | LinearOnPotentials, dtype: np.dtype, smoothing: Smoothing = JACOBI
    ) -> None:
        super().__init__(problem, dtype)
        self._stages, self._smoothing = list[_Stage](), smoothing
        has_potentials = bool(problem.space.dofmap.orientations)
        fine = problem.for_smoothing(problem.space, problem.fixed, problem.state)
        while (space := _coarser(fine.space)) is not None:
            coarse = fine.for_smoothing(space, problem.dirichlet.fixed_on(space), space.unset())
            if self._stages:
                A, steps = fine.operator(dtype), smoothing.lower if fine.space.degree > 2 else smoothing.quadratic
            else:
                A, steps = problem.to_smooth(dtype), smoothing.finest
            steps = max(steps, least_steps(fine.space)) if has_potentials else steps
            arguments = A, Fixed(fine.context(dtype), fine.fixed), chebyshev(steps)
            leading = leading_integral(fine) if smoothing.schwarz else None
            smoother = SchwarzSmoother(*arguments, fine, leading) if leading else DiagonalSmoother(*arguments)
            hiptmair = Hiptmair(OnPotentials(fine, problem.dirichlet), dtype, steps) if has_potentials else None
            self._stages.append(_Stage(smoother, fine, coarse, problem.is_constant, hiptmair))
            fine = coarse
        self._bottom, self._cells = fine, DenseCells(program_of(fine.operator(dtype, "recomputed")))
        self._auxiliary = AuxiliarySpaces(OnPotentials(fine, problem.dirichlet), dtype) if has_potentials else None
        algebraic.get_ready(fine.context(dtype), problem.space.total(problem.space.size))

    def update(self, thorough: bool) -> None:
        for stage in self._stages:
            stage.update(thorough)
        if thorough:
            assembled = self._assembled(self._bottom, self._cells())
            nodal = algebraic.repeated_multigrid if self._smoothing.repeats else algebraic.algebraic_multigrid
            self.inverse = (self._auxiliary.inverse if self._auxiliary else nodal)(assembled, self._smoothing.algebraic)
            for stage in reversed(self._stages):
                self.inverse = stage.above(self.inverse)


def _coarser(space: DiscreteSpace) -> DiscreteSpace | None:
    """Below a discontinuous space lies the continuous one, since smoothing removes the jumps that a penalty weighs."""
    if space.dofmap.family == "discontinuous":
        return space.with_degree(space.degree, lagrange) if space.degree else None
    degree = space.dofmap.elements[0].coarser_degree
    return None if degree is None else space.with_degree(degree)


class _Stage:
    """A degree above 1, and the ways between it and the next."""

    def __init__(
        self,
        smoother: DiagonalSmoother,
        fine: Derivative,
        coarse: Derivative,
        is_constant: bool,
        hiptmair: Hiptmair | None,
    ) -> None:
        self._hiptmair = hiptmair
        self._smoother, self._fine, self._coarse, dtype = smoother, fine, coarse, smoother.inverse.dtype
        up = fine.space.interpolation_from(coarse.space, dtype)
        self._transfers = [MatrixFree(program_of(way)) for way in (summed_over(up.T, coarse.space.sharing), up)]
        self._sampling = None if is_constant else coarse.space.interpolation_from(fine.space)
        programs = [way.program for way in self._transfers] + ([program_of(self._sampling)] if self._sampling else [])
        compile_ahead(fine.context(dtype), programs, [RESIDUAL])

    def update(self, thorough: bool) -> None:
        self._smoother.update(thorough)
        if self._hiptmair:
            self._hiptmair.smoother.update(thorough)
        if self._sampling:
            self._sampling.apply(self._fine.state, self._coarse.state)

    def above(self, inverse: Inverse) -> Level:
        b, x = (self._coarse.space.unset(self._smoother.inverse.dtype) for _ in range(2))
        beside = [self._hiptmair.correction] if self._hiptmair else []
        return Level(self._smoother, Below(self._transfers[0], self._transfers[1], inverse, b, x), beside)
