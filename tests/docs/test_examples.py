"""The examples in examples/."""

import runpy

import numpy as np
import pytest
from checkout import ROOT


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def example(monkeypatch):
    def run(name, resource):
        monkeypatch.setattr("sys.argv", [name, resource])
        return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))

    return run


def test_diffusion(resource, capsys, example):
    example("diffusion", resource)
    errors = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(errors) == 2
    assert max(errors) < 1e-8


@pytest.mark.parametrize(
    "resource",
    ["/cpu/ref", *(pytest.param(name, marks=pytest.mark.slow) for name in ("/cpu/self", "/gpu/cuda"))],
    indirect=True,
)
class TestKnownAnswers:
    def test_poisson(self, example, resource):
        assert example("poisson", resource)["flow"] == pytest.approx(2 * np.pi / 5, rel=1e-4)

    def test_heat(self, example, resource):
        u = example("heat", resource)["outside"]
        assert (14 / 3 - u - u**3 / 3) / (2 * np.log(2)) == pytest.approx(3 * u, rel=1e-6)

    def test_elasticity(self, example, resource):
        assert example("elasticity", resource)["sag"] == pytest.approx(0.9, rel=1e-7)

    def test_neo_hookean(self, example, resource):
        assert example("neo_hookean", resource)["sag"] == pytest.approx(0.49346, rel=2e-3)

    def test_wave_equation(self, example, resource):
        assert example("wave_equation", resource)["error"] < 1e-4

    def test_maxwell(self, example, resource):
        assert example("maxwell", resource)["error"] < 2e-4

    def test_scikit_fem(self, example, resource):
        pytest.importorskip("skfem")
        results = example("with_scikit_fem", resource)
        assert abs(results["op"].assemble() - results["theirs"]).max() < 1e-13 * results["theirs"].max()


@pytest.mark.slow
@pytest.mark.parametrize("resource", ["/cpu/self", "/gpu/cuda"], indirect=True)
class TestInTime:
    def test_convection(self, example, resource):
        results = example("convection", resource)
        assert (results["nusselt"], results["speed"]) == pytest.approx((4.884409, 42.864947), rel=1e-4)

    def test_vortex(self, example, resource):
        assert example("vortex", resource)["error"] < 2e-3


@pytest.mark.slow
def test_mfem(example):
    pytest.importorskip("mfem")
    assert example("with_mfem", "auto")["difference"] < 1e-13
