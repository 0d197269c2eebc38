"""Knyazev's locally optimal block preconditioned CG (LOBPCG), on the orthonormal basis of Hetmaniuk and Lehoucq."""

import math
from collections.abc import Callable

import numpy as np

from .blocks import Block, combined, products
from .pencil import Pencil
from .targets import Target

_MOST_STEPS = 1000
_PATIENCE, _PATIENCE_NEAR_ROUNDING = 100, 25
"""Steps in which the largest error has to halve."""


def lobpcg(
    pencil: Pencil, target: Target, start: Block, wanted: int, rtol: float, show: Callable[[str], None]
) -> tuple[Block, float]:
    """From M-orthonormal vectors to as many Ritz vectors, with the most wanted first, and the error of those."""
    width, basis, images, new = len(start), Block(), Block(), start
    projected, is_active = np.zeros((0, 0)), np.zeros(width, bool)
    best, best_step = math.inf, 0
    for step in range(_MOST_STEPS):
        # Only the older vector's image is used in a product, so the small problem agrees with inexact images.
        basis, images = basis + new, images + [target.image(v) for v in new]
        projected = np.vstack([np.pad(projected, [(0, 0), (0, len(new))]), products([*map(target.dual, new)], images)])
        projected = np.tril(projected) + np.tril(projected, -1).T
        ritz, vectors = np.linalg.eigh(projected)
        order = target.order(ritz)
        ritz, kept = ritz[order[:width]], _kept(vectors[:, order], width, is_active)
        basis, projected = combined(basis, kept), kept.T @ projected @ kept
        images = combined(images, kept)

        target.review(ritz)
        new, estimates = map(list, zip(*map(target.correction, basis, images, ritz.tolist())))
        if target.has_moved(ritz, errors := np.array(estimates)):
            basis, images, new, projected = Block(), Block(), basis[:width], np.zeros((0, 0))
            is_active, best, error = np.zeros(width, bool), math.inf, math.inf
            continue
        error, is_active = float(errors[:wanted].max()), errors > rtol
        show(f"step {step + 1}, {np.sum(~is_active[:wanted])} of {wanted} modes, error {error:.1e}")
        if error < best / 2:
            best, best_step = error, step
        patience = _PATIENCE_NEAR_ROUNDING if best < pencil.eps**0.25 else _PATIENCE
        if error <= rtol or step > best_step + patience:
            break
        # A direction enters with a weight like the error, so its own part in the kernel may be that much larger.
        accuracy = min(0.01 * rtol / min(errors.max(), 1), 1e-5)
        new = pencil.new_directions([w for w, is_on in zip(new, is_active) if is_on], basis, accuracy)
        if not new:
            break
    return basis[:width], error


def _kept(vectors: np.ndarray, width: int, is_active: np.ndarray) -> np.ndarray:
    """The Ritz vectors, and what they have just moved along."""
    wanted, others = vectors[:, :width], vectors[:, width:]
    moves = others[width:].T @ wanted[width:, is_active]
    return np.hstack([wanted, others @ np.linalg.qr(moves)[0]])
