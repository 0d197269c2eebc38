"""np.linalg without pivoting, which a traced value cannot decide. Each takes stacks of matrices too."""

from functools import cache
from typing import Any

import numpy as np

from ..errors import CeedError

LARGEST = 10
"""Expansion by minors takes n 2ⁿ operations."""


def _cofactors(a: Any) -> Any:
    """A function from a row and a column to that cofactor."""
    if a.ndim < 2 or a.shape[-1] != a.shape[-2] or not 0 < a.shape[-1] <= LARGEST:
        raise CeedError(f"expected a square matrix with at most {LARGEST} rows, not an array of shape {a.shape}")
    everything = tuple(range(a.shape[-1]))

    def skip(indices: tuple[int, ...], i: int) -> tuple[int, ...]:
        return indices[:i] + indices[i + 1 :]

    @cache
    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> Any:
        total: Any = 0.0 if rows else np.ones(a.shape[:-2])
        for i, column in enumerate(columns):
            term = a[..., rows[0], column] * minor(rows[1:], skip(columns, i))
            total = total - term if i % 2 else total + term
        return total

    return lambda i, j: (-1) ** (i + j) * minor(skip(everything, i), skip(everything, j))


def det(a: Any) -> Any:
    cofactor = _cofactors(a)
    return sum(a[..., 0, j] * cofactor(0, j) for j in range(a.shape[-1]))


def adjugate(a: Any) -> Any:
    cofactor, result = _cofactors(a), a.copy()
    for i, j in np.ndindex(a.shape[-2:]):
        result[..., j, i] = cofactor(i, j)
    return result


def inv(a: Any) -> Any:
    return adjugate(a) * np.reciprocal(np.asarray(det(a), object).view(type(a))[..., None, None])


def solve(a: Any, b: Any) -> Any:
    return inv(a) @ b


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    of_matrix = x.ndim == 2 if axis is None else np.size(axis) == 2
    if ord is None or ord == ("fro" if of_matrix else 2):
        squares = np.sum(x * x, axis, keepdims=keepdims)
        return np.where(squares == 0, 0, np.sqrt(squares))  # so that the derivative at zero is 0, like that of abs
    if of_matrix or isinstance(ord, str) or ord == 0:
        raise CeedError(f"np.linalg.norm with ord={ord!r} cannot be traced; for a matrix, only Frobenius's norm can")
    if abs(ord) == np.inf:
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    return np.sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)
