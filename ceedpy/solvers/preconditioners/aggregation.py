"""Smoothed aggregation (Vaněk, Mandel and Brezina, 1996): the prolongation from the next coarser matrix.

Each rank aggregates its own nodes. Smoothing the prolongation then couples them across ranks.
"""

from typing import NamedTuple

import numpy as np

from ..sparse import threaded
from ..sparse.distributed import RowMatrix, Split
from ..sparse.threaded import Csr, by_rows, csr, for_entries, reduced, selected, stacked

_STRONG = 0.28
"""Of a row's largest negative entry. Trilinear cells that are very thin have entries of 0.25 across the thin way."""
_NEGLIGIBLE = 1e-3
"""Of the diagonal. A row with nothing larger, such as a penalty's, is left to the smoother."""
_JUMP = 30
"""An aggregate takes in no neighbour whose couplings are this many times stronger than its own."""
_STRONG_IN_BLOCKS = 0.02
_DAMPING = 4 / 3
"""Of the Jacobi step that smooths a prolongation, over the largest eigenvalue."""
_FILTERED_DAMPING = 0.8
"""The same where that eigenvalue is known: from 1.5 for trilinear cells, to 2 for a chain."""


class Coarsening(NamedTuple):
    prolongation: RowMatrix
    nodes: np.ndarray | None
    """The node of each coarse unknown."""
    modes: np.ndarray
    """[coarse unknown, mode]"""


def of_scalars(A: RowMatrix, diagonal: np.ndarray, modes: np.ndarray) -> Coarsening:
    """Aggregates follow the strong couplings alone, and so does the smoothing. So stretched cells coarsen one way."""

    def strong_part(piece: Csr, rows: slice) -> tuple[Csr, np.ndarray, np.ndarray]:
        ours, signs = abs(diagonal[rows]), np.sign(diagonal[rows])
        pulls = piece.data * (for_entries(-signs, piece) if (signs < 0).any() else -1)
        largest = reduced(np.maximum, pulls, piece)
        least = np.where(largest > _NEGLIGIBLE * ours, _STRONG * largest, np.inf)
        strong = selected(piece, pulls > for_entries(least, piece))
        # The weak entries are added to the diagonal, which keeps the row's sum.
        lumped = signs * np.maximum(-reduced(np.add, pulls, piece), 0) - reduced(np.add, strong.data, strong)
        return strong, largest, np.where(np.isfinite(least), 1 / lumped, 0)

    parts, largest, inverse = zip(*by_rows(strong_part, A.local))
    filtered, largest, inverse = stacked(parts), np.concatenate(largest), np.concatenate(inverse)
    graph, count, is_coupled = filtered, A.rows.count, inverse != 0
    if len(A.ghosts) or largest.max(initial=0) > _JUMP * largest[is_coupled].min(initial=np.inf):
        theirs = np.append(largest, np.full(len(A.ghosts), np.inf, largest.dtype))

        def alike(piece: Csr, rows: slice) -> Csr:
            return selected(piece, theirs[piece.indices] < _JUMP * for_entries(largest[rows], piece))

        graph = stacked(by_rows(alike, filtered))
    aggregates, found = _aggregates(graph, count)
    is_member = (aggregates >= 0) & is_coupled
    coarse, dtype = Split(A.rows.comm, found), diagonal.dtype
    tentative = _prolongation(np.ones((count, 1), dtype), np.where(is_member, aggregates, -1), A.rows, coarse)
    damping = np.where(is_member, _FILTERED_DAMPING, 1).astype(dtype)
    smoothed = _smoothed(A.with_entries(filtered), -damping * inverse, 1 - damping, tentative)
    member = np.zeros(found + 1, np.int32)  # of each aggregate, and last of none
    member[aggregates] = np.arange(count, dtype=np.int32)
    return Coarsening(smoothed, None, modes[member[:found]])


def of_blocks(A: RowMatrix, inverse: np.ndarray, largest: float, nodes: np.ndarray, modes: np.ndarray) -> Coarsening:
    """For a field of several components. `largest` bounds the eigenvalues of the matrix times `inverse`."""
    count = int(nodes.max(initial=-1)) + 1
    roots, ends = (
        np.append(np.sqrt(abs(inverse)), np.zeros(len(A.ghosts), inverse.dtype)),
        np.pad(nodes, (0, len(A.ghosts))),
    )

    def couplings(piece: Csr, rows: slice) -> Csr:
        sizes = abs(piece.data) * roots[piece.indices] * for_entries(roots[rows], piece)
        strong = selected(piece, sizes > _STRONG_IN_BLOCKS)
        return csr(np.ones(strong.nnz, bool), ends[strong.indices], strong.indptr, count)

    members = csr(np.ones(len(nodes), bool), nodes, np.arange(len(nodes) + 1), count).T.tocsr()
    aggregates, found = _aggregates(threaded.product(members, stacked(by_rows(couplings, A.local))), count)
    aggregates, width = np.where(inverse != 0, aggregates[nodes], -1), modes.shape[1]
    basis, coarse_modes = _orthonormal(modes, aggregates, found)
    tentative = _prolongation(basis.astype(inverse.dtype), aggregates, A.rows, Split(A.rows.comm, found * width))
    smoothed = _smoothed(A, -_DAMPING * 1.1 / largest * inverse, np.ones_like(inverse), tentative)
    return Coarsening(smoothed, np.arange(found * width, dtype=np.int32) // width, coarse_modes)


def _aggregates(graph: Csr, count: int) -> tuple[np.ndarray, int]:
    """Each node's, or -1 if it has no neighbour, and their number."""
    from pyamg.amg_core import standard_aggregation

    aggregates, roots = np.empty((2, count), np.int32)
    arrays = (x.astype(np.int32, copy=False) for x in (graph.indptr, graph.indices))
    return aggregates, standard_aggregation(count, *arrays, aggregates, roots) if count else 0


def _orthonormal(modes: np.ndarray, aggregates: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Gram-Schmidt in every aggregate at once. A mode that depends on the earlier ones there becomes zero."""
    width, bins = modes.shape[1], aggregates + 1
    Q, R = np.array(modes.T, np.float64, order="C"), np.zeros((width, width, count + 1))

    def dots(i: int, j: int) -> np.ndarray:
        return np.bincount(bins, Q[i] * Q[j], count + 1)

    for j in range(width):
        before = dots(j, j)
        for i in range(j):
            R[i, j] = dots(i, j)
            Q[j] -= R[i, j][bins] * Q[i]
        left = dots(j, j)
        R[j, j] = np.sqrt(np.where(left > 1e-16 * before, left, 0))
        Q[j] /= np.where(R[j, j] > 0, R[j, j], np.inf)[bins]
    return Q.T, R.transpose(2, 0, 1)[1:].reshape(-1, width)


def _prolongation(basis: np.ndarray, aggregates: np.ndarray, fine: Split, coarse: Split) -> RowMatrix:
    is_member, width = aggregates >= 0, basis.shape[1]
    columns = coarse.first + aggregates[is_member, None].astype(np.int64) * width + np.arange(width)
    ours = csr(basis[is_member].ravel(), columns.ravel(), np.append(0, np.cumsum(is_member)) * width, coarse.total)
    return RowMatrix.of(ours, fine, coarse)


def _smoothed(A: RowMatrix, weights: np.ndarray, kept: np.ndarray, tentative: RowMatrix) -> RowMatrix:
    """diag(weights) A T + diag(kept) T"""
    moved = A @ tentative  # its own columns come first, as T's do

    def piece_of_sum(piece: Csr, rows: slice) -> Csr:
        T = tentative.local[rows]
        first, second = (
            csr(M.data[: M.nnz] * for_entries(factors[rows], M), M.indices[: M.nnz], M.indptr, piece.shape[1])
            for M, factors in ((piece, weights), (T, kept))
        )
        return first + second

    return moved.with_entries(stacked(by_rows(piece_of_sum, moved.local)))
