"""A fence is a trap that no mesh may reach."""

import re

from emulated_cuda import emulated
from oracle import helmholtz, lagrange, scrambled

from ceedpy.backends.generator.blocks import heuristics
from ceedpy.backends.generator.blocks.heuristics import Tuning


def test_no_count_of_elements_meets_a_fence_in_a_slice(monkeypatch):
    monkeypatch.setattr(heuristics, "default_tuning", lambda *_: Tuning(64, 255, held_factors=3, fences=True))
    ceed = emulated()
    problem = helmholtz(ceed, lagrange(3, 2, 2), scrambled(ceed, 3, 8))
    counts = re.findall(r"if \(elements == (.*)\) __builtin_trap", problem.operator.source())
    assert counts and all(eval(count, {"i": 0}) < 0 for count in counts)
    problem.check()
