"""Dense bases on tensor cores: on a GPU that has them, and anywhere with each product emulated."""

import re

import numpy as np
import pytest
from emulated_cuda import emulated
from kernel_checks import alike, check_energy
from oracle import Problem, backend_strided, direct, grad, helmholtz, non_tensor, scrambled

import ceedpy
from ceedpy import CeedError, Mesh, Space
from ceedpy.backends.generator.blocks import heuristics
from ceedpy.backends.generator.blocks.heuristics import Tuning

slow = pytest.mark.slow


@pytest.fixture(params=["emulated", "cuda"])
def make(request):
    def on_gpu(**options):
        try:
            ceed = ceedpy.Ceed("/gpu/cuda")
        except ceedpy.BackendUnavailableError as error:
            pytest.skip(str(error))
        if not ceed._context.backend.target.tensor_cores:
            pytest.skip("this GPU has no fast tensor cores in float64")
        return ceedpy.Ceed("/gpu/cuda", **options)

    return emulated if request.param == "emulated" else on_gpu


@pytest.fixture(params=[False, True], ids=["one-element", "two-elements"])
def on_tensor_cores(request, monkeypatch):
    tuning = Tuning(128, 255, tensor_cores=True, two_elements=request.param)
    monkeypatch.setattr(heuristics, "default_tuning", lambda *_: tuning)


def shapes(operator):
    return set(re.findall(r"mma\.sync\.aligned\.(\w+)\.row\.col\.\w+\.(\w+)", operator.source()))


@pytest.mark.parametrize(
    ("nodes", "points", "components"),
    [(10, 11, 3), pytest.param(35, 43, 2, marks=slow), pytest.param(3, 1, 1, marks=slow)],
)
def test_values_and_gradients(make, on_tensor_cores, nodes, points, components):
    ceed = make()
    problem = helmholtz(ceed, non_tensor(3, nodes, points), scrambled(ceed, 37, nodes, components))
    assert shapes(problem.operator)
    problem.check()


@slow
@pytest.mark.parametrize("options", [{}, {"deterministic": True}, {"dtype": "float32"}], ids=str)
def test_split_components_and_their_energy(make, on_tensor_cores, options):
    ceed, element = make(**options), non_tensor(3, 20, 14)
    field, stored = grad(scrambled(ceed, 21, 20, 3), element), direct(backend_strided(ceed, 21, 14, 4), "data")
    check_energy(Problem(ceed, [field, stored], [field], alike(3)))


@slow
@pytest.mark.parametrize(("family", "degree", "order"), [("lagrange", 3, 1), ("lagrange", 2, 2), ("nedelec", 2, 1)])
def test_forms_on_tetrahedra(make, on_tensor_cores, ref, family, degree, order):
    mesh = Mesh.box([2, 2, 1], "tetrahedron").transform(lambda x: x + 0.05 * np.sin(3 * x[::-1]), order)
    physics = (lambda u, du: (u, du)) if family == "lagrange" else (lambda u, curl_u: (u, curl_u))
    found, expected = (Space(ceed, mesh, degree, family=family).form(physics) for ceed in (make(), ref))
    x = np.sin(np.arange(found.shape[1]))
    assert shapes(found)
    assert found @ x == pytest.approx(expected @ x, abs=1e-11)


def test_sm_80_has_only_the_smallest_shape(on_tensor_cores):
    ceed = emulated("sm_80")
    problem = helmholtz(ceed, non_tensor(3, 10, 5), scrambled(ceed, 9, 10, 2))
    assert shapes(problem.operator) == {("m8n8k4", "f64")}
    problem.check()


@pytest.mark.parametrize(("contractions", "bits"), [("tf32", 11), ("bf16", 8)])
def test_fewer_digits_in_float32_alone(make, contractions, bits):
    for dtype in "float32", "float64":
        ceed = make(dtype=dtype, contractions=contractions)
        problem = helmholtz(ceed, non_tensor(3, 20, 14), scrambled(ceed, 37, 20))
        expected = problem.expected()[None]
        error = np.linalg.norm(problem.operator @ problem.x - expected) / np.linalg.norm(expected)
        assert {kind for _, kind in shapes(problem.operator)} == {contractions if dtype == "float32" else "f64"}
        assert 2.0 ** -(bits + 3) < error < 2.0 ** -(bits - 2) if dtype == "float32" else error < 1e-14


def test_contractions_that_cannot_be_had():
    with pytest.raises(CeedError, match="contractions must be 'float64', 'tf32' or 'bf16', not 'fp8'"):
        ceedpy.Ceed("/gpu/cuda:contractions=fp8")
    with pytest.raises(CeedError, match="contractions"):
        ceedpy.Ceed("/cpu/self", contractions="tf32")
