"""From the cells' matrices to the matrix of a space, with no sorting."""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ...interface import checks
from ...interface.execution.program import Program
from ...interface.ir.index_map import Remote, index_dtype
from ...interface.passes.assembly import ElementMatrices
from ...interface.threads import in_parallel
from ...space.space import DiscreteSpace
from ..workspace import NotFiniteError, compile_ahead
from .distributed import RowMatrix, Split
from .threaded import Csr, csr, diagonal, for_entries, pieces, reduced, stacked


class CellMatrices(NamedTuple):
    unknowns: np.ndarray
    """[cell, row]"""
    values: np.ndarray
    """[place in the row, cell and row]"""
    pattern: np.ndarray | None = None
    """The column of each value, as [row, place in the row]. None where the matrices are dense."""
    columns: np.ndarray | None = None
    """The unknowns of dense matrices' columns, as [cell, column], where they are not those of the rows."""
    ghosts: Sequence[Remote] = ()
    """Where some of those are other ranks'."""
    is_of_scalars: bool = False
    """Whether each matrix is of one component."""


def check_room(values: int, dtype: np.dtype) -> None:
    """For that many in the cells' matrices. The matrix and its coarser levels take about twice as much again."""
    checks.room("the preconditioner's matrices", 3 * values * dtype.itemsize)


class DenseCells:
    """The cells' matrices of a linear operator on one space."""

    def __init__(self, program: Program) -> None:
        self._parts = [(part, part.components_apart()) for part in map(ElementMatrices, program.terms) if part.count]
        self._dtype = program.context.dtype
        compile_ahead(program.context, [part.column for part, _ in self._parts])

    def __call__(self) -> list[CellMatrices]:
        """Where no component reads another, each has matrices of its own, and the zeros between them are left out."""
        check_room(sum(part.count // apart for part, apart in self._parts), self._dtype)
        found = []
        for part, apart in self._parts:
            rows, columns = (unknowns.reshape(len(unknowns) * apart, -1) for unknowns in part.unknowns())
            found.append(CellMatrices(rows, part.to_host(apart), None, columns, part.ghosts, apart > 1))
        return found


class Numbering:
    """A space's unknowns as the rows or columns of a matrix. A rank has those that it owns."""

    def __init__(self, space: DiscreteSpace) -> None:
        sharing = space.sharing
        self.numbers = sharing.numbers() if sharing else np.arange(space.size)
        """Of each unknown, among all ranks'."""
        owned = np.flatnonzero(sharing.owned) if sharing else self.numbers
        self.owned: Any = owned[np.argsort(self.numbers[owned])] if sharing else slice(None)
        """The unknown of each of this rank's rows."""
        self.split = Split(sharing.comm if sharing else None, len(owned))


class Assembled:
    """The matrix has empty rows and columns at the fixed unknowns. On ranks, its unknowns are the owned ones."""

    def __init__(self, space: DiscreteSpace, parts: list[CellMatrices], fixed: np.ndarray, dtype: np.dtype) -> None:
        self.space, self.numbering = space, Numbering(space)
        self.numbers, self.owned, split = self.numbering.numbers, self.numbering.owned, self.numbering.split
        is_coupled = space.dofmap.family == "mixed" or not all(part.is_of_scalars for part in parts)
        self.is_of_scalars = space.components == 1 or not space.total(is_coupled)
        """Whether no component reads another."""
        is_free = np.ones(space.size, bool)
        is_free[fixed] = False
        local, across = _summed([p for p in parts if not p.ghosts], is_free, dtype), [p for p in parts if p.ghosts]
        if space.total(not all(np.isfinite(x).all() for x in (local.data, *(part.values for part in across)))):
            raise NotFiniteError("the operator's matrix has entries that are not finite")
        if space.sharing is None:
            self.matrix = RowMatrix.of(local, split, split)
            self.nodes = np.concatenate([np.arange(count, dtype=np.int32) for count in space.counts])
            return
        places = for_entries(self.numbers, local), self.numbers[local.indices]
        entries = [(local.data, *places), *(_entries(part, np.where(is_free, self.numbers, -1)) for part in across)]
        values, i, j = map(np.concatenate, zip(*entries))
        self.matrix = RowMatrix.summed(values, i, j, split, split)
        self.nodes = np.arange(split.count, dtype=np.int32) // space.components

    @cached_property
    def modes(self) -> np.ndarray:
        """Constants and rigid motions, as [unknown, mode]."""
        if self.space.components == 1:
            return np.ones((self.matrix.rows.count, 1))
        return self.space.rigid_modes()[: self.space.components if self.is_of_scalars else None].T[self.owned]

    @cached_property
    def is_null(self) -> np.ndarray:
        """Which of the modes the matrix takes to zero, as where no boundary condition holds u."""
        A = self.matrix
        eps, sizes = np.finfo(A.local.dtype).eps, abs(diagonal(A.local))[:, None].astype(float)
        if np.diff(A.local.indptr)[sizes[:, 0] == 0].any():  # a constraint, such as that of a pressure
            sizes = reduced(np.maximum, abs(A.local.data), A.local)[:, None].astype(float)
        modes = self.modes * (sizes > 0)
        largest = np.max(A.rows.from_all(abs(modes).max(0, initial=0)), 0)
        images = A.times(modes.astype(A.local.dtype))
        sums = (abs(images) > 100 * eps * sizes * largest).sum(0), (modes * images).sum(0), (sizes * modes**2).sum(0)
        outliers, energy, scale = np.sum(A.rows.from_all(sums), 0)
        return (outliers == 0) & (abs(energy) <= eps * scale) & (scale > 0)

    def transfers(self) -> tuple[RowMatrix, RowMatrix]:
        """On several ranks: from a Vector of the space to its owned entries, and back to all their copies."""
        ours, theirs, is_held = self.matrix.rows, Split(self.matrix.rows.comm, self.space.size), self.numbers >= 0
        ones = np.ones(self.space.size)
        down = csr(ones[: ours.count], theirs.first + self.owned, np.arange(ours.count + 1), theirs.total)
        up = csr(ones[is_held], self.numbers[is_held], np.append(0, np.cumsum(is_held)), ours.total)
        return RowMatrix.of(down, ours, theirs), RowMatrix.of(up, theirs, ours)


def _entries(part: CellMatrices, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
    """The values, rows and columns of matrices with ghosts, from the unknowns' `numbers`. A fixed one has -1."""
    assert part.columns is not None
    for ghosts in part.ghosts:
        numbers = ghosts.extended(numbers)
    values = part.values.reshape(-1, *part.unknowns.shape)
    i, j = np.broadcast_arrays(numbers[part.unknowns], numbers[part.columns].T[:, :, None])
    is_kept = (i >= 0) & (j >= 0) & (values != 0)
    return values[is_kept], i[is_kept], j[is_kept]


def _summed(parts: list[CellMatrices], is_free: np.ndarray, dtype: np.dtype) -> Csr:
    size, free = len(is_free), np.flatnonzero(is_free)
    # Multiplying by this drops the fixed columns, and adds up the entries in one place.
    mask = csr(np.ones(len(free), dtype), free, np.append(0, np.cumsum(is_free)), size)
    uses = in_parallel(lambda part: _uses(part.unknowns, size), parts)

    def rows_of(part: CellMatrices, used: Csr, rows: slice) -> Csr:
        counts, (width, _), height = (
            np.diff(used.indptr[rows.start : rows.stop + 1]),
            part.values.shape,
            part.unknowns.shape[1],
        )
        slots = used.indices[used.indptr[rows.start] : used.indptr[rows.stop]][np.repeat(is_free[rows], counts)]
        cells, own = np.divmod(slots, height)
        if part.pattern is None:
            columns = (part.unknowns if part.columns is None else part.columns).take(cells, 0)
        else:
            columns = part.unknowns.take(part.pattern.take(own, 0) + (slots - own)[:, None])
        starts = np.append(0, np.cumsum(counts * is_free[rows])) * width
        return csr(part.values.take(slots, 1).T.ravel(), columns.ravel(), starts, size) @ mask

    def piece(rows: slice) -> Csr:
        nothing = csr(np.zeros(0, dtype), np.zeros(0, int), np.zeros(rows.stop - rows.start + 1, int), size)
        return reduce(add, [rows_of(part, used, rows) for part, used in zip(parts, uses)] or [nothing])

    return stacked(in_parallel(piece, pieces(size, sum(part.values.size for part in parts))))


def _uses(unknowns: np.ndarray, size: int) -> Csr:
    """For each unknown, the cells' rows that belong to it."""
    starts = np.arange(unknowns.size + 1, dtype=index_dtype(unknowns.size))
    return csr(np.ones(unknowns.size, bool), unknowns.ravel(), starts, size).tocsc()
