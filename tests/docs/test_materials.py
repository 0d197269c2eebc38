"""The examples of docs/results.md and docs/materials.md."""

import runpy

import numpy as np
import pytest
from checkout import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def example(monkeypatch, resource):
    monkeypatch.setattr("sys.argv", ["example", resource])
    return lambda name: runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


@pytest.mark.parametrize("resource", ["/cpu/self", "/gpu/cuda"], indirect=True)
class TestKnownAnswers:
    def test_nafems_le10(self, example):
        results = example("thick_plate")
        assert results["at_d"] == pytest.approx(-5.38, rel=0.01)
        assert results["reaction"] == pytest.approx(results["load"], rel=1e-8)
        assert results["load"] == pytest.approx(np.pi / 4 * (3.25 * 2.75 - 2), rel=1e-5)

    def test_thick_cylinder(self, example):
        results, shear = example("plasticity"), 2 / np.sqrt(3) * 240
        collapse = shear * np.log(2)
        assert results["carried"] == pytest.approx(collapse, rel=0.002)
        assert results["at_bore"] == pytest.approx(shear - collapse - 5 / 3 * collapse, rel=0.01)  # Lamé's unloading
        for residuals in ([step.residual for step in steps] for steps in results["newton"]):
            assert sum(1e-9 < residual < 1e-2 for residual in residuals) <= 3
            assert len(residuals) <= 10
