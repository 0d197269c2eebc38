"""The example, and several ranks."""

import json
import runpy
from pathlib import Path

import pytest
from checkout import ROOT
from ranks import mpiexec

pytestmark = pytest.mark.slow


def test_scattering_meets_the_exact_series(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["scattering", "auto"])
    assert runpy.run_path(str(ROOT / "examples" / "scattering.py"))["error"] < 1e-4


def test_results_do_not_depend_on_the_partition(tmp_path):
    program = Path(__file__).with_name("ranks_program.py")
    alone, spread = (json.loads(mpiexec(n, program, tmp_path).stdout) for n in (1, 3))
    assert len(alone) == 24
    assert spread == pytest.approx(alone, rel=1e-6, abs=1e-7)
