"""The three `multigrid_create` calls."""

from dataclasses import replace

import numpy as np
import pytest
from oracle import (
    Problem,
    assert_close,
    box_offsets,
    direct,
    grad,
    lagrange,
    lagrange_tables,
    random,
    rule,
    strided,
    vector,
    with_offsets,
)

import ceedpy


def space(ceed, P, signed=False):
    """Two components on 3 x 2 elements, and the sign with which each unknown is stored."""
    offsets, count = box_offsets((3, 2), P)
    layout, flipped = with_offsets(ceed, offsets, count, 2), signed & (np.arange(count) % 3 == 0)
    if signed:
        restriction = ceed.OrientedElemRestriction(6, P * P, 2, count, 2 * count, offsets, flipped[offsets])
        layout = replace(layout, restriction=restriction)
    return layout, np.tile(1 - 2 * flipped, 2)


def diffusion(ceed, layout, P):
    field, stored = grad(layout, lagrange(2, P, 5)), direct(strided(ceed, 6, 25, 1), "stored")
    return Problem(ceed, [field, stored], [field], lambda du, stored: (du * stored[0],))


@pytest.mark.parametrize(("call", "signed"), [("", False), ("", True), ("_tensor_h1", False), ("_h1", False)])
def test_a_level_interpolates_and_keeps_the_physics(ceed, call, signed):
    (high, high_signs), (low, low_signs) = space(ceed, 4, signed), space(ceed, 3, signed)
    line = lagrange_tables(3, rule(4, ceedpy.GAUSS_LOBATTO)[0])[0]
    table = {"": [], "_tensor_h1": [line], "_h1": [np.kron(line, line)]}[call]
    create = getattr(diffusion(ceed, high, 4).operator, f"multigrid_create{call}")
    ranks = np.tile(1.0 + np.arange(high.length // 2) % 2, 2)
    coarse, prolong, restrict = create(vector(ceed, ranks), low.restriction, lagrange(2, 3, 5).make(ceed, 2), *table)

    matrix = np.zeros((high.length, low.length))
    matrix[high.indices[..., None], low.indices[:, :, None]] = np.kron(line, line)
    matrix *= np.outer(high_signs / ranks, low_signs)
    x, y = random(low.length), random(high.length)
    assert_close(prolong @ x, matrix @ x)
    assert_close(restrict @ y, y @ matrix)
    assert_close(coarse @ x, low_signs * diffusion(ceed, low, 3).expected(low_signs * x)[None])
