"""Where a device promises no order of blocks, zeroing inside a kernel is right in any, even one at a time."""

import numpy as np
import pytest
from emulated_cuda import emulated
from kernel_checks import check_zeroing
from oracle import lagrange

ORDERS = {
    "forwards": range,
    "backwards": lambda count: reversed(range(count)),
    "shuffled": lambda count: np.random.default_rng(0).permutation(count),
}


@pytest.mark.parametrize("order", ORDERS)
def test_any_order_of_blocks(monkeypatch, order):
    check_zeroing(emulated("sm_80", order=ORDERS[order]), monkeypatch, lagrange(3, 3, 2), False, (17, 16, 15))
