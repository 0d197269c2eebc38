import json
from pathlib import Path

import pytest
from ranks import mpiexec


@pytest.mark.slow
def test_each_family_is_solved_alike_on_one_to_four_ranks():
    program = Path(__file__).with_name("families_program.py")
    alone, *others = (json.loads(mpiexec(n, program).stdout) for n in (1, 2, 3, 4))
    assert [choice for _, choice in alone.values()] == [*["multigrid"] * 4, "block"]
    assert others == [{name: [pytest.approx(value, rel=1e-6), choice] for name, (value, choice) in alone.items()}] * 3
