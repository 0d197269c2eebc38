"""Algebraic multigrid. The host makes its matrices, and its cycle runs on the device."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...interface.context import Context
from ...interface.memory.vector import Vector
from ...parallel.halo import Halo
from ...space.pairs import PairSpace
from ..sparse import threaded
from ..sparse.assembly import Assembled
from ..sparse.device import TRANSFERS, DeviceMatrix
from ..sparse.distributed import RowMatrix, Split
from ..workspace import compile_ahead
from . import aggregation
from .cycle import RESIDUAL, Below, Inverse, Level, Twice
from .direct import Factorised
from .smoothers import SMOOTHING, STEPPING, ChebyshevStep, Smoother, chebyshev

LARGEST_FACTORISED = 2000
"""A matrix with no more unknowns is not coarsened at all."""
_COARSEST = 800
_LARGEST_DENSE_ON_HOST = 200
"""A dense inverse is a kernel, so the whole cycle can be recorded. That matters most where the problem is tiny."""
_MOST_VISITS = 8
"""Of one level in one cycle. Beyond that, launching the small levels' kernels would take longer than the large ones."""
_WORK_DECAY = 0.7
"""A level is visited twice where that leaves it no more than this share of the work on the level above."""
_STEPS_BELOW, _VISITS_BELOW = 2, 2
"""For the coarser levels of a cycle that is repeated. More of either costs launches, and saves no iterations."""


def get_ready(context: Context, unknowns: float) -> None:
    """Compile in the background, for a problem of that size. A small one's matrix is never coarsened."""
    products = list(TRANSFERS)
    if unknowns > LARGEST_FACTORISED:
        products = [*TRANSFERS, *STEPPING, RESIDUAL]
        compile_ahead(context, [], SMOOTHING)
    context.backend.compile_ahead([operation.sparse_plan(context.dtype) for operation in products])


def algebraic_multigrid(assembled: Assembled, steps: int, most_visits: int = _MOST_VISITS) -> Inverse:
    """With that many Chebyshev steps before and after each coarser level."""
    hierarchy, top = Hierarchy.of(assembled, steps, most_visits)
    return on_space(assembled, hierarchy.inverse(top, LARGEST_FACTORISED, 1))


def repeated_multigrid(assembled: Assembled, steps: int) -> Inverse:
    """For a block of a mixed problem, whose iterations follow the error that its inverse leaves. Where aggregates carry
    the rigid motions, the first coarsening leaves over half of a smooth error however well the rest is solved."""
    if assembled.is_of_scalars or assembled.matrix.rows.total <= LARGEST_FACTORISED:
        return algebraic_multigrid(assembled, steps)
    hierarchy, top = Hierarchy.of(assembled, _STEPS_BELOW, _VISITS_BELOW)
    diagonal = threaded.diagonal(top.A.local)
    smoother = hierarchy._replace(steps=chebyshev(steps)).smoother(top.A, diagonal)
    return on_space(assembled, Twice(Level(smoother, hierarchy.below(top, diagonal, smoother.largest, 2))))


def below_smoother(assembled: Assembled, smoother: Smoother, steps: int) -> Level:
    """A V-cycle whose first level has a smoother of its own, for an operator that is like the matrix."""
    hierarchy, top = Hierarchy.of(assembled, steps, 1)
    below = hierarchy.below(top, threaded.diagonal(top.A.local), smoother.largest, 1)
    return Level(smoother, _between_ranks(assembled, below) if below and assembled.space.sharing else below)


def factorised(assembled: Assembled) -> Inverse:
    null, is_on_pairs = assembled.modes[:, assembled.is_null], isinstance(assembled.space, PairSpace)
    return on_space(assembled, Factorised(assembled.matrix, null, is_on_pairs))


class Grid(NamedTuple):
    A: RowMatrix
    nodes: np.ndarray | None
    """Of each unknown. None if no component reads another, and the modes are their constants."""
    modes: np.ndarray
    """The smoothest errors, as [unknown, mode]."""


class Hierarchy(NamedTuple):
    context: Context
    is_null: np.ndarray
    """For each mode."""
    steps: list[ChebyshevStep]
    most_visits: int

    @classmethod
    def of(cls, assembled: Assembled, steps: int, most_visits: int = _MOST_VISITS) -> tuple["Hierarchy", Grid]:
        top = Grid(assembled.matrix, None if assembled.is_of_scalars else assembled.nodes, assembled.modes)
        return cls(_context(assembled), assembled.is_null, chebyshev(steps), most_visits), top

    def inverse(self, grid: Grid, small: int = _COARSEST, visits: int = 1) -> Inverse:
        """For a level that a cycle `visits` that often."""
        context, A = self.context, grid.A
        if A.rows.total <= small:
            direct = Factorised(A, grid.modes[:, self.is_null])
            is_sparse_quicker = context.backend.memory.on_host and A.rows.total > _LARGEST_DENSE_ON_HOST
            return direct if is_sparse_quicker else direct.on_device(context)
        smoother = self.smoother(A, diagonal := threaded.diagonal(A.local))
        return Level(smoother, self.below(grid, diagonal, smoother.largest, visits))

    def smoother(self, A: RowMatrix, diagonal: np.ndarray) -> Smoother:
        smoother = Smoother(DeviceMatrix(self.context, A), _vector(self.context, A.rows), self.steps)
        smoother.inverse.set_array(_reciprocals(diagonal))
        smoother.estimate()
        return smoother

    def through(self, P: RowMatrix, inverse: Inverse, R: RowMatrix | None = None) -> Below:
        """From a prolongation, and its transpose if that is at hand."""
        down, up = (DeviceMatrix(self.context, matrix) for matrix in (R or P.transposed(), P))
        return Below(down, up, inverse, _vector(self.context, P.columns), _vector(self.context, P.columns))

    def below(self, grid: Grid, diagonal: np.ndarray, largest: float, visits: int) -> Below | None:
        A = grid.A
        if grid.nodes is None:
            P, nodes, modes = aggregation.of_scalars(A, diagonal, grid.modes)
        else:
            P, nodes, modes = aggregation.of_blocks(A, _reciprocals(diagonal), largest, grid.nodes, grid.modes)
        if not 0 < P.columns.total < 0.9 * A.rows.total:  # as for a mass matrix, which the smoother alone serves
            return None
        R = P.transposed()
        coarse = R @ (A @ P)
        twice = P.columns.total > _COARSEST and 2 * visits <= self.most_visits
        count = 2 if twice and 2 * coarse.entries <= _WORK_DECAY * A.entries else 1
        inverse = self.inverse(Grid(coarse, nodes, modes), _COARSEST, visits * count)
        return self.through(P, inverse, R)._replace(visits=count)


def _reciprocals(diagonal: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.where(diagonal != 0, 1 / diagonal, 0)


def _context(assembled: Assembled) -> Context:
    return replace(assembled.space.context.local, dtype=assembled.matrix.local.dtype)


def _vector(context: Context, split: Split) -> Vector:
    """It shares no entry, but its sums run over all ranks."""
    sharing = Halo(split.comm, {}, split.count, 1, owns=True) if split.comm else None
    return Vector(replace(context, sharing=sharing), split.count)


def on_space(assembled: Assembled, inverse: Inverse) -> Inverse:
    return _between_ranks(assembled, inverse) if assembled.space.sharing else inverse


def _between_ranks(assembled: Assembled, inverse: Inverse) -> Below:
    """From a space's vectors, whose shared entries have a copy on each rank, to those with only the owned entries."""
    context, rows = _context(assembled), assembled.matrix.rows
    down, up = (DeviceMatrix(context, matrix) for matrix in assembled.transfers())
    return Below(down, up, inverse, _vector(context, rows), _vector(context, rows))
