"""What multigrid needs in H(curl) and H(div), where a field with no curl or no divergence may be rough and yet have
little energy: Hiptmair's smoother (1998), and at degree 1 the auxiliary spaces of Hiptmair and Xu (2007)."""

import numpy as np

from ...elements.lagrange import lagrange
from ...interface.objects.operator_base import program_of, summed_over
from ...interface.threads import in_parallel
from ...space import sequence
from ...space.space import DiscreteSpace
from ..matrix_free import MatrixFree
from ..potentials import OnPotentials
from ..sparse import threaded
from ..sparse.assembly import Assembled, DenseCells, Numbering
from ..sparse.distributed import RowMatrix
from ..workspace import Fixed, compile_ahead
from . import algebraic
from .algebraic import LARGEST_FACTORISED, Grid, Hierarchy
from .cycle import Below, Inverse, Level, Smoothed
from .smoothers import DiagonalSmoother, chebyshev

_SHIFT = 1e-7
"""The share of its diagonal that a matrix gains before it is inverted, where the form lacks a mass term somewhere. It
is singular then, and CG diverges once the residual is down to the rounding error over the root of this. The fields' own
residuals must not have it: they would load fields with no energy, as from a constant on one of two conductors."""


def least_steps(space: DiscreteSpace) -> int:
    """Of each smoother. Unless a basis is a product of lines, the higher its degree, the less its diagonal tells."""
    return 0 if all(element.cell.is_tensor for element in space.dofmap.elements) else space.degree


class Hiptmair:
    """Smoothing of the potentials, to go beside a level's own smoother."""

    def __init__(self, potentials: OnPotentials, dtype: np.dtype, steps: int) -> None:
        space, context = potentials.space, potentials.context(dtype)
        self.smoother = DiagonalSmoother(potentials.operator(dtype), Fixed(context, potentials.fixed), chebyshev(steps))
        self.smoother.for_zero = 0.0  # where the form has no mass term
        G = potentials.fields.space.interpolation_from(space, dtype)
        down, up = (program_of(way) for way in (summed_over(G.T, space.sharing), G))
        compile_ahead(context, [down, up])
        vectors = space.unset(dtype), space.unset(dtype)
        self.correction = Below(MatrixFree(down), MatrixFree(up), Smoothed(self.smoother), *vectors)


class AuxiliarySpaces:
    """A field is a rough part, a smooth vector field, and a potential's derivative. Algebraic multigrid serves the last
    two. In H(div) in 3D the potential lies in H(curl), and is split once more."""

    def __init__(self, potentials: OnPotentials, dtype: np.dtype) -> None:
        self._potentials, self._dtype = potentials, dtype
        self._cells = DenseCells(program_of(potentials.operator(dtype, "recomputed")))

    def inverse(self, fields: Assembled, steps: int) -> Inverse:
        space = self._potentials.space
        potentials = Assembled(space, self._cells(), self._potentials.fixed, self._dtype)
        masses, is_massless = threaded.diagonal(potentials.matrix.local), np.ones(space.size, bool)
        is_massless[self._potentials.fixed] = False
        shift = _SHIFT if space.total(np.any(is_massless[potentials.owned] & (masses == 0))) else 0.0
        if fields.matrix.rows.total <= LARGEST_FACTORISED:
            fields.matrix = _stiffened(fields.matrix, shift)
            return algebraic.algebraic_multigrid(fields, steps)
        if not (is_split := bool(space.dofmap.orientations)):
            potentials.matrix = _stiffened(potentials.matrix, shift)
        hierarchy, top = Hierarchy.of(potentials, steps)
        inverse = _above_vectors(hierarchy, potentials, masses, [], shift) if is_split else hierarchy.inverse(top)
        diagonal = threaded.diagonal(fields.matrix.local)
        G = _prolongation(
            fields, diagonal, potentials.numbering, *sequence.derivative_rows(space.dofmap, fields.space.dofmap)
        )
        beside = [hierarchy.through(G, inverse)]
        return algebraic.on_space(fields, _above_vectors(hierarchy, fields, diagonal, beside, shift))


def _stiffened(A: RowMatrix, shift: float) -> RowMatrix:
    if not shift:
        return A
    added = shift * threaded.diagonal(A.local), np.arange(A.rows.count), np.arange(A.rows.count + 1)
    return A.with_entries(A.local + threaded.csr(*added, A.local.shape[1]))


def _above_vectors(
    hierarchy: Hierarchy, fields: Assembled, diagonal: np.ndarray, beside: list[Below], shift: float
) -> Level:
    """Below lie the vector fields that are linear in each cell. Their components correct x in turn, so the matrices
    between two components are never made."""
    space, A = fields.space, fields.matrix
    vertices = space.with_degree(1, lagrange)
    numbering, (columns, values) = Numbering(vertices), sequence.vector_rows(space.mesh, vertices.dofmap, space.dofmap)
    scalars = hierarchy._replace(is_null=np.zeros(1, bool))

    def along(component: np.ndarray) -> Below:
        R = (P := _prolongation(fields, diagonal, numbering, columns, component)).transposed()
        grid = Grid(_stiffened(R @ (A @ P), shift), None, np.ones((P.columns.count, 1)))
        return hierarchy.through(P, scalars.inverse(grid), R)

    *others, last = map(along, np.moveaxis(values, 2, 0))
    return Level(hierarchy.smoother(A, diagonal), last, [*beside, *others])


def _prolongation(
    fields: Assembled, diagonal: np.ndarray, source: Numbering, columns: np.ndarray, values: np.ndarray
) -> RowMatrix:
    """From two arrays of [unknown, place in its row]. It leaves the fixed unknowns zero, as the `diagonal` is."""
    columns, values, is_free = columns[fields.owned], values[fields.owned], diagonal != 0

    def piece(rows: slice) -> threaded.Csr:
        is_kept = (values[rows] != 0) & is_free[rows, None]
        starts, numbers = np.append(0, np.cumsum(is_kept.sum(1))), source.numbers[columns[rows][is_kept]]
        return threaded.csr(values[rows][is_kept].astype(diagonal.dtype), numbers, starts, source.split.total)

    ours = threaded.stacked(in_parallel(piece, threaded.pieces(len(values), values.size)))
    return RowMatrix.of(ours, fields.matrix.rows, source.split)
