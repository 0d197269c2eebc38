"""The examples of docs/derivatives.md."""

import runpy

import numpy as np
import pytest
from checkout import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["example", "/cpu/self"])
    return lambda name: runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_conductivity(example):
    assert example("conductivity")["error"] < 0.25


def test_topology(example):
    found = example("topology")
    density = np.asarray(found["density"])
    assert found["history"][-1] < found["history"][0] / 5
    assert found["areas"] @ density == pytest.approx(0.4, rel=1e-6)
    assert np.mean(abs(density - 0.5) > 0.4) > 0.5


def test_learned_law(example, load):
    load("torch", "torch")
    assert example("learned_law")["error"] < 0.1
