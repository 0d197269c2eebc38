"""Interior facets between ranks, and the block preconditioner on them."""

import json
from pathlib import Path

import pytest
from ranks import mpiexec


@pytest.mark.slow
@pytest.mark.parametrize(("tasks", "counts"), [("facets", (2, 4)), ("saddles", (4,)), ("in_3d", (3,))])
def test_nothing_depends_on_the_partition(tasks, counts):
    program = Path(__file__).with_name("facets_program.py")
    alone, *others = (json.loads(mpiexec(n, program, tasks, "/cpu/ref").stdout) for n in (1, *counts))
    for spread in others:
        assert tasks != "facets" or "different ranks" in spread.pop("refusal")
        assert spread.keys() == alone.keys()
        for name, expected in alone.items():
            if name.startswith("steps"):
                assert [step[1] for step in spread[name]] == [step[1] for step in expected], name
                assert [step[0] for step in spread[name]] == pytest.approx([step[0] for step in expected], abs=3), name
            else:
                assert spread[name] == pytest.approx(expected, rel=1e-6), name
