"""The example of docs/eigen.md."""

import runpy

import numpy as np
import pytest
from checkout import ROOT

pytestmark = pytest.mark.slow


def test_cavity(monkeypatch, tmp_path):
    """The first two are Dauge's benchmark values."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["cavity", "/cpu/self"])
    values = runpy.run_path(str(ROOT / "examples/cavity.py"))["values"]
    assert values == pytest.approx([1.47562, 3.53403, np.pi**2, np.pi**2], rel=1e-4)
