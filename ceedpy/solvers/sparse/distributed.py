"""Matrices whose rows are dealt out to the ranks. On one rank these are thin covers of SciPy's."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from . import threaded
from .threaded import Csr, csr


class Split:
    """Global numbers, of which each rank owns a run. `comm` is None for one process."""

    def __init__(self, comm: Any, count: int) -> None:
        self.comm, self.count = comm, count
        self.starts = np.cumsum([0, *self.from_all(count)])
        self.first, self.total = int(self.starts[comm.rank if comm else 0]), int(self.starts[-1])

    def from_all(self, value: Any) -> list[Any]:
        return self.comm.allgather(value) if self.comm else [value]

    def by_owner(self, numbers: np.ndarray) -> list[slice]:
        """For each rank, its part of some sorted numbers."""
        ends = np.searchsorted(numbers, self.starts)
        return [slice(int(start), int(end)) for start, end in pairwise(ends)]


@dataclass(frozen=True, eq=False)
class RowMatrix:
    """`local` has this rank's rows. Its columns are those that the rank owns, and then the sorted `ghosts`."""

    local: Csr
    ghosts: np.ndarray
    rows: Split
    columns: Split

    @classmethod
    def of(cls, ours: Csr, rows: Split, columns: Split) -> "RowMatrix":
        """From this rank's rows, with global column numbers."""
        if not columns.comm:
            return cls(ours, np.zeros(0, int), rows, columns)
        numbers = ours.indices[: ours.nnz].astype(np.int64) - columns.first
        is_ghost = (numbers < 0) | (numbers >= columns.count)
        ghosts, places = np.unique(numbers[is_ghost], return_inverse=True)
        numbers[is_ghost] = columns.count + places
        local = csr(ours.data[: ours.nnz], numbers, ours.indptr, columns.count + len(ghosts))
        return cls(local, ghosts + columns.first, rows, columns)

    @classmethod
    def summed(cls, values: np.ndarray, i: np.ndarray, j: np.ndarray, rows: Split, columns: Split) -> "RowMatrix":
        """From every rank's entries, with global numbers. Those in one place add."""
        from scipy.sparse import coo_array

        order = np.argsort(i, kind="stable")
        sent = [[x[order[part]] for x in (values, i, j)] for part in rows.by_owner(i[order])]
        values, i, j = map(np.concatenate, zip(*rows.comm.alltoall(sent)))
        return cls.of(coo_array((values, (i - rows.first, j)), (rows.count, columns.total)).tocsr(), rows, columns)

    def with_entries(self, local: Csr) -> "RowMatrix":
        return RowMatrix(local, self.ghosts, self.rows, self.columns)

    @property
    def entries(self) -> int:
        """On all ranks."""
        return sum(self.rows.from_all(self.local.nnz))

    @property
    def ours(self) -> Csr:
        """This rank's rows, with global column numbers."""
        if not self.columns.comm:
            return self.local
        numbers, A = np.append(self.columns.first + np.arange(self.columns.count), self.ghosts), self.local
        return csr(A.data[: A.nnz], numbers[A.indices[: A.nnz]], A.indptr, self.columns.total)

    @cached_property
    def wanted(self) -> list[np.ndarray]:
        """For each rank, its ghosts among this rank's own columns."""
        columns = self.columns
        asked = columns.comm.alltoall([self.ghosts[part] for part in columns.by_owner(self.ghosts)])
        return [numbers - columns.first for numbers in asked]

    def extended(self, values: np.ndarray) -> np.ndarray:
        """From a value for each of the rank's own columns, to one for each of `local`'s."""
        if not self.columns.comm:
            return values
        return np.concatenate([values, *self.columns.comm.alltoall([values[places] for places in self.wanted])])

    def times(self, x: np.ndarray) -> np.ndarray:
        x = self.extended(x)
        return np.concatenate(threaded.by_rows(lambda piece, _: piece @ x, self.local))

    def __matmul__(self, other: "RowMatrix") -> "RowMatrix":
        if not self.columns.comm:
            return RowMatrix.of(threaded.product(self.local, other.local), self.rows, other.columns)
        ours = other.ours
        theirs = self.columns.comm.alltoall([ours[places] for places in self.wanted])
        right = RowMatrix.of(threaded.stacked([ours, *theirs]), other.rows, other.columns)
        result = RowMatrix(threaded.product(self.local, right.local), right.ghosts, self.rows, other.columns)
        return RowMatrix.of(result.ours, self.rows, other.columns)

    def transposed(self) -> "RowMatrix":
        if not self.columns.comm:
            return RowMatrix.of(self.local.T.tocsr(), self.columns, self.rows)
        ours = self.ours
        i = threaded.for_entries(self.rows.first + np.arange(self.rows.count), ours)
        return RowMatrix.summed(ours.data, ours.indices, i, self.columns, self.rows)

    def gathered(self) -> Csr:
        """The whole matrix, on every rank."""
        return threaded.stacked(self.rows.from_all(self.ours))
