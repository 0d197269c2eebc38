"""The map from the reference cell, at one point."""

from typing import Any

import numpy as np

from ..interface.tracing import linalg


class PointMap:
    """`dx` is the coordinates' reference gradient, as [direction, coordinate]. Gradients have directions first too.

    The inverse is kept as `_adjugate / _determinant`, so that a kernel that recomputes it divides once and scales
    a gradient, not the whole matrix.
    """

    def __init__(self, dx: Any, weight: Any, on_base: bool) -> None:
        is_square = dx.shape[0] == dx.shape[1]
        square = dx if is_square else dx @ dx.T
        self._determinant = linalg.det(square)
        self._adjugate = linalg.adjugate(square) if is_square else dx.T @ linalg.adjugate(square)
        if on_base:
            inward = self._adjugate[:, -1] / self._determinant
            length = np.linalg.norm(inward)
            self.normal = -inward / length
            weight = weight * length
        self.measure = weight * (np.sqrt(self._determinant) if not is_square else self._determinant)
        if is_square and len(dx) == 1:
            self.measure = abs(self.measure)  # a line is mirrored to make its far end the base
        self._flux_scale = weight if is_square and len(dx) > 1 else self.measure / self._determinant

    def gradient(self, reference: Any) -> Any:
        return (self._adjugate @ reference) * np.reciprocal(self._determinant)

    def weighted_flux(self, flux: Any) -> Any:
        """What the test functions' reference gradients are multiplied by."""
        return self._adjugate.T @ (self._flux_scale * flux)
