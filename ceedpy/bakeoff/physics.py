"""The pointwise functions that the gallery lacks. `dx` is the coordinates' gradient, as [direction, coordinate]."""

import math
from typing import Any

import numpy as np

_WAVES = np.pi * np.array([[1, 1, 2], [1, 2, 1], [2, 1, 1]])
"""Of the manufactured solution, as [component, coordinate]."""


def solution(x: Any, components: int) -> Any:
    """The manufactured solution, which is zero on the cube's boundary. The last axis of x has up to 3 coordinates."""
    sines = np.sin(_WAVES[:components, : x.shape[-1]] * x)
    return math.prod(sines[..., axis] for axis in range(x.shape[-1]))


def negative_laplacian(x: Any, components: int) -> Any:
    return np.sum(_WAVES[:components, : x.shape[-1]] ** 2, axis=1) * solution(x, components)


def mass(u: Any, dx: Any, weight: Any) -> Any:
    return weight * np.linalg.det(dx) * u


def poisson(du: Any, dx: Any, weight: Any) -> Any:
    cofactors = np.cross(dx[[1, 2, 0]], dx[[2, 0, 1]])
    return cofactors @ (weight / (cofactors[0] @ dx[0]) * (cofactors.T @ du))
